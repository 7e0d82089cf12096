"""Peak memory of each command on the largest inputs: python -m benchmarks.memory [--scale 0.1]."""

import argparse
import json
import random
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from pathlib import Path

from benchmarks.harness import OBSERVER, Scratch
from benchmarks.inputs import DAY, PID, WORDS
from collectors.records import ANSWERED, Batch, Capture, Command, Origin, Sighting
from observer.store import database, pruning

DAYS = 28
# The store's default cap, less what keeps the first command from pruning.
CAP = 1000 << 20
# About what one step of `work` adds to the store.
STEP_BYTES = 2960
ON_THE_STORE = (
    *("report --all", "report --json --html page.html", "events --verdict all --json"),
    *("hosts", "propose", "replay strict.json", "doctor"),
)
WITH_NO_WINDOW = ("explain host host1.test", "explain write /opt", "init", "status")
STRICT = {"sandbox": {"enabled": True, "network": {"strictAllowlist": True}}}


def work(dice: random.Random, number: int, start: float) -> tuple[Batch, Batch]:
    """One command that reaches five hosts and is denied three paths that no other has."""
    call, session = f"toolu_{dice.getrandbits(96):x}", f"{number // 200:036}"
    project, text = f"/home/dev/project{number // 200 % 40}", f"make {dice.choice(WORDS)}{number}"
    command = Command(
        call, start, start + 2, ANSWERED, True, "sandboxed", None, text,
        session, project, "bypassPermissions", "cli", "2.1.358",
    )  # fmt: skip
    agent = Batch(commands=[command], captures=[Capture(call, "verdicts", start, start)])
    for index in range(5):
        host = f"host{int(dice.paretovariate(0.4)) % 2000}.test:443"
        verdict = Sighting(
            "claude", f"proxy:{call}:{index}", start + 1, "proxy", "network", "permitted",
            "network-outbound", host, verdict="allowed", proof="transcript", call=call,
        )  # fmt: skip
        agent.sightings.append(verdict)
    paths = [f"/opt/{dice.choice(WORDS)}{number}/file{index}" for index in range(3)]
    printed = Sighting(
        "claude", f"{call}:{paths[0]}", start + 2, "transcript", "file-write", "read-only",
        "write", paths[0], "make", evidence="inferred", proof="transcript",
        session=session, call=call, command=text, directory=project,
    )  # fmt: skip
    agent.sightings.append(printed)
    kernel = [
        Sighting(
            "auditd", f"{start}:{index}", start + 1, "syscall", "file-write", "read-only",
            "openat", path, "make", PID + number, directory=project,
        )
        for index, path in enumerate(paths)
    ]  # fmt: skip
    return agent, Batch(sightings=kernel)


def fill_store(home: Scratch, size: float) -> str:
    dice, steps = random.Random(1), int(size / STEP_BYTES)
    first = time.time() - DAYS * DAY
    with closing(database.open_writable(home.state)) as store:
        origins = (("claude", Origin("claude", str(home.claude))), ("auditd", Origin()))
        ledgers = [store.ledger(*origin) for origin in origins]
        for begin in range(0, steps, 5000):
            batches = Batch(), Batch()
            for number in range(begin, min(begin + 5000, steps)):
                added = work(dice, number, first + DAYS * DAY * number / steps)
                for batch, more in zip(batches, added, strict=True):
                    batch.extend(more)
            for ledger, batch in zip(ledgers, batches, strict=True):
                ledger.commit(batch)
        counts = ", ".join(f"{count:,} {name}" for name, count in pruning.counts(store).items())
        return f"{pruning.size(store) >> 20} MB: {counts}"


def distinct_paths(count: int, directories: int) -> Iterator[str]:
    for number in range(count):
        moment = datetime.fromtimestamp(time.time() - DAY * (1 - number / count))
        path = f"/opt/tool{number % directories}/file{number}"
        yield (
            f"{moment.isoformat(' ', 'milliseconds')} E  kernel[0:{number:x}] (Sandbox)"
            f" Sandbox: node({number % 90_000}) deny(1) file-write-create {path}\n"
        )


def measure(home: Scratch, arguments: str, label: str) -> None:
    timing = home.once([OBSERVER, *arguments.split()], statuses=(0, 1, 2))
    print(f"| {label} | `{arguments}` | {timing.megabytes:.0f} MB | {timing.seconds:.1f} s |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies each input's size")
    scale = parser.parse_args().scale
    print("| Input | Command | Memory | Time |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        home = Scratch(Path(directory))
        count = int(1_000_000 * scale)
        for directories in (1, count):
            with (home.path / "rows.log").open("w") as file:
                file.writelines(distinct_paths(count, directories))
            for arguments in ("report --json --html page.html", "events"):
                label = f"{count:,} paths in {directories:,} directories"
                measure(home, f"{arguments} --from rows.log", label)

        home.configure('sources = ["claude", "auditd"]\naudit_log = "absent"')
        (home.claude / "settings.json").write_text('{"sandbox": {"enabled": true}}')
        (home.path / "strict.json").write_text(json.dumps(STRICT))
        label = f"A store of {fill_store(home, CAP * scale)}"
        for arguments in (*(f"{words} --window 30d" for words in ON_THE_STORE), *WITH_NO_WINDOW):
            measure(home, arguments, label)
            label = "The same"


if __name__ == "__main__":
    main()
