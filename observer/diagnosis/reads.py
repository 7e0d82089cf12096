"""Remedies for what the sandbox hides: files, logins and variables."""

import posixpath

from msgspec import structs

from collectors.paths import is_under
from collectors.redact import CUT, HIDDEN
from observer.diagnosis import offers
from observer.diagnosis.case import Case, Remedy
from observer.diagnosis.offers import OWN_TERMINAL
from observer.events.event import Event
from observer.grants import places, safety
from observer.grants.types import ReadPath

# These open only the files that they are told to.
READERS = frozenset(
    {"awk", "base64", "cat", "cp", "dd", "find", "grep", "head", "less", "ls", "od", "rg", "rsync"}
    | {"bash", "dash", "sed", "sh", "strings", "tail", "tar", "xxd", "zip", "zsh"}
)
PRIVATE_KEYS = ("~/.ssh", "~/.gnupg")
SIGNING = frozenset({"commit", "tag", "merge", "rebase", "cherry-pick", "revert"})
UNSIGNED = "Add --no-gpg-sign (for a tag, --no-sign), and sign in your own terminal later"
OVER_HTTPS = "Use the remote's HTTPS address, which goes through the proxy"
NPMRC = "~/.npmrc"


def is_tolerated(event: Event) -> bool:
    """Whether a tool looked for a hidden file unasked, and the command worked without it."""
    if event.kind != "file-read" or not event.call or event.call.failed in (None, True):
        return False
    command, path = (event.command or CUT).casefold(), places.portable(event.target or "")
    if event.process in READERS or CUT in command:
        return False
    is_key = any(is_under(path.casefold(), place) for place in PRIVATE_KEYS)
    if is_key and not (event.process or "").startswith(("git", "ssh", "gpg")):
        return False
    # Code that was given on the command line is not stored, and may have named the file.
    if HIDDEN in command and any(flag in command for flag in (" -c ", " -e ", "<<")):
        return False
    names = (posixpath.basename(path), posixpath.basename(places.top_of(path) or path))
    return not any(name.casefold() in command for name in names)


def credential(case: Case) -> Remedy:
    if _wants_registry(case):
        cause = "With ~/.npmrc hidden, npm takes the public registry in place of yours"
        found = offers.set_up(case, cause, "For one command, pass --registry.")
    elif case.event.kind == "file-read":
        found = hidden(case)
    else:
        found = Remedy(f"The sandbox did its job: this is a credential. {OWN_TERMINAL}")
    return structs.replace(found, alarm=not case.tolerated, topic=found.topic or "credential")


def _wants_registry(case: Case) -> bool:
    is_read = (case.event.kind, case.event.cause) == ("file-read", "hidden")
    is_own = any(NPMRC in tool.config for tool in case.tools)
    return is_read and is_own and places.portable(case.target) == NPMRC


def hidden(case: Case) -> Remedy:
    path, event = places.portable(case.target), case.event
    if event.cause == "hidden-credential":
        return login(case)
    if case.tolerated:
        return Remedy(
            "Nothing to do: the command looked for this file, and worked without it.",
            topic="tolerated",
        )
    if is_credential(case):
        return with_own_login(case, "The sandbox did its job: this is a credential")
    if event.kind == "file-read" and places.is_public(path):
        return Remedy(
            f"This file is no secret. Name it in {case.key_of(ReadPath)}; if a credentials entry"
            " hides its directory, that has no effect, so point the tool at a copy elsewhere."
        )
    text = f"The sandbox did its job: {case.agent.words.hides} hides it."
    if event.kind == "file-read" and not safety.danger(ReadPath(path), [case.agent.profile()]):
        return Remedy(
            f"{text} If it is no secret, name it in {case.key_of(ReadPath)}.", topic="hidden"
        )
    return Remedy(f"{text} {OWN_TERMINAL}")


def login(case: Case) -> Remedy:
    return with_own_login(case, "The sandbox did its job: it hides the login that this tool needs")


def with_own_login(case: Case, cause: str) -> Remedy:
    """Only a tool whose own login it is may be let out, and only for the work that it did."""
    path, typed = places.portable(case.event.target or ""), case.typed
    if typed and typed.program == "git":
        if way := way_for_git(case):
            return offers.exclude(case, f"{cause}. {way}", doubtful=True)
    elif not any(is_under(path, place) for tool in case.tools for place in tool.config):
        return Remedy(f"{cause}. {OWN_TERMINAL}")
    if not typed or not {"auth", "config", "configure", "login", "token"}.isdisjoint(typed.words):
        return Remedy(f"{cause}. {OWN_TERMINAL}")
    return offers.exclude(case, cause, shortest=2, doubtful=True)


def way_for_git(case: Case) -> str | None:
    """How git does without the keys and agents that it cannot have."""
    typed = case.typed
    if not typed or typed.program != "git":
        return None
    if SIGNING.intersection(typed.words):
        return UNSIGNED
    return None if "git-credentials" in case.target or ".netrc" in case.target else OVER_HTTPS


def variable(case: Case) -> Remedy:
    return Remedy(f"The sandbox did its job: it unsets this variable. {OWN_TERMINAL}")


def is_credential(case: Case) -> bool:
    """A directory that stands for many credentials need not be one itself."""
    paths = (case.target, case.event.target or "")
    return case.event.kind.startswith("file") and any(map(places.is_credential, paths))
