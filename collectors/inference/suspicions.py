"""Why the sandbox may have caused a failure. These are our words, never the command's."""

from enum import StrEnum


class Suspicion(StrEnum):
    NOT_PERMITTED = "an operation was not permitted, and the output does not say which"
    PRIVACY = "a read was not permitted, by the sandbox or by macOS's privacy settings"
    READ_ONLY = "a path that the policy seems to leave writable was read-only"
    WRITE = "it could not write, perhaps to a place that the sandbox keeps read-only"
    CONNECTION = "a connection failed, and the sandbox has no way out but its proxy"
    LOGIN = "it found no login or key, and the sandbox may hide it"
    TOKEN = "it lacks a token, and the sandbox may unset that variable"
    SYSTEM = "it needs a privilege or a system service that the sandbox withholds"
    SILENT = "it failed in silence, and names a path that the sandbox closes"
    UNTRACED = "it ran under `observer trace`, and the trace is missing or incomplete"


# A variable is taken away before the command starts, so no system call shows it.
UNTRACEABLE = frozenset({Suspicion.TOKEN})
