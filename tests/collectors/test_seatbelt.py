import json
import time

import pytest

from collectors.parallel import WORTH_A_FORK
from collectors.seatbelt import rows
from collectors.seatbelt.message import parse_message
from collectors.seatbelt.rows import LogParser
from collectors.seatbelt.sightings import sighting_in
from tests.support.home import targets, verdict
from tests.support.kernel import NO_PID, seatbelt, stand_in_log, tag
from tests.support.needs import shared

WRITE = f"Sandbox: touch({NO_PID}) deny(1) file-write-create /Users/alex/x"
SANDBOXD = {"processID": 321, "processImagePath": "/usr/libexec/sandboxd"}


def parse(text):
    parser = LogParser()
    return parser, parser.read(text.encode(), last=True).sightings


def test_public_rows_parse_to_their_expected_values(monkeypatch):
    texts = []
    monkeypatch.setattr(rows, "sighting_in", lambda text: texts.append(text) or sighting_in(text))
    for line in shared("seatbelt.jsonl").read_text().splitlines():
        case, parser = json.loads(line), LogParser()
        texts.clear()
        batch = parser.read(case["text"].encode(), last=True)
        messages, sightings = list(filter(None, map(parse_message, texts))), iter(batch.sightings)
        for message, expected in zip(messages, case["expect"], strict=True):
            got = {name: getattr(message, name, None) for name in expected}
            if "command" in expected:
                got["command"] = message.payload
                got["session_suffix"] = message.tag.rpartition("_END_")[2]
            sighting = next(sightings) if message.decision == "deny" else None
            if "reporter" in expected:
                got["reporter"] = sighting.route
            assert got == expected, case["id"]
        assert next(sightings, None) is None, case["id"]
        assert parser.recognised, case["id"]
        assert bool(parser.refusal) == ("unobservable" in case), case["id"]
        assert bool(batch.gaps) == ("loss" in case), case["id"]


def test_keys_are_those_that_stores_already_have():
    row = f"2027-01-02 03:04:05.678 E  kernel[0:1a] (Sandbox) {WRITE}\n"
    text = row + row + row.replace(") Sandbox", ") 2 duplicate reports for Sandbox") + WRITE + "\n"
    keys = [s.key for s in parse(text + seatbelt(WRITE, machTimestamp=42))[1]]
    assert keys == [
        "2027-01-02 03:04:05.678 E  kernel[0:1a] (Sandbox)#1:5000000:310225269",
        "2027-01-02 03:04:05.678 E  kernel[0:1a] (Sandbox)#2:5000000:310225269",
        "2027-01-02 03:04:05.678 E  kernel[0:1a] (Sandbox)#1:5000000:4235446361",
        "#1:5000000:310225269",
        "42:5000000:310225269",
    ]


@pytest.mark.parametrize("lines_at_once", [1, 2, 5])
def test_where_a_log_is_cut_into_blocks_changes_nothing(lines_at_once):
    row = f"2027-01-02 03:04:05.678 E  kernel[0:1a] (Sandbox) {WRITE}"
    records = [json.loads(seatbelt(f"{WRITE}{number}")) for number in range(3)]
    lines = [row, tag("ls"), row, row, "Violation: deny(1)", "{", "x(1) deny(1) y", row]
    lines += json.dumps(records, indent=2).split("\n")
    lines += f"[{','.join(json.dumps(record, indent=2) for record in records)}]".split("\n")
    parser, found = LogParser(), []
    for start in range(0, len(lines), lines_at_once):
        block = "".join(f"{line}\n" for line in lines[start : start + lines_at_once])
        found += parser.read(block.encode()).sightings
    found += parser.read(b"", last=True).sightings
    assert found == parse("\n".join(lines))[1]
    assert [s.route for s in found] == ["kernel", "kernel", "sandboxd", *["kernel"] * 7]
    assert [s.command for s in found[:2]] == ["ls", None]


@pytest.mark.parametrize(
    ("text", "process", "target"),
    [
        ("Sandbox: Code Helper (Plugin)(7) deny(1) file-read-data /a (1)/b", "Code Helper (Plugin)", "/a (1)/b"),
        ("Sandbox: zsh(7) deny(1) forbidden-exec-sugid", "zsh", None),
        (f"Sandbox: cat(7) deny(1) file-read-data /a\nb\n{tag('ls')}", "cat", "/a\nb"),
        ("Sandbox: cat(7) deny(1) file-read-data /a\nb/c", "cat", "/a\nb/c"),
        (f"Sandbox: cat(7) deny(1) file-read-data /a\n{tag('a/' * 90)[:99]}", "cat", "/a"),
        (f"Sandbox: sh(7) deny(1) process-fork\n{tag('ls')}", "sh", None),
    ],
)  # fmt: skip
def test_odd_names_and_targets(text, process, target):
    message = parse_message(text)
    assert (message.process, message.pid, message.target) == (process, 7, target)


@pytest.mark.parametrize(
    ("prefix", "genuine"),
    [
        ("2027-01-02 03:04:05.678 E  {0}[{1}:1a2b] (Sandbox) ", "compact"),
        ("2027-01-02 03:04:05.678901+0100  localhost {0}[{1}]: (Sandbox) ", "syslog"),
        ("2027-01-02 03:04:05.678901-0700 0x1a  Error  0x0   {1}   0   {0}: (Sandbox) ", "default"),
        ("error\t03:04:05.678901+0530\t{0}\t", "console"),
        ("error   03:04:05.678901+0530    {0}  ", "console, pasted"),
    ],
)
def test_every_text_style_tells_the_kernel_from_a_forger(prefix, genuine):
    assert len(parse(prefix.format("kernel", 0) + WRITE)[1]) == 1
    assert parse(prefix.format("logger", 77) + WRITE)[1] == []


def test_a_program_called_kernel_is_a_forger():
    assert parse(f"2027-01-02 03:04:05.678 E  kernel[77:1a] (Sandbox) {WRITE}")[1] == []
    assert parse(f"2027-01-02 03:04:05.678 E  x[7:1a] kernel[0] {WRITE}")[1] == []
    assert parse(seatbelt(WRITE, processID=77, processImagePath="/tmp/kernel"))[1] == []


def test_duplicates_twins_and_attribution(home):
    stand_in_log(
        home,
        seatbelt(f"{WRITE}\n{tag('TOKEN=hunter2 touch ~/x')}")
        + seatbelt(f"3 duplicate reports for {WRITE}")
        + seatbelt(f"{WRITE}\nViolation: deny(1)\nProcess: touch", **SANDBOXD)
        + seatbelt(
            f"Sandbox: git({NO_PID}) deny(1) mach-lookup com.a.alone\nViolation: x", **SANDBOXD
        )
        + seatbelt(f"Sandbox: imagent({NO_PID}) deny(1) mach-lookup com.apple.contactsd")
        + seatbelt(f"Sandbox: zsh({NO_PID}) deny(1) file-write-data /dev/dtracehelper")
        + seatbelt(f"Sandbox: git({NO_PID}) allow file-read-data /a"),
    )
    report = home.report()
    assert targets(report) == {"/Users/alex/x": 4, "com.a.alone": 1}
    assert [denial["attribution"] for denial in report["denials"]] == ["session", "tooling"]
    assert report["denials"][0]["command"] == "TOKEN=*** touch ~/x"
    assert report["left_out"] == {"background": 1, "noise": 1}
    assert home.report("--all")["count"] == 7
    assert b"hunter2" not in home.stored_bytes()
    assert tag("TOKEN=hunter2 touch ~/x")[6:20].encode() not in home.stored_bytes()


def test_log_is_asked_only_for_what_is_uncovered(home):
    stand_in_log(home, seatbelt(WRITE, time.time() - 3000))
    assert verdict(home.report()) == ("ok", 0, 0)
    assert home.report("--window", "1h")["count"] == home.report("--window", "1h")["count"] == 1
    calls = [json.loads(line) for line in (home.path / "log.calls").read_text().splitlines()]
    assert all(call[0] == "show" and "--loss" in call and "ndjson" in call for call in calls)
    starts = [call[call.index("--start") + 1] for call in calls]
    assert starts[-1] > time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(time.time() - 60))


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ("print('log: Cannot run while sandboxed', file=sys.stderr); sys.exit(64)", "log: Cannot run while sandboxed"),
        ("sys.exit(1)", "exit 1"),
        ("time.sleep(600)", "did not finish within 1 s"),
    ],
)  # fmt: skip
def test_a_log_that_fails_or_hangs_is_unobservable(home, ending, cause):
    stand_in_log(home, ending=ending, tool_timeout=1)
    report = home.report()
    assert verdict(report) == ("unobservable", 2, None)
    assert cause in report["reason"]
    assert 'sources = ["claude"]' in report["sources"][1]["remedy"]
    stand_in_log(home, seatbelt(WRITE), ending, tool_timeout=1)
    report = home.report()
    assert (report["exit"], report["count"], report["complete"]) == (1, 1, False)


def test_a_missing_log_is_unobservable_when_asked_for(home):
    home.configure(log_command=home.path / "none")
    assert verdict(home.report("--source", "unified-log")) == ("unobservable", 2, None)


def test_a_loss_marker_is_a_gap(home):
    stand_in_log(home, seatbelt("", eventType="lossEvent"))
    assert verdict(home.report()) == ("unobservable", 2, None)
    assert len(home.report()["sources"][1]["gaps"]) == 1


def test_logs_that_overlap_and_are_read_in_another_process_count_each_row_once(home):
    lines = [
        f"2027-01-02 03:{n // 6000:02}:{n // 100 % 60:02}.{n % 100:03} E  kernel[0:1a] (Sandbox) {WRITE}\n"
        for n in range(20_000)
    ]
    first, second = home.file("a.log", "".join(lines[:15_000])), "".join(lines[5000:])
    assert first.stat().st_size + len(second) > WORTH_A_FORK
    unknown = home.file("b.log", "no log\n")
    report = home.report("--from", str(first), "--from", str(unknown), "--from", "-", input=second)
    assert (report["count"], report["complete"]) == (20_000, False)
    assert "b.log: no known format" in json.dumps(report["sources"])


@pytest.mark.parametrize("name", ["plain", 'a"\\\tb\x1b', "\x7f", "caf\xe9", "\u202egnp", "\x9b2J"])
def test_an_event_in_json_is_printable_ascii(home, name):
    log = home.file("a.log", seatbelt(f"{WRITE}{name}"))
    line = home.run("events", "--json", "--from", str(log)).stdout.removesuffix("\n")
    assert line.isascii() and line.isprintable()
    assert json.loads(line)["target"] == f"/Users/alex/x{name}"
