"""Bad input gets a clear message or a gap: never a traceback, a hang or a silent zero."""

import errno
import gzip
import json
import os
import time

import pytest

from collectors.files import MAX_LINE
from tests.support.home import targets, verdict
from tests.support.kernel import Event, apparmor, failed_write, seatbelt
from tests.support.needs import PATH, need
from tests.support.transcripts import stamp

BLIND = ("unobservable", 2, None)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (b'{"type":"user","mess\n', "not JSON"),
        (b"\0" * 4096 + b"x\n", "not JSON"),
        (b"\xff\xfe\xfd\n", "not JSON"),
        # From Python 3.14 on, only the size of the stack limits the depth.
        (b'{"a":' + b"[" * 2_000_000 + b"]" * 2_000_000 + b"}\n", "nested too deeply"),
        (b'{"a":"' + b"x" * MAX_LINE + b'"}\n', "longer than 32 MiB"),
    ],
    ids=["torn", "NUL", "binary", "deep", "long"],
)
def test_a_damaged_line_is_a_gap_and_the_rest_is_read(home, damage, cause):
    session = home.session()
    session.bash("ls")
    session.write(damage)
    report = home.report()
    assert verdict(report) == BLIND and cause in report["reason"]
    session.refuse("a.test")
    for report in (home.report(), home.report("--from", session.path)):
        assert (targets(report), report["complete"]) == ({"a.test:443": 1}, False)


def test_a_torn_last_line_is_a_gap_until_it_is_finished(home):
    session = home.session()
    line = session.result_line(session.call("curl https://a.test"), refused=["a.test:443"])
    session.write(line[:60])
    session.age()
    assert "cut off" in home.report()["reason"]
    session.write(line[60:-1])
    report = home.report()
    assert (report["count"], report["complete"]) == (1, True)


@pytest.mark.parametrize("odd", [rb"\ud83d", b"\xff\xc3", rb"\u0000", b"\xe2\x80\xa8"])
def test_odd_characters_cost_nothing(home, odd):
    session = home.session()
    session.bash(
        "echo ODD; touch /ODD",
        "ODD\ntouch: cannot touch '/ODD': Read-only file system",
        True,
        ["a.test:443"],
    )
    session.path.write_bytes(session.path.read_bytes().replace(b"ODD", b"x" + odd))
    report = home.report()
    assert (report["count"], report["complete"]) == (2, True)
    assert home.run("report").returncode == 1


def test_a_replaced_transcript_is_read_again_and_is_a_gap(home):
    first, second = home.session(), home.session()
    first.refuse("a.test")
    second.refuse("b.test")
    second.path.rename(home.path / "next")
    home.report()
    (home.path / "next").rename(first.path)
    report = home.report()
    assert (targets(report), report["complete"]) == ({"a.test:443": 1, "b.test:443": 1}, False)


def test_rows_cut_off_the_end_are_no_gap(home):
    session = home.session()
    session.refuse("a.test")
    size = session.path.stat().st_size
    session.bash("ls")
    home.report()
    os.truncate(session.path, size)
    session.refuse("b.test")
    report = home.report()
    assert (report["count"], report["complete"]) == (2, True)


@pytest.mark.parametrize("make", [os.mkfifo, lambda path: path.symlink_to(path), os.mkdir])
def test_a_transcript_that_is_no_file_is_named(home, make):
    make(home.claude / "projects" / "odd.jsonl")
    report = home.report()
    assert verdict(report) == BLIND and "odd.jsonl" in report["reason"]


def test_a_loop_of_directories_is_walked_once(home):
    session = home.session()
    session.refuse("a.test")
    (session.path.parent / "loop").symlink_to(home.claude / "projects")
    (session.path.parent / "self").symlink_to("self")
    assert (home.report()["count"], home.report()["complete"]) == (1, True)


def test_a_linked_project_that_cannot_be_followed_is_never_zero(home):
    # Even root cannot follow this one.
    (home.claude / "projects" / "moved").symlink_to("x" * 300)
    report = home.report()
    assert (report["status"], report["count"]) == ("unobservable", None)
    assert "moved" in report["reason"]


def test_a_name_that_is_not_utf8_is_read(home):
    session = home.session()
    session.refuse("a.test")
    try:
        os.rename(session.path, os.fsencode(session.path.parent) + b"/\xff.jsonl")
    except OSError as error:
        need(error.errno != errno.EILSEQ, "a file system that takes any bytes, as APFS does not")
        raise
    assert home.report()["count"] == home.report()["count"] == 1


def test_times_out_of_order_and_in_the_future_are_shown(home):
    session = home.session()
    for name, ago in (("future", -7200), ("old", 7200), ("now", 5)):
        session.time = time.time() - ago
        session.refuse(f"{name}.test")
    assert set(targets(home.report())) == {"future.test:443", "now.test:443"}


@pytest.mark.parametrize("written", ["soon", "", "0001-01-01T00:00:00", None, 7])
def test_a_denial_with_no_usable_time_is_not_lost(home, written):
    session = home.session(ago=9000)
    row = json.loads(session.result_line(session.call("./x"), refused=["a.test:443"]))
    session.write(json.dumps(row | {"timestamp": written}).encode() + b"\n")
    assert home.report()["exit"] in (1, 2)


@pytest.mark.parametrize("zone", ["Asia/Kolkata", "America/New_York"])
def test_the_time_zone_changes_only_times_that_name_none(home, zone):
    home.session().refuse("a.test")
    assert home.report("--since", stamp(time.time() - 400), env={"TZ": zone})["count"] == 1
    row = (
        "2026-07-01 12:00:00.000{} E  kernel[0:1] (Sandbox) Sandbox: git(7) deny(1) mach-lookup a\n"
    )
    events = home.events(
        "--from", "-", input=row.format("") + row.format("+0200"), env={"TZ": zone}
    )
    local = {"Asia/Kolkata": "06:30", "America/New_York": "16:00"}[zone]
    assert {event["time"][11:16] for event in events} == {local, "10:00"}


EVIDENCE = {
    "compact": "2027-01-02 03:04:05.678 E  kernel[0:1a] (Sandbox) Sandbox: git(7) deny(1) file-read-data /a\n",
    "message": "Sandbox: git(7) deny(1) file-read-data /a\n",
    "ndjson": seatbelt("Sandbox: git(7) deny(1) file-read-data /a"),
    "json": json.dumps(
        [json.loads(seatbelt("Sandbox: git(7) deny(1) file-read-data /a"))], indent=2
    )
    + "\n",
    "audit.log": Event(failed_write("/a")).log,
    "ausearch": "----\ntime->Sat Jan  2 2027\n"
    + "".join(Event(failed_write("/a")).log.splitlines(True)[::-1]),
    "dmesg": f"[  12.3] {Event(apparmor('/a')).kernel_lines[0]}\n",
    "export": Event(failed_write("/a")).export,
}
SAVINGS = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "blank lines": lambda text: ("\n\n" + text.replace("\n", "\n\n")).encode(),
    "title": lambda text: f"Saved from my laptop\n{text}".encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "trailing spaces": lambda text: text.replace("\n", "  \n").encode(),
    "Markdown fence": lambda text: f"```text\n{text}```\n".encode(),
    "no-break spaces": lambda text: text.replace(" ", "\N{NO-BREAK SPACE}").encode(),
    "colours": lambda text: text.replace("\n", "\x1b[0m\n").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_ordinary_ways_of_saving_give_the_same_result(home, saving):
    session = home.session()
    session.bash("touch /a", "touch: cannot touch '/a': Read-only file system", True)
    for name, text in (EVIDENCE | {"transcript": session.path.read_text()}).items():
        report = home.report("--all", "--from", home.file("saved", SAVINGS[saving](text)))
        assert (name, targets(report), report["complete"]) == (name, {"/a": 1}, True)


@pytest.mark.parametrize("saving", ["CRLF", "BOM", "blank lines"])
def test_and_so_they_do_for_config_and_settings(home, saving):
    home.config.write_bytes(SAVINGS[saving]('sources = ["claude"]\nretention_days = 9\n'))
    home.settings_file.write_bytes(SAVINGS[saving]('{\n"sandbox": {"enabled": true}\n}\n'))
    # On Linux the sandbox is off without these two, and this machine may lack them.
    for name in ("bwrap", "socat"):
        home.program(f"bin/{name}", "")
    path = f"{home.path / 'bin'}:{PATH}"
    assert home.json("doctor", env={"PATH": path})["posture"]["sandbox"] == "on"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no known format"),
        (b"hello\nworld\n", "no known format"),
        (b'{"a": 1}\n', "no known format"),
        (bytes(range(256)) * 99, "no known format"),
        (EVIDENCE["compact"].encode("utf-16"), "UTF-16"),
        (gzip.compress(EVIDENCE["compact"].encode())[:-12], "ended before"),
        (b"LPKSHHRH" + bytes(300), "journal"),
        (b"log: Cannot run while sandboxed\n", "Cannot run while sandboxed"),
        (b"type=SYSCALL msg=audit(01/02/27 06:41:47.573:4502) : exit=EROFS\n", "ausearch --raw"),
        (b"x" * (MAX_LINE + 1), "longer than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_we_cannot_read_is_an_error_that_says_why(home, content, cause):
    report = home.report("--from", home.file("saved", content))
    assert verdict(report) == BLIND and cause in report["reason"]
    report = home.report("--from", home.path / "saved", "--from", "-", input=EVIDENCE["message"])
    assert (report["count"], report["complete"]) == (1, False)


def test_the_same_evidence_twice_counts_once_and_equal_lines_count_each(home):
    one, two = (home.file(name, EVIDENCE["compact"] * 2) for name in "ab")
    assert home.report("--from", one, "--from", two)["count"] == 2
    assert not home.state.exists()


def test_a_large_history_is_read_by_several_processes_and_a_fault_in_one_is_named(home):
    for _ in range(4):
        home.session().bash("./x", "y" * (4 << 20), refused=["a.test:443"])
    os.mkfifo(home.claude / "projects" / "odd.jsonl")
    report = home.report()
    assert report["count"] == 4 and "odd.jsonl" in report["reason"]


def test_a_debug_line_whose_time_is_not_text_is_passed_over(home):
    line = (
        b"2027-01-02T06:44:31.976Z [ERROR] console.error: [SandboxDebug] User denied: a.test:443\n"
    )
    report = home.report("--from", home.file("debug.txt", line + line.replace(b".976", b"\xf8976")))
    assert (report["count"], report["complete"]) == (1, True)
