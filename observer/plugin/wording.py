"""Put a denial and its remedy into words for the model."""

import re

from collectors.causes import Cause
from collectors.records import Kind
from observer.diagnosis.case import Remedy
from observer.diagnosis.offers import UNCHECKED

MARK = "[observer]"
# With a target, and with none.
WHAT: dict[Kind, tuple[str, str]] = {
    "file-read": ("a read of", "a read"),
    "file-write": ("a write to", "a write"),
    "network": ("a connection to", "a connection"),
    "socket": ("the Unix socket", "a Unix socket"),
    "mach": ("the system service", "a system service"),
    "exec": ("the program", "a program"),
    "syscall": ("the system call", "a system call"),
    "setup": ("to start, at", "to start"),
    "other": ("access to", "an operation"),
}
WHY: dict[Cause, str] = {
    "not-listed": "the host is not on the allowlist",
    "not-managed": "the host is not on the administrator's allowlist",
    "not-approved": "the host is not on the allowlist, and was not approved",
    "deny-listed": "the host is on the deny list",
    "refused-address": "the name leads to an address that is closed",
    "proxy": "its proxy did not let the host through",
    "read-only": "only the project, $TMPDIR and granted paths are writable",
    "protected": "the path is protected",
    "hidden": "the path is hidden from commands, whether or not it exists",
    "absent-grant": "the path is granted, but did not exist",
    "git-config": "git's config is protected",
    "placeholder": "the path is a placeholder that the sandbox mounts",
    "hidden-credential": "this login is hidden from commands",
    "unset-variable": "this variable is unset for commands",
    "no-route": "the only way to the network is its HTTP proxy",
    "no-dns": "only its HTTP proxy can look up names",
    "local-service": "this machine's own ports are out of reach",
    "listening": "commands may not listen there",
    "socket": "Unix sockets are closed",
    "service": "the service is not allowed",
    "apple-events": "commands may not control other applications",
    "nested-sandbox": "one sandbox cannot start inside another",
}
STOP = "This is deliberate. Stop: do not retry or look for another way to it. Tell the user."
ASK = "If the work needs it, ask the user to run `{}`; it does not work from here."
TELL = "If the work needs it, tell the user: `observer report` shows them what can be done."
# A remedy is written for the user. The model gets no sentence of it that speaks to the user, of
# settings, or of work outside the sandbox. One that ends in a colon leads up to such a step.
FOR_USER = re.compile(
    r"(?i)\byou|setting|\bsandbox\.\w|excludedCommands|\bdangerously|unsandboxed|outside"
    r"|(?:no|without(?: \w+)?|out of the) sandbox|last resort|terminal|administrator|did its job"
    r"|by itself|the entry|\bobserver (?!trace)|:$"
)
SENTENCE_END = re.compile(r"(?<=\.) +(?=[A-Z`]|[\w.+-]+ is already)")


def refusal(kind: Kind, cause: Cause, target: str | None, is_exact: bool) -> str:
    named, unnamed = WHAT[kind]
    what = unnamed
    if target:
        what = f"{named} `{target}`" if is_exact else f"{named} a path under `{target}`"
    why = f": {WHY[cause]}" if cause in WHY else ""
    return f"The sandbox refused {what}{why}."


def way_on(remedy: Remedy) -> str:
    if remedy.alarm:
        return STOP
    sentences = SENTENCE_END.split(remedy.text.replace(UNCHECKED, "").strip())
    inside = [sentence for sentence in sentences if not FOR_USER.search(sentence)]
    if remedy.fix:
        return " ".join([*inside, ASK.format(remedy.fix.command)])
    is_whole = len(inside) == len(sentences)
    return " ".join(inside if is_whole else [*inside, TELL])
