"""The store's tables, in the current format. docs/architecture.md says how to change it."""

VERSION = 3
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

# An agent's sightings, less the connections that its proxy allowed, which are most of them.
NOT_CONNECTIONS = f"origin != {THIS_MACHINE} AND (verdict = 'denied' OR route != 'proxy')"
# A record has a say in the digests this many seconds around it.
REACH = 86400
LONGEST_DIGEST = 125 * 3600
# A capture can vouch for a command that began an hour before it.
CAPTURE_REACH = 3610


def _forget(event: str, condition: str, first: str, last: str) -> str:
    """A trigger that drops the digests which touch the time from `first` to `last`."""
    name = "_".join(event.lower().split())
    return f"""CREATE TRIGGER after_{name} AFTER {event} WHEN {condition} BEGIN
        DELETE FROM digests WHERE origin = new.origin AND start <= {last}
            AND end BETWEEN {first} AND {last} + {LONGEST_DIGEST}; END"""


_SIGHTING = f"new.time - {REACH}", f"new.time + {REACH}"
_COMMAND = f"new.start - {REACH}", f"coalesce(new.end, new.start) + {REACH}"
_CAPTURE = f"new.start - {CAPTURE_REACH}", f"new.end + {REACH}"
_CAPTURE_MOVED = f"min(old.end, new.end) - {CAPTURE_REACH}", f"max(old.end, new.end) + {REACH}"
# What a throwaway store does without. A digest has no `body` while it is being made.
DURABLE = (
    """CREATE TABLE digests (
        id INTEGER PRIMARY KEY AUTOINCREMENT, origin INTEGER NOT NULL,
        start REAL NOT NULL, end REAL NOT NULL, edition TEXT NOT NULL, body BLOB,
        UNIQUE (origin, end, start, edition)
    )""",
    f"CREATE INDEX not_connections ON sightings (source, time) WHERE {NOT_CONNECTIONS}",
    _forget("INSERT ON sightings", f"new.origin != {THIS_MACHINE}", *_SIGHTING),
    _forget("UPDATE ON sightings", f"new.origin != {THIS_MACHINE}", *_SIGHTING),
    _forget("INSERT ON commands", "1", *_COMMAND),
    _forget("UPDATE ON commands", "1", *_COMMAND),
    _forget("INSERT ON captures", "1", *_CAPTURE),
    _forget("UPDATE ON captures", "old.end != new.end", *_CAPTURE_MOVED),
)
