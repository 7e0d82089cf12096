"""The ways out that remedies of many causes share, each held to the check before it is offered."""

import json
import re
from pathlib import Path

from msgspec import structs

from collectors.shell import Part
from observer.agents.drafts import Draft
from observer.agents.interface import Policy
from observer.agents.settings import SettingsFile
from observer.diagnosis import vetting
from observer.diagnosis.case import Case, Fix, Remedy, Topic
from observer.grants import safety
from observer.grants.safety import Danger
from observer.grants.types import Exclusion, Grant, MachService, Switch

OWN_TERMINAL = "If the work needs it, run that step in your own terminal."
IN_PROJECT = "Have the command work in the project, or in $TMPDIR."
UNCHECKED = "This was read from output, so check it first."
NAME = re.compile(r"[A-Za-z][\w.+-]*")
ARGUMENT = re.compile(r"\w[\w.:/+-]*")
LONGEST_PATTERN = 3


def refuse(found: Danger, instead: str = OWN_TERMINAL) -> Remedy:
    if found.kind == "wide":
        return Remedy(f"Too wide to open: {found.why}. {IN_PROJECT}", topic="wide")
    if found.kind == "unclear":
        return Remedy(f"No setting is offered: {found.why}. {instead}")
    return Remedy(f"The sandbox did its job: {found.why}. {instead}", topic="guarded")


def done(why: str) -> Remedy:
    return Remedy(f"Nothing to do: {why}.", done=True, topic="done")


def _withheld(case: Case, grant: Grant | None, instead: str) -> Remedy | None:
    if grant and (found := vetting.danger(case, grant)):
        return refuse(found, instead)
    if why := vetting.obstacle(case, grant):
        return Remedy(f"No setting is offered: {why}. {instead}", topic="withheld")
    return None


def by_fix(case: Case, lead: str, fix: Fix, instead: str = OWN_TERMINAL) -> Remedy:
    """A command can fake its output, so what was read from it gets no setting to paste."""
    if withheld := _withheld(case, fix.grant, instead):
        return withheld
    fix = structs.replace(fix, time=case.event.time, agent=case.agent.name)
    text = f"{lead}:" if case.local else f"{lead} (on that machine):"
    if fix.grant and case.event.evidence != "recorded":
        return Remedy(f"{UNCHECKED} {text}", fix)
    if fix.grant and not fix.directory:
        return Remedy(text, fix, case.agent.grants.setting_of(fix.grant, case.policy.files))
    return Remedy(text, fix)


def by_hand(case: Case, lead: str, grant: Grant, doubtful: bool = False) -> Remedy:
    """A `doubtful` grant is named in the text, and is not ready to paste."""
    if withheld := _withheld(case, grant, OWN_TERMINAL):
        return withheld
    topic: Topic | Grant = "service" if isinstance(grant, MachService) else grant
    recorded = case.event.evidence == "recorded"
    setting = case.agent.grants.setting_of(grant, case.policy.files)
    if recorded and setting and not doubtful:
        return Remedy(f"{lead}, in user settings:", setting=setting, topic=topic)
    if isinstance(grant, Switch):
        key, shown = case.key_of(grant), "true"
    else:
        key, shown = case.key_of(type(grant)), json.dumps(structs.astuple(grant)[0])
    text = f"{lead}: {shown} in {key}."
    return Remedy(text if recorded else f"{text} {UNCHECKED}", topic=topic)


def set_up(case: Case, cause: str, instead: str) -> Remedy:
    """The caches and variables of sandboxed commands. `instead` does as much for one command."""
    if not case.agent.tooling:
        return Remedy(f"{cause}. {instead}")
    if case.is_set_up:
        return Remedy(
            f"{cause}. The sandbox's own caches and variables are already set up, for sessions"
            f" that start afterwards: start a new one. {instead}",
            topic="new-session",
        )
    lead = f"{cause}. {instead} To mend it for new sessions"
    return by_fix(case, lead, Fix(sets_up=True), instead)


def warning(case: Case, switch: Switch) -> str:
    if not case.key_of(switch):
        return f"{case.agent.words.title} has no setting for this"
    return f"{case.key_of(switch)} is not safe: {switch.risk}"


def exclude(case: Case, cause: str, shortest: int = 1, doubtful: bool = False) -> Remedy:
    """The last resort. A pattern starts with at least the `shortest` number of typed words."""
    key, command = case.key_of(Exclusion), case.event.command or ""
    placed = case.policy.place(command)
    if placed.leaves:
        return done(f"{key} now takes this command out of the sandbox")
    if last_resort := case.agent.words.last_resort:
        if not case.policy.frees_approved():
            last_resort = "run that one command in your own terminal"
        return Remedy(f"{cause}. As a last resort, {last_resort}.")
    part = case.typed if command else Part((case.event.process or "?",))
    if part and case.policy.place(part.text).leaves:
        return Remedy(
            f"{cause}. {part.program} is already in {key}, yet this command stays in the sandbox"
            f" ({placed.why}). Run it by itself."
        )
    grant = part and _exclusion(case, part, shortest)
    if not part or not grant:
        return Remedy(f"{cause}. As a last resort, run that one command in your own terminal.")
    lead = f"{cause}. As a last resort, run it and all that it starts with no sandbox"
    if command and not _with_only(case, grant).place(command).leaves:
        lead += " (only by itself: no `cd`, pipe, loop or redirection)"
    if safety.GENERAL.fullmatch(part.program):
        lead, doubtful = f"{lead}, though the agent can give it any code", True
    return by_hand(case, lead, grant, doubtful)


def _exclusion(case: Case, part: Part, shortest: int) -> Exclusion | None:
    """The shortest pattern that is safe and would take the part out."""
    if not NAME.fullmatch(part.program):
        return None
    # All of git is far more than any one remedy needs.
    if part.program == "git":
        shortest = 2
    for length in range(shortest, min(len(part.words), LONGEST_PATTERN) + 1):
        program, *arguments = part.words[:length]
        if not (
            ARGUMENT.fullmatch(program.lstrip("./")) and all(map(ARGUMENT.fullmatch, arguments))
        ):
            return None
        grant = Exclusion(" ".join((program, *arguments, "*")))
        if not vetting.danger(case, grant):
            works = _with_only(case, grant).place(part.text).leaves
            return grant if works and not vetting.obstacle(case, grant) else None
    return None


def _with_only(case: Case, grant: Grant) -> Policy:
    draft = Draft(SettingsFile(case.agent.name, "user", Path(), Path(), b""))
    case.agent.grants.add(draft, grant)
    return case.agent.policy_of(structs.replace(draft.file, data=draft.data))
