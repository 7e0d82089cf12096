"""Hold our validation to the SDK's own, on a wrong and a right value for every place in the table.

    python -m scripts.compare_keys package

It needs node. Each line that it prints calls for an entry in observer/agents/claude/measured.py.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from observer.agents.claude.keys import KEYS, ROOT, fragment
from observer.agents.claude.schema import faults_in
from observer.agents.claude.shapes import Shape

ASK = """
import {readFileSync, writeFileSync, mkdirSync} from "node:fs";
const {resolveSettings} = await import(process.argv[1]);
for (const [number, text] of readFileSync("documents", "utf8").split("\\n").entries()) {
  const cwd = `${process.env.HOME}/${number}`;
  mkdirSync(`${cwd}/.claude`, {recursive: true});
  writeFileSync(`${cwd}/.claude/settings.json`, text);
  const {sources} = await resolveSettings({cwd, settingSources: ["project"]});
  console.log(sources.some(source => source.settings.$schema !== undefined));
}
"""
ODD: list[Any] = [None, True, 0, -1, 1.5, 10**6, "", "a b/*c", [], [None], {}]
HOOK = {"matcher": "Bash", "hooks": [{"type": "command", "command": "true"}]}
ODD += [HOOK, [HOOK], {"PreToolUse": [HOOK]}, {"Stop": [HOOK]}, "https://a.test"]
STRANGERS = dict.fromkeys(("unheardOf", "PreToolUse", "Stop"), Shape("any"))
PLAIN = {"string": "a", "number": 1, "boolean": True, "any": "a"}


def example(shape: Shape) -> Any:
    if shape.values:
        return shape.values[-1]
    if shape.options:
        return example(shape.options[0])
    if shape.type == "array":
        return [example(shape.item)] if shape.item else []
    if shape.type == "object":
        return {name: example(shape.fields[name]) for name in shape.required}
    return PLAIN[shape.type]


def name_for(shape: Shape) -> str:
    return "PreToolUse" if shape is KEYS["hooks"] else "a"


def variants(shape: Shape) -> Iterator[Any]:
    """Values that differ from a right one in one place."""
    right = example(shape)
    yield from (right, *shape.values, *ODD)
    for option in shape.options:
        yield from variants(option)
    for value in variants(shape.item) if shape.item else ():
        yield [value] if shape.type == "array" else {name_for(shape): value}
    for name in ("Stop", "unheardOf") if shape.names else ():
        yield from ({name: value} for value in ODD)
    if shape.type == "object":
        yield right | {"unheardOf": 1}
    for name, field in shape.fields.items():
        yield from (right | {name: value} for value in variants(field))


def documents() -> list[str]:
    """`$schema` marks each, to show whether it was loaded."""
    found = (
        json.dumps({"$schema": ""} | json.loads(fragment(key, value)))
        for key, shape in (ROOT.fields | STRANGERS).items()
        for value in variants(shape)
    )
    return list(dict.fromkeys(found))


def loaded(package: Path, texts: list[str]) -> list[bool]:
    argv = ["node", "--input-type=module", "-e", ASK, str(package.resolve() / "sdk.mjs")]
    with tempfile.TemporaryDirectory() as home:
        env = {"HOME": home, "PATH": os.environ["PATH"]}
        Path(home, "documents").write_text("\n".join(texts))
        said = subprocess.check_output(argv, env=env, cwd=home, text=True)
    return [word == "true" for word in said.split()]


def main(package: Path) -> bool:
    texts, differences = documents(), 0
    for text, theirs in zip(texts, loaded(package, texts), strict=True):
        if theirs != all(fault.tolerated for fault in faults_in(json.loads(text))):
            differences += 1
            print("the SDK", "loads" if theirs else "drops", text)
    print(f"{differences} of {len(texts)} differ")
    return bool(differences)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
