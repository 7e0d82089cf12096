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
from observer.agents import registry
from observer.agents.interface import Agent, Policy
from observer.agents.settings import Ruling, this_platform
from observer.allowlist import coverage, tally
from observer.allowlist.use import Use
from observer.events.event import Event
from observer.events.reading import in_scope, merged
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

    def as_json(self, subject: str, snapshot: Snapshot) -> dict[str, Any]:
        seen, reason = self.observe(snapshot), "; ".join(snapshot.shortcomings) or None
        if reason:
            # A zero stands only where we could look.
            seen = {name: value or None for name, value in seen.items()}
        return _ruling_json(self.ruling) | {
            "subject": subject,
            "details": [{"about": about} | _ruling_json(ruling) for about, ruling in self.details],
            "leaves_sandbox": self.leaves_sandbox,
            "observed": seen | {"incomplete": reason},
        }


def _ruling_json(ruling: Ruling) -> dict[str, Any]:
    entry = ruling.entry
    rule = entry and {
        "value": entry.written,
        "key": entry.key,
        "file": str(entry.file.path),
        "line": registry.get(entry.file.agent).text.line_of(entry.file.raw or b"", entry.path),
    }
    return {"verdict": ruling.verdict, "why": ruling.why, "rule": rule}


def _off(policy: Policy) -> Ruling | None:
    found = policy.standing()
    if found.state == "on":
        return None
    return Ruling("allow", f"the sandbox is off ({found.why or found.state})", found.entry)


def _unless_off(policy: Policy, ruling: Ruling) -> Ruling:
    if not (off := _off(policy)):
        return ruling
    why = f"{off.why}; were it on: {ruling.verdict}, since {ruling.why}"
    return Ruling("allow", why, off.entry)


def _denials(events: Iterable[Event]) -> Observed:
    count, latest = 0, None
    for event in events:
        count += event.count
        latest = max(latest or event, event, key=lambda e: e.last or 0)
    return {
        "denied": count,
        "last": iso(latest.last if latest else None),
        "command": latest.command if latest else None,
    }


def host(agent: Agent, policy: Policy, target: str) -> Explanation:
    name, port = split_endpoint(target)
    ruling = policy.judge_host(name, port or 443)
    if this_platform() == "linux" and hosts.is_loopback(name) and not agent.proxies_loopback:
        ruling = Ruling("deny", "on Linux, loopback skips the proxy and is private to each command")

    def observe(snapshot: Snapshot) -> Observed:
        found, use = tally.of_window(snapshot, agent.name), Use(name, port)
        for (its_name, its_port), its_use in found.uses.items():
            if its_name == name and port in (None, its_port):
                use.absorb(its_use)
        is_known = (
            use.reached or coverage.measure(snapshot, agent, work=found.work).sees_listed_hosts
        )
        _, last, text = use.latest or (False, 0, "")
        return {
            "reached": use.reached if is_known else None,
            "denied": use.denied,
            "last": iso(last or None),
            "command": text or None,
        }

    return Explanation(_unless_off(policy, ruling), observe)


def path(policy: Policy, given: str, writing: bool) -> Explanation:
    # The kernel judges the file that a link leads to.
    real = physical(os.path.realpath(os.path.expanduser(given)))
    kind = "file-write" if writing else "file-read"

    def observe(snapshot: Snapshot) -> Observed:
        events = (event for event in merged(snapshot) if event.kind == kind)
        return _denials(e for e in events if is_under(physical(e.target or ""), real))

    details = []
    if own := policy.judge_tool(real, writing):
        tool, by_tool = own
        details.append((f"the {tool} tool, which is outside the sandbox", by_tool))
    return Explanation(_unless_off(policy, policy.judge_path(real, writing)), observe, details)


def command(policy: Policy, text: str) -> Explanation:
    script, placed = shell.parse(text), policy.place(text)
    off = _off(policy)
    # Even an exclusion of everything leaves some commands inside, so `placed` decides.
    if off and off.entry in policy.exclusions:
        off = None
    sandboxed = not (off or placed.leaves)
    details = [(part.text, policy.judge_part(part, sandboxed)) for part in script.parts]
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
        return counts | _denials(
            e for e in in_scope(snapshot, merged(snapshot)) if e.command == stored
        )

    strongest = max(rulings, key=lambda ruling: STRENGTH.index(ruling.verdict))
    return Explanation(
        strongest, observe, [*details, ("leaving the sandbox", place)], not sandboxed
    )
