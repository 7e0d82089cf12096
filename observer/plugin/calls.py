"""Read a hook's input as the report reads a transcript, and hold what it shows to the settings."""

import os
from dataclasses import replace
from typing import Any

from msgspec import Struct, convert, field

from collectors.causes import REFUSED_BY_PROXY
from collectors.claude import results, violations
from collectors.claude.rows import Input, Row
from collectors.denial import Denial
from collectors.endpoints import split_endpoint
from collectors.filepolicy import FilePolicy
from collectors.inference.run import Run
from collectors.paths import is_protected
from collectors.records import ANSWERED, Command
from observer.agents.claude import keys
from observer.agents.claude.model import Settings
from observer.agents.interface import Policy

FAILURE = "PostToolUseFailure"


class Response(Struct):
    stdout: str = ""
    stderr: str = ""


class Call(Struct):
    """What the client gives a hook. At the start of a session it has no command."""

    hook_event_name: str
    session_id: str
    cwd: str
    agent_id: str | None = None
    tool_input: dict[str, Any] = {}
    tool_response: Response = field(default_factory=Response)
    error: str = ""
    is_interrupt: Any = False

    @property
    def input(self) -> Input:
        return convert(self.tool_input, Input)

    @property
    def project(self) -> str:
        return os.environ.get("CLAUDE_PROJECT_DIR") or self.cwd

    @property
    def failed(self) -> bool:
        return self.hook_event_name == FAILURE

    @property
    def output(self) -> str:
        """The client's block ends an error, or else stderr. Any other was printed."""
        last = self.error if self.failed else self.tool_response.stderr
        if self.failed and not last.rstrip().endswith(violations.CLOSE):
            last = last.replace(violations.OPEN, "")
        printed = self.tool_response.stdout.replace(violations.OPEN, "")
        return "\n".join(filter(None, (printed, last)))

    def as_command(self, text: str) -> Command:
        return Command(
            "", 0, 0, ANSWERED, True, "sandboxed", None, text, self.session_id, self.project,
            None, None, None, self.failed,
        )  # fmt: skip


class BySettings(FilePolicy, frozen=True, kw_only=True):
    """A transcript states its file policy, but may not be written yet when a hook runs."""

    settings: Policy

    def hides(self, path: str, project: str | None) -> bool:
        return self.settings.judge_path(path, False).verdict != "allow"

    def protects(self, path: str, project: str | None) -> bool:
        ruling = self.settings.judge_path(path, True)
        return is_protected(path, project) or (ruling.verdict == "deny" and bool(ruling.entry))

    def lets_write(self, path: str, project: str | None) -> bool:
        is_open = self.settings.judge_path(path, True).verdict == "allow"
        return is_open and not self.hides(path, project)


def is_sandbox_on(policy: Policy) -> bool:
    return policy.enabled and policy.standing().state != "off"


def leaves_sandbox(call: Call, policy: Policy) -> bool:
    """Whether the call asks to, and the settings let it."""
    return bool(call.input.escape) and policy.allows_retries


def was_sandboxed(call: Call, policy: Policy) -> bool:
    if not is_sandbox_on(policy) or leaves_sandbox(call, policy):
        return False
    return not (policy.exclusions and policy.place(call.input.command).leaves)


def denials(call: Call, policy: Policy) -> list[Denial]:
    row, output, written = Row(cwd=call.cwd, sandboxed=True), call.output, call.input.command
    if call.is_interrupt or not results.may_tell(row, output, written, call.failed):
        return []
    if not was_sandboxed(call, policy):
        return []
    run = results.run_of(row, output, call.as_command(written), written, None)
    files = BySettings(settings=policy)
    run = replace(run, policy=files, platform=results.THIS_PLATFORM, unset=_unset(policy))
    found = results.read(row, output, run).inferred
    return [denial for denial in found if _is_possible(denial, run, policy)]


def _unset(policy: Policy) -> frozenset[str]:
    entries = Settings(policy.files).entries(keys.CREDENTIAL_VARIABLES)
    return frozenset(entry.value["name"] for entry in entries if entry.value["mode"] == "deny")


def _is_possible(denial: Denial, run: Run, policy: Policy) -> bool:
    """A command can print a block of its own, so the settings have to agree with it."""
    target = denial.target
    if not target:
        return True
    if denial.cause == "deny-listed":
        return bool(policy.denied_hosts.match(*split_endpoint(target)))
    if denial.cause in REFUSED_BY_PROXY - {"refused-address"}:
        return policy.judge_host(*split_endpoint(target)).verdict != "allow"
    if denial.cause == "hidden":
        return run.hides(target)
    if denial.cause == "read-only" and target.startswith("/"):
        return not run.lets_write(target)
    return True
