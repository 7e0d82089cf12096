"""Read a `.rules` file. It is Starlark, whose syntax is Python's, and it is never run."""

import ast
import warnings
from typing import Any

from observer.agents.settings import Data, Fault

PREFIX, NETWORK = "prefix_rule", "network_rule"
# The leading parameters of each, and the decisions that it takes.
PARAMETERS = {PREFIX: ("pattern", "decision"), NETWORK: ("host", "protocol", "decision")}
DECISIONS = {
    PREFIX: ("allow", "prompt", "forbidden"),
    NETWORK: ("allow", "prompt", "forbidden", "deny"),
}
REMARKS = ("justification", "match", "not_match")
UNKNOWN = "this statement is no plain rule, so what it allows is not known"


def parse(text: str) -> tuple[Data, list[Fault]]:
    """Each kind of rule, as a list of tables that also have their `line`."""
    if text.startswith("\ufeff"):
        return {}, [Fault("it begins with a byte order mark", line=1)]
    try:
        with warnings.catch_warnings(action="ignore"):
            statements = ast.parse(text).body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return {}, [Fault("invalid syntax", line=getattr(error, "lineno", None) or 1)]
    data: Data = {PREFIX: [], NETWORK: []}
    faults = []
    for statement in statements:
        try:
            kind, rule = _call(statement)
        except (ValueError, TypeError):
            faults.append(Fault(UNKNOWN, line=statement.lineno, tolerated=True))
            continue
        if kind not in data:
            continue
        if _is_sound(kind, rule):
            data[kind].append(rule | {"line": statement.lineno})
        else:
            faults.append(Fault(f"this {kind} is malformed", line=statement.lineno))
    return data, faults


def _call(statement: ast.stmt) -> tuple[str, Data]:
    match statement:
        case ast.Expr(ast.Call(ast.Name("host_executable")) | ast.Constant()):
            return "", {}
        case ast.Expr(ast.Call(ast.Name(kind), positional, named)) if kind in PARAMETERS:
            given = dict(zip(PARAMETERS[kind], positional, strict=False))
            given |= {str(word.arg): word.value for word in named if word.arg not in REMARKS}
            if any(word.arg is None for word in named):
                raise ValueError
            rule = {name: ast.literal_eval(node) for name, node in given.items()}
            return kind, {"decision": "allow"} | rule
    raise ValueError


def _is_sound(kind: str, rule: Data) -> bool:
    if rule.keys() != set(PARAMETERS[kind]) or rule["decision"] not in DECISIONS[kind]:
        return False
    if kind == NETWORK:
        return isinstance(rule["host"], str) and "*" not in rule["host"]
    pattern = rule["pattern"]
    return bool(pattern) and isinstance(pattern, list) and all(map(_is_choice, pattern))


def _is_choice(token: Any) -> bool:
    words = token if isinstance(token, list) else [token]
    return bool(words) and all(isinstance(word, str) for word in words)
