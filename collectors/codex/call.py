"""One call that awaits its output, and which of its commands a result is about."""

from msgspec import Struct, structs

from collectors.codex.outputs import Result
from collectors.codex.rows import Item
from collectors.codex.scripts import Ask, Script


class Call(Struct):
    """`open` has the commands that have told nothing yet, and `seen` the results of the items."""

    id: str
    start: float
    script: Script
    is_script: bool
    open: dict[int, Ask]
    seen: list[Result] = []
    cell: str | None = None
    # How many numbers its commands have taken, which a loop makes more than it has asks.
    rounds: int = 0
    # Whether one of its commands ended the script.
    broken: bool = False

    def id_of(self, number: int) -> str:
        return f"{self.id}:{number}" if number else self.id

    def ask(self, number: int) -> Ask:
        if ask := self.open.get(number):
            return ask
        asks = self.script.asks
        return asks[0] if len(set(asks)) == 1 else Ask(None, None, escalation_of(asks))

    def likeliest(self, result: Result) -> int:
        """The open command with most words in its output, else one more round of a loop."""
        tail = result.output[-2000:]

        def shared(number: int) -> int:
            text = self.open[number].text or ""
            words = text.split()[:50] + text.replace("/", " ").split()[:50]
            return sum(word.strip("'\"") in tail for word in words if len(word) > 2)

        return max(self.open, key=shared, default=self.rounds)

    def asking(self, text: str | None, item: Item) -> int | None:
        """The open command that an item is about, of those with this text."""
        if self.id == item.id and not self.is_script:
            return next(iter(self.open), None)
        numbers = [number for number, ask in self.open.items() if ask.text == text]
        escalated = [number for number in numbers if self.open[number].escalated]
        if not escalated or len(escalated) == len(numbers) or item.exit_code:
            return next(iter(numbers), None)
        # The script tries inside and then outside, and a first try that was denied has no item.
        self.open[escalated[0]] = structs.replace(self.open[escalated[0]], escalated=None)
        return escalated[0]

    def news_in(self, results: list[Result]) -> list[Result]:
        """Those that no item has told. A printed output can be cut short, or be its last piece."""
        ended = {item.process for item in self.seen}
        results = [r for r in results if r.status is not None or r.process not in ended]
        for exactly in (True, False):
            results = [result for result in results if not self._strike(result, exactly)]
        return results

    def _strike(self, result: Result, exactly: bool) -> bool:
        for item in self.seen:
            if item.status == result.status and (not exactly or item.output == result.output):
                self.seen.remove(item)
                return True
        return False


def escalation_of(asks: list[Ask]) -> bool | None:
    """What they all say, if they agree."""
    answers = {ask.escalated for ask in asks}
    return answers.pop() if len(answers) == 1 else None
