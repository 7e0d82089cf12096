"""Find that the sandbox has gone off: in the settings, or in how a command ran."""

import time
from collections.abc import Iterator
from pathlib import Path

from collectors.records import EXCLUDED, OFF, Command
from observer import locations
from observer.agents.interface import Agent, Policies
from observer.ingest.guard import stamp
from observer.sinks.alerts.outbox import Finding
from observer.terminal import printable
from observer.window import FOREVER, iso

# Stands for the settings that hold in every project.
EVERYWHERE = ""
WATCHED_PROJECTS = 10
# What no file shows, such as a helper program that was removed, is found this late.
SWEEP = 60


def ran_outside(command: Command, policies: Policies) -> Finding | None:
    """A command that ran unsandboxed for no reason of its own, where the sandbox is wanted."""
    if command.sandboxing != "unsandboxed":
        return None
    policy = policies[command.project]
    unexplained = command.why == EXCLUDED and not policy.exclusions
    if not (command.why == OFF or unexplained) or not (policy.enabled or policies[None].enabled):
        return None
    why = policy.standing().why or "the settings have it on"
    agent, where = policies.agent, locations.abbreviate(command.project or "a project")
    text = f"A command of {agent.words.title} ran outside it in {where}"
    moment = command.end or command.start
    details = _details(agent, moment, why, command.project, command)
    return Finding("sandbox-off", (command.session,), FOREVER, moment, text, details)


def _details(
    agent: Agent, moment: float, why: str, project: str | None, command: Command | None = None
) -> dict[str, str | None]:
    return {
        "time": iso(moment),
        "agent": agent.name,
        "session": command.session if command else None,
        "project": project,
        "command": command.text if command else None,
        "why": printable(why),
    }


class Switches:
    """`was_on` has the user's settings and the latest projects, each as it was last seen."""

    def __init__(self, agent: Agent, was_on: dict[str, bool]) -> None:
        self._agent, self.was_on = agent, was_on
        was_on.setdefault(EVERYWHERE, False)
        self._paths: list[str] = []
        self._stamps: list[str] = []
        self._due = 0.0

    def watch(self, project: str) -> None:
        if "\0" in project:
            return
        if project not in self.was_on:
            self._due = 0
        self.was_on[project] = self.was_on.pop(project, False)
        for old in [name for name in self.was_on if name != EVERYWHERE][:-WATCHED_PROJECTS]:
            del self.was_on[old]

    def turned_off(self) -> list[Finding]:
        stamps = list(map(stamp, self._paths))
        if stamps != self._stamps:
            # An editor may be halfway through the file, so it has to rest for one poll.
            self._stamps, self._due = stamps, 0
            return []
        if time.monotonic() < self._due:
            return []
        self._due = time.monotonic() + SWEEP
        policies = Policies(self._agent)
        self._paths = sorted(set(map(str, self._files(policies))))
        found = dict(self._compare(policies))
        return [found[EVERYWHERE]] if EVERYWHERE in found else list(found.values())

    def _files(self, policies: Policies) -> Iterator[Path]:
        files = self._agent.files
        yield from (files.user_path(), *self._agent.paths().values())
        for file in policies[None].files:
            yield from (file.path, file.path.parent)
        for project in self.was_on.keys() - {EVERYWHERE}:
            yield from (file.path for file in files.project_files(Path(project)))

    def _compare(self, policies: Policies) -> Iterator[tuple[str, Finding]]:
        for project, was_on in self.was_on.items():
            standing = policies[project or None].standing()
            if standing.state == "unknown":
                continue
            self.was_on[project] = standing.state == "on"
            if was_on and standing.state != "on":
                now, why = time.time(), printable(standing.why or "no settings file configures it")
                where = locations.abbreviate(project or "every project")
                text = f"{self._agent.words.title}, in {where}: {why}"
                details = _details(self._agent, now, why, project or None)
                yield project, Finding("sandbox-off", (None, project), 0, now, text, details)
