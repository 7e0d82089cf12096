"""Gather the denials that share a remedy, so that it is given once."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from msgspec import Struct

from collectors.endpoints import split_endpoint
from observer.diagnosis.case import Fix, fix_words
from observer.diagnosis.hosts import ASK_WHY
from observer.diagnosis.offers import OWN_TERMINAL, UNCHECKED
from observer.grants import hosts
from observer.grants.types import Host, Socket, WritePath
from observer.report.build import Denial

# More targets than this in one command would be granted unread.
BUNDLED = 20
# What to say of many denials, where the remedy of each is worded for it alone.
FOR_MANY: dict[Hashable, str] = {
    Host: "If you trust these hosts, allow them",
    WritePath: "If the work needs these directories, let commands write there",
    Socket: "If you trust what listens at these sockets, allow them",
    "set-up": "Give the sandbox its own caches and variables, which opens nothing",
    "absent": "The grants of these directories do nothing until they exist. Make them",
    "closed-host": f"The sandbox did its job: these hosts must stay closed. {ASK_WHY}",
    "credential": f"The sandbox did its job: these are credentials. {OWN_TERMINAL}",
    "guarded": f"The sandbox did its job: none of these is safe to open. {OWN_TERMINAL}",
    "done": "Nothing to do: today's settings allow these.",
    "new-session": "The sandbox's own caches are set up for new sessions: start one.",
    "security-module": "The machine's own security policy refused these: ask its administrator.",
    "service": "If a command failed, allow the service that it needs.",
    "wide": "Too wide to open: many programs share these. Have commands work in the project.",
}
ON_EACH = "`observer report` on each machine has the command for its own."
NOT_THE_AGENTS = ("background", "noise")
NOTHING_TO_DO: dict[Hashable, str] = {
    "background": "not the agent's",
    "done": "now allowed",
    "noise": "harmless",
    "telemetry": "telemetry: leave it",
    "tolerated": "harmless",
}
Command = list[str]


class Block(Struct, frozen=True):
    """Denials with one remedy, the commonest first.

    A command is words, quoted for a shell. `settings` are to paste where no command applies them.
    """

    topic: Hashable
    denials: list[Denial]
    commands: list[Command]
    settings: list[str]

    @property
    def first(self) -> Denial:
        return self.denials[0]

    @property
    def count(self) -> int:
        return sum(denial.group.count for denial in self.denials)

    @property
    def excuse(self) -> str | None:
        """In a word or two, why nothing needs to be done."""
        return None if self.first.remedy.alarm else NOTHING_TO_DO.get(self.topic)

    @property
    def text(self) -> str:
        first = self.first
        if len(self.denials) == 1 or self.topic not in FOR_MANY:
            return first.remedy.text
        text, fix = FOR_MANY[self.topic], first.remedy.fix
        if not fix:
            return text
        if _is_spread(self.denials):
            return f"{text}. {ON_EACH}"
        if fix.grant and first.group.sample.evidence != "recorded":
            text = f"{UNCHECKED} {text}"
        return f"{text}:" if first.case.local else f"{text} (on that machine):"

    @property
    def has_own_texts(self) -> bool:
        """Whether the remedy of each denial says more than `text` does."""
        is_general = self.topic in FOR_MANY and self.topic not in (Host, Socket, "service")
        return len(self.denials) > 1 and (is_general or isinstance(self.topic, Struct))


def gather(denials: Sequence[Denial]) -> list[Block]:
    """Alarms first, and last what needs nothing done."""
    alarming = {_host(denial) for denial in denials if denial.remedy.alarm}
    gathered: dict[tuple[Hashable, ...], list[Denial]] = defaultdict(list)
    for index, denial in enumerate(denials):
        topic = _topic(denial)
        is_alone = topic is None or (topic is Host and _is_doubtful(denial, alarming))
        gathered[topic, index if is_alone else _nature(denial, topic)].append(denial)
    blocks = [
        Block(key[0], same, _commands(same), _settings(same)) for key, same in gathered.items()
    ]
    return sorted(blocks, key=_urgency)


def _urgency(block: Block) -> tuple[bool, bool, bool, int]:
    """A sum of what was too much to list has no remedy, so it follows what has one."""
    first = block.first
    return not first.remedy.alarm, bool(block.excuse), first.group.is_remainder, -block.count


def _topic(denial: Denial) -> Hashable:
    fix = denial.remedy.fix
    if not fix:
        return denial.remedy.topic
    if fix.grant:
        return type(fix.grant)
    return "set-up" if fix.sets_up else "absent"


def _nature(denial: Denial, topic: Hashable) -> Hashable:
    """What else the advice of a topic depends on. A topic that is a grant is one to add by hand."""
    event, is_by_hand = denial.group.sample, isinstance(topic, Struct)
    is_grant = is_by_hand or topic in (Host, WritePath, Socket, "service")
    return (
        (denial.remedy.alarm, denial.agent, event.kind),
        event.evidence if is_grant else None,
        event.cause if is_by_hand else None,
        denial.case.policy if topic == "withheld" else None,
    )


def _host(denial: Denial) -> str | None:
    return split_endpoint(denial.case.target)[0] if denial.group.sample.kind == "network" else None


def _is_doubtful(denial: Denial, alarming: set[str | None]) -> bool:
    """An address, an odd port, or a host that another denial raised an alarm for."""
    host, port = split_endpoint(denial.case.target)
    return host in alarming or port not in (None, 80, 443) or hosts.literal(host) is not None


def _is_spread(denials: list[Denial]) -> bool:
    """`fix` refuses a target that was not denied on the machine where it runs."""
    return any(denial.group.machines != denials[0].group.machines for denial in denials)


def _commands(denials: list[Denial]) -> list[Command]:
    """A command can fake its output, so a target that was read from it is never bundled."""
    if _is_spread(denials):
        return []
    offered = [denial.remedy.fix for denial in denials if denial.remedy.fix]
    by_target: dict[str | None, list[Fix]] = defaultdict(list)
    for fix in offered:
        by_target[fix.target].append(fix)
    # With a target, `fix` leaves out the remedies that have none.
    batches = [by_target.pop(None)] if None in by_target else []
    is_recorded = all(denial.group.sample.evidence == "recorded" for denial in denials)
    size, named = BUNDLED if is_recorded else 1, list(by_target.values())
    for start in range(0, len(named), size):
        batches.append([fix for fixes in named[start : start + size] for fix in fixes])
    commands = map(fix_words, batches)
    return [words for words in commands if all(word.isprintable() for word in words)]


def _settings(denials: list[Denial]) -> list[str]:
    remedies = (denial.remedy for denial in denials if not denial.remedy.fix)
    return list(dict.fromkeys(remedy.setting for remedy in remedies if remedy.setting))
