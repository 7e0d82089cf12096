"""The exit codes, and the error that is the user's to fix."""

OK, VIOLATIONS, UNOBSERVABLE, SKIPPED, USAGE = 0, 1, 2, 3, 4
FAILED = 1
INTERRUPTED = 130


class Refusal(Exception):
    """We will not go on, and the message says why."""

    def __init__(self, message: str, status: int = UNOBSERVABLE) -> None:
        super().__init__(message)
        self.status = status


def describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    # Only the store imports its library, which most of what fails here has no need to load.
    if isinstance(error, OSError | Refusal) or type(error).__module__ == "sqlite3":
        return str(error)
    return describe_fault(error)


def describe_fault(error: Exception) -> str:
    return f"internal error: {type(error).__name__}: {error}"
