"""What alerts decide, with no daemon."""

import time
from contextlib import closing

import pytest
from msgspec import structs

from collectors.records import ANSWERED, CALLED, Batch, Command, Origin, Sighting
from observer.agents import registry
from observer.agents.interface import Policies
from observer.errors import Refusal
from observer.events.event import Event
from observer.ingest.guard import Guard
from observer.sinks.alerts import alarms
from observer.sinks.alerts.channels import APPLESCRIPT, Desktop
from observer.sinks.alerts.new_hosts import has_settled
from observer.sinks.alerts.outbox import BURST, PERIOD, Alert, Finding, Outbox
from observer.store import database
from observer.window import DAY

NOON = 1_700_049_600


@pytest.fixture
def store(home):
    with closing(database.open_writable(home.state)) as opened:
        yield opened


def record(store, project, text="make", **changes):
    command = Command(
        "call", int(time.time()) - 5, None, CALLED, True, "pending", None, text, "session",
        str(project), None, None, None,
    )  # fmt: skip
    command = structs.replace(command, **changes)
    store.ledger("claude", Origin("claude")).commit(Batch(commands=[command]))
    return command


def finding(subject, at=0, text="text", kind="alarm"):
    return Finding(kind, (subject,), 3600, at, text, {})


def test_past_a_burst_findings_wait_and_go_as_one():
    outbox, sent = Outbox(), []
    for second in range(2 * PERIOD + 1):
        outbox.add(finding(str(second)))
        if outbox.seal(NOON + second):
            sent.append((second, outbox.sealed.pop("alarm").count))
    burst = [(second, 1) for second in range(BURST)]
    assert sent == [*burst, (PERIOD, PERIOD - BURST + 1), (2 * PERIOD, PERIOD)]
    outbox.add(finding("another"))
    outbox.add(finding("another", kind="sandbox-off"))
    assert outbox.seal(NOON + 2 * PERIOD) and list(outbox.sealed) == ["sandbox-off"]
    assert outbox.seal(NOON - DAY), "a clock that is set back must not silence alerts"


def test_a_subject_is_told_again_only_after_its_quiet_time():
    outbox = Outbox()
    assert [outbox.add(finding("a", at)) for at in (0, 3599, 3600)] == [True, False, True]


@pytest.mark.parametrize(
    ("work", "firsts", "settled"),
    [
        ((3, 2, 1), (3, 2), True),
        ((30, 20, 10), (30, 0), True),
        ((3, 2, 1), (3, 1), False),
        ((2, 1, 0), (2,), False),
        ((3, 2, 1), (), False),
    ],
)
def test_settling(work, firsts, settled):
    work, firsts = ([NOON - days * DAY for days in ago] for ago in (work, firsts))
    assert has_settled(work, firsts, NOON) is settled


@pytest.mark.parametrize(
    ("text", "failed", "held", "told"),
    [
        ("npm install", False, True, False),
        ("npm install", True, True, True),
        ("node x.js ~/.npmrc", False, False, True),
    ],
)
def test_a_read_that_a_tool_may_do_without_waits_for_the_command(store, text, failed, held, told):
    target, project = "/home/dev/.npmrc", "/home/dev/project"
    row = Sighting("k", "1", time.time(), "kernel", "file-read", "hidden", "read", target, "node")
    event, undecided = Event.of(row, "session", "tag"), []
    event.tie(command := record(store, project, text))
    assert alarms.hold(event, undecided) is held
    assert list(alarms.release(store, undecided)) == []
    record(
        store, project, text, start=command.start, end=time.time(), stage=ANSWERED, failed=failed
    )
    (event,) = alarms.release(store, undecided) if held else [event]
    assert bool(alarms.alarm(event, Policies(registry.get()))) is told and not undecided


@pytest.mark.parametrize(
    ("text", "body"),
    [
        ('<a href="x">&amp;', '&lt;a href="x"&gt;&amp;amp;'),
        (r"\074b\076", r"\\074b\\076"),
        ("a\n\x1b\0\u202e", r"a\\n\\x1b\\x00\\u202e"),
        ("--icon=x", "--icon=x"),
    ],
)
def test_notify_send_gets_text_as_text(text, body):
    alert = Alert("id", "alarm", [finding("a", text=text)], 1)
    assert Desktop("linux").arguments(alert)[-3:] == ["--", alert.title, body]


def test_osascript_gets_text_only_as_an_argument():
    text = '-e" & (beep) & "'
    alert = Alert("id", "alarm", [finding("a", text=text)], 1)
    assert Desktop("darwin").arguments(alert) == [*APPLESCRIPT, "--", alert.title, text]


@pytest.mark.parametrize(
    ("argv", "exposed"),
    [
        (["~/safe/alert"], None),
        (["/bin/sh", "-c", "cat >> ~/log"], None),
        (["~/bin/alert"], "~/bin/alert"),
        (["WORK/alert"], "work/alert"),
        (["GRANTED/alert"], "granted/alert"),
        (["/bin/sh", "WORK/not-yet-written.sh"], "not-yet-written.sh"),
        (["~/safe/into-work"], "work/alert"),
        (["~/safe/through-work"], "work/link"),
        (["~/safe/directory/alert"], "work/alert"),
        (["~/safe/interpreted"], "work/python"),
    ],
)
def test_a_program_that_the_sandbox_can_write_is_refused(home, store, tmp_path, argv, exposed):
    work, granted, safe = tmp_path / "work", tmp_path / "granted", home.path / "safe"
    files = {"denyWrite": ["~/config.toml", "~/safe"], "allowWrite": [str(granted)]}
    home.settings({"sandbox": {"enabled": True, "filesystem": files}})
    record(store, work)
    work.mkdir()
    home.file("safe/alert", "#!/bin/sh\n")
    home.file("safe/interpreted", f"#!{work}/python\n")
    (work / "link").symlink_to(safe / "alert")
    (safe / "into-work").symlink_to(work / "alert")
    (safe / "through-work").symlink_to(work / "link")
    (safe / "directory").symlink_to(work)
    for name, path in (("~/", f"{home.path}/"), ("WORK", work), ("GRANTED", granted)):
        argv = [f"{path}{word[len(name) :]}" if word.startswith(name) else word for word in argv]
    if exposed:
        with pytest.raises(Refusal, match=exposed):
            Guard(store).check_configured(argv)
    else:
        Guard(store).check_configured(argv)


def test_with_the_settings_gone_only_an_unchanged_program_still_passes(home, store):
    files = {"denyWrite": ["~/config.toml", "~/safe"]}
    home.settings({"sandbox": {"enabled": True, "filesystem": files}})
    record(store, home.path)
    argv, cleared = [str(home.file("safe/alert", "a"))], {}
    Guard(store, cleared).check_configured(argv)
    home.settings({"sandbox": {"enabled": True}})
    with pytest.raises(Refusal, match=r"config\.toml"):
        Guard(store, cleared).check_configured(argv)
    home.settings_file.unlink()
    Guard(store, cleared).check_configured(argv)
    home.file("safe/alert", "changed")
    with pytest.raises(Refusal, match="safe/alert"):
        Guard(store, cleared).check_configured(argv)


def test_a_session_on_record_counts_though_no_file_enables_the_sandbox(home, store):
    Guard(store).check_configured(["/bin/sh"])
    record(store, home.path)
    with pytest.raises(Refusal, match=r"config\.toml"):
        Guard(store).check_configured(["/bin/sh"])
