"""Read permission rules such as `Bash(git push *)`."""

import re
from typing import Any

from msgspec import Struct

RULE = re.compile(r"(?s)([A-Za-z_*][\w*.-]*)(?:\((.*)\))?")


class Rule(Struct, frozen=True):
    tool: str
    argument: str | None

    @property
    def domain(self) -> str | None:
        named = self.argument and self.argument.startswith("domain:")
        return self.argument[len("domain:") :] if self.argument and named else None


def parse_rule(text: Any) -> Rule | None:
    match = RULE.fullmatch(text) if isinstance(text, str) else None
    return Rule(match[1], match[2] or None) if match else None
