import json
import os
import pty
import subprocess
import sys
import time

import pytest

from observer.cli.main import run
from tests.support.home import targets, verdict
from tests.support.needs import need_root, need_tool
from tests.support.transcripts import stamp

HOSTILE = "\x1b[31m\x1b]0;x\x07\r\u202e\x9b"


def read_only(path):
    return f"touch: cannot touch '{path}': Read-only file system\n"


def test_the_json_contract(home):
    session = home.session()
    session.refuse("a.test")
    session.refuse("a.test")
    session.unsandboxed("docker ps")
    report = home.report()
    assert report.items() >= {
        "status": "violations", "window": "15m", "count": 2, "seen": 2, "complete": True,
        "reason": None, "process_filter": "", "top": ["2 curl network-outbound"], "exit": 1,
        "commands": {"sandboxed": 2, "unsandboxed": 1, "unknown": 0},
        "sources": [{"name": "claude", "state": "observed", "reason": None, "remedy": None, "gaps": []}],
    }.items()  # fmt: skip
    assert report["denials"][0].items() >= {
        "kind": "network", "operation": "network-outbound", "target": "a.test:443",
        "process": "curl", "count": 2, "evidence": "recorded", "sessions": [session.id],
        "command": "curl https://a.test", "last": stamp(session.time - 0.2),
    }.items()  # fmt: skip


def test_ok_says_what_it_cannot_see(home):
    home.session().bash("ls")
    done = home.run("report")
    assert done.returncode == 0 and "no denials seen" in done.stdout and "cannot see" in done.stdout


def test_commands_that_all_ran_unsandboxed_are_skipped(home):
    home.session(policy=None).unsandboxed("ls")
    report = home.report()
    assert verdict(report) == ("skipped", 3, None)
    assert report["unsandboxed"][0]["why"] == "sandbox off or unavailable"


def test_no_source_is_unobservable_and_says_what_to_do(home):
    (home.claude / "projects").rmdir()
    for keys in (
        {"sources": ["claude"]},
        {"audit_log": "/nonexistent", "journal_dir": "/nonexistent"},
    ):
        home.configure(**keys)
        if sys.platform == "linux" or "sources" in keys:
            assert verdict(home.report()) == ("unobservable", 2, None)
            assert "observer demo" in home.run("report").stdout


def test_another_system_is_skipped(home, monkeypatch, capsys):
    monkeypatch.setattr(sys, "platform", "sunos5")
    assert run(["report", "--json"]) == 3
    assert json.loads(capsys.readouterr().out)["status"] == "skipped"


@pytest.mark.parametrize(
    "arguments",
    [
        "report --window 15",
        "report --window 0m",
        "report --since tomorrow",
        "report --since 1h --until 2h",
        "report --since 2999-01-01",
        "report --since 1h --window 1h",
        "report --process (",
        "report --source nope",
        "report --from missing.log",
        "events --nope",
        "nope",
    ],
)
def test_wrong_usage_exits_4(home, arguments):
    done = home.run(*arguments.split())
    assert (done.returncode, done.stdout) == (4, "") and "Error" in done.stderr


@pytest.mark.parametrize(
    "broken", ["collectors.claude.retention.deleted_by_client", "observer.report.build.unsandboxed"]
)
def test_a_crash_of_ours_is_unobservable(home, monkeypatch, capsys, broken):
    session = home.session()
    session.refuse("a.test")
    session.unsandboxed("ls")
    monkeypatch.setattr(broken, lambda *_: 1 / 0)
    assert run(["report", "--json"]) == 2
    report = json.loads(capsys.readouterr().out)
    assert report["count"] is None and "ZeroDivisionError" in report["reason"]


@pytest.mark.parametrize(
    "how", ["variable", "bwrap", "bwrap --unshare-user --unshare-pid --proc /proc"]
)
def test_confined_is_unobservable_but_shows_what_it_read(home, how):
    home.session().refuse("a.test")
    options = {"env": {"SANDBOX_RUNTIME": "1"}}
    if how != "variable":
        need_tool("bwrap")
        bwrap, *flags = how.split()
        options = {"prefix": [bwrap, "--dev-bind", "/", "/", "--unshare-net", *flags]}
    report = home.report(**options)
    assert (*verdict(report), report["seen"]) == ("unobservable", 2, None, 1)
    assert "observer report --window 1h" in home.run("report", "--window", "1h", **options).stdout
    assert home.run("events", **options).returncode == 2
    assert not home.state.exists()
    (transcript,) = home.claude.rglob("*.jsonl")
    assert home.report("--from", transcript, **options)["exit"] == 1


def test_an_unreadable_transcript_is_never_zero(home):
    session = home.session()
    session.bash("ls")
    session.path.chmod(0)
    prefix = []
    if os.geteuid() == 0:
        need_root()
        prefix = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    report = home.report(prefix=prefix)
    assert verdict(report) == ("unobservable", 2, None)
    assert f"{session.path}: Permission denied" in report["reason"]
    session.path.chmod(0o600)
    assert verdict(home.report(prefix=prefix)) == ("ok", 0, 0)


def test_500_writes_under_one_cache_are_one_line(home):
    paths = [f"/home/dev/.cache/tool/{n % 20}/{n}" for n in range(500)] + ["/home/dev/.cache/x"]
    home.session().bash("./build", "".join(map(read_only, paths)), True)
    report = home.report()
    assert targets(report) == {"/home/dev/.cache/tool": 500, "/home/dev/.cache/x": 1}
    assert report["denials"][0]["command"] == "./build"


def test_filters(home):
    one, two = home.session(ago=7200, cwd="/home/dev/one"), home.session(cwd="/home/dev/two")
    one.refuse("one.test")
    two.bash("git fetch", refused=["two.test:443"])

    def seen(*arguments):
        return set(targets(home.report(*arguments)))

    assert seen() == seen("--window", "3h", "--process", "^git$") == {"two.test:443"}
    assert seen("--window", "3h") == {"one.test:443", "two.test:443"}
    assert seen("--since", "3h", "--until", stamp(time.time() - 3600)) == {"one.test:443"}
    for narrow in (("--session", one.id[:8]), ("--project", "/home/dev/one"), ("--project", "one")):
        report = home.report("--window", "3h", *narrow)
        assert (set(targets(report)), report["commands"]["sandboxed"]) == ({"one.test:443"}, 1)


def test_text_fits_80_columns_and_has_no_control_characters(home):
    session = home.session()
    session.bash(f"x{HOSTILE} {'長' * 200}", read_only(f"/opt/{HOSTILE}{'長' * 200}"), True)
    session.refuse(f"{'a' * 40}.test")
    session.unsandboxed(f"echo {HOSTILE}\n" * 30, retry=True)
    session.write(b"broken\n")
    report, events = home.run("report").stdout, home.run("events").stdout
    assert all(line.isprintable() for line in (report + events).split("\n"))
    assert max(len(line) + line.count("長") for line in report.split("\n")) <= 80
    assert (
        report.index("VIOLATIONS")
        < report.index("Could not see")
        < report.index("Denials")
        < report.index("Outside")
        < report.index("Sources")
    )


@pytest.mark.parametrize(("env", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_only_on_a_terminal_that_wants_it(home, env, coloured):
    ours, theirs = pty.openpty()
    home.env |= env
    home.start("report", stdout=theirs).wait()
    assert (b"\x1b[" in os.read(ours, 65536)) == coloured


def test_a_closed_pipe_is_quiet_and_keeps_the_exit_code(home):
    home.session().refuse("a.test")
    for command, status in (("report", 1), ("events", 0)):
        process = home.start(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", status)


def test_config_adds_tools_and_noise(home):
    rows = home.file(
        "rows", "Sandbox: mytool(7) deny(1) mach-lookup a\nSandbox: git(7) deny(1) mach-lookup b\n"
    )
    assert targets(home.report("--from", rows)) == {"b": 1}
    home.configure('[[ignore]]\nprocess = "^git$"\n', tools=["mytool"])
    assert targets(home.report("--from", rows)) == {"a": 1}


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("retention = 3", "retention"),
        ('retention_days = "3"', "retention_days"),
        ('sources = ["nope"]', "sources"),
        ('[[ignore]]\ntarget = "("', "ignore.target"),
        ("[[ignore]]", "every denial"),
        ("= 3", "line 1"),
    ],
)
def test_a_bad_config_is_an_error_that_names_the_key(home, text, named):
    home.configure(text)
    done = home.run("report")
    assert done.returncode == 4 and named in done.stderr


def test_past_the_limit_on_groups_every_denial_and_alarm_still_counts(home, monkeypatch, capsys):
    monkeypatch.setattr("observer.report.groups.MAX_GROUPS", 3)
    monkeypatch.setattr("observer.report.groups.REMEMBERED", 4)
    monkeypatch.setattr("observer.store.scratch.DistinctCounter.HELD", 5)
    session = home.session()
    for _ in range(2):
        session.bash("./build", "".join(read_only(f"/opt/tool{n}/x") for n in range(20)), True)
    session.refuse("a.test", "b.test")
    session.refuse("paste.test", reason="host is on the deny list")
    assert run(["report", "--json"]) == 1
    report = json.loads(capsys.readouterr().out)
    found = [(d["target"], d["targets"], d["count"], d["alarm"]) for d in report["denials"]]
    assert report["count"] == 43 and len(found) == 6
    assert found[:2] == [(None, 1, 1, True), ("/opt", 17, 34, False)]
    assert (None, 2, 2, False) in found


def test_an_agent_that_config_toml_leaves_out_is_named(home):
    home.session().bash("ls")
    assert home.report()["note"] is None
    (home.path / ".codex/sessions").mkdir(parents=True)
    assert "codex is in use" in home.report()["note"] and "codex" in home.run("report").stdout
    assert home.report("--source", "claude")["note"] is None
