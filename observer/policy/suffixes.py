"""Tell a wildcard over one owner's names from one over everybody's."""

from functools import cache

# Everyone gets names under these, and the public suffix list has only some of their branches.
HOSTING = (".amazonaws.com", ".windows.net", ".azure.com", ".googleusercontent.com")


@cache
def _rules() -> str:
    from publicsuffixlist import PSLFILE

    with open(PSLFILE, encoding="utf-8") as file:
        return "".join(line for line in file if not line.startswith("//"))


def spans_public_suffix(domain: str) -> bool:
    """Whether `*.domain` takes in names that anyone can get: it is a suffix, or has one below."""
    rules, parent = _rules(), domain.partition(".")[2]
    listed = f"\n{domain}\n" in rules or f".{domain}\n" in rules
    listed = listed or f".{domain}".endswith(HOSTING)
    return not parent or listed or (f"\n*.{parent}\n" in rules and f"\n!{domain}\n" not in rules)
