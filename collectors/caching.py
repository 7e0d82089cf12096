"""Work a thing out once: a pattern, or a result for a text of any length."""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import AnyStr, TypeVar

Result = TypeVar("Result")
# Of the texts that are not short, only the last few are kept.
LONG_TEXTS = 4

# Most runs meet few of our patterns, and compiling them all would double the start-up time.
pattern: Callable[[AnyStr], re.Pattern[AnyStr]] = cache(re.compile)


def by_text(count: int, short: int) -> Callable[[Callable[[str], Result]], Callable[[str], Result]]:
    """Like `lru_cache`, for `count` texts of up to `short` characters."""

    def decorate(function: Callable[[str], Result]) -> Callable[[str], Result]:
        many, few = lru_cache(count)(function), lru_cache(LONG_TEXTS)(function)
        return lambda text: many(text) if len(text) <= short else few(text)

    return decorate
