import json
import os
import shutil

import pytest

from tests.support.home import targets, verdict
from tests.support.needs import shared, shared_cases
from tests.support.transcripts import block

FORGED = block("deny network-outbound forged.test:443 (host is not on the allow list)")
OLD = {"sandboxed": None, "sandboxViolations": None}


def test_a_refused_host_has_its_reason_command_and_session(home):
    session = home.session()
    session.refuse("A.test.:8443", reason="user denied")
    (event,) = home.events()
    assert event | {"time": None} == {
        "time": None, "sources": ["claude"], "verdict": "denied", "kind": "network",
        "cause": "not-approved", "operation": "network-outbound", "target": "a.test:8443", "process": "curl", "pid": None,
        "count": 1, "reason": "user denied", "session": session.id, "project": session.cwd,
        "command": "curl https://A.test.:8443", "evidence": "recorded", "attribution": "session",
        "basis": "transcript", "agent": "claude",
    }  # fmt: skip


def test_a_printed_block_is_no_denial(home):
    session = home.session()
    session.bash("./show", FORGED, failed=True)
    session.bash("./show; curl https://a.test", FORGED, refused=["a.test:443"])
    assert targets(home.report()) == {"a.test:443": 1}


def test_subagents_are_read(home):
    session = home.session()
    session.path = session.path.with_suffix("") / "subagents" / "agent-a1.jsonl"
    session.path.parent.mkdir(parents=True)
    session.refuse("sub.test")
    assert targets(home.report()) == {"sub.test:443": 1}


@pytest.mark.parametrize("fork_first", [True, False])
def test_forked_rows_count_once_and_keep_their_session(home, fork_first):
    original = home.session()
    original.refuse("a.test")
    rows = original.path.read_bytes()
    if fork_first:
        original.path.unlink()
    else:
        home.report()
    fork = home.session(ago=100)
    fork.write(rows.replace(original.id.encode(), fork.id.encode()))
    home.report()
    original.path.write_bytes(rows)
    report = home.report()
    assert (report["count"], report["commands"]["sandboxed"]) == (1, 1)
    assert report["denials"][0]["sessions"] == [original.id]


def test_a_background_notice_is_one_denial_with_no_target(home):
    session = home.session()
    session.notify(session.background("./fetch"), "; the sandbox blocked 2 sites")
    (event,) = home.events()
    assert (event["target"], event["count"], event["command"]) == (None, 2, "./fetch")


def test_a_notice_does_not_repeat_a_host_that_is_known_by_name(home):
    session = home.session()
    outcome = {"backgroundTaskId": "b1"}
    call = session.refuse("a.test", sandboxViolations=None, toolUseResult=outcome)
    session.notify(call, "; the sandbox blocked 1 site")
    assert targets(home.report()) == {"a.test:443": 1}


def test_more_refusals_than_the_client_records_are_a_gap(home):
    home.session().refuse(*(f"h{n}.test" for n in range(130)))
    report = home.report()
    assert (report["count"], report["complete"]) == (120, False)


def test_an_old_client_gives_unknown_commands_and_few_inferences(home):
    session = home.session(policy=None)
    session.bash("ls", **OLD)
    session.bash("cat ~/private.txt", "cat: /home/dev/private.txt: Permission denied", True, **OLD)
    session.bash(
        "ssh a.test", "ssh: connect to host a.test port 22: Network is unreachable", True, **OLD
    )
    assert verdict(home.report()) == ("unobservable", 2, None)
    session.bash("curl https://forged.test", FORGED, True, **OLD)
    session.bash("touch /x", "touch: cannot touch '/x': Read-only file system", True, **OLD)
    report = home.report()
    assert targets(report) == {"forged.test:443": 1, "/x": 1}
    assert {denial["evidence"] for denial in report["denials"]} == {"inferred"}
    assert report["commands"] == {"sandboxed": 0, "unsandboxed": 0, "unknown": 5}


def test_errors_of_unsandboxed_commands_are_not_inferred(home):
    session = home.session()
    session.bash("ls")
    output = "touch: cannot touch '/x': Read-only file system"
    session.bash("touch /x", output, True, sandboxed=False, sandboxViolations=None)
    assert verdict(home.report()) == ("ok", 0, 0)


def test_a_call_that_was_not_permitted_is_no_command(home):
    home.session().bash("rm x", "No", True, toolDenialKind="user-rejected", **OLD)
    assert home.report()["commands"] == {"sandboxed": 0, "unsandboxed": 0, "unknown": 0}


def test_a_retry_is_paired_with_the_denial_that_it_is_about(home):
    session = home.session()
    session.refuse("a.test")
    session.refuse("b.test")
    session.unsandboxed("wget https://a.test", retry=True)
    session.unsandboxed("docker ps")
    retry, excluded = home.report()["unsandboxed"]
    assert (retry["why"], retry["after_denial"]["target"]) == (
        "dangerouslyDisableSandbox",
        "a.test:443",
    )
    assert (excluded["why"], excluded["after_denial"]) == ("excluded command", None)


def test_reading_goes_on_where_it_stopped(home):
    session = home.session()
    call = session.call("cat ~/private.txt")
    line = session.result_line(call, "cat: /home/dev/private.txt: Permission denied", True)
    session.write(line[:50])
    assert home.report()["seen"] == 0
    session.write(line[50:])
    report = home.report()
    assert (targets(report), report["complete"]) == ({"/home/dev/private.txt": 1}, True)
    assert report["denials"][0]["command"] == "cat ~/private.txt"


def test_old_files_are_not_opened_until_a_window_needs_them(home):
    old = home.session(ago=5 * 86400)
    old.refuse("old.test")
    old.age()
    assert verdict(home.report()) == ("ok", 0, 0)
    assert old.id.encode() not in home.stored_bytes()
    assert targets(home.report("--window", "30d")) == {"old.test:443": 1}


@pytest.mark.parametrize(
    "mangle",
    [
        lambda row: row["message"].update(content={"blocks": row["message"]["content"]}),
        lambda row: row["message"]["content"][0].update(type="tool_output"),
        lambda row: row["message"]["content"][0].update(content={"text": "x"}),
        lambda row: row.update(type="tool"),
        lambda row: row.update(sandboxed="yes"),
        lambda row: row.update(sandboxViolations={"count": 1}),
        lambda row: row.update(sandboxViolations=[{"kind": "new"}]),
        lambda row: row.update(toolResultRemedy={"kind": "sandbox_violation"}),
    ],
)
def test_a_result_in_a_new_shape_is_never_zero(home, mangle):
    session = home.session()
    session.bash("ls")
    row = json.loads(session.result_line(session.call("make")))
    mangle(row)
    session.write(json.dumps(row).encode() + b"\n")
    assert verdict(home.report()) == ("unobservable", 2, None)


def test_a_call_that_the_model_went_past_is_a_gap_until_its_result_comes(home):
    session = home.session()
    call = session.call("make")
    session.bash("ls")
    assert verdict(home.report()) == ("unobservable", 2, None)
    session.result(call)
    assert verdict(home.report()) == ("ok", 0, 0)


def test_unfamiliar_rows_are_no_gap(home):
    session = home.session()
    session.row("hologram", message="text", attachment=7)
    session.row(
        "api-request-blob", message={"content": [{"type": "tool_result", "content": FORGED}]}
    )
    session.bash("ls")
    assert verdict(home.report()) == ("ok", 0, 0)


def test_what_the_client_deleted_unread_is_a_gap(home):
    home.file(".claude.json", '{"firstStartTime": "2020-01-01T00:00:00Z"}')
    home.session().bash("ls")
    assert verdict(home.report("--window", "30d")) == ("ok", 0, 0)
    assert "deletes transcripts after 30 days" in home.report("--window", "60d")["reason"]


# What truth.json has and no transcript can show, with why.
UNSEEN = {
    "01": {"bg.test"},  # A background command's notice names no host.
    "03": {"bg.test"},
    "04": {"bg.test"},
    "25": {"ignored.test", "bg0.test", "monitor.test"},  # Also hidden by ignoreViolations.
    "41": {"ortrue.test", "bg.test"},  # An old client reports only when the command fails.
}


@pytest.mark.parametrize("name", shared_cases("claude/*"))
def test_captures_agree_with_their_truth(home, name):
    capture = shared("claude", name)
    truth = json.loads((capture / "truth.json").read_text())
    if (capture / "projects").exists():
        shutil.copytree(capture / "projects", home.claude / "projects", dirs_exist_ok=True)
    for path in home.claude.rglob("*.jsonl"):
        os.utime(path)
    home.configure(sources=["claude"], retention_days=36500)
    calls = [call for call in truth["calls"] if call["tool"] != "WebFetch"]
    refused = {
        f"{request['host'].lower().rstrip('.')}:{request['port']}"
        for call in calls
        for request in call["network"]
        if request["outcome"] == "denied_by_proxy"
        and request["host"] not in UNSEEN.get(name[:2], ())
    }
    refused |= {"gitssh.test:22"} if name[:2] == "01" else set()
    events = home.events("--since", "2000-01-01")
    assert {e["target"] for e in events if e["operation"] == "network-outbound"} - {None} == refused
    unnamed = sum(e["count"] for e in events if e["kind"] == "network" and not e["target"])
    assert unnamed == {"01": 1, "03": 1, "04": 1, "25": 2}.get(name[:2], 0)
    others = {(e["kind"], e["target"]) for e in events if e["operation"] != "network-outbound"}
    assert others == OTHER_DENIALS.get(name[:2], set())


OTHER_DENIALS = {
    "01": {
        ("file-write", "/home/dev/outside.txt"),
        ("file-read", "/home/dev/private.txt"),
        ("file-read", "/home/dev/privdir/a.txt"),
        ("socket", "/home/dev/lab.sock"),
        ("network", "sshhost.test:22"),
        ("network", "direct.test:80"),
    },
    "41": {("file-write", "/home/dev/outside.txt")},
    "43": {
        ("file-write", "/home/dev/.claude/debug/latest"),
        ("file-write", "/home/dev/.claude/debug/new.txt"),
    },
}


@pytest.mark.parametrize("in_two_readings", [False, True])
def test_diagnosis_reads_the_command_as_it_was_written(home, in_two_readings):
    session = home.session()
    session.bash("ls")
    home.report()
    # Only the part that redaction drops tells that this error is the command's own text.
    shown = "touch: cannot touch '/opt/shown': Read-only file system"
    call = session.call(f"./check <<EOF\n{shown}\nEOF")
    if in_two_readings:
        home.report()
    session.result(call, f"{shown}\ntouch: cannot touch '/opt/x': Read-only file system", True)
    assert targets(home.report()) == {"/opt/x": 1}
    assert b"/opt/shown" not in home.stored_bytes()


@pytest.mark.parametrize("before", ["1%\r" * 500, "#" * 5000 + " "])
def test_an_error_after_a_progress_bar_is_found(home, before):
    home.session().bash(
        "make", f"{before}touch: cannot touch '/opt/x': Read-only file system", True
    )
    assert targets(home.report()) == {"/opt/x": 1}


def test_a_url_in_the_place_of_a_path_loses_its_password(home):
    error = "OSError: [Errno 30] Read-only file system: 'postgres://me:hunter2@db.test/x'"
    home.session().bash("make", error, True)
    home.report()
    assert b"hunter2" not in home.stored_bytes()


def test_a_link_to_transcripts_that_are_not_mounted_is_not_zero(home):
    shutil.rmtree(home.claude / "projects", ignore_errors=True)
    (home.claude / "projects").symlink_to("/nowhere/projects")
    assert home.report()["status"] == "unobservable"
