"""Derive observer/agents/claude/published.json from the types that come with a client.

    npm pack @anthropic-ai/claude-agent-sdk@0.3.358 && tar xf anthropic-ai-*.tgz
    python -m scripts.derive_keys package

It takes names, types, scopes and platforms, and none of the text. Run scripts.compare_keys next.
"""

import json
import re
import sys
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

TABLE = Path(__file__).parents[1] / "observer/agents/claude/published.json"
TOKEN = re.compile(r"(?s)/\*\*.*?\*/|'[^']*'|\.\.\.|\[\]|[\w$]+|\S")
PRIMITIVES = {"string": "string", "number": "number", "boolean": "boolean", "unknown": "any"}
READ = r"(?:honored|read|enforced)"
# How a description words each restriction. The first that matches decides.
SCOPES = {
    r"read only from --settings": ["flag"],
    rf"{READ} from managed settings and user settings only|only from user settings and": [
        "managed",
        "user",
    ],
    (
        rf"{READ} from (?:user|managed), |{READ} from (?:user|managed) settings, "
        r"|from (?:your own )?user settings[; ]|ignored in a project's settings"
    ): ["managed", "flag", "user"],
    (
        rf"(?:only {READ}|{READ} only) (?:from|when set in) (?:admin-controlled )?"
        rf"(?:managed|policy|MDM|this machine's own admin)|{READ} from managed settings only"
        r"|(?:^|\. )managed settings only|^when true \((?:and )?set in managed settings\)"
    ): ["managed"],
}
PLATFORMS = {r"macOS only": "macos", r"Linux(?:/WSL)? only": "linux"}
Shape = dict[str, Any]


class Parser:
    """The part of TypeScript's type syntax that the interface uses. Anything else is an error."""

    def __init__(self, text: str) -> None:
        self.tokens = deque(TOKEN.findall(text))

    def take(self, *expected: str) -> bool:
        if [self.tokens[i] for i in range(len(expected))] != list(expected):
            return False
        for _ in expected:
            self.tokens.popleft()
        return True

    def expect(self, *expected: str) -> None:
        if not self.take(*expected):
            raise ValueError(f"expected {expected}, and found {list(self.tokens)[:8]}")

    def union(self) -> Shape:
        options = [self.array()]
        while self.take("|"):
            options.append(self.array())
        if len(options) == 1:
            return options[0]
        if all("values" in option and option["type"] == "string" for option in options):
            return {"type": "string", "values": [v for option in options for v in option["values"]]}
        if any("fields" in option for option in options):
            # An object of no stated shape, beside a stated one, is how `undefined` is printed.
            options = [option for option in options if option != {"type": "object"}]
        return {"type": "union", "options": options}

    def array(self) -> Shape:
        shape = self.atom()
        while self.take("[]"):
            shape = {"type": "array", "item": shape}
        return shape

    def atom(self) -> Shape:
        token = self.tokens.popleft()
        if token == "{":
            return self.members()
        if token == "(":
            shape = self.union()
            self.expect(")")
            return shape
        if token == "[":
            self.union()
            self.expect(",", "...")
            shape = self.union()
            self.expect("]")
            return shape | {"filled": True}
        if token.startswith("'"):
            return {"type": "string", "values": [token[1:-1]]}
        if token.isdigit():
            return {"type": "number", "values": [int(token)]}
        return {"type": PRIMITIVES[token]}

    def members(self) -> Shape:
        shape: Shape = {"type": "object"}
        while not self.take("}"):
            text = self.tokens.popleft() if self.tokens[0].startswith("/**") else ""
            if self.take("[", "k", ":", "string", "]", ":"):
                if (item := self.union())["type"] != "any":
                    shape["item"] = item
            else:
                name = self.tokens.popleft().strip("'")
                if not self.take("?"):
                    shape.setdefault("required", []).append(name)
                self.expect(":")
                shape.setdefault("fields", {})[name] = self.union() | restrictions(text)
            self.expect(";")
        return shape


def restrictions(comment: str) -> Shape:
    text = " ".join(re.sub(r"(?m)^\s*/?\*+/?", "", comment).split())
    found: Shape = {}
    for wording, scopes in SCOPES.items():
        if re.search(wording, text, re.IGNORECASE):
            found.setdefault("scopes", scopes)
    for wording, platform in PLATFORMS.items():
        if re.match(wording, text):
            found["platform"] = platform
    return found


def rows(shape: Shape, prefix: str = "") -> Iterator[tuple[str, Shape]]:
    """One for each key that a dotted name can reach, so that a change is a line."""
    for name, field in sorted(shape.get("fields", {}).items()):
        yield prefix + name, {key: value for key, value in field.items() if key != "fields"}
        yield from rows(field, f"{prefix}{name}.")


def derive(types: str) -> str:
    settings = Parser(types.partition("interface Settings ")[2]).atom()
    events = types.partition("const HOOK_EVENTS")[2].partition(";")[0]
    settings["fields"]["hooks"]["names"] = re.findall(r"\w+(?=['\"])", events)
    lines = (f'"{key}": {json.dumps(row, separators=(",", ":"))}' for key, row in rows(settings))
    return "{\n" + ",\n".join(lines) + "\n}\n"


if __name__ == "__main__":
    TABLE.write_text(derive(Path(sys.argv[1], "sdk.d.ts").read_text()))
