"""Run each hook once, on a harmless event. Hooks are a repository's code, so the user is asked."""

import json
import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress

from collectors.redact import redact_message
from observer.agents.claude.hooks import Hook
from observer.agents.claude.lint.context import Context
from observer.agents.claude.lint.hooks import configured
from observer.agents.lint import Problem, Subject
from observer.agents.settings import (
    Entry,
)

PATIENCE = 10
BLOCKS = 2


def _runnable(subject: Subject) -> list[tuple[Hook, Entry]]:
    return [(hook, entry) for hook, entry in configured(Context(subject)) if hook.command]


def hooks(subject: Subject) -> list[str]:
    return [f"{e.file.name}, {hook.event}: {hook.command}" for hook, e in _runnable(subject)]


def rehearse(subject: Subject) -> Iterator[Problem]:
    for hook, entry in _runnable(subject):
        if outcome := _run(hook, str(subject.project)):
            message = f"On a harmless {hook.event} event, this hook {outcome}"
            yield Problem(entry, message, "Run it by hand to see why.")


def _run(hook: Hook, project: str) -> str | None:
    event = {
        "hook_event_name": hook.event,
        "session_id": "observer-doctor",
        "transcript_path": os.devnull,
        "cwd": project,
        "tool_name": "Bash",
        "tool_input": {"command": "true"},
        "tool_response": {"stdout": "", "stderr": ""},
        "prompt": "",
    }
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(
            ["/bin/sh", "-c", (hook.command or "").replace("\0", "")],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            cwd=project,
            env=os.environ | {"CLAUDE_PROJECT_DIR": project},
            start_new_session=True,
        ) as process,
    ):
        try:
            process.communicate(json.dumps(event).encode(), PATIENCE)
        except subprocess.TimeoutExpired:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            return f"did not end within {PATIENCE} s."
        errors.seek(0)
        said = redact_message(errors.read(200).decode(errors="replace").strip())
    if not (status := process.returncode):
        return None
    verb = "blocked it" if status == BLOCKS else f"failed with status {status}"
    return f"{verb}: {said}" if said else f"{verb}."
