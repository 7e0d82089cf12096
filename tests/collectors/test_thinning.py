"""A saved log read with a window gives what the whole log has in that window."""

import gzip
import json
import random
import time
from datetime import datetime, timedelta, timezone

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from collectors import files, thinning
from collectors.records import Batch, Span
from observer.window import FOREVER
from tests.support.home import targets, verdict
from tests.support.kernel import Event, apparmor, failed_write, logins, seatbelt, tag
from tests.support.stores import read_saved

# Half an hour before the time's third digit changes.
START = 1_799_998_200
HOUR = 3600


def message(name):
    return f"Sandbox: git(7) deny(1) file-read-data {name}"


def audit_log(at, name):
    return Event(failed_write(name), at).log + logins(at)


def dmesg(at, name):
    return "".join(f"[ 12.5] {line}\n" for line in Event(failed_write(name), at).kernel_lines)


def compact(at, name):
    moment = datetime.fromtimestamp(at).isoformat(" ", "milliseconds")
    return f"{moment} E  kernel[0:1a] (Sandbox) {message(name)}\n{tag('cat') * (len(name) % 2)}\n"


def zoned(at, name):
    zone = timezone(timedelta(hours=[-8, 5.5][int(at) // 2000 % 2]))
    moment = datetime.fromtimestamp(at, zone).strftime("%Y-%m-%d %H:%M:%S.%f%z")
    return f"{moment}  localhost kernel[0]: (Sandbox) {message(name)}\n"


def ndjson(at, name):
    return seatbelt(message(name), at)


def pretty(at, name):
    fields = json.dumps(json.loads(ndjson(at, name)), indent=2, separators=(",", " : "))
    return fields[2:] + ",{\n"


def loss_event(at):
    return seatbelt("lost", at, eventType="lossEvent")


DAMAGED = "type=AVC msg=audit(17\n"
DROPPED = "=== Messages dropped during live streaming\n"
BARE = message("/bare") + "\n"
# For each style: its start, its rows, and what else can lie between those.
STYLES = {
    "audit.log": ("", audit_log, [lambda at: DAMAGED, lambda at: audit_log(0.0001, "/undated")]),
    "dmesg": (
        "",
        dmesg,
        [
            lambda at: "[ 12.5] kauditd_printk_skb: 9 callbacks suppressed\n",
            lambda at: "[ 12.5] audit: audit_lost=3 audit_rate_limit=0\n",
            lambda at: f'apparmor="DENIED" operation="open" name="/{at}" denied_mask="r"\n',
        ],
    ),
    "compact": (
        "",
        compact,
        [lambda at: DROPPED, lambda at: BARE, loss_event, lambda at: ndjson(at, "/json")],
    ),
    "zoned": ("", zoned, [lambda at: DROPPED, lambda at: zoned(at, "/x").replace("(7)", "(?)")]),
    "ndjson": (
        "",
        ndjson,
        [loss_event, lambda at: BARE, lambda at: seatbelt(message("/undated"), timestamp="")],
    ),
    "pretty": ("[{\n", pretty, [lambda at: pretty(at, "/u").replace('"timestamp"', '"other"')]),
}


def log(style, dice, disorder):
    """Six hours of rows with quiet spells. Some stretches are swapped, and some rows misdated."""
    head, row, oddities = STYLES[style]
    rows, at = [], START - 3 * HOUR
    for number in range(400):
        at += dice.choice([0.001, 1, 20, 60]) if dice.random() < 0.99 else HOUR
        stamped = START + dice.uniform(-5, 5) * HOUR if dice.random() < disorder else at
        rows.append(row(stamped, f"/{number}"))
        if dice.random() < 0.02:
            rows.append(dice.choice(oddities)(stamped))
    for _ in range(dice.randrange(3)):
        first, second = sorted(dice.sample(range(len(rows)), 2))
        rows = rows[:first] + rows[second:] + rows[first:second]
    return head + row(START - 4 * HOUR, "/first") + "".join(rows)


def seen(path, window, span):
    """The sightings and the gaps in a span, and how many sightings were parsed."""
    found = Batch()
    for batch in read_saved(path, window):
        found.extend(batch)
    inside = {s for s in found.sightings if s.time is None or span.start <= s.time <= span.end}
    gaps = {g for g in found.gaps if not g.start or (g.end >= span.start and g.start <= span.end)}
    return inside, gaps, len(found.sightings)


@pytest.mark.parametrize("style", STYLES)
@settings(
    max_examples=40,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(
    seed=st.integers(0),
    disorder=st.sampled_from([0, 0.01, 0.1, 1]),
    start=st.integers(-3 * HOUR, 3 * HOUR).map(START.__add__) | st.just(0),
    end=st.sampled_from([1, 600, HOUR, FOREVER]),
    block=st.integers(4000, 60_000),
)
def test_any_window_of_any_order_has_what_the_whole_file_has(
    home, monkeypatch, style, seed, disorder, start, end, block
):
    monkeypatch.setattr(files, "BLOCK", block)
    monkeypatch.setattr(thinning, "PIECE", block // 3)
    monkeypatch.setattr(thinning, "TAIL", 300)
    path = home.file("log", log(style, random.Random(seed), disorder))
    span = Span(start, (start or START) + end)
    assert seen(path, span, span)[:2] == seen(path, None, span)[:2]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("style", STYLES)
def test_one_misdated_row_is_found_and_few_others_are_parsed(home, monkeypatch, style, pack):
    monkeypatch.setattr(thinning, "PIECE", 1 << 14)
    head, row, _ = STYLES[style]
    rows = [row(START + n, f"/{n}") for n in range(3000)]
    rows[1234] = row(START + 9 * HOUR, "/stray")
    path, span = (
        home.file("log", pack((head + "".join(rows)).encode())),
        Span(START + HOUR, FOREVER),
    )
    inside, _, parsed = seen(path, span, span)
    assert [sighting.target for sighting in inside] == ["/stray"] and parsed < 400


@pytest.mark.parametrize("stray", [0.5, 18.5, 1801.5])
def test_a_time_from_a_clock_that_was_never_set_is_not_taken_for_a_later_one(home, stray):
    rows = [audit_log(1_801_000_000 + n, f"/{n}") for n in range(200)]
    rows[100] = audit_log(stray, "/stray")
    span = Span(0, START)
    assert [s.target for s in seen(home.file("log", "".join(rows)), span, span)[0]] == ["/stray"]


@pytest.mark.parametrize(("row", "loss"), [(audit_log, DAMAGED), (compact, DROPPED)])
def test_a_loss_between_rows_on_either_side_of_the_window_is_a_gap(home, row, loss):
    before, after = ("".join(row(at + n, "/a") for n in range(99)) for at in (START, START + HOUR))
    span = Span(START + 1500, START + 1600)
    assert len(seen(home.file("log", before + loss + after), span, span)[1]) == 1


@pytest.mark.parametrize("style", STYLES)
def test_a_file_wholly_outside_the_window_is_observed(home, style):
    head, row, _ = STYLES[style]
    text = head + "".join(row(time.time() - 9 * HOUR + n, f"/{n}") for n in range(500))
    text = text.removesuffix(",{\n")
    assert verdict(home.report("--from", "-", "--window", "1h", input=text)) == ("ok", 0, 0)


def test_a_refusal_among_old_rows_is_still_blind(home):
    old = "".join(compact(time.time() - 9 * HOUR + n, "/a") for n in range(200))
    path = home.file("log", f"{old}log: Must be admin to run 'stream' command\n{old}")
    assert home.report("--from", path, "--window", "1h")["status"] == "unobservable"


def test_a_report_whose_kernel_row_is_just_outside_the_window_is_dropped(home):
    edge = int(time.time()) - HOUR
    others = "".join(ndjson(edge - 29, "/other") for _ in range(300))
    report = seatbelt(
        message("/a"), edge + 1, processID=9, processImagePath="/usr/libexec/sandboxd"
    )
    path = home.file("log", others + ndjson(edge - 28, "/a") + others * 2 + report)
    since = datetime.fromtimestamp(edge).astimezone().isoformat()
    assert targets(home.report("--all", "--from", path, "--since", since)) == {}


def test_a_project_is_known_by_rows_outside_the_window(home):
    at = time.time() - 9 * HOUR
    others = "".join(Event(apparmor("/a"), at).log for _ in range(200))
    path = home.file("log", others + audit_log(at, "/b") + others)
    report = home.report("--from", path, "--window", "1h", "--project", "/home/dev/project")
    assert verdict(report) == ("ok", 0, 0)


def test_what_was_read_before_a_file_broke_off_still_counts(home, monkeypatch):
    monkeypatch.setattr(files, "BLOCK", 4000)
    rows = [compact(START + 9 * HOUR * (n == 900), f"/{n}") for n in range(1000)]
    path = home.file("log.gz", gzip.compress("".join(rows).encode())[:-9])
    *batches, blind = read_saved(path, Span(START + HOUR, FOREVER))
    assert "/900" in [s.target for batch in batches for s in batch.sightings]
    assert "Compressed file ended" in blind.reason


def test_a_row_of_the_same_minute_in_another_zone_has_its_own_time(home):
    rows = [ndjson(START, f"/{n}") for n in range(99)]
    rows[50] = rows[50].replace("+0000", "-0800")
    span = Span(START + HOUR, FOREVER)
    assert [s.target for s in seen(home.file("log", "".join(rows)), span, span)[0]] == ["/50"]
