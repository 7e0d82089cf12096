"""Tell whether two commands do the same work."""

from collectors import shell

# What only trims or shows the output of the work.
FILTERS = frozenset({"cat", "grep", "head", "jq", "sort", "tail", "tee", "wc"})
Step = tuple[str, ...]


def steps(command: str | None) -> set[Step]:
    """Each program that does work, with its operands. Options are what a retry varies."""
    parts = [part.unwrapped for part in shell.parse(command or "").parts]
    parts = [part for part in parts if part.program not in shell.GLUE] or parts
    parts = [part for part in parts if part.program not in FILTERS] or parts
    return {
        (part.program, *(word.strip("'\"") for word in part.words[1:] if not word.startswith("-")))
        for part in parts
    }


def same_work(first: str | None, retry: str | None) -> bool:
    """A retry may leave out steps that worked, or add steps that come after."""
    before, after = steps(first), steps(retry)
    return bool(before and after) and (before <= after or after <= before)
