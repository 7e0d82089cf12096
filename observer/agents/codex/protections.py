"""The paths that stage 1 hides or keeps read-only. Only a profile can do either.

Codex runs no command at all when such a path is a link, or is hidden within a hidden one.
"""

import os
from collections.abc import Iterator
from contextlib import suppress

from collectors.paths import is_under
from observer.agents.codex import editing, keys, profile
from observer.agents.codex.policy import Policy
from observer.agents.drafts import Draft
from observer.locations import abbreviate, own_paths

CREDENTIALS = ("~/.aws/credentials", "~/.ssh", "~/.gnupg", "~/.netrc", "~/.git-credentials")


def _real(path: str) -> str:
    return os.path.realpath(os.path.expanduser(path))


def _is_hidden(policy: Policy, path: str) -> bool:
    return policy.judge_path(path, False).verdict == "deny"


def readable_credentials(policy: Policy) -> list[str]:
    own = [str(profile.directory() / name) for name in profile.CREDENTIALS]
    paths = list(dict.fromkeys(map(_real, (*own, *CREDENTIALS))))
    outer = (p for p in paths if not any(p != other and is_under(p, other) for other in paths))
    return [abbreviate(part) for path in outer for part in _readable_parts(policy, path)]


def _readable_parts(policy: Policy, path: str) -> Iterator[str]:
    """The path, or the rest of it where something in it is hidden already."""
    # A link to /dev/null switches a file off.
    is_plain = os.path.isfile(path) or os.path.isdir(path)
    if not is_plain or os.path.islink(path) or _is_hidden(policy, path):
        return
    if not _holds_hidden(policy, path):
        yield path
        return
    with suppress(OSError):
        for name in sorted(os.listdir(path)):
            yield from _readable_parts(policy, os.path.join(path, name))


def _holds_hidden(policy: Policy, path: str) -> bool:
    if any(a.level in keys.HIDING and is_under(a.path, path) for a in policy.accesses):
        return True
    inside = (
        os.path.join(top, n) for top, folders, names in os.walk(path) for n in folders + names
    )
    return policy.hides_files and any(_is_hidden(policy, inner) for inner in inside)


def hide_credentials(draft: Draft) -> None:
    policy = editing.policy_after(draft)
    for path in readable_credentials(policy) if policy.profiles else ():
        draft.merge((keys.PROFILES, policy.profiles[0], "filesystem", path), "deny")


def protect_evidence(draft: Draft) -> None:
    """A session in the home directory could write it. Where it is hidden, "read" would open it."""
    policy = editing.policy_after(draft)
    for path in map(_real, own_paths()) if policy.profiles else ():
        if not _is_hidden(policy, path):
            draft.merge((keys.PROFILES, policy.profiles[0], "filesystem", abbreviate(path)), "read")
