"""Pass over most output at once."""

from collectors.inference.phrases import Phrases

# What a command that seems to have worked must print to be worth reading.
NEEDLES = (
    "ead-only file",
    "ermission denied",
    "not permitted",
    "o such file",
    "resource busy",
    "is unreachable",
    "ould not resolve",
    "name resolution",
    "ailed to connect",
    "onnection refused",
    "connect E",
    "getaddrinfo",
    "lock config",
    "OSStatus",
    "outside of sandbox",
)
MASKS = ("|", ";", "\n")
LAST_WORDS = ("rror:", "ERROR", "npm error", "fatal:", "ailed to ", "Exception", "panicked")
TAIL = 1000
needles_in = Phrases(NEEDLES).found_in
last_words_in = Phrases(LAST_WORDS).found_in


def may_tell(output: str, command: str | None, failed: bool) -> bool:
    return failed or hides_failure(output, command) or bool(needles_in(output))


def hides_failure(output: str, command: str | None) -> bool:
    """In `make | tail` and `make; echo $?`, the exit status is not that of the work."""
    if not command or not any(map(command.__contains__, MASKS)):
        return False
    return bool(last_words_in(output[-TAIL:]))
