"""The store's tables. Each script takes the format from one version to the next."""

MIGRATIONS = [
    """
    CREATE TABLE sightings (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        source TEXT NOT NULL, key TEXT NOT NULL, time REAL, route TEXT NOT NULL,
        kind TEXT NOT NULL, operation TEXT, target TEXT, process TEXT, pid INTEGER,
        count INTEGER NOT NULL, reason TEXT, verdict TEXT NOT NULL, evidence TEXT NOT NULL,
        proof TEXT, session TEXT, call TEXT, command TEXT, directory TEXT,
        ppid INTEGER, uid INTEGER,
        UNIQUE (key, source)
    );
    CREATE INDEX sightings_by_time ON sightings (source, time);

    CREATE TABLE commands (
        call TEXT NOT NULL, start REAL NOT NULL, end REAL, rank INTEGER NOT NULL,
        sandboxing TEXT NOT NULL, why TEXT, text TEXT, session TEXT, project TEXT,
        mode TEXT, entrypoint TEXT, version TEXT,
        UNIQUE (call, start)
    );
    CREATE INDEX commands_by_time ON commands (coalesce(end, start), sandboxing);

    CREATE TABLE captures (
        anchor TEXT NOT NULL, basis TEXT NOT NULL, start REAL NOT NULL, end REAL NOT NULL,
        PRIMARY KEY (anchor, basis, start)
    ) WITHOUT ROWID;

    CREATE TABLE gaps (
        source TEXT NOT NULL, key TEXT NOT NULL, start REAL, end REAL, reason TEXT NOT NULL,
        PRIMARY KEY (source, key)
    ) WITHOUT ROWID;

    CREATE TABLE intervals (source TEXT NOT NULL, start REAL NOT NULL, end REAL NOT NULL);

    CREATE TABLE cursors (
        source TEXT NOT NULL, name TEXT NOT NULL, stamp TEXT NOT NULL, state BLOB NOT NULL,
        UNIQUE (source, name)
    );
    CREATE INDEX cursor_stamps ON cursors (source, name, stamp);

    CREATE TABLE postures (
        start REAL PRIMARY KEY, end REAL NOT NULL, digest TEXT NOT NULL,
        enabled INTEGER NOT NULL, strict INTEGER NOT NULL
    );

    CREATE TABLE heartbeat (id INTEGER PRIMARY KEY CHECK (id = 1), state BLOB NOT NULL);

    CREATE TABLE milestones (name TEXT PRIMARY KEY, time REAL NOT NULL)
    """,
]
VERSION = len(MIGRATIONS)
