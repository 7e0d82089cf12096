"""Tell whether two commands do the same work."""

import re

from collectors import shell

# What only trims or shows the output of the work.
FILTERS = frozenset({"cat", "grep", "head", "jq", "sort", "tail", "tee", "wc"})
Step = tuple[str, ...]


def _working(command: str | None) -> list[shell.Part]:
    parts = [part.unwrapped for part in shell.parse(command or "").parts]
    parts = [part for part in parts if part.program not in shell.GLUE] or parts
    return [part for part in parts if part.program not in FILTERS] or parts


def steps(command: str | None) -> set[Step]:
    """Each program that does work, with its operands. Options are what a retry varies."""
    return {
        (part.program, *(word.strip("'\"") for word in part.words[1:] if not word.startswith("-")))
        for part in _working(command)
    }


def same_work(first: str | None, retry: str | None) -> bool:
    """A retry may leave out steps that worked, or add steps that come after."""
    before, after = steps(first), steps(retry)
    return bool(before and after) and (before <= after or after <= before)


def repeats(first: str, retry: str) -> bool:
    """Whether the retry's passing shows that the first would have: nothing in it is new.

    It may leave out early steps, which worked, but it may not hide its exit status.
    """
    before, after = _exact_steps(first), _exact_steps(retry)
    if not after or before[-len(after) :] != after:
        return False
    if not set(_setting(retry)) <= set(_setting(first)):
        return False
    return _last_program(first) == _last_program(retry) or _last_program(retry) == after[-1][0]


def _exact_steps(command: str) -> list[Step]:
    return [(part.program, *part.words[1:]) for part in _working(command)]


def _setting(command: str) -> list[str]:
    """The variables and directories that it sets, which can change what the work does."""
    return re.findall(r"(?<![^\s;(])(?:\w+=|cd +)[^\s;&]*", command)


def _last_program(command: str) -> str:
    return shell.parse(command).parts[-1].program
