"""Find the lines that report an error, in the words of any language, and say which error."""

from collections.abc import Iterator
from itertools import accumulate, chain, repeat
from typing import Literal

from msgspec import Struct

from collectors.caching import pattern
from collectors.inference.phrases import Phrases

Error = Literal[
    "read-only", "not-permitted", "unreachable", "no-dns", "refused", "denied", "missing", "busy",
    "unwritable", "no-connection", "failure",
]  # fmt: skip
MAX_LINE = 700
NEAR = 4
COULD_NOT = r"(?:can ?not|can['’]t|could ?not|couldn['’]t|unable to|failed to|not able to)"
# In lower case. Of those that a line has, the first decides.
WORDS: dict[Error, str] = {
    "read-only": r"read[- ]?only[ _]?file[ _]?system|\berofs\b|\b(?:errno|os error)[ =:]+-?30\b"
    r"|volume (?:.{1,60} )?is read[- ]only",
    "not-permitted": r"operation not permitted|\beperm\b|\b(?:errno|os error)[ =:]+-?1\b"
    r"|don['’]t have permission to|nscocoaerrordomain code=513"
    r"|create unix socket \(1\)|socketexception \(13\)",
    "unreachable": r"network is unreachable|\benetunreach\b|network ?unreachable"
    r"|\b(?:errno|os error)[ =:]+-?101\b|can't connect to .{1,80}\(101\)",
    "no-dns": rf"{COULD_NOT} (?:resolve (?:host|address|server|the host)"
    r"|translate host|look ?up (?:addr|host))"
    r"|failure in name resolution|\beai_again\b|getaddrinfo[ :(]+(?:enotfound|fail|for )"
    r"|name or service not known|nodename nor servname|unknown ?host|unknown (?:\w+ )?server host"
    r"|unresolvedaddress|: lookup \S+(?: on \S+)?: |no such host|\bnxdomain\b|bad hostname"
    r"|specified hostname could not be found",
    "refused": r"connection ?refused|\beconnrefused\b|\b(?:errno|os error)[ =:]+-?111\b",
    "denied": r"permission ?denied|\beacces\b|access ?(?:is )?denied"
    r"|access to the path .{1,300} is denied"
    r"|\b(?:errno|os error)[ =:]+-?13\b",
    "missing": r"no ?such ?file|\benoent\b|does not exist|doesn't exist|file ?not ?found",
    "busy": r"resource busy|\bebusy\b",
    "unwritable": r"(?:not|n't) (?:be )?write?-?able|unwrite?able|read-?only (?:database"
    r"|dir|location)|\bno(?:ne [\w ]{1,20})? write?able"
    r"|is read[- ]?only|(?:no|have|lacks?|insufficient) write (?:permission|access)",
    "no-connection": rf"{COULD_NOT} (?:connect|establish|open (?:a )?(?:tcp |socket )?connection)"
    r"|:\d{2,5}\W+(?:cannot be opened|no response|not respond|is down)"
    r"|connectexception|fetch failed|connection (?:failed|error)|error connecting",
    "failure": rf"{COULD_NOT}|\berror\b|\bfail(?:ed|ure)\b|\bfatal\b|exception\b",
}
NUMBERED = ("errno", "os err")
# Whatever an error's words match has one of its hints, which are much quicker to look for.
HINTS: dict[Error, tuple[str, ...]] = {
    "read-only": ("only", "erofs", *NUMBERED),
    "not-permitted": ("perm", "code=513", "socket", *NUMBERED),
    "unreachable": ("reach", "n't", *NUMBERED),
    "no-dns": ("resol", "host", "lookup", "addr", "eai_", "known", "nodename", "nxdomain"),
    "refused": ("refused", *NUMBERED),
    "denied": ("denied", "eacces", *NUMBERED),
    "missing": ("such", "enoent", "exist", "found"),
    "busy": ("busy",),
    "unwritable": ("writ", "only"),
    "no-connection": ("connect", "establish", "not", "respon", "down", "fail"),
    "failure": ("not", "n't", "n’t", "unable", "fail", "error", "fatal", "exception"),
}
HINTED = {hint: tuple(e for e in HINTS if hint in HINTS[e]) for hint in chain(*HINTS.values())}
hints_in = Phrases(HINTED).found_in
COLOURS = r"\x1b\[[0-9;?]{0,20}[A-Za-z]"
# Source code, a test's name, what a test expected, and advice.
NOT_A_REPORT = (
    r"\s*(?:>?\s*\d+\s*[|│]|[✓✔√]|ok \d|PASS|\S+ PASSED|(?:E\s+)?assert "
    r"|[-+]? ?Expected\b|# Subtest"
    r"|>?\s*(?:if|elif|raise|except|throw|return|def|it|test|expect"
    r"|self\.assert\w+|with pytest\S+)[ (]"
    r"|//|hint: |\+ |● .* \u203a )"
)
WANTED = r"""\b(?:want|wanted|expected|expecting|assert)(?: (?:an? )?err\w*)?\W{1,3}$"""
# Terraform and others wrap a message inside a box.
BOXED = r"(?m)^│ \S.*(?:\n│ [a-z/].*)+"


class Report(Struct, frozen=True):
    """A line with an error at `start:end`. `before` has the lines above it, the nearest first."""

    error: Error
    line: str
    start: int
    end: int
    before: list[str]
    after: list[str]

    @property
    def words(self) -> str:
        return self.line[self.start : self.end].lower()

    @property
    def near(self) -> list[str]:
        return [*self.before[:1], *self.after[:1], *self.before[1:], *self.after[1:]]

    @property
    def program(self) -> str | None:
        """The one that the line begins with."""
        found = pattern(r"(?:[\w./+-]*/)?([A-Za-z(][\w.+()-]*):").match(self.line)
        return found[1] if found else None

    def says(self, words: str, lines: int = 0) -> bool:
        """Whether the line, or one of so many on each side, matches in lower case."""
        text = "\n".join([*self.before[:lines], self.line, *self.after[:lines]])
        return bool(pattern(words).search(text.lower()))

    @property
    def is_prose(self) -> bool:
        """An error is set off from the words around it, and a mention of one is not."""
        lead = self.line[: self.start].lower()
        runs_on = pattern(r"\w $").search(lead) and pattern(r" [a-z]").match(self.line, self.end)
        return bool(runs_on or lead.endswith(("errno.", "syscall.", "libc::")))


def lines_of(output: str) -> list[str]:
    """A progress bar ends its lines with a carriage return, or not at all."""
    if "\x1b" in output:
        output = pattern(COLOURS).sub("", output)
    if "│" in output:
        output = pattern(BOXED).sub(lambda box: box[0].replace("\n│", ""), output)
    lines = output.replace("\r", "\n").split("\n")
    if max(map(len, lines)) > 2 * MAX_LINE:
        lines = [_shorten(line) for line in lines]
    return list(filter(None, map(str.rstrip, lines)))


def _shorten(line: str) -> str:
    return line if len(line) <= 2 * MAX_LINE else f"{line[:MAX_LINE]} {line[-MAX_LINE:]}"


def reports(lines: list[str], needles: list[str] | None) -> Iterator[Report]:
    """With `needles`, only the lines that have one are read."""
    seen = set()
    for number, hinted in sorted(_hinted(lines, needles).items()):
        line, before = lines[number], lines[max(number - NEAR, 0) : number][::-1]
        if (key := (line, *before[:2])) in seen:
            continue
        seen.add(key)
        lower = _lower(line)
        for error in filter(hinted.__contains__, WORDS):
            if found := pattern(WORDS[error]).search(lower):
                is_wanted = pattern(WANTED).search(lower[: found.start()][-40:])
                if not is_wanted and not pattern(NOT_A_REPORT).match(line):
                    after = lines[number + 1 : number + 1 + NEAR]
                    yield Report(error, line, found.start(), found.end(), before, after)
                break


def _hinted(lines: list[str], needles: list[str] | None) -> dict[int, tuple[Error, ...]]:
    """By the number of a line, the errors that it may report."""
    if needles is not None:
        lines = [line if any(map(line.__contains__, needles)) else "" for line in lines]
    text = _lower("\n".join(lines))
    found: dict[int, tuple[Error, ...]] = {}
    for hint in hints_in(text):
        newlines = map(str.count, text.split(hint)[:-1], repeat("\n"))
        for number in set(accumulate(newlines)):
            found[number] = found.get(number, ()) + HINTED[hint]
    return found


def _lower(text: str) -> str:
    # Lowering some letters makes two of them, which would shift every position.
    return text.replace("İ", "I").lower()
