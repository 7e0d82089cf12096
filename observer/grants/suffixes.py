"""Tell a wildcard over one owner's names from one over everybody's."""

from functools import cache
from typing import Any

# Everyone gets names under these, and the public suffix list has only some of their branches.
HOSTING = (".amazonaws.com", ".windows.net", ".azure.com", ".googleusercontent.com")


@cache
def _suffixes() -> tuple[Any, frozenset[str]]:
    """The list, and the names above its rules: the library has no call that looks downwards."""
    from publicsuffixlist import PSLFILE, PublicSuffixList, encode_idn

    with open(PSLFILE, encoding="utf-8") as file:
        rules = [line.strip() for line in file if line.strip() and not line.startswith("//")]
    # The library would encode every rule, which takes longer than all the rest.
    foreign = [rule for rule in rules if not rule.isascii()]
    rules += ["!" * rule.startswith("!") + encode_idn(rule.lstrip("!")) for rule in foreign]
    parents = {rule.partition(".")[2] for rule in rules}
    split = (parent.split(".") for parent in parents if parent)
    above = frozenset(".".join(labels[at:]) for labels in split for at in range(len(labels)))
    return PublicSuffixList(rules, accept_encoded_idn=False), above


def spans_public_suffix(domain: str) -> bool:
    """Whether `*.domain` takes in names that anyone can get: it is a suffix, or has one below."""
    suffixes, above = _suffixes()
    return suffixes.is_public(domain) or domain in above or f".{domain}".endswith(HOSTING)
