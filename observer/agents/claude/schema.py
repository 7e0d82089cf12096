"""What is wrong with a settings document: by its types, and by the rules that types cannot say."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from msgspec import structs

from observer.agents.claude import hooks
from observer.agents.claude.keys import ROOT, shapes_at
from observer.agents.claude.shapes import misfits
from observer.agents.settings import (
    Fault,
    KeyPath,
)

CREDENTIALS = ("sandbox", "credentials")
MARKETPLACES = [s.values[0] for s in shapes_at("extraKnownMarketplaces[].source.source")]
PAIR_SLOTS = ("accessKeyIdVar", "secretAccessKeyVar", "sessionTokenVar")


def faults_in(data: dict[str, Any]) -> Iterator[Fault]:
    """It looks only at the keys that are there, since ordinary commands run it."""
    others = {name: value for name, value in data.items() if name != "hooks"}
    found = [_excused(fault, data) for fault in misfits(others, ROOT)]
    yield from found
    if not any(f.path[:2] == CREDENTIALS[: len(f.path)] and not f.tolerated for f in found):
        yield from _credential_faults(data.get("sandbox", {}).get("credentials", {}))
    yield from _marketplace_faults(data)
    for hook in hooks.read(data.get("hooks", {})):
        if hook.fault and hook.fatal:
            yield Fault(hook.fault, hook.path)
    for name in hooks.strays(others):
        yield Fault('hooks that can refuse a call must stand under "hooks"', (name,))


def _excused(fault: Fault, data: dict[str, Any]) -> Fault:
    """The client discards a mask's options from an entry that denies."""
    match fault.path:
        case ("sandbox", "credentials", "files" | "envVars" as kind, index, option, *_):
            denies = data["sandbox"]["credentials"][kind][index].get("mode") == "deny"
            return structs.replace(fault, tolerated=denies and option not in ("path", "name"))
    return fault


def _marketplace_faults(data: dict[str, Any]) -> Iterator[Fault]:
    """The client skips a malformed marketplace, but not one of a kind that it does not know."""
    for key in ("extraKnownMarketplaces", "additionalMarketplaces"):
        for name, entry in data[key].items() if isinstance(data.get(key), dict) else ():
            match entry:
                case {"source": {"source": str(kind)}} if kind not in MARKETPLACES:
                    message = f"expected one of {', '.join(map(str, MARKETPLACES))}"
                    yield Fault(message, (key, name, "source", "source"))


def _credential_faults(credentials: dict[str, Any]) -> Iterator[Fault]:
    for kind in ("files", "envVars"):
        for index, entry in enumerate(credentials.get(kind, ())):
            if entry["mode"] == "mask":
                yield from _mask_faults(entry, kind == "files", (*CREDENTIALS, kind, index))
    pairs = credentials.get("awsPairs", ())
    names = Counter(pair[slot] for pair in pairs for slot in PAIR_SLOTS if slot in pair)
    if any(count > 1 for count in names.values()):
        yield Fault("a variable may fill only one slot", (*CREDENTIALS, "awsPairs"))


def _mask_faults(entry: dict[str, Any], is_file: bool, path: KeyPath) -> Iterator[Fault]:
    if is_file and entry["path"].endswith("/"):
        yield Fault("a mask takes a file, and this is a directory", (*path, "path"))
    if "extract" in entry and not _captures(entry["extract"]):
        yield Fault("must be a regular expression with a capturing group", (*path, "extract"))
    claims = entry.get("maskClaims")
    if claims is not None and not (claims and all(claims) and "decode" in entry):
        yield Fault('it needs "decode", and claims with names', (*path, "maskClaims"))
    extracts = "extract" in entry or entry.get("onExtractNoMatch", "warn") != "warn"
    if not is_file and "decode" in entry and extracts:
        yield Fault("on a variable, it excludes extract and onExtractNoMatch", (*path, "decode"))


def _captures(pattern: str) -> bool:
    """The client's dialect is JavaScript's, so only the structure is checked here."""
    bare = re.sub(r"\\.|\[(?:\\.|[^\]\\])*\]", "x", pattern)
    foreign = re.search(r"\(\?(?:P|[a-z]+\))|(?:^|[(|])[*+]|\[", bare)
    balanced = bare.count("(") == bare.count(")")
    return balanced and not foreign and bool(re.search(r"\((?!\?)|\(\?<\w", bare))
