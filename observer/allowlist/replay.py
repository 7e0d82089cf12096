"""Hold past work against other settings."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from collectors import shell
from collectors.claude.debuglines import BY_RULE
from collectors.endpoints import split_endpoint
from collectors.records import EXCLUDED, RETRY
from observer.allowlist import grants
from observer.allowlist.proposal import NEEDED_COVERAGE, percent
from observer.allowlist.usage import Usage, client_events, measure
from observer.events.event import Event
from observer.look import Look
from observer.policy import commands, domains, filesystem, hosts
from observer.policy.files import SettingsFile
from observer.policy.model import Policies, Policy
from observer.policy.rules import first_word
from observer.store import queries
from observer.store.queries import Scope

Effect = Literal["blocked", "let_through", "sandboxed"]


class Difference(Struct, frozen=True):
    effect: Effect
    target: str | None
    command: str | None
    why: str


class Replay(Struct):
    """`unknown` entries may be unused, and `removed` ones may be safe to lose: nothing shows it."""

    usage: Usage
    differences: dict[Difference, int]
    unused: list[str]
    unknown: list[str]
    removed: list[str]

    def of(self, effect: Effect) -> list[tuple[Difference, int]]:
        found = [item for item in self.differences.items() if item[0].effect == effect]
        return sorted(found, key=lambda item: (item[0].target or "", item[0].command or ""))

    @property
    def status(self) -> str:
        return "breaks" if self.of("blocked") else "unobservable" if self.doubt else "ok"

    @property
    def doubt(self) -> str | None:
        """Why "nothing would break" cannot be said."""
        usage, share = self.usage, self.usage.coverage.share or 0
        if reason := usage.unobservable or "; ".join(usage.shortcomings):
            return reason
        if share < NEEDED_COVERAGE:
            return f"the hosts of only {percent(share)} of the sandboxed commands could be seen"
        if self.removed:
            return (
                f"these settings drop {', '.join(self.removed)}, and without captured verdicts the"
                " use of an allowed host is invisible"
            )
        return None


class Candidates(dict[str | None, Policy]):
    """Each project's policy, with the file in the place that it would have."""

    def __init__(self, today: Policies, file: SettingsFile) -> None:
        self.today, self.file = today, file

    def __missing__(self, project: str | None) -> Policy:
        file, today = self.file, self.today[project]
        installed = file.path.parent.name == ".claude" and file.scope in ("local", "project")
        elsewhere = installed and project != str(file.base)
        self[project] = today if elsewhere else today.replacing(file)
        return self[project]


def replay(look: Look, scope: Scope, file: SettingsFile) -> Replay:
    events = client_events(look, scope)
    usage = measure(look, scope, events)
    policies = Candidates(usage.policies, file)
    differences: dict[Difference, int] = {}
    judged: dict[tuple[object, ...], Difference | None] = {}
    for event in events:
        # One command can make hundreds of connections to a host.
        key = (event.call, event.project, event.kind, event.target, event.verdict, event.reason)
        if key not in judged:
            judged[key] = _of_event(event, policies[event.project]) if event.target else None
        if found := judged[key]:
            differences[found] = differences.get(found, 0) + event.count
    for found in _of_commands(look, scope, policies):
        differences[found] = differences.get(found, 0) + 1

    own = Policy([file])
    idle = [entry.value for entry in grants.idle_hosts(own.listed_hosts, usage)]
    unused = [entry.value for entry in grants.idle_exclusions(commands.exclusions(own), look)]
    if usage.proves_disuse:
        return Replay(usage, differences, idle + unused, [], [])
    return Replay(usage, differences, unused, idle, sorted(set(_removed(usage, policies))))


def _is_off(policy: Policy) -> bool:
    """A file that leaves `enabled` out is taken as a part of settings that have it on."""
    return not policy.flag("sandbox.enabled", default=True)


def _of_event(event: Event, policy: Policy) -> Difference | None:
    target, denied = event.target or "", event.verdict == "denied"
    if _is_off(policy):
        why = "the sandbox would be off"
        return Difference("let_through", target, event.command, why) if denied else None
    if event.kind.startswith("file") and target.startswith("/"):
        judge = filesystem.judge_write if event.kind == "file-write" else filesystem.judge_read
        ruling = judge(policy, target)
        if ruling.verdict == "allow" and (ruling.entry or event.kind == "file-read"):
            return Difference("let_through", target, event.command, ruling.why)
    if event.operation not in ("network-outbound", "approval") or event.pid:
        return None
    ruling = policy.judge_host(*split_endpoint(target))
    silent = event.call is not None and event.call.mode == "bypassPermissions"
    if denied:
        guarded = (event.reason or "").startswith("resolved to")
        opens = ruling.verdict == "allow" or (ruling.verdict == "ask" and silent)
        return (
            Difference("let_through", target, event.command, ruling.why)
            if opens and not guarded
            else None
        )
    # Outside bypassPermissions, a host that loses its entry is refused until someone approves it.
    stops = ruling.verdict == "ask" and event.reason == BY_RULE and event.call and not silent
    if ruling.verdict == "deny" or stops:
        return Difference("blocked", target, event.command, ruling.why)
    return None


def _of_commands(look: Look, scope: Scope, policies: Candidates) -> Iterator[Difference]:
    span, own = look.request.window.span, Policy([policies.file])
    patterns = [rule.argument or "*" for rule, _ in own.rules("deny", "Bash")]
    patterns += [entry.value for entry in commands.exclusions(own)]
    words = set(map(first_word, patterns))
    condition = " OR ".join(["sandboxing = 'unsandboxed'", *["instr(text, ?)"] * len(words)])
    verdicts: dict[tuple[object, ...], Difference | None] = {}
    for command in queries.commands(look.store, span, condition, list(words)):
        if command.sandboxing in queries.RAN and scope.includes(command.session, command.project):
            key = (command.text, command.sandboxing, command.why, command.project)
            if key not in verdicts:
                verdicts[key] = _of_command(*key[:3], policies[command.project])
            if found := verdicts[key]:
                yield found


def _of_command(
    text: str | None, sandboxing: str, why: str | None, policy: Policy
) -> Difference | None:
    for part in shell.parse(text or "").parts if any(policy.rules("deny", "Bash")) else ():
        if (ruling := commands.judge_part(policy, part)).verdict == "deny":
            return Difference("blocked", None, text, ruling.why)
    if _is_off(policy):
        return None
    leaves = bool(commands.exclusions(policy)) and commands.place(policy, text or "").leaves
    if sandboxing == "sandboxed" and leaves:
        return Difference("let_through", None, text, "it would run outside the sandbox")
    if why == RETRY and not leaves and not policy.flag("sandbox.allowUnsandboxedCommands", True):
        return Difference("blocked", None, text, "it could not be retried outside the sandbox")
    if why == EXCLUDED and not leaves:
        return Difference("sandboxed", None, text, "no exclusion would match it")
    return None


def _removed(usage: Usage, policies: Candidates) -> Iterator[str]:
    """Entries that allow a host today and would no longer."""
    for project in (None, *usage.coverage.projects):
        after = policies[project]
        for entry in usage.policies[project].allowed_hosts:
            name, port = domains.split_entry(entry.value)
            host = name.replace("*", "any")
            if domains.flaw(entry.value) or hosts.is_loopback(host) or _is_off(after):
                continue
            denied_today = usage.policies[project].judge_host(host, port).verdict == "deny"
            if not denied_today and after.judge_host(host, port or -1).verdict != "allow":
                yield entry.value
