"""Time saved Seatbelt logs beside a pipeline."""

import base64
import json
import random
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path

from benchmarks.harness import Plan, Row
from benchmarks.inputs import DAY, WORDS

ROWS = 300_000
PEER = "grep, sed, sort, uniq"
PIPELINE = (
    r"grep -h 'Sandbox: .* deny' {}"
    r" | sed -E 's/.*Sandbox: ([^(]+)\([0-9]+\) deny\([0-9]+\) ([^ ]+).*/\1 \2/'"
    " | sort | uniq -c | sort -rn"
)
DAEMONS = [f"{word}{ending}" for word in WORDS for ending in ("d", "agent", "helper", "Service")]
TOOLS = ["git", "node", "python3", "uv", "cargo", "zsh", "curl", "npm", "rustc", "go", "make"]
UUID = "17CFD554-F412-3152-AEB1-27E9E3CF96BE"


def mixed(dice: random.Random, number: int) -> str:
    """Six rows in ten are from Apple's daemons. A tenth of the others are tagged."""
    if dice.random() < 0.6:
        index = dice.randrange(len(DAEMONS))
        service = f"com.apple.{dice.choice(WORDS)}"
        return f"Sandbox: {DAEMONS[index]}({500 + index}) deny(1) mach-lookup {service}"
    name = f"{dice.choice(WORDS)}/{dice.randrange(3000)}"
    what = dice.choice(
        [
            f"file-write-create /Users/dev/.cache/{name}",
            f"file-read-data /Users/dev/Library/{dice.choice(WORDS)}",
            f"network-outbound remote:*:{dice.choice([22, 80, 443])}",
            "sysctl-read kern.bootargs",
        ]
    )
    message = f"Sandbox: {dice.choice(TOOLS)}({10_000 + number // 40}) deny(1) {what}"
    if dice.random() < 0.1:
        payload = base64.b64encode(f"make {name[:3]}".encode()).decode()
        return f"{message}\nCMD64_{payload}_END__k3j9x0q2m_SBX"
    return message


def distinct(dice: random.Random, number: int) -> str:
    """The worst case: every row is a tool's, with a pid and a path of its own."""
    path = f"/Users/dev/.cache/{dice.choice(WORDS)}/{dice.randrange(256):x}/{number:x}"
    return f"Sandbox: {dice.choice(TOOLS)}({10_000 + number}) deny(1) file-write-create {path}"


def compact(moment: datetime, thread: int, message: str) -> str:
    return (
        f"{moment.isoformat(' ', 'milliseconds')[:23]} E  kernel[0:{thread:x}] (Sandbox) {message}"
    )


def syslog(moment: datetime, thread: int, message: str) -> str:
    return f"{moment:%F %T.%f%z}  localhost kernel[0]: (Sandbox) {message}"


def record(moment: datetime, thread: int, message: str) -> dict[str, object]:
    return {
        "timezoneName": "",
        "messageType": "Error",
        "eventType": "logEvent",
        "source": None,
        "formatString": "%s",
        "userID": 0,
        "activityIdentifier": 0,
        "subsystem": "",
        "category": "",
        "threadID": thread,
        "senderImageUUID": UUID,
        "backtrace": {"frames": [{"imageOffset": 148280, "imageUUID": UUID}]},
        "bootUUID": "",
        "processImagePath": "/kernel",
        "senderImagePath": "/System/Library/Extensions/Sandbox.kext/Contents/MacOS/Sandbox",
        "timestamp": f"{moment:%F %T.%f%z}",
        "machTimestamp": int(moment.timestamp() % 1e6 * 24e6),
        "eventMessage": message,
        "processImageUUID": UUID,
        "traceID": 603460085485572,
        "processID": 0,
        "senderProgramCounter": 148280,
        "parentActivityIdentifier": 0,
    }


def ndjson(moment: datetime, thread: int, message: str) -> str:
    return json.dumps(record(moment, thread, message), separators=(",", ":")).replace("/", r"\/")


def pretty(moment: datetime, thread: int, message: str) -> str:
    text = json.dumps(record(moment, thread, message), indent=2, separators=(",", " : "))
    return text.replace("/", r"\/")


# For each `log --style`: its start, a row, what parts two rows, and its end.
STYLES: dict[str, tuple[str, Callable[[datetime, int, str], str], str, str]] = {
    "compact": ("Timestamp               Ty Process[PID:TID]\n", compact, "\n", "\n"),
    "syslog": ("Timestamp                       (process)[PID]\n", syslog, "\n", "\n"),
    "ndjson": ("", ndjson, "\n", "\n"),
    "json": ("[", pretty, ",", "]\n"),
}


def write_log(
    path: Path,
    seed: int,
    numbers: range,
    total: int,
    style: str = "compact",
    shape: Callable[[random.Random, int], str] = mixed,
) -> None:
    """Some of `total` rows, which are spread over the last 23 hours."""
    dice, now = random.Random(seed + numbers.start), time.time()
    start, row, separator, ending = STYLES[style]
    with path.open("w") as file:
        file.write(start)
        for number in numbers:
            moment = datetime.fromtimestamp(now - DAY * 23 / 24 * (1 - number / total)).astimezone()
            repeats = f"{dice.randint(2, 9)} duplicate reports for " if dice.random() < 0.15 else ""
            file.write(row(moment, dice.getrandbits(20), repeats + shape(dice, number)))
            file.write(ending if number == numbers[-1] else separator)


def measure(plan: Plan) -> Iterator[Row]:
    total, log = int(ROWS * plan.scale), plan.home.path / "rows.log"
    end = time.time()
    write_log(log, plan.seed, range(total), total)
    peer = plan.peer(PIPELINE.format(log.name))
    for command in ("report", "report --window 1d", "report --html page.html", "events"):
        ours = plan.observer(f"{command} --from {log.name}")
        yield Row(f"`{command}`, {total:,} Seatbelt rows", PEER, ours, peer)
    since = datetime.fromtimestamp(end - 900).isoformat()
    ours = plan.observer(f"report --since {since} --from {log.name}")
    yield Row("`report`, their last 15 minutes", PEER, ours, peer)

    write_log(log.with_name("a.log"), plan.seed, range(total // 2), total)
    write_log(log.with_name("b.log"), plan.seed, range(total // 2, total), total)
    ours = plan.observer("report --from a.log --from b.log")
    yield Row("`report`, as many in two files", PEER, ours, peer)


def styles(plan: Plan) -> Iterator[Row]:
    total, log = int(ROWS * plan.scale), plan.home.path / "rows.log"
    others = [(f"in the style `{style}`", style, mixed) for style in ("syslog", "ndjson", "json")]
    for label, style, shape in [*others, ("with no pid or path twice", "compact", distinct)]:
        write_log(log, plan.seed, range(total), total, style, shape)
        ours, peer = (
            plan.observer(f"report --from {log.name}"),
            plan.peer(PIPELINE.format(log.name)),
        )
        yield Row(f"`report`, as many {label}", PEER, ours, peer)
