"""Find the errors that only the table of tools can explain."""

from collections.abc import Iterator

from msgspec import structs

from collectors.caching import pattern
from collectors.denial import Denial
from collectors.inference.catalogue import SYSTEM, TOOLS
from collectors.inference.files import Finding
from collectors.inference.model import Symptom
from collectors.inference.phrases import Phrases
from collectors.inference.run import Run
from collectors.inference.shown import Showing
from collectors.inference.suspicions import Suspicion
from collectors.redact import redact_host, redact_text

SYMPTOMS = (*SYSTEM, *(symptom for tool in TOOLS for symptom in tool.symptoms))
NOISE = "|".join(tool.noise for tool in TOOLS if tool.noise)
OWN_SANDBOX = "|".join(tool.own_sandbox for tool in TOOLS if tool.own_sandbox)
TOKENS = tuple(token for tool in TOOLS for token in tool.tokens)
hints_in = Phrases(symptom.hint for symptom in SYMPTOMS).found_in
tokens_in = Phrases(TOKENS).found_in
FROM_SHELL = r"(?:/\S*/)?(?:ba|da|z)?sh:"
LACKING = (
    r"(?i)not set|unset|unbound|missing|required|must|not (?:defined|found)"
    r"|empty|KeyError|: line \d|replace env|\b(?:set|export) (?:the )?\W?\w+_(?:TOKEN|KEY)"
)


def present(text: str, run: Run, troubled: bool) -> list[Symptom]:
    hints = hints_in(text)
    fitting = (s for s in SYMPTOMS if s.hint in hints and s.platform in (None, run.platform))
    return [symptom for symptom in fitting if troubled or symptom.always] if hints else []


def findings(
    symptoms: list[Symptom], lines: list[str], run: Run, showing: Showing
) -> Iterator[Finding]:
    started = True
    for symptom in symptoms:
        is_start = bool(symptom.denial and symptom.denial.kind == "setup")
        if is_start and not (started and _may_not_have_run(run, showing)):
            continue
        if (showing.shows_text and not is_start) or showing.was_typed(symptom.hint):
            continue
        for found in _matches(symptom, lines, run):
            started = started and not is_start
            yield found


def _may_not_have_run(run: Run, showing: Showing) -> bool:
    """A sandbox that fails to start fails any command, but `cat log; exit 1` fails by itself."""
    if not run.failed:
        return not showing.shows_text
    gives_up = len(run.parts) > 1 and run.parts[-1].program in ("exit", "false")
    return not (showing.shows_text and gives_up)


def _matches(symptom: Symptom, lines: list[str], run: Run) -> Iterator[Finding]:
    for above, line in zip(["", *lines], lines, strict=False):
        if symptom.hint in line:
            search = pattern(symptom.pattern).search
            if found := search(line) or search(f"{above}\n{line}"):
                yield _finding(symptom, found.groupdict().get("target"), run)


def _finding(symptom: Symptom, named: str | None, run: Run) -> Finding:
    denial = symptom.denial
    if denial is None:
        return symptom.suspicion
    target = named or denial.target
    if target and denial.kind == "network":
        target = redact_host(target)
    elif target and (denial.kind.startswith("file") or denial.cause == "placeholder"):
        target = run.resolve(redact_text(target))
    elif target:
        target = redact_text(target)
    if denial.cause == "hidden-credential" and not run.hides(target or ""):
        return symptom.suspicion
    return structs.replace(denial, target=target)


def lacking_tokens(text: str, lines: list[str], run: Run, showing: Showing) -> Iterator[Finding]:
    for name in (*filter(text.__contains__, sorted(run.unset)), *tokens_in(text)):
        own = filter(pattern(FROM_SHELL).match, lines) if showing.shows_text else lines
        if not any(name in line and pattern(LACKING).search(line) for line in own):
            continue
        if name in run.unset:
            yield Denial(
                "other", "unset-variable", "getenv", name, "the sandbox unsets this variable"
            )
        else:
            yield Suspicion.TOKEN
