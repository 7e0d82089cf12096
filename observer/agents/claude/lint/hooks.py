"""Hooks. Nothing here runs one."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator

from collectors import shell
from observer.agents.claude import hooks
from observer.agents.claude.hooks import Hook
from observer.agents.claude.lint.context import Context, at, rule
from observer.agents.claude.lint.files import DROPPED
from observer.agents.lint import Problem
from observer.agents.settings import (
    Entry,
)

INTERPRETER = re.compile(r"(?:ba|z)?sh|python[\d.]*|node|ruby|perl")
BUILTINS = shell.GLUE | {".", "source", "read", "eval", "exec", "command", "type", "trap", "return"}


def configured(context: Context) -> Iterator[tuple[Hook, Entry]]:
    for entry in context.written("hooks"):
        for hook in hooks.read(entry.value):
            yield hook, at(entry.file, hook.path)


@rule("hook-malformed", "warning")
def hook_malformed(context: Context) -> Iterator[Problem]:
    """A hook has the wrong shape. In PreToolUse or PermissionRequest, the file is dropped."""
    shape = '{"matcher":"Bash","hooks":[{"type":"command","command":"./check.sh"}]}'
    for hook, entry in configured(context):
        if hook.fault:
            fatal = hook.fatal and entry.file.scope != "managed"
            message = f"This hook entry {hook.fault}. {DROPPED if fatal else 'It never runs.'}"
            yield Problem(
                entry,
                message,
                "Each event has a list of entries like:",
                shape,
                "error" if hook.fatal else None,
            )


def _programs(context: Context) -> Iterator[tuple[str, bool, Entry]]:
    """What each hook starts, where its text tells, and whether that has to be executable."""
    for hook, entry in configured(context):
        script = shell.parse(hook.command or "")
        # In a longer script, a program may be one that is only run if it is there.
        if len(script.parts) != 1:
            continue
        project = entry.file.base if entry.file.scope in ("project", "local") else context.project
        program, *arguments = (
            _expand(word, str(project)) for word in script.parts[0].unwrapped.words
        )
        if program and program not in BUILTINS:
            yield (os.path.join(project, program) if "/" in program else program), True, entry
        interpreted = program and INTERPRETER.fullmatch(os.path.basename(program))
        if interpreted and arguments and arguments[0] and not arguments[0].startswith("-"):
            yield os.path.join(project, arguments[0]), False, entry


def _expand(word: str, project: str) -> str | None:
    try:
        (text,) = shlex.split(word)
    except ValueError:
        return None
    for name, value in (("CLAUDE_PROJECT_DIR", project), ("HOME", os.path.expanduser("~"))):
        text = text.replace(f"${{{name}}}", value).replace(f"${name}", value)
    return None if re.search("[$`*\0]", text) else os.path.expanduser(text)


@rule("hook-missing", "warning")
def hook_missing(context: Context) -> Iterator[Problem]:
    """A hook's program or script does not exist, so it guards nothing."""
    for program, _, entry in _programs(context):
        if not (os.path.exists(program) if "/" in program else shutil.which(program)):
            message = f"{program} is missing, so this hook fails and blocks nothing."
            yield Problem(entry, message, "Correct the path, or remove the hook.")


@rule("hook-not-executable", "warning")
def hook_not_executable(context: Context) -> Iterator[Problem]:
    """A hook's script lacks the execute bit."""
    for program, executed, entry in _programs(context):
        if (
            executed
            and "/" in program
            and os.path.exists(program)
            and not os.access(program, os.X_OK)
        ):
            message = f"{program} is not executable, so this hook fails and blocks nothing."
            yield Problem(entry, message, f"chmod +x {shlex.quote(program)}")


@rule("hook-failed", "warning")
def hook_failed(context: Context) -> Iterator[Problem]:
    """With `--run-hooks` only: a hook failed, hung, or blocked a harmless event."""
    yield from context.hook_failures
