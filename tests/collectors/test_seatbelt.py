import json
import time

import pytest

from collectors.seatbelt.message import parse_message
from collectors.seatbelt.rows import LogParser
from tests.support.home import targets, verdict
from tests.support.kernel import NO_PID, seatbelt, stand_in_log, tag
from tests.support.needs import shared

WRITE = f"Sandbox: touch({NO_PID}) deny(1) file-write-create /Users/alex/x"
SANDBOXD = {"processID": 321, "processImagePath": "/usr/libexec/sandboxd"}


def parse(text):
    parser = LogParser()
    return parser, [*parser.feed(text), *parser.close()]


def test_public_rows_parse_to_their_expected_values():
    for line in shared("seatbelt.jsonl").read_text().splitlines():
        case = json.loads(line)
        parser, rows = parse(case["text"])
        assert len(rows) == len(case["expect"]), case["id"]
        for row, expected in zip(rows, case["expect"], strict=True):
            got = {name: getattr(row.message, name, None) for name in expected}
            if "command" in expected:
                got["command"] = row.message.payload
                got["session_suffix"] = row.message.tag.rpartition("_END_")[2]
            if "reporter" in expected:
                got["reporter"] = "sandboxd" if row.from_sandboxd else "kernel"
            assert got == expected, case["id"]
        assert parser.recognised, case["id"]
        assert bool(parser.refusal) == ("unobservable" in case), case["id"]
        assert bool(parser.take_gaps()) == ("loss" in case), case["id"]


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
