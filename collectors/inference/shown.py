"""Tell an error that a command met from one that it only showed, out of a log or a commit."""

import posixpath
import re
from functools import cached_property

from collectors import shell
from collectors.caching import pattern
from collectors.inference.errors import Report
from collectors.inference.run import Run

READERS = frozenset({"bat", "cat", "head", "less", "more", "tac", "tail", "zcat"})
SEARCHERS = frozenset({"awk", "egrep", "fgrep", "grep", "jq", "rg", "sed", "zgrep"})
# Programs that show text from elsewhere. An error among that text is not theirs.
PRINTERS = (READERS | SEARCHERS).union(
    {"column", "cut", "diff", "dmesg", "find", "journalctl", "ls", "nl", "observer", "sort"},
    {"man", "strings", "tr", "uniq", "wc", "xargs"},
)
PRINTING_SUBCOMMANDS = frozenset({"blame", "diff", "grep", "log", "logs", "show", "view"})
WRITERS = frozenset({"install", "ln", "mkdir", "mv", "rm", "rmdir", "tee", "touch", "truncate"})
PLAIN = WRITERS | {"basename", "chmod", "cp", "date", "df", "du", "file", "stat", "which"}
SHELLS = ("sh", "bash", "dash", "zsh", "(eval)")


class Showing:
    """What one command shows of other texts."""

    def __init__(self, run: Run) -> None:
        self._run, self._command = run, run.command or ""

    @cached_property
    def _acting(self) -> list[shell.Part]:
        return [part for part in self._run.parts if not _prints(part, self._run.failed)]

    @property
    def only_prints(self) -> bool:
        return bool(self._run.parts) and not self._acting

    @cached_property
    def shows_text(self) -> bool:
        beside_plain = all(part.program in PLAIN for part in self._acting)
        shows_file = any(map(self._shows_old_file, self._run.parts[:50]))
        return self.only_prints or (shows_file and (beside_plain or not self._run.failed))

    @cached_property
    def only_reads(self) -> bool:
        return self.only_prints and not _writes(self._command)

    @cached_property
    def _typed(self) -> str:
        """What a command searches for is no text of its own."""
        return pattern(r"\b(?:e?grep|rg) [^\n;&]*").sub("", self._command[:20000]).lower()

    def is_shown(self, report: Report, path: str | None) -> bool:
        quotes_command = self.was_typed(report.words) and (path or "").lower() in self._typed
        if quotes_command and report.error != "failure":
            return True
        return self.shows_text and not self._is_own(report, path)

    def was_typed(self, words: str) -> bool:
        """Scripts name errors to catch them, so a bare name such as EROFS says nothing."""
        return " " in words and words.lower() in self._typed

    def _shows_old_file(self, part: shell.Part) -> bool:
        """A file that the command names twice may be the log that it has just written."""
        if part.program not in READERS | SEARCHERS:
            return part.program not in PRINTERS | shell.GLUE and _prints(part, self._run.failed)
        operands = [word for word in part.words[1:] if not word.startswith(("-", "+"))]
        files = [word for word in operands if not word.isdigit()][part.program in SEARCHERS :]
        return any(self._command.count(name) == 1 for name in files[:20])

    def _is_own(self, report: Report, path: str | None) -> bool:
        name = posixpath.basename((path or "").rstrip("/"))
        if report.program in SHELLS:
            redirected = re.search(rf"(?:[<>]|\bcd )\s*[^\s;&|]*{re.escape(name)}", self._command)
            unseen = self._run.failed and pattern(r">\s*\"?\$|<<").search(self._command)
            # The client's own bookkeeping runs in the same shell, after any command.
            return bool((name and redirected) or name.startswith("cwd-") or unseen)
        if report.program in self._run.programs:
            return self._run.failed or (bool(name) and name in self._command)
        return not self.only_prints and bool(name) and name in self._command


def changes_nothing(command: str) -> bool:
    parts = [part.unwrapped for part in shell.parse(command).parts]
    looking = (_prints(part, False) or part.words[:2] == ("git", "status") for part in parts)
    return bool(parts) and all(looking) and not _writes(command)


def _writes(command: str) -> bool:
    command = pattern(r"\d?> ?(&\d|/dev/null)").sub("", command)
    return ">" in command or bool(pattern(r"\bsed (?:-\w+ ){0,3}-\w{0,3}i").search(command))


def _prints(part: shell.Part, failed: bool) -> bool:
    if part.words[0].startswith("./"):
        return False
    # Those that fetch what they show can fail in the fetching.
    if part.program == "git" or (part.program in ("docker", "kubectl", "gh") and not failed):
        return not PRINTING_SUBCOMMANDS.isdisjoint(part.words[1:4])
    if part.program in ("xargs", "find"):
        acting = part.program == "xargs" or {"-exec", "-delete"} & set(part.words)
        return not acting or not PRINTERS.isdisjoint(part.words[1:])
    return part.program in PRINTERS or part.program in shell.GLUE
