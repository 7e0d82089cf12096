"""Use a retry as an experiment: work that fails in the sandbox and passes outside was blocked."""

from collections.abc import Callable, Iterator, Mapping

from msgspec import Struct

from collectors.denial import Denial
from collectors.inference.shown import changes_nothing
from collectors.records import Command
from collectors.work import repeats

# After this many other commands or seconds, too much else may have changed.
MOST_BETWEEN = 5
LONGEST = 900
# What to name if a failure proves to be the sandbox's. None is a failure that cannot be.
Guess = Callable[[], Denial | None]


class Failure(Struct):
    """A sandboxed command that failed with no denial. It is saved, so all its text is redacted."""

    command: Command
    guess: Denial | None = None
    since: list[str] = []


class Watch:
    """Waits for retries. Most failures get none, so a guess is made only to be used or saved."""

    def __init__(self, failures: list[Failure]) -> None:
        """The list is changed in place. Call `settle` before it is saved."""
        self._failures = failures
        self._guesses: dict[str, Guess] = {}

    def add(self, command: Command, guess: Guess) -> None:
        self._failures.append(Failure(command))
        self._guesses[command.call] = guess

    def note(self, command: Command) -> None:
        """Another command has run."""
        if command.text is None:
            self.spoil()
            return
        for failure in self._failures:
            failure.since.append(command.text)
        while self._failures and len(self._failures[0].since) > MOST_BETWEEN:
            self._guesses.pop(self._failures.pop(0).command.call, None)

    def spoil(self) -> None:
        """Something has changed, so no retry would prove anything."""
        self._failures.clear()
        self._guesses.clear()

    def proved(
        self, retry: Command, retry_text: str, written: Mapping[str, str]
    ) -> Iterator[tuple[Command, Denial]]:
        """The failures whose work has now passed outside. `written` has each call's own text."""
        for failure in list(self._failures):
            failed_text = written.get(failure.command.call)
            if failed_text and _is_proved(failure, failed_text, retry, retry_text):
                self._failures.remove(failure)
                if guess := self._guess(failure):
                    yield failure.command, guess

    def settle(self) -> None:
        self._failures[:] = filter(self._guess, self._failures)

    def _guess(self, failure: Failure) -> Denial | None:
        if guess := self._guesses.pop(failure.command.call, None):
            failure.guess = guess()
        return failure.guess


def _is_proved(failure: Failure, failed_text: str, retry: Command, retry_text: str) -> bool:
    first = failure.command
    if retry.start - (first.end or first.start) > LONGEST or not repeats(failed_text, retry_text):
        return False
    return all(changes_nothing(text) or repeats(first.text or "", text) for text in failure.since)
