"""Print how observer does on each command of the toolchain lab."""

import argparse
import json
import tempfile
from fnmatch import fnmatch
from pathlib import Path

import pytest

from tests.toolchains import score
from tests.toolchains.cases import CASES
from tests.toolchains.session import need_toolchains
from tests.toolchains.trial import run_trials


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.toolchains", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="only these commands: 'git-*'")
    parser.add_argument("--dump", type=Path, help="write every case to this file, as JSON Lines")
    parser.add_argument("--keep", type=Path, help="leave both labs in this new directory")
    args = parser.parse_args()
    cases = [case for case in CASES if any(fnmatch(case.name, p) for p in args.patterns)]
    if not cases:
        parser.error("no command has such a name")
    if args.keep and args.keep.exists():
        parser.error(f"{args.keep} exists")
    try:
        need_toolchains()
    except pytest.skip.Exception as lack:
        parser.error(str(lack))
    with tempfile.TemporaryDirectory() as scratch:
        trials, _ = run_trials((args.keep or Path(scratch)).resolve(), cases)
    print(score.table(trials))
    if args.dump:
        args.dump.write_text("".join(json.dumps(score.as_case(trial)) + "\n" for trial in trials))


if __name__ == "__main__":
    main()
