"""Reading bundles: each piece of work counts once, and no harm to a file passes unnamed."""

import gzip
import itertools
import json
import os
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
import pytest

from observer.bundles.lines import Denial, Gap
from tests.support.home import targets
from tests.support.teams import bundle, day, export, reached, send, week
from tests.support.transcripts import Session, stamp

VERSION_1 = Path(__file__).parents[1] / "fixtures/bundle1.jsonl"
WHOLE = bundle("m", week("m", "a.example"))


def from_all(paths):
    return [word for path in paths for word in ("--from", path)]


def test_version_1_opens_whole(home):
    report, hosts = home.report("--from", VERSION_1), home.json("hosts", "--from", VERSION_1)
    assert reached(hosts) == {"github.com": 6, "files.example": 1}
    assert targets(report) == {"pastebin.com:443": 1, "~/.ssh/id_rsa": 1, "/opt/…": 1}
    assert report["commands"] == {"sandboxed": 10, "unsandboxed": 1, "unknown": 0}
    assert report["machines"][0]["shortcomings"][:1] == ["auditd was blind"]


@pytest.mark.parametrize(
    "windows",
    [
        [(0, 24), (0, 24)],
        [(0, 24), (9, 11)],
        [(0, 10), (10, 24)],
        [(0, 11), (9, 24)],
        [(0, 9), (7, 11), (9, 13), (11, 48)],
    ],
)
def test_overlapping_exports_count_once_in_any_order(home, windows):
    midnight = time.time() // 86400 * 86400 - 3 * 86400
    for hour in (0, 8, 10, 12, 23.9):
        session = home.session(ago=time.time() - midnight - hour * 3600)
        session.reach("a.example")
        session.refuse("b.example")
    zones = itertools.cycle(["Pacific/Auckland", "America/Los_Angeles"])
    paths = []
    for number, hours in enumerate(windows):
        since, until = (stamp(midnight + hour * 3600) for hour in hours)
        path, zone = home.path / f"{number}.jsonl", {"TZ": next(zones)}
        paths.append(export(home, path, "--since", since, "--until", until, env=zone))
    for order in (paths, paths[::-1]):
        text = "".join(path.read_text() for path in order)
        report = home.report("--from", "-", input=text)
        assert (report["count"], report["commands"]["sandboxed"]) == (5, 10)
    hosts = home.json("hosts", *from_all(paths))
    assert reached(hosts) == {"a.example": 5}
    assert (hosts["coverage"], len(hosts["machines"])) == (1, 1)


def test_two_profiles_add_up_and_are_one_machine(home):
    other = home.path / "other"
    home.session().reach("a.example")
    Session(other).reach("a.example")
    export(home, home.path / "team/1.jsonl")
    export(home, home.path / "team/2.jsonl", env={"CLAUDE_CONFIG_DIR": str(other)})
    (row,) = home.json("hosts", "--from", home.path / "team")["hosts"]
    assert (row["reached"], row["machines"]) == (2, 1)


@pytest.mark.parametrize(
    ("later", "is_mended"),
    [
        ({}, True),
        ({"start": datetime.now(UTC) - timedelta(1)}, False),
        ({"profiles": {"claude": "another"}}, False),
        ({"sources": {"journal": "observed"}}, False),
        ({"exported": datetime.now(UTC) - timedelta(1)}, False),
    ],
)
def test_only_a_later_look_at_the_same_time_mends_a_gap(home, later, is_mended):
    then = datetime.now(UTC) - timedelta(hours=1)
    gap = Gap("claude", "unreadable", then - timedelta(7), then)
    home.file("team/a.jsonl", bundle("m", [gap], exported=then, end=then))
    home.file("team/b.jsonl", bundle("m", week("m"), **later))
    assert home.report("--from", home.path / "team")["complete"] is is_mended


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(WHOLE),
        b"\xef\xbb\xbf" + WHOLE.replace(b"\n", b"\r\n"),
        b"\n" + WHOLE.replace(b"\n", b"\n\n").rstrip(),
        WHOLE + b"\xef\xbb\xbf" + WHOLE,
        gzip.compress(WHOLE) * 2,
    ],
    ids=["gzip", "windows", "blank", "twice", "gzip twice"],
)
def test_a_bundle_survives_its_journey(home, content):
    path = home.file("team/deep/any name", content)
    piped = ["bash", "-c", f'"$0" "$@" --from <(cat "{path}")']
    for answer in (
        home.json("hosts", "--from", path.parents[1]),
        home.json("hosts", prefix=piped),
    ):
        assert (reached(answer), answer["reason"]) == ({"a.example": 6}, None)


def without_line(number):
    lines = WHOLE.splitlines(keepends=True)
    return b"".join(lines[:number] + lines[number + 1 :])


HARMED = {
    "empty": b"",
    "cut in its header": WHOLE[:12],
    "cut in a line": WHOLE[:-80],
    "no end": without_line(7),
    "no header": without_line(0),
    "a line lost": without_line(3),
    "a letter changed": WHOLE.replace(b"a.example", b"b.example", 1),
    "cut, and then whole": without_line(7) + WHOLE,
    "zeros": WHOLE[:400] + bytes(100) + WHOLE[500:],
    "cut gzip": gzip.compress(WHOLE)[:-20],
    "UTF-16": WHOLE.decode().encode("utf-16"),
    "deep": WHOLE + b'{"a":' + b"[" * 100_000,
    "newer": bundle("m", week("m", "a.example"), version=2),
    "newer and unlike": b'{"type":"observer-bundle","version":9}\n{"type":"week"}\n',
    "future": bundle("m", [], end=datetime.now(UTC) + timedelta(400)),
    "a future day": bundle("m", [day("m", -400)]),
    "another's day": bundle("m", [day("n", 1)]),
    "too many": bundle("m", week("m", "a.example", count=10**30)),
    "too few": bundle("m", week("m", "a.example", count=-1)),
    "escape in a name": bundle("\x1b[2J", week("\x1b[2J")),
}


@pytest.mark.parametrize("harm", HARMED)
def test_a_harmed_bundle_is_named_and_is_a_gap(home, harm):
    for name in "ab":
        send(home, name, week(name, "shared.example"))
    path = home.file("team/harmed.jsonl", HARMED[harm])
    report, proposal = (home.json(name, "--from", path.parent) for name in ("report", "propose"))
    assert (report["exit"], report["count"]) == (2, None) and "harmed.jsonl" in report["reason"]
    assert "harmed.jsonl" in proposal["obstacles"][0]
    assert [item["entry"] for item in proposal["allow"]] == ["shared.example"]
    assert ("newer observer" in report["reason"]) == ("newer" in harm)


def many_hosts(first, count):
    return (f"h{number}.example" for number in range(first, first + count))


NOW = datetime.now(UTC)
# A child of the test's own process would start with the memory of that.
PEAK = """import resource, subprocess, sys
subprocess.call(sys.argv[2:])
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(peak if sys.platform == "darwin" else peak << 10, file=open(sys.argv[1], "w"))
"""
TOO_LARGE = {
    "one day's hosts": lambda: [bundle("m", [day("m", 1, *many_hosts(0, 500_000))])],
    "one line": lambda: [bundle("m", [day("m", 1, examples={"a" * 30_000_000: ""})])],
    "machines' hosts": lambda: (
        bundle(f"m{n}", [day(f"m{n}", 1, *many_hosts(n * 5000, 5000))]) for n in range(60)
    ),
    "one machine's days": lambda: [bundle("m", [day("m", 1, commands=n) for n in range(200_000)])],
    "machines": lambda: (bundle(f"m{n}", []) for n in range(100_000)),
    "gaps": lambda: [bundle("m", [Gap(f"s{n}", "lost", NOW, NOW) for n in range(300_000)])],
}


@pytest.mark.parametrize("excess", TOO_LARGE)
def test_one_file_cannot_take_all_the_memory(home, excess):
    for name in "yz":
        send(home, name, week(name, "shared.example"))
    path = home.file("team/big.gz", gzip.compress(b"".join(TOO_LARGE[excess]()), 1))
    measured = [sys.executable, "-c", PEAK, home.path / "peak"]
    proposal = home.json("propose", "--from", path.parent, prefix=measured)
    assert [item["entry"] for item in proposal["allow"]] == ["shared.example"]
    assert "big.gz is too large" in proposal["obstacles"][0]
    assert int((home.path / "peak").read_text()) < 150 << 20


def test_a_cut_target_is_an_alarm_only_if_its_machine_said_so(home):
    denials = [Denial("network", "not-listed", 1, "…:22")]
    path = send(home, "m", [day("m", 1, denials=denials)])
    assert home.report("--from", path, "--fail-on", "alarm")["exit"] == 0
    denials[0].alarm = True
    send(home, "m", [day("m", 1, denials=denials)])
    assert home.report("--from", path, "--fail-on", "alarm")["exit"] == 1


def test_strays_in_a_directory_are_named_and_left_out(home):
    path = home.file("team/m.jsonl", WHOLE)
    home.file("team/README.md", "Put your bundle here.")
    home.file("team/.DS_Store", b"\0\1")
    os.mkfifo(path.with_name("pipe"))
    path.with_name("loop").symlink_to(path.parent)
    done = home.run("report", "--from", path.parent)
    assert done.returncode == 0 and "README.md" in done.stderr


def test_no_bundle_is_no_zero(home):
    assert home.report("--from", home.project)["exit"] == 2
    then = datetime.now(UTC) - timedelta(10)
    path = send(home, "m", [], end=then)
    assert home.report("--from", path)["exit"] == 0
    assert "no bundle covers" in home.report("--from", path, "--window", "1d")["reason"]
    send(home, "n", [])
    assert "m.jsonl" in home.run("report", "--from", path.parent, "--window", "1d").stderr


def test_a_window_picks_whole_days(home):
    denied = [Denial("network", "not-listed", 1, "b.example:443")]
    path = send(home, "m", week("m", "a.example", denials=denied))
    assert reached(home.json("hosts", "--from", path, "--window", "2d")) == {"a.example": 2}
    assert home.report("--from", path, "--since", "5d", "--until", "4d")["count"] == 2


@pytest.mark.parametrize("words", ["report --from {log}", "report --project a", "events", "export"])
def test_what_bundles_cannot_do_is_wrong_usage(home, words):
    path, log = home.file("m.jsonl", WHOLE), home.session().path
    done = home.run(*(word.format(log=log) for word in words.split()), "--from", path)
    assert (done.returncode, done.stdout) == (4, "") and "bundles" in done.stderr


def test_a_query_needs_no_header(home):
    rows = [msgspec.to_builtins(day(name, 1, "a.example", denials=None)) for name in "ab"]
    now = datetime.now(UTC)
    rows.append(msgspec.to_builtins(Gap("claude", "lost", now, now, "c")))
    lines = [json.dumps(row | {"version": 1, "lines": 3}) + "\n" for row in rows]
    for order in (lines, lines[::-1]):
        proposal = home.json("propose", "--from", "-", input="".join(order))
        assert proposal["allow"][0]["machines"] == 2
        assert proposal["reason"] == "claude has a gap on 1 machine: c"
    assert "cut short" in home.json("hosts", "--from", "-", input=lines[0])["reason"]
    assert "no denials" in home.report("--from", "-", input="".join(lines))["reason"]
