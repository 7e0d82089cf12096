"""Masks, and credentials that are left readable."""

import os
from collections.abc import Callable, Iterator

from collectors.files import open_regular
from collectors.paths import has_glob
from observer.agents.claude import filesystem, keys
from observer.agents.claude.keys import fragment
from observer.agents.claude.lint.context import Context, rule
from observer.agents.claude.model import credential_name
from observer.agents.lint import Problem
from observer.agents.settings import (
    TRUSTED,
    Entry,
)
from observer.grants import domains, places

AWS_PAIR = {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"}
LARGEST_MASK = 8 << 20


def _inject_hosts(context: Context) -> Iterator[Entry]:
    for mask in context.policy.masks:
        for index, host in enumerate(mask.value.get("injectHosts", ())):
            yield Entry(host, mask.file, (*mask.path, "injectHosts", index))


@rule("mask-without-tls", "warning")
def mask_without_tls(context: Context) -> Iterator[Problem]:
    """Without `tlsTerminate` the proxy cannot swap a mask for the real secret."""
    policy = context.policy
    if not (
        policy.setting("sandbox.network.tlsTerminate")
        or policy.flag("sandbox.credentials.allowPlaintextInject")
    ):
        for mask in policy.masks:
            message = (
                f"Without tlsTerminate, servers get the placeholder for {credential_name(mask)} and"
                " refuse it."
            )
            yield Problem(mask, message, "Add:", fragment("sandbox.network.tlsTerminate", {}))


@rule("mask-without-inject-hosts", "error")
def mask_without_inject_hosts(context: Context) -> Iterator[Problem]:
    """A mask with no `injectHosts` sends the real secret to every allowed host."""
    for mask in context.policy.masks:
        if not mask.value.get("injectHosts"):
            message = (
                f"With no injectHosts, the real {credential_name(mask)} goes to every allowed host."
            )
            setting = fragment(mask.key, [mask.value | {"injectHosts": ["api.example"]}])
            yield Problem(mask, message, "Name the hosts that may get it:", setting)


@rule("inject-host-unreachable", "warning")
def inject_host_unreachable(context: Context) -> Iterator[Problem]:
    """Each of `injectHosts` must be an allowed host."""
    for entry in _inject_hosts(context):
        host = entry.value.lower()
        if not host.startswith("[") and context.policy.judge_host(host, None).verdict != "allow":
            listed = f"[{host}]" if ":" in host and domains.address(host) else host
            message = (
                f"{entry.value} is not an allowed host, so the secret is never injected for it."
            )
            setting = fragment(keys.ALLOWED, [listed])
            yield Problem(entry, message, "Allow it:", setting)


@rule("inject-host-bracketed", "warning")
def inject_host_bracketed(context: Context) -> Iterator[Problem]:
    """In `injectHosts`, unlike `allowedDomains`, IPv6 has no brackets."""
    for entry in _inject_hosts(context):
        if entry.value.startswith("["):
            bare = entry.value[1:].partition("]")[0]
            message = f'"{entry.value}" never matches: injectHosts takes IPv6 without brackets.'
            yield Problem(entry, message, f'Write "{bare}".')


@rule("aws-half-pair", "warning")
def aws_half_pair(context: Context) -> Iterator[Problem]:
    """AWS requests are signed again only when the key id and the secret are both masked."""
    masks = {credential_name(mask): mask for mask in context.policy.masks}
    pairs = [(AWS_PAIR, None)] + [
        ({str(entry.value.get(name)) for name in ("accessKeyIdVar", "secretAccessKeyVar")}, entry)
        for entry in context.policy.entries("sandbox.credentials.awsPairs")
    ]
    regrouped = {name for names, entry in pairs if entry for name in names}
    for names, entry in pairs:
        masked, bare = sorted(names & masks.keys()), sorted(names - masks.keys())
        if bare and (entry or (masked and masked[0] not in regrouped)):
            message = (
                f"Half an AWS pair: {' and '.join(bare)} is not masked, so requests cannot be"
                " signed again."
            )
            yield Problem(
                entry or masks[masked[0]],
                message,
                "Mask the key id and the secret, with the same injectHosts.",
            )


@rule("mask-becomes-deny", "warning")
def mask_becomes_deny(context: Context) -> Iterator[Problem]:
    """A mask turns into a deny: on a directory, a glob, a large or binary file, or on macOS."""
    policy = context.policy
    for entry in policy.credentials:
        if entry.value["mode"] != "mask" or entry.file.scope not in TRUSTED:
            continue
        why = None if entry in policy.masks else "the same name is also denied"
        if entry.key == keys.CREDENTIAL_FILES:
            why = why or _unmaskable(entry, context)
        if why:
            message = f"The mask of {credential_name(entry)} acts as a deny, because {why}."
            yield Problem(
                entry, message, 'Mask a variable or one small text file, or write "mode": "deny".'
            )


def _unmaskable(entry: Entry, context: Context) -> str | None:
    path = filesystem.resolve(entry.with_value(entry.value["path"]))
    if has_glob(path):
        return "it is a glob"
    if os.path.isdir(path) or entry.value["path"].endswith("/"):
        return "it is a directory"
    try:
        with open_regular(path) as file:
            content = file.read(LARGEST_MASK + 1)
        if len(content) > LARGEST_MASK:
            return "it is larger than 8 MiB"
        content.decode()
    except UnicodeDecodeError:
        return "it is not UTF-8 text"
    except (OSError, ValueError):
        pass
    return "macOS cannot mask files" if context.platform == "macos" else None


@rule("extract-fails-open", "warning")
def extract_fails_open(context: Context) -> Iterator[Problem]:
    """When `extract` matches nothing, the default leaves the real secret readable."""
    for mask in context.policy.masks:
        if "extract" in mask.value and mask.value.get("onExtractNoMatch", "warn") == "warn":
            message = (
                f"If extract stops matching, {credential_name(mask)} is left readable, with only a"
                " warning."
            )
            setting = fragment(mask.key, [mask.value | {"onExtractNoMatch": "deny"}])
            yield Problem(mask, message, "Fail closed:", setting)


def _all_read(context: Context) -> bool:
    """A file that cannot be parsed may well hide them, once it is mended."""
    return bool(context.files) and not any(f.dropped or f.unreadable for f in context.files)


def _exposed(is_readable: Callable[[str], bool]) -> tuple[list[str], bool]:
    """The readable credentials, and whether one that stage 1 hides is there on this machine."""
    found, serious = [], False
    for place in places.CREDENTIALS:
        path, core = os.path.expanduser(place), place in places.STAGE_ONE_CREDENTIALS
        exists = os.path.lexists(path)
        inside = f"{path.rstrip('/')}/key" if place.endswith("/") or os.path.isdir(path) else path
        if place.startswith("~") and (core or exists) and is_readable(inside):
            found.append(place.rstrip("/") + "/" * (inside != path))
            serious = serious or (core and exists)
    return found, serious


def _cost(found: list[str]) -> str:
    """What hiding them breaks. A Read rule hides a path from commands too."""
    effects = {
        effect: None
        for place, effect in places.CREDENTIALS.items()
        if {place, f"{place}/"} & set(found) and os.path.lexists(os.path.expanduser(place))
    }
    return f", at a cost to sandboxed commands ({'; '.join(effects)})" if effects else ""


@rule("credentials-readable-by-read-tool", "warning")
def readable_by_read_tool(context: Context) -> Iterator[Problem]:
    """The Read tool is outside the sandbox. If none of stage 1's five paths exists, it informs."""
    policy = context.policy
    found, serious = _exposed(
        lambda path: filesystem.judge_tool(policy, "Read", path).verdict != "deny"
    )
    if found and _all_read(context):
        rules = [f"Read({place}{'**' * place.endswith('/')})" for place in found]
        message = (
            f"No rule keeps the Read tool, which is outside the sandbox, from {', '.join(found)}."
        )
        anchor = policy.setting("permissions.deny") or policy.setting("sandbox")
        yield Problem(
            anchor,
            message,
            f"Deny it{_cost(found)}:",
            fragment("permissions.deny", rules),
            None if serious else "info",
        )


@rule("credentials-readable-by-bash", "warning")
def readable_by_bash(context: Context) -> Iterator[Problem]:
    """Commands can read credentials. If none of stage 1's five paths exists, it informs."""
    policy, defaults = context.policy, not context.older_than("2.1.341")
    found, serious = _exposed(
        lambda path: (
            not policy.enabled or filesystem.judge_read(policy, path, defaults).verdict != "deny"
        )
    )
    if found and _all_read(context):
        message = f"Bash commands can read {', '.join(found)}."
        lead = "Hide them" if policy.enabled else "Switch the sandbox on, and hide them"
        fix = f"{lead}{_cost(found)}:"
        setting = fragment(keys.DENY_READ, [place.rstrip("/") for place in found])
        anchor = policy.setting(keys.DENY_READ) or policy.setting("sandbox")
        yield Problem(anchor, message, fix, setting, None if serious else "info")
