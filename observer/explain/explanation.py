"""What the policy says of one host, path or command, and what was seen of it."""

import os
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from msgspec import Struct

from collectors import shell
from collectors.endpoints import split_endpoint
from collectors.paths import is_under, physical
from collectors.redact import redact_command
from observer.agents.claude import commands, filesystem, keys, standing
from observer.agents.claude.model import Policy, Ruling
from observer.allowlist import coverage
from observer.events.event import Event
from observer.events.reading import all_events, merged
from observer.grants import hosts
from observer.ingest.snapshot import Snapshot
from observer.store.records import RAN
from observer.window import iso

Observed = dict[str, Any]
STRENGTH = ("allow", "ask", "deny")


class Explanation(Struct):
    """`details` are further rulings, each with what it is about."""

    ruling: Ruling
    observe: Callable[[Snapshot], Observed]
    details: list[tuple[str, Ruling]] = []
    leaves_sandbox: bool | None = None


def _off(policy: Policy) -> Ruling | None:
    found = standing.assess(policy)
    if found.state == "on":
        return None
    return Ruling("allow", f"the sandbox is off ({found.why or found.state})", found.entry)


def _unless_off(policy: Policy, ruling: Ruling) -> Ruling:
    if not (off := _off(policy)):
        return ruling
    why = f"{off.why}; were it on: {ruling.verdict}, since {ruling.why}"
    return Ruling("allow", why, off.entry)


def _tally(events: Iterable[Event]) -> Observed:
    """The latest is the latest denial, if there is one."""
    counts, latest = Counter[str](), None
    for event in events:
        counts["approved" if event.cause == "approved" else event.verdict] += event.count
        latest = max(latest or event, event, key=lambda e: (e.verdict == "denied", e.last or 0))
    return {
        "reached": counts["allowed"],
        "denied": counts["denied"],
        "last": iso(latest.last if latest else None),
        "command": latest.command if latest else None,
    }


def _denials(events: Iterable[Event]) -> Observed:
    return {name: value for name, value in _tally(events).items() if name != "reached"}


def host(policy: Policy, target: str, on_linux: bool) -> Explanation:
    name, port = split_endpoint(target)
    ruling = policy.judge_host(name, port or 443)
    if on_linux and hosts.is_loopback(name):
        ruling = Ruling("deny", "on Linux, loopback skips the proxy and is private to each command")

    def observe(snapshot: Snapshot) -> Observed:
        seen = _tally(event for event in all_events(snapshot) if is_about_it(event))
        if not (seen["reached"] or coverage.measure(snapshot).sees_listed_hosts):
            seen["reached"] = None
        return seen

    def is_about_it(event: Event) -> bool:
        its_name, its_port = split_endpoint(event.target or "")
        return event.kind == "network" and its_name == name and port in (None, its_port)

    return Explanation(_unless_off(policy, ruling), observe)


def path(policy: Policy, given: str, writing: bool) -> Explanation:
    # The kernel judges the file that a link leads to.
    real = physical(os.path.realpath(os.path.expanduser(given)))
    ruling = (
        filesystem.judge_write(policy, real) if writing else filesystem.judge_read(policy, real)
    )
    tool, kind = ("Edit", "file-write") if writing else ("Read", "file-read")

    def observe(snapshot: Snapshot) -> Observed:
        events = (event for event in merged(snapshot) if event.kind == kind)
        return _denials(e for e in events if is_under(physical(e.target or ""), real))

    by_tool = (
        f"the {tool} tool, which is outside the sandbox",
        filesystem.judge_tool(policy, tool, real),
    )
    return Explanation(_unless_off(policy, ruling), observe, [by_tool])


def command(policy: Policy, text: str) -> Explanation:
    script, placed = shell.parse(text), commands.place(policy, text)
    off = _off(policy)
    # Even an exclusion of everything leaves some commands inside, so `placed` decides.
    if off and off.entry and off.entry.key == keys.EXCLUDED:
        off = None
    sandboxed = not (off or placed.leaves)
    automatic = sandboxed and policy.flag("sandbox.autoAllowBashIfSandboxed")
    details = []
    for part in script.parts:
        ruling = commands.judge_part(policy, part)
        if automatic and ruling.verdict == "ask" and not ruling.entry:
            entry = policy.setting("sandbox.autoAllowBashIfSandboxed")
            ruling = Ruling(
                "allow", "no rule matches, and sandboxed commands need no approval", entry
            )
        details.append((part.text, ruling))
    rulings = [ruling for _, ruling in details]
    if not script.understood or not rulings:
        rulings.append(Ruling("ask", "it is no shell command that we can parse"))
    deciding = next(iter(placed.entries), None)
    place = off or Ruling("deny" if sandboxed else "allow", placed.why, deciding)

    def observe(snapshot: Snapshot) -> Observed:
        stored = redact_command(text)
        runs = Counter[str](
            c.sandboxing for c in snapshot.commands(words=[stored]) if c.text == stored
        )
        counts: Observed = {name: runs[name] for name in RAN}
        return counts | _denials(e for e in all_events(snapshot) if e.command == stored)

    strongest = max(rulings, key=lambda ruling: STRENGTH.index(ruling.verdict))
    return Explanation(
        strongest, observe, [*details, ("leaving the sandbox", place)], not sandboxed
    )
