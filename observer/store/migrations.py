"""Take a store from each earlier format to the next. A step, once released, is never changed."""

import json
import os
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import msgspec

from collectors.causes import Cause
from collectors.claude.debuglines import VERDICTS
from collectors.claude.violations import cause_of
from collectors.records import Batch, Origin, Sighting
from collectors.redact import redact_command, redact_text
from collectors.seatbelt.message import classify
from collectors.sums import Sums
from observer.agents.claude import profile as claude_profile
from observer.store import clock, schema
from observer.store.schema import THIS_MACHINE, VERSION
from observer.store.store import Ledger, Store

Row = dict[str, Any]
AGENT = "claude"
ROWS_AT_ONCE = 5000
TABLES_1 = (
    *("sightings", "commands", "captures", "gaps", "intervals", "cursors"),
    *("postures", "heartbeat", "milestones"),
)
INDEXES_1 = ("sightings_by_time", "commands_by_time", "cursor_stamps")
CURSOR_NAME = re.compile(r"(.*)/(?:projects/[^/]+/([^/.]+).*\.jsonl|debug/([^/.]+)[^/]*\.txt)")
# Format 1 has only words. These begin the reasons that name a cause by themselves.
CAUSES_1: dict[str, Cause] = {
    **{reason: cause for cause, reason in VERDICTS.values()},
    **dict.fromkeys(("AppArmor", "SELinux", "Landlock", "seccomp"), "security-module"),
    "approved at the prompt": "approved",
    "the client asked": "not-approved",
    "hidden by denyRead": "hidden",
    "protected path": "protected",
    "no direct DNS": "no-dns",
    "Unix sockets": "socket",
    "running this program": "forbidden",
    "System Policy": "system-policy",
}


def upgrade(store: Store) -> None:
    """It is one transaction, and leaves none of the old bytes in the file."""
    store.db.execute("PRAGMA secure_delete = ON")
    with store.transaction():
        for version in range(store.version(), VERSION):
            STEPS[version](store)
            store.db.execute(f"PRAGMA user_version = {version + 1}")
        # Python steps this pragma once, which frees one page.
        for _ in range(store.value("PRAGMA freelist_count")):
            store.db.execute("PRAGMA incremental_vacuum(1)").fetchall()
    store.db.execute("PRAGMA secure_delete = OFF")


class FromFormat1:
    """Adds origins and causes, sums up allowed verdicts, and redacts all text again."""

    def __init__(self, store: Store) -> None:
        self.store, self.db = store, store.db
        self.sessions: dict[str | None, int] = {}
        self.files: dict[str, int] = {}
        self.usual = THIS_MACHINE

    def run(self) -> None:
        for index in INDEXES_1:
            self.db.execute(f"DROP INDEX {index}")
        for table in TABLES_1:
            self.db.execute(f"ALTER TABLE {table} RENAME TO old_{table}")
        for statement in (*schema.TABLES.split(";"), schema.SIGHTING_KEYS):
            self.db.execute(statement)
        self._find_profiles()
        self.db.create_function("origin_of", 1, self._origin_of)
        self.db.create_function("redacted", 1, lambda text: text and redact_command(text))
        self._copy_commands()
        self._copy_sightings()
        self._copy_cursors()
        self._copy_the_rest()
        for table in TABLES_1:
            self.db.execute(f"DROP TABLE old_{table}")

    def _find_profiles(self) -> None:
        """A session belongs to the profile that its files are in."""
        profiles: dict[str, int] = {}
        for (name,) in self.db.execute("SELECT name FROM old_cursors").fetchall():
            if match := CURSOR_NAME.fullmatch(name):
                if match[1] not in profiles:
                    profiles[match[1]] = self._add_profile(match[1])
                self.files[name] = self.sessions[match[2] or match[3]] = profiles[match[1]]
        named = set(profiles.values())
        if len(named) == 1:
            self.usual = named.pop()
        else:
            self.usual = self._add_profile(
                "~/.claude" if named else str(claude_profile.directory())
            )

    def _add_profile(self, directory: str) -> int:
        # The store has come along from another home directory.
        if directory.endswith("/.claude") and not os.path.exists(os.path.dirname(directory)):
            directory = "~/.claude"
        return self.store.add_origin(Origin(AGENT, directory))

    def _origin_of(self, anchor: str | None) -> int:
        """Of a session, or of a call."""
        if anchor not in self.sessions:
            anchor = self.store.value("SELECT session FROM old_commands WHERE call = ?", anchor)
        return self.sessions.get(anchor, self.usual)

    def _copy_commands(self) -> None:
        self.db.execute(
            "INSERT INTO commands SELECT origin_of(session), call, start, end, rank / 2, rank % 2,"
            " sandboxing, why, redacted(text), session, project, mode, entrypoint, version,"
            " NULL, NULL FROM old_commands"
        )

    def _copy_sightings(self) -> None:
        rows, sums = self._rows("old_sightings ORDER BY id"), Sums()
        while some := list(islice(rows, ROWS_AT_ONCE)):
            batches: dict[int, Batch] = {}
            for sighting in map(_sighting, some):
                origin = THIS_MACHINE
                if sighting.source == AGENT:
                    origin = self._origin_of(sighting.session or sighting.call)
                if sighting.route == "proxy" and sighting.verdict == "allowed":
                    sighting = sums.add(sighting)
                batches.setdefault(origin, Batch()).sightings.append(sighting)
            for origin, batch in batches.items():
                Ledger(self.store, AGENT, origin).add(batch)

    def _copy_cursors(self) -> None:
        for row in self._rows("old_cursors"):
            origin = THIS_MACHINE
            if row["source"] == AGENT:
                origin = self.files.get(row["name"], self.usual)
                row["state"] = _transcript_cursor(row["state"])
            self.db.execute("INSERT INTO cursors VALUES (?, ?, ?, ?, ?)", (origin, *row.values()))

    def _copy_the_rest(self) -> None:
        """A gap does not say whose it is, so every profile gets it."""
        theirs = f"JOIN origins o ON (source = '{AGENT}') = (o.id != {THIS_MACHINE})"
        lost = "reason LIKE 'the kernel lost%'"
        for statement in (
            "INSERT INTO captures SELECT origin_of(anchor), * FROM old_captures",
            f"INSERT INTO captures SELECT {self.usual}, '', 'strict', start, end"
            " FROM old_postures WHERE strict",
            f"INSERT INTO gaps SELECT o.id, g.*, {lost} FROM old_gaps g {theirs}",
            f"INSERT INTO intervals SELECT o.id, i.* FROM old_intervals i {theirs}",
            "INSERT INTO milestones SELECT id, m.* FROM old_milestones m JOIN origins ON id",
        ):
            self.db.execute(statement)
        if last_run := self.store.value("SELECT max(end) FROM old_intervals"):
            clock.set_readings(self.store, last_run, last_run)

    def _rows(self, table: str) -> Iterator[Row]:
        rows = self.db.execute(f"SELECT * FROM {table}")
        names = [column[0] for column in rows.description]
        return (dict(zip(names, row, strict=True)) for row in rows)


def _sighting(row: Row) -> Sighting:
    del row["id"]
    cause = _cause(row)
    if target := row["target"]:
        row["key"] = row["key"].replace(target, redact_text(target))
    for name in ("target", "reason", "process", "directory"):
        row[name] = row[name] and redact_text(row[name])
    row["command"] = row["command"] and redact_command(row["command"])
    return Sighting(cause=cause, **row)


def _cause(row: Row) -> Cause:
    kind, reason, operation = row["kind"], row["reason"] or "", row["operation"] or ""
    if kind == "setup":
        return "start-failure"
    if known := next(
        (cause for words, cause in CAUSES_1.items() if reason.startswith(words)), None
    ):
        return known
    if operation in ("network-outbound", "http-request") and row["pid"] is None:
        return cause_of(reason)
    if kind == "file-write":
        return "protected" if reason == "masked file" else "read-only"
    if kind == "file-read":
        return "hidden"
    if kind == "network" and not operation.startswith("network"):
        return "no-route"
    return classify(operation, row["target"], "Sandbox")[1]


def _transcript_cursor(state: bytes) -> bytes:
    """It holds the commands that have not ended."""
    cursor = json.loads(state)
    for group in ("pending", "overdue", "background"):
        for command in cursor["state"].get(group, {}).values():
            stage, original = divmod(command.pop("rank"), 2)
            text = command["text"] and redact_command(command["text"])
            command |= {"stage": stage, "original": bool(original), "text": text}
    return msgspec.json.encode(cursor)


def _from_format_2(store: Store) -> None:
    for statement in schema.DURABLE:
        store.db.execute(statement)


STEPS: dict[int, Callable[[Store], None]] = {
    1: lambda store: FromFormat1(store).run(),
    2: _from_format_2,
}
