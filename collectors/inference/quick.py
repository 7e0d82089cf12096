"""Pass over most output at once. This imports nothing, so that a hook can ask it first."""

# What a command that seems to have worked must print to be worth reading.
NEEDLES = (
    *("ermission denied", "not permitted", "ead-only file", "o such file"),
    *("resource busy", "ould not resolve", "name resolution"),
    *("ailed to connect", "onnection refused", "connect E"),
    *("is unreachable", "getaddrinfo", "lock config", "OSStatus", "outside of sandbox"),
)
# Each search is a pass over the output, and one for a stem rules out several needles.
STEMS = ("ermi", " file", "reso", "onnect")
BY_STEM = {stem: [needle for needle in NEEDLES if stem in needle] for stem in STEMS}
BY_STEM |= {needle: [needle] for needle in NEEDLES if not any(stem in needle for stem in STEMS)}
MASKS = ("|", ";", "\n")
LAST_WORDS = ("rror:", "ERROR", "npm error", "fatal:", "ailed to ", "Exception", "panicked")
TAIL = 1000


def may_tell(output: str, command: str | None, failed: bool) -> bool:
    return failed or hides_failure(output, command) or bool(needles_in(output))


def needles_in(output: str) -> list[str]:
    stems = [stem for stem in BY_STEM if stem in output]
    return stems and [needle for stem in stems for needle in BY_STEM[stem] if needle in output]


def hides_failure(output: str, command: str | None) -> bool:
    """In `make | tail` and `make; echo $?`, the exit status is not that of the work."""
    if not command or not any(map(command.__contains__, MASKS)):
        return False
    return any(map(output[-TAIL:].__contains__, LAST_WORDS))
