"""Find the denials in one command's result."""

import sys
from functools import partial

from msgspec import Struct, structs

from collectors import traced
from collectors.caching import pattern
from collectors.causes import Cause
from collectors.codex.outputs import Result
from collectors.codex.turns import Turn
from collectors.denial import Denial
from collectors.endpoints import endpoint
from collectors.inference import quick, retries
from collectors.inference.diagnosis import diagnose, guess_for_retry
from collectors.inference.run import Platform, Run, platform_of
from collectors.inference.suspicions import Suspicion
from collectors.inference.traces import diagnose_trace
from collectors.redact import redact_host

THIS_PLATFORM: Platform = "macos" if sys.platform == "darwin" else "linux"
# No process can exit with this, so the sentence that comes with it is Codex's own.
ENDED_BY_CODEX = -1
BLOCKED = r'Network access to "([^"\s]{1,300})" was blocked(?:: (.*))?'
DECLINED = "rejected by user"
REASONS: dict[Cause, str] = {
    "not-listed": "host is not on the allow list",
    "deny-listed": "host is on the deny list",
    "refused-address": "a local or private address, or a name that did not resolve",
    "not-approved": "user denied",
    "proxy": "refused by the proxy",
}
SENTENCES: dict[str, Cause] = {
    "domain is not on the allowlist": "not-listed",
    "domain is explicitly denied": "deny-listed",
    "local/private network addresses": "refused-address",
}
HIDDEN = "denied by the permission profile"
TERMINAL_CODE = r"\x1b\[[\d;?]*[A-Za-z]"


class Findings(Struct, frozen=True):
    """`guess` gives the denial that a passing retry would prove."""

    denials: list[Denial] = []
    suspicion: Suspicion | None = None
    guess: retries.Guess | None = None


NONE = Findings()


def refusal_in(result: Result) -> Denial | None:
    """The proxy's. It ends the command, so there is only one."""
    if result.status != ENDED_BY_CODEX:
        return None
    last_line = result.output[-1000:].rpartition("\n")[2]
    if last_line == DECLINED:
        return _refusal("not-approved", None)
    if not (blocked := pattern(BLOCKED).match(last_line)):
        return _refusal("proxy", None) if last_line.startswith("Network access ") else None
    causes = (cause for start, cause in SENTENCES.items() if (blocked[2] or "").startswith(start))
    return _refusal(next(causes, "proxy"), endpoint(redact_host(blocked[1]), None))


def _refusal(cause: Cause, host: str | None) -> Denial:
    return Denial("network", cause, "network-outbound", host, REASONS[cause])


def infer(
    result: Result, written: str | None, turn: Turn, directory: str | None, proxied: bool
) -> Findings:
    """Read the output under the turn's own policy. `proxied` is whether the proxy is surely on."""
    # A command that Codex ended has not failed by itself.
    status = 0 if result.status in (None, ENDED_BY_CODEX) else result.status or 0
    is_trace = traced.runs_trace(written or "")
    if not (is_trace or quick.may_tell(result.output, written, bool(status))):
        return NONE
    output = _as_lines(result.output)
    platform = platform_of(turn.directory, output, THIS_PLATFORM)
    run = Run(written, status, directory, turn.directory, turn.files, platform)
    diagnosis = (diagnose_trace if is_trace else diagnose)(output, run)
    denials = [_in_its_words(denial, run) for denial in diagnosis.denials]
    if turn.sandbox != "on":
        return Findings([denial for denial in denials if denial.cause == "read-only"])
    suspicion = diagnosis.suspicion
    if not (turn.offline or proxied or is_trace):
        # With the proxy off the network is open, and a rollout does not say which it is.
        suspicion = suspicion or (Suspicion.CONNECTION if denials and status else None)
        denials = [denial for denial in denials if denial.kind != "network"]
    if denials:
        return Findings(denials)
    if is_trace or not status:
        return Findings([], suspicion)
    return Findings([], suspicion, partial(guess_for_retry, output, run, diagnosis))


def _as_lines(output: str) -> str:
    """A command can have a terminal."""
    if "\x1b" in output:
        output = pattern(TERMINAL_CODE).sub("", output)
    return output.replace("\r\n", "\n").replace("\r", "\n") if "\r" in output else output


def _in_its_words(denial: Denial, run: Run) -> Denial:
    if denial.cause == "hidden":
        return structs.replace(denial, reason=HIDDEN)
    if denial.cause == "read-only" and denial.target and run.protects(denial.target):
        return structs.replace(denial, cause="protected", reason="protected path")
    return denial
