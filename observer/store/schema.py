"""The store's tables, in the current format. docs/architecture.md says how to change it."""

VERSION = 2
# The origin of this machine's kernel rows, which belong to no agent.
THIS_MACHINE = 0

TABLES = f"""
    CREATE TABLE origins (
        id INTEGER PRIMARY KEY,
        machine TEXT NOT NULL, agent TEXT NOT NULL, profile BLOB NOT NULL,
        UNIQUE (machine, agent, profile)
    );
    INSERT INTO origins VALUES ({THIS_MACHINE}, '', '', x'');

    CREATE TABLE sightings (
        id INTEGER PRIMARY KEY AUTOINCREMENT, origin INTEGER NOT NULL,
        source TEXT NOT NULL, key TEXT NOT NULL, time REAL, route TEXT NOT NULL,
        kind TEXT NOT NULL, cause TEXT NOT NULL, operation TEXT, target TEXT, process TEXT,
        pid INTEGER, count INTEGER NOT NULL, reason TEXT, verdict TEXT NOT NULL,
        evidence TEXT NOT NULL, proof TEXT, session TEXT, call TEXT, command TEXT, directory TEXT,
        ppid INTEGER, uid INTEGER, last REAL
    );
    CREATE INDEX sightings_by_time ON sightings (source, time);

    CREATE TABLE commands (
        origin INTEGER NOT NULL,
        call TEXT NOT NULL, start REAL NOT NULL, end REAL, stage INTEGER NOT NULL,
        original INTEGER NOT NULL, sandboxing TEXT NOT NULL, why TEXT, text TEXT, session TEXT,
        project TEXT, mode TEXT, entrypoint TEXT, version TEXT, failed INTEGER, suspicion TEXT,
        UNIQUE (call, start, origin)
    );
    CREATE INDEX commands_by_time ON commands (coalesce(end, start), sandboxing);

    CREATE TABLE captures (
        origin INTEGER NOT NULL,
        anchor TEXT NOT NULL, basis TEXT NOT NULL, start REAL NOT NULL, end REAL NOT NULL,
        PRIMARY KEY (anchor, basis, start, origin)
    ) WITHOUT ROWID;
    CREATE INDEX captures_by_time ON captures (end);

    CREATE TABLE gaps (
        origin INTEGER NOT NULL,
        source TEXT NOT NULL, key TEXT NOT NULL, start REAL, end REAL, reason TEXT NOT NULL,
        everywhere INTEGER NOT NULL,
        PRIMARY KEY (origin, source, key)
    ) WITHOUT ROWID;

    CREATE TABLE intervals (
        origin INTEGER NOT NULL, source TEXT NOT NULL, start REAL NOT NULL, end REAL NOT NULL
    );

    CREATE TABLE cursors (
        origin INTEGER NOT NULL,
        source TEXT NOT NULL, name TEXT NOT NULL, stamp TEXT NOT NULL, state BLOB NOT NULL,
        UNIQUE (origin, source, name)
    );
    CREATE INDEX cursor_stamps ON cursors (origin, source, name, stamp);

    CREATE TABLE heartbeat (id INTEGER PRIMARY KEY CHECK (id = 1), state BLOB NOT NULL);

    CREATE TABLE milestones (
        origin INTEGER NOT NULL, name TEXT NOT NULL, time REAL NOT NULL,
        PRIMARY KEY (origin, name)
    )
"""
# A copy that is only read does without this index, which is the slowest to build.
SIGHTING_KEYS = "CREATE UNIQUE INDEX sighting_keys ON sightings (key, source, origin)"
