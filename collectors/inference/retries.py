"""Use a retry as an experiment: work that fails in the sandbox and passes outside was blocked."""

from msgspec import Struct

from collectors.denial import Denial
from collectors.inference.shown import changes_nothing
from collectors.records import Command
from collectors.work import repeats

# After this many other commands or seconds, too much else may have changed.
MOST_BETWEEN = 5
LONGEST = 900


class Failure(Struct):
    """A sandboxed command that failed with no denial. It is saved, so all its text is redacted."""

    command: Command
    guess: Denial
    since: list[str] = []


def note(failures: list[Failure], command: Command) -> list[Failure]:
    """Those that are still worth waiting for, now that another command has run."""
    if command.text is None:
        return []
    for failure in failures:
        failure.since.append(command.text)
    return [failure for failure in failures if len(failure.since) <= MOST_BETWEEN]


def is_proved(failure: Failure, failed_text: str, retry: Command, retry_text: str) -> bool:
    """Whether a command that passed outside did the same work. The texts are as written."""
    first = failure.command
    if retry.start - (first.end or first.start) > LONGEST or not repeats(failed_text, retry_text):
        return False
    return all(changes_nothing(text) or repeats(first.text or "", text) for text in failure.since)
