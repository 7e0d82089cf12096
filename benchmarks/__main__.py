"""Time each command beside its peer: python -m benchmarks [--scale 0.1] [CASE ...]."""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import audit, codex, commands, seatbelt, teams, transcripts, verdicts
from benchmarks.harness import Plan, Row, Scratch

CASES: dict[str, Callable[[Plan], Iterator[Row]]] = {
    **transcripts.CASES,
    "codex": codex.rollouts,
    "seatbelt": seatbelt.measure,
    "seatbelt-styles": seatbelt.styles,
    "audit": audit.saved,
    "audit-live": audit.live,
    "verdicts": verdicts.measure,
    "teams": teams.measure,
    "large-store": commands.large_store,
    "ninety-days": commands.ninety_days,
    "wrapper": commands.wrapper,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--scale", type=float, default=1, help="multiplies each input's size")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    print("| Work | observer | Memory | Peer | Speed |\n|---|---|---|---|---|")
    for name in arguments.cases or CASES:
        with tempfile.TemporaryDirectory() as directory:
            plan = Plan(Scratch(Path(directory)), arguments.scale, arguments.seed, arguments.runs)
            for row in CASES[name](plan):
                print(row, flush=True)


if __name__ == "__main__":
    main()
