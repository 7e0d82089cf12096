"""Infer denials from what a sandboxed command printed."""

import posixpath
import re
import sys
from collections.abc import Iterator

from msgspec import Struct

from collectors import shell
from collectors.causes import Cause
from collectors.claude.filepolicy import FilePolicy
from collectors.claude.signatures import FILE_SIGNATURES, JOINS, NEEDLES, SIGNATURES, Signature
from collectors.endpoints import endpoint, split_endpoint
from collectors.paths import absolute, home_of, physical
from collectors.records import Kind
from collectors.redact import pattern, redact_host, redact_text

MAX_LINE = 700
MACOS_PATHS = ("/Users/", "/private/", "/Volumes/", "/Library/", "/var/folders/", "/opt/homebrew")
# Programs that show text from elsewhere. An error among that text is not theirs.
PRINTERS = frozenset(
    {"awk", "bat", "cat", "column", "cut", "diff", "dmesg", "egrep", "fgrep", "find", "grep"}
    | {"head", "journalctl", "jq", "less", "ls", "more", "nl", "observer", "rg", "sed", "sort"}
    | {"strings", "tac", "tail", "tr", "uniq", "wc", "xargs", "zcat", "zgrep"}
)
PRINTING_SUBCOMMANDS = frozenset({"blame", "diff", "grep", "log", "logs", "show", "view"})
WRITERS = frozenset({"install", "ln", "mkdir", "mv", "rm", "rmdir", "tee", "touch", "truncate"})
PLAIN = WRITERS | {"basename", "chmod", "cp", "date", "df", "du", "file", "stat", "which"}
WRITING = r"(?i)creat|writ|mkdir|touch|remov|unlink|renam|move|link|lock|rmdir|temporary"
SHELLS = r"(?:\S*\b(?:ba|da|z)?sh|\(eval\))"
LOOPBACK = r"localhost|127\.[\d.]+|0\.0\.0\.0|\[?::1\]?"


class Denial(Struct, frozen=True):
    """A denial before it is tied to its call."""

    kind: Kind
    cause: Cause
    operation: str | None
    target: str | None
    reason: str | None
    process: str | None = None
    pid: int | None = None

    @property
    def subject(self) -> str | None:
        """What two reports of one denial share: a host whatever its port, or else the path."""
        if self.target is None:
            return None
        return split_endpoint(self.target)[0] if self.kind == "network" else physical(self.target)


class Run(Struct, frozen=True):
    """What is known of the command whose output is read."""

    command: str | None
    failed: bool
    directory: str | None
    project: str | None
    policy: FilePolicy | None


def has_error_text(output: str) -> bool:
    return any(needle in output for needle in NEEDLES)


def infer(output: str, run: Run) -> list[Denial]:
    """Each denial that the output shows, once."""
    for hint, join, glue in JOINS:
        output = pattern(join).sub(glue, output) if hint in output else output
    found: dict[tuple[Kind, str | None], Denial] = {}
    # A progress bar ends its lines with a carriage return, or not at all.
    for line in dict.fromkeys(filter(has_error_text, re.split("[\r\n]", output))):
        if denial := _read(line[-MAX_LINE:].strip(), run):
            found.setdefault((denial.kind, denial.target), denial)
    named = {kind for kind, target in found if target}
    return [denial for denial in found.values() if denial.target or denial.kind not in named]


def only_prints(run: Run) -> bool:
    """Whether all that the command does is show files and text."""
    return bool(parts := _parts(run)) and all(_prints(part, run.failed) for part in parts)


def _shows_text(run: Run) -> bool:
    """Whether any error in the output is either shown text, or names a program of the command."""
    acting = [part for part in _parts(run) if not _prints(part, run.failed)]
    reads_file = any(part.program in PRINTERS and part.words[1:] for part in _parts(run))
    return only_prints(run) or (reads_file and all(part.program in PLAIN for part in acting))


def _parts(run: Run) -> list[shell.Part]:
    return [part.unwrapped for part in shell.parse(run.command or "").parts]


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


def _read(line: str, run: Run) -> Denial | None:
    if run.command and line in run.command:
        return None
    # The commonest error by far is about a file and nothing else.
    for signature in SIGNATURES if "o such file" not in line or "bwrap" in line else ():
        if match := pattern(signature.pattern).search(line):
            return _signed(signature, match.groupdict(), run)
    for file_signature in FILE_SIGNATURES:
        if match := pattern(file_signature.pattern).search(line):
            return _file_denial(match.groupdict(), run)
    return None


def _signed(signature: Signature, fields: dict[str, str], run: Run) -> Denial | None:
    # When the sandbox fails to start, the command fails without having run, whatever it was.
    if signature.kind == "setup":
        if not run.failed or (_shows_text(run) and _ends_in_failure(run.command)):
            return None
    elif _shows_text(run):
        return None
    host, path = fields.get("host"), signature.target or fields.get("path")
    target = path and redact_text(path)
    if host:
        if pattern(LOOPBACK).fullmatch(host):
            return None
        target = endpoint(redact_host(host.rstrip(":")), fields.get("port"))
    process = fields.get("program") or shell.program_for(run.command, host)
    return Denial(
        signature.kind, signature.cause, signature.operation, target, signature.reason, process
    )


def _ends_in_failure(command: str | None) -> bool:
    """Whether a failure of the command's own, such as `cat log; exit 1`, explains its status."""
    programs = [part.program for part in shell.parse(command or "").parts]
    return len(programs) > 1 and programs[-1] in ("exit", "false")


def _file_denial(fields: dict[str, str], run: Run) -> Denial | None:
    error, written = fields["error"].lower(), fields.get("path")
    program = posixpath.basename(fields.get("program") or "")
    # Redaction comes first, since a URL is no longer one when it has been resolved as a path.
    path = written and _resolve(redact_text(written), run)
    verb = f"{fields.get('verb') or ''} {fields.get('purpose') or ''}"
    writing = program in WRITERS or bool(pattern(WRITING).search(verb))
    if error == "operation not permitted" and written in {part.program for part in _parts(run)}:
        return Denial(
            "exec", "forbidden", "exec", written, "running this program is blocked", written
        )
    found = next(_causes(error, path, writing, run), None)
    if not found or (_shows_text(run) and not _is_own_error(program, written, run)):
        return None
    if program in ("", "error", "fatal", "warning", "Error") or ":" in program:
        program = shell.program_for(run.command) or ""
    kind, cause, reason = found
    operation = "write" if kind == "file-write" else "read"
    return Denial(kind, cause, operation, path and redact_text(path), reason, program or None)


def _is_own_error(program: str, path: str | None, run: Run) -> bool:
    """For a command that only prints: did it hit this path itself, or only show a log?"""
    command = run.command or ""
    name = posixpath.basename((path or "").rstrip("/"))
    if pattern(SHELLS).fullmatch(program):
        # The client's own bookkeeping runs in the same shell, after any command.
        redirected = re.search(rf"(?:[<>]|\bcd )\s*[^\s;&|]*{re.escape(name)}", command)
        return bool(name and redirected) or name.startswith("cwd-") or _redirects_unseen(run)
    programs = {part.program for part in shell.parse(command).parts}
    return program in programs and (run.failed or (bool(name) and name in command))


def _redirects_unseen(run: Run) -> bool:
    return run.failed and bool(pattern(r">\s*\"?\$").search(run.command or ""))


def _resolve(path: str, run: Run) -> str:
    if path.startswith("~/") and (home := home_of(run.project)):
        return absolute(path[2:], home)
    if path.startswith("/"):
        return absolute(path, None)
    directory = run.directory
    parts = shell.parse(run.command).parts if run.command and "cd" in run.command else ()
    for words in (part.words for part in parts if part.program == "cd"):
        goal = words[-1].strip("'\"") if len(words) > 1 else "~"
        if goal.split("/")[0] == "~" and (home := home_of(run.project)):
            goal = home + goal[1:]
        directory = absolute(goal, directory)
    return absolute(path, directory)


def _causes(
    error: str, path: str | None, writing: bool, run: Run
) -> Iterator[tuple[Kind, Cause, str]]:
    """Hold an error against the policy: the same words also come from ordinary failures."""
    policy, project = run.policy, run.project
    if path is None:
        yield "file-write", "read-only", "read-only file system"
        return
    on_macos = sys.platform == "darwin" or any(
        (place or "").startswith(MACOS_PATHS) for place in (path, project)
    )
    refused = error == "operation not permitted" and (on_macos or "/claude-" in path)
    if error == "read-only file system":
        if not (policy and policy.lets_write(path, project)):
            yield "file-write", "read-only", error
    elif refused and posixpath.basename(path).startswith("cwd-"):
        yield "file-write", "read-only", error
    elif policy is None:
        if refused and (writing or not only_prints(run)):
            yield "file-write", "read-only", error
        elif refused:
            yield "file-read", "hidden", error
    elif policy.hides(path, project):
        if error != "device or resource busy" and (refused or error != "operation not permitted"):
            yield "file-write" if writing else "file-read", "hidden", "hidden by denyRead"
    elif refused:
        if not policy.lets_write(path, project) and (writing or not _reads_only(run)):
            yield "file-write", "read-only", error
    elif error in ("permission denied", "device or resource busy") and not _reads_only(run):
        executed = path.endswith(tuple(p.program for p in shell.parse(run.command or "").parts))
        if policy.protects(path, project) and not executed:
            yield "file-write", "protected", "protected path"


def _reads_only(run: Run) -> bool:
    return only_prints(run) and ">" not in pattern(r"\d?> ?(&\d|/dev/null)").sub(
        "", run.command or ""
    )
