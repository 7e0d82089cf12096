"""Hold an error about a file against the policy, since ordinary failures have the same words."""

import posixpath
from collections.abc import Iterator

from collectors.caching import pattern
from collectors.causes import Cause
from collectors.denial import Denial
from collectors.inference import mentions, tools
from collectors.inference.errors import COULD_NOT, Report
from collectors.inference.run import Run
from collectors.inference.shown import SHELLS, WRITERS, Showing
from collectors.inference.suspicions import Suspicion
from collectors.paths import home_of, is_under, physical
from collectors.redact import redact_text

Finding = Denial | Suspicion | None
WRITING = (
    r"creat|writ|mkdir|mkd?s?temp|touch|remov|unlink|renam|\bmov(?:e|ing)"
    r"|link\b|\block|rmdir|\bsav(?:e|ing)"
    r"|temporary|\bmak(?:e|ing) (?:\w+ )?dir|delet|open(?:ing)? (?:database"
    r"|output|log)|\bcopy|put_contents"
)
# A sentence that ends with no path and no reason.
COULD_NOT_WRITE = (
    rf"{COULD_NOT} (?:create|make|write(?: to)?|save) (?:[a-z-]+ ){{0,3}}"
    r"(?:\w*file|dir|directory|folder|cache|config|configuration|settings|state|log)s?[.!]?$"
)
# A reason that is given, and is none of the sandbox's.
OTHER_REASON = (
    r"no such|not found|exists|not exist|(?:is|not) a directory|no space"
    r"|denied|invalid|syntax|too (?:many|long)"
    r"|not empty|is locked|another process|quota|not a valid"
)
# These need a privilege with no sandbox too.
PRIVILEGED = (
    r"kill|chown|chmod|chgrp|ownership|permissions|ulimit|rlimit|set[ug]id"
    r"|mount|nice|priority|\bping\b"
    r"|icmp|sock_raw|utime|chattr|mknod|chroot|hard link|klogctl|kernel buffer|set date|capture"
)
# macOS's privacy settings refuse these with the same error as the sandbox.
PRIVATE = (
    r"/Users/[^/]+/(?:Desktop|Documents|Downloads|Pictures|\.Trash"
    r"|Library/(?:Mail|Messages|Safari))\b"
)
# Besides the home, where a user can write when there is no sandbox.
USERS_OWN = ("/tmp", "/var/tmp", "/var/folders", "/opt/homebrew", "/run/user", "/dev/shm")
# The sandbox keeps these parts of a repository read-only, though its policy does not list them.
GIT_INTERNALS = r"/\.git/(?:worktrees|modules|commondir|info)\b"
SET_UID = ("ps", "top", "sudo", "su", "crontab", "at", "login", "traceroute")
REASONS: dict[Cause, str] = {
    "read-only": "read-only file system",
    "absent-grant": "the path is granted, but did not exist when the command began",
    "protected": "protected path",
    "hidden": "hidden by denyRead",
}


class FileJudge:
    def __init__(self, run: Run, showing: Showing, troubled: bool) -> None:
        """`troubled` is whether the work failed, whatever its exit status says."""
        self._run, self._showing, self._troubled = run, showing, troubled

    def judge(self, report: Report) -> Finding:
        written = mentions.paths_of(report, self._run)
        found = self._finding(report, written)
        # This takes a parse of the command, and most errors come to nothing without it.
        if found and self._showing.is_shown(report, next(iter(written), None)):
            return None
        return found

    def _finding(self, report: Report, written: list[str]) -> Finding:
        if report.error == "read-only":
            return self._read_only(report, written)
        if report.error == "not-permitted" or self._may_be_eperm(report):
            return self._not_permitted(report, written)
        paths = self._resolve(written or self._paths_above(report))
        if hidden := self._hidden(report, paths):
            return hidden
        if report.error in ("denied", "busy"):
            return self._protected(paths)
        if not self._troubled or self._run.policy is None:
            return None
        judge = self._not_made if report.error == "missing" else self._own_words
        found = judge(report, paths)
        return found if found and not self._showing.only_reads else None

    def _may_be_eperm(self, report: Report) -> bool:
        """.NET has one sentence for both errors, and Zig and Rust have one name."""
        if self._run.platform != "macos":
            return False
        if report.words in ("accessdenied", "permissiondenied") and not report.says(r"code: 13"):
            return any(map(is_users, mentions.paths_in(report.line)))
        return report.words.startswith("access to the path")

    def _resolve(self, written: list[str]) -> list[str]:
        # Redaction comes first, since a URL is no longer one when it has been resolved as a path.
        return [self._run.resolve(redact_text(path)) for path in written]

    def _paths_above(self, report: Report) -> list[str]:
        """Rust's tools put the reason under the path, with `Caused by:` between."""
        above = [line for line in report.before[:2] if line.strip() != "Caused by:"]
        return mentions.paths_in(above[0]) if len(above) == 1 < len(report.before[:2]) else []

    def _elsewhere(self, report: Report) -> Iterator[str]:
        """Closed paths that an error with none of its own may be about, the likeliest first."""
        typed = mentions.paths_typed(self._run.command or "")
        for path in self._resolve([*mentions.paths_near(report), *typed]):
            if not self._run.lets_write(path) and not path.startswith(("/usr/lib", "/usr/share")):
                yield path

    def _read_only(self, report: Report, written: list[str]) -> Finding:
        run, paths = self._run, self._resolve(written)
        if report.is_prose and not (paths and self._troubled):
            return None
        for path in paths:
            if not run.lets_write(path):
                return _write("read-only", path)
            if pattern(GIT_INTERNALS).search(path):
                return _write("protected", path)
        if granted := [path for path in paths if not run.in_project(path)]:
            return _write("absent-grant", granted[0])
        # A relative name may be from another directory, as with `tar -C`.
        if not any(path.startswith("/") for path in written):
            if other := next(self._elsewhere(report), None):
                return _write("read-only", other)
            if not written:
                return _write("read-only", None)
        return Suspicion.READ_ONLY

    def _not_permitted(self, report: Report, written: list[str]) -> Finding:
        run, paths = self._run, self._resolve(written)
        if program := self._refused_program(report, written):
            return Denial("exec", "forbidden", "exec", program, "running this program is blocked")
        if paths and "/claude-" in paths[0] and posixpath.basename(paths[0]).startswith("cwd-"):
            return _write("read-only", paths[0], "operation not permitted")
        if report.is_prose and not paths:
            return None
        if run.platform == "macos":
            writing = self._is_writing(report)
            if not any("/" in path or run.names(path) for path in written):
                paths = [*self._elsewhere(report), *paths] if writing or report.near else paths
            if found := self._hidden(report, paths) or self._closed_on_macos(report, paths):
                return found
            if not paths and writing and not report.says(PRIVILEGED):
                return _write("read-only", None, "operation not permitted")
        if any("/" in path for path in written) or report.says(PRIVILEGED, 2):
            return None
        return Suspicion.NOT_PERMITTED

    def _refused_program(self, report: Report, written: list[str]) -> str | None:
        last = report.line.rpartition(": ")[2]
        for name in (*written, last):
            is_system = posixpath.dirname(name) in ("", "/bin", "/usr/bin", "/usr/sbin")
            if is_system and posixpath.basename(name) in SET_UID:
                return name
            if name in self._run.programs and report.program in SHELLS:
                return name
        return None

    def _closed_on_macos(self, report: Report, paths: list[str]) -> Finding:
        run, writing = self._run, self._is_writing(report)
        for path in paths:
            if path.startswith("/dev/fd/"):
                reason = "process substitution is blocked"
                return Denial("file-read", "forbidden", "read", path, reason)
            # The policy's $TMPDIR is the sandbox's own, which Apple's tools do not use.
            is_open = run.lets_write(path) and not physical(path).startswith("/var/folders/")
            if is_open or (report.says(PRIVILEGED) and not home_of(path)):
                continue
            if not writing and pattern(PRIVATE).match(path):
                return Suspicion.PRIVACY
            if writing or not self._showing.only_reads:
                return _write("read-only", path, "operation not permitted")
            if run.policy is None:
                return Denial("file-read", "hidden", "read", path, "operation not permitted")
        return None

    def _hidden(self, report: Report, paths: list[str]) -> Denial | None:
        vague = report.error in ("failure", "unwritable", "no-connection")
        if report.error == "busy" or (vague and not self._troubled):
            return None
        path = next(filter(self._run.hides, paths), None)
        if path and self._is_writing(report):
            return _write("hidden", path)
        return Denial("file-read", "hidden", "read", path, REASONS["hidden"]) if path else None

    def _protected(self, paths: list[str]) -> Denial | None:
        for path in () if self._showing.only_reads else paths:
            if self._run.protects(path) and posixpath.basename(path) not in self._run.programs:
                return _write("protected", path)
        return None

    def _not_made(self, report: Report, paths: list[str]) -> Finding:
        """A tool that fails to make a directory may only say, later, that it is not there."""
        run = self._run
        for path in paths:
            if run.in_project(path):
                continue
            # Node's recursive mkdir turns every error into this one.
            if report.says(r"enoent.*, mkdir '") and is_users(path):
                return _write("absent-grant" if run.lets_write(path) else "read-only", path)
            writing = self._is_writing(report) or path.endswith((".lock", ".part", ".tmp"))
            if writing and tools.by_path(path) and not run.lets_write(path):
                return _write("read-only", path)
        return None

    def _own_words(self, report: Report, paths: list[str]) -> Finding:
        """The tool says that it could not write, and keeps the system's reason to itself."""
        if report.says(r"\bwarn") or report.says(OTHER_REASON, 2):
            return None
        if report.error != "unwritable" and not self._is_writing(report):
            return None
        is_plain = report.error == "unwritable" or report.says(r"open database|for writing")
        if not paths and (
            is_plain or report.says(r"\b(?:file|director|folder|output|destination)")
        ):
            paths = list(self._elsewhere(report))
        closed = [path for path in paths if not self._run.lets_write(path)]
        if path := next(filter(is_users, closed), None):
            return _write("read-only", path, "not writable in the sandbox")
        if not paths and report.says(COULD_NOT_WRITE):
            return Suspicion.WRITE
        about_files = report.says(r"file|director|folder|database|cache|path")
        return Suspicion.WRITE if is_plain and (closed or (about_files and not paths)) else None

    def _is_writing(self, report: Report) -> bool:
        words = pattern(r"\S*/\S*").sub("", report.line.lower())
        if pattern(r"\bto read\b|\breading\b").search(words):
            return False
        return report.program in WRITERS or bool(pattern(WRITING).search(words))


def is_users(path: str) -> bool:
    return bool(home_of(path)) or any(is_under(physical(path), place) for place in USERS_OWN)


def _write(cause: Cause, path: str | None, reason: str | None = None) -> Denial:
    return Denial("file-write", cause, "write", path, reason or REASONS[cause])
