"""From a call's denials to advice, by way of the report's remedies."""

from collections.abc import Iterator

from msgspec import Struct, structs

from collectors import shell
from collectors.denial import Denial
from collectors.records import Sighting
from collectors.redact import redact_command
from observer import config
from observer.agents.interface import Agent, Policy
from observer.diagnosis.case import Case, Remedy
from observer.diagnosis.reads import is_tolerated
from observer.diagnosis.remedies import remedy
from observer.events.event import Event
from observer.events.knowledge import is_self_test, noise_test
from observer.plugin import names, wording
from observer.plugin.calls import Call
from observer.setup import caches

# A remedy may look at the disk, and a command can be refused thousands of things.
MOST_JUDGED = 12


class Advice(Struct, frozen=True):
    refusal: str
    way_on: str
    fix: str | None
    alarm: bool

    @property
    def key(self) -> str:
        """What advice that says the same has in common: one fix can mend many refusals."""
        return self.way_on if self.fix else str(self)

    def __str__(self) -> str:
        return f"{self.refusal} {self.way_on}"


def advise(call: Call, denials: list[Denial], agent: Agent, policy: Policy) -> list[Advice]:
    """Where the model has to stop, it hears of no way on."""
    is_set_up = caches.is_set_up(agent)
    found = [
        _advice(denial, Case(event, event.target or "", agent, policy, is_set_up=is_set_up))
        for denial, event in _worth_telling(call, denials)
    ]
    return [advice for advice in found if advice.alarm] or found


def _worth_telling(call: Call, denials: list[Denial]) -> Iterator[tuple[Denial, Event]]:
    is_noise = noise_test(config.load())
    command = call.as_command(redact_command(call.input.command))
    urgent_first = sorted(denials, key=lambda d: d.cause not in ("deny-listed", "hidden"))
    for denial in urgent_first[:MOST_JUDGED]:
        process = denial.process or shell.program_for(command.text, denial.subject)
        sighting = Sighting(
            "", "", None, "transcript", denial.kind, denial.cause, denial.operation,
            denial.target, names.plain_program(process), evidence="inferred",
        )  # fmt: skip
        event = Event.of(sighting, "session", "transcript")
        event.tie(command)
        if not (is_noise(event) or is_self_test(event) or is_tolerated(event)):
            yield denial, event


def _advice(denial: Denial, case: Case) -> Advice:
    target, found = names.plain_target(denial), remedy(case)
    is_exact = target == denial.target
    if not is_exact and not found.alarm:
        found = _without_the_name(case, target, found)
    refusal = wording.refusal(denial.kind, denial.cause, target, is_exact)
    fix = found.fix.command if found.fix and not found.alarm else None
    return Advice(refusal, wording.way_on(found), fix, found.alarm)


def _without_the_name(case: Case, target: str | None, found: Remedy) -> Remedy:
    """A remedy that is the same for the plain part of a name cannot quote the rest."""
    event = structs.replace(case.event, target=target)
    if target and remedy(structs.replace(case, event=event, target=target)) == found:
        return found
    return Remedy(wording.TELL)
