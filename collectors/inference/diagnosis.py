"""From a sandboxed command's output to the denials that it shows, or else a suspicion."""

import posixpath
from collections.abc import Iterator
from itertools import product

from msgspec import Struct, structs

from collectors import shell
from collectors.caching import pattern
from collectors.denial import Denial
from collectors.inference import errors, mentions, network, symptoms
from collectors.inference.files import FileJudge, Finding, is_users
from collectors.inference.phrases import Phrases
from collectors.inference.quick import hides_failure, needles_in
from collectors.inference.run import Run
from collectors.inference.shown import PLAIN, Showing
from collectors.inference.suspicions import Suspicion
from collectors.inference.translations import in_english
from collectors.redact import redact_text

# Errors in a tool's own words, which add nothing where the system's words are there too.
VAGUE = ("unwritable", "no-connection", "failure")
# What follows from these needs no explanation of its own.
EXPLAINS_ALL = ("start-failure", "start-path", "nested-sandbox", "git-config")
NOT_FOUND = 127
# Failures that no sandbox causes, and that can mend by themselves.
ORDINARY = (
    *("command not found", "Rate limit", "rate limit", "Too Many Requests", "404 Not Found"),
    *("Service Unavailable", "Internal Server Error", "index.lock': File exists"),
    *("Address already in use", "address already in use"),
    *map("".join, product(("Syntax", "syntax"), ("Error", "error", " Error", " error"))),
)
STATUSES = ("404", "429", "500", "503")
HTTP_STATUS = rf"(?:HTTP|error:|status:?|code) E?(?:{'|'.join(STATUSES)})\b"
ordinary_in, statuses_in = Phrases(ORDINARY).found_in, Phrases(STATUSES).found_in


class Diagnosis(Struct, frozen=True):
    """There is a `suspicion` only when the command failed and there are no denials."""

    denials: list[Denial] = []
    suspicion: Suspicion | None = None


def diagnose(output: str, run: Run) -> Diagnosis:
    """Each denial that the output shows, once. Its targets are redacted."""
    denials: dict[tuple[str, str | None], Denial] = {}
    suspicion = None
    for found in _findings(output, run):
        if isinstance(found, Denial):
            denials.setdefault((found.kind, found.target), found)
        else:
            suspicion = suspicion or found
    has_hidden = any(denial.cause == "hidden" for denial in denials.values())
    if has_hidden and _is_ordinary(output):
        denials = {key: d for key, d in denials.items() if not _is_tolerated(d, run)}
    if not denials:
        return Diagnosis([], suspicion if run.failed else None)
    return Diagnosis([_with_process(denial, run) for denial in _distinct(list(denials.values()))])


def _findings(output: str, run: Run) -> Iterator[Finding]:
    troubled = run.failed or hides_failure(output, run.command)
    lines = errors.lines_of(in_english(output) if troubled else output)
    needles = None if troubled else needles_in(output)
    is_noise = pattern(symptoms.NOISE).search
    reports = [report for report in errors.reports(lines, needles) if not is_noise(report.line)]
    present = symptoms.present(output, run, troubled)
    if not (reports or present or run.failed) or pattern(symptoms.OWN_SANDBOX).search(output):
        return
    showing = Showing(run)
    known = list(symptoms.findings(present, lines, run, showing))
    yield from known
    causes = {found.cause for found in known if isinstance(found, Denial)}
    if causes.intersection(EXPLAINS_ALL):
        return
    files, explained = FileJudge(run, showing, troubled), bool(causes)
    for report in sorted(reports, key=lambda report: report.error in VAGUE):
        if report.error in VAGUE and (explained or not troubled):
            break
        if not network.is_about_network(report, run):
            found = files.judge(report)
        elif showing.is_shown(report, None):
            continue
        else:
            found = network.judge(report, run)
        explained = explained or _explains(found)
        yield found
    if run.failed:
        yield from symptoms.lacking_tokens(output, lines, run, showing)
    if run.failed and not lines:
        yield _silent_failure(run, showing)


def _is_tolerated(denial: Denial, run: Run) -> bool:
    """Whether it may be a config file that the tool looked for unasked, and did without."""
    name = posixpath.basename(denial.target or "")
    return denial.cause == "hidden" and name not in (run.command or "")


def _explains(found: Finding) -> bool:
    """Tools go on without a config file that they cannot read, and fail for another reason."""
    return isinstance(found, Denial) and found.kind != "file-read" and found.target is not None


def _silent_failure(run: Run, showing: Showing) -> Suspicion | None:
    command = run.command or ""
    paths = [run.resolve(path) for path in mentions.paths_typed(command)]
    if any(map(run.hides, paths)):
        return Suspicion.SILENT
    if showing.only_reads or run.policy is None:
        return None
    silenced = "/dev/null" in command or not run.programs.isdisjoint(PLAIN - {"which"})
    if silenced and not all(map(run.lets_write, paths)):
        return Suspicion.SILENT
    return Suspicion.CONNECTION if network.fails_silently(run) else None


def _distinct(denials: list[Denial]) -> list[Denial]:
    """An error that names nothing repeats one that does."""
    named = {denial.kind for denial in denials if denial.target}
    with_port = {denial.subject for denial in denials if denial.subject != denial.target}
    return [
        denial
        for denial in denials
        if (denial.target or denial.kind not in named)
        and not (denial.kind == "network" and denial.target in with_port)
    ]


def _with_process(denial: Denial, run: Run) -> Denial:
    """The program that was typed, which is what a remedy can name."""
    if denial.process:
        return denial
    name = posixpath.basename(denial.subject or "").lower()
    return structs.replace(denial, process=shell.program_for(run.command, name))


def guess_for_retry(output: str, run: Run, diagnosis: Diagnosis) -> Denial | None:
    """None where even a retry that passes would not show that the sandbox was the cause."""
    if not diagnosis.suspicion and is_plainly_ordinary(output, run):
        return None
    return best_guess(output, run)


def is_plainly_ordinary(output: str, run: Run) -> bool:
    return run.status == NOT_FOUND or _is_ordinary(output)


def _is_ordinary(output: str) -> bool:
    has_status = statuses_in(output) and pattern(HTTP_STATUS).search(output)
    return bool(has_status or ordinary_in(output))


def best_guess(output: str, run: Run) -> Denial:
    """What to name, should a failure that showed no denial prove to be the sandbox's."""
    guess = Denial(
        "other", "outside-only", None, None, "it failed in the sandbox and passed outside"
    )
    for line in reversed(errors.lines_of(output[-4000:])):
        for path in mentions.paths_in(line) if "/" in line and run.policy else ():
            path = run.resolve(redact_text(path))
            if run.hides(path):
                return structs.replace(guess, kind="file-read", operation="read", target=path)
            if is_users(path) and not run.lets_write(path):
                return structs.replace(guess, kind="file-write", operation="write", target=path)
        address = mentions.address_in(line) if ":" in line else None
        if address and ":" in address:
            return structs.replace(guess, kind="network", operation="connect", target=address)
    return guess
