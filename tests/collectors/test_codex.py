"""Codex's rollouts, read into a real store and asked through the command line."""

import json
import os

import pytest
import zstandard

from collectors.codex.reader import read_file
from collectors.listing import describe
from tests.support.home import targets, verdict
from tests.support.rollouts import (
    ESCALATED,
    Rollout,
    age,
    blocked,
    profile,
    read_only,
    rejected,
    result,
)

HEADER = "Chunk ID: 1a\nWall time: 0.1 seconds\n{}\nOriginal token count: 3\nOutput:\n"


def counts(report):
    return {name: count for name, count in report["commands"].items() if count}


def suspects(report):
    return [suspect["command"] for suspect in report["suspects"]]


def pack(path):
    packed = path.with_name(f"{path.name}.zst")
    packed.write_bytes(zstandard.compress(path.read_bytes()))
    path.unlink()
    return packed


def test_only_a_command_that_codex_ended_was_refused(home, thread):
    thread.refused("real.test")
    thread.run("./print-it", blocked("fake.test"), 1)
    thread.run("./print-it", blocked("fake.test"), 255)
    thread.run("./print-it; ./hang", f"{blocked('fake.test')}\nkilled", -1)
    report = home.report()
    assert targets(report) == {"real.test": 1}
    assert (report["denials"][0]["cause"], report["denials"][0]["agent"]) == ("not-listed", "codex")


def test_a_refusal_in_other_words_is_still_one(home, thread):
    thread.run("npm ci", "Network access was denied by the network proxy.", -1)
    thread.run("npm ci", blocked("a.test", "it is too late in the day."), -1)
    found = {denial["target"]: denial["cause"] for denial in home.report()["denials"]}
    assert found == {None: "proxy", "a.test": "proxy"}


def test_a_saved_rollout_is_known_by_any_row_with_its_keys_in_any_order(home, thread):
    thread.row("response_item", type="message", provenance={"type": "user"})
    thread.refused("a.test")
    rows = map(json.loads, thread.path.read_bytes().splitlines()[-4:])
    tail = home.file("tail.jsonl", "\n".join(json.dumps(row, sort_keys=True) for row in rows))
    report = home.report("--from", tail)
    assert targets(report) == {"a.test": 1} and counts(report) == {"unknown": 1}


def test_a_quick_failure_is_read_from_the_output_in_both_modes(home, thread):
    call = thread.call(cmd="touch /home/dev/a")
    thread.output(call, HEADER.format("Process exited with code 1") + read_only("/home/dev/a"))
    call = thread.script("text(await tools.exec_command({cmd: 'touch b', workdir: '/home/dev'}))")
    thread.printed(call, result(read_only("b"), 1))
    call = thread.script("text((await tools.exec_command({cmd: 'touch /home/dev/c'})).output)")
    thread.printed(call, read_only("/home/dev/c"))
    report = home.report()
    assert targets(report) == {"/home/dev/a": 1, "/home/dev/b": 1, "/home/dev/c": 1}
    assert counts(report) == {"sandboxed": 3} and report["complete"]


def test_a_call_whose_result_left_no_trace_is_not_clean(home, thread):
    call = thread.script(
        "await tools.exec_command({cmd: 'ls'}); await tools.exec_command({cmd: 'make'})"
    )
    thread.item("ls")
    thread.printed(call, "done")
    report = home.report()
    assert verdict(report) == ("unobservable", 2, None) and suspects(report) == ["make"]


def test_another_commands_output_is_not_taken_for_that_of_one_with_no_item(home, thread):
    call = thread.script(
        "a = tools.exec_command({cmd: 'cat log'}); tools.exec_command({cmd: 'make'})"
    )
    thread.item("cat log", read_only("/home/dev/old"))
    thread.printed(call, "log:\n" + read_only("/home/dev/old"))
    report = home.report()
    assert targets(report) == {} and suspects(report) == ["make"]


def test_commands_after_the_one_that_ended_a_script_never_ran(home, thread):
    call = thread.script(
        "await tools.exec_command({cmd: 'npm ci'}); await tools.exec_command({cmd: 'make'})"
    )
    thread.item("npm ci", blocked("a.test"), -1)
    thread.printed(call, "Script error:\nfailed", ending="Script failed")
    report = home.report()
    assert counts(report) == {"sandboxed": 1} and report["complete"]


def test_commands_that_a_loop_computes_are_each_counted_once(home, thread):
    call = thread.script("for (const cmd of all) text(await tools.exec_command({cmd}))")
    thread.item("ls", "a\n")
    thread.item("false", "", 1)
    failures = [result(read_only(f"/home/dev/{name}"), 1) for name in "ab"]
    thread.printed(call, result("a\n"), failures[0], result("", 1), failures[1])
    report = home.report()
    assert targets(report) == {"/home/dev/a": 1, "/home/dev/b": 1}
    assert counts(report) == {"sandboxed": 4}


def test_a_refusal_that_codex_reports_as_a_failure_to_start_is_one(home, thread):
    thread.output(thread.call(cmd="make a"), rejected(blocked("a.test")))
    call = thread.script("await tools.exec_command({cmd: 'make b'})")
    thread.printed(call, f"Script error:\n{rejected(blocked('b.test'))}", ending="Script failed")
    call = thread.script(
        "text(await Promise.allSettled(all.map(cmd => tools.exec_command({cmd}))))"
    )
    thread.item("cat log", rejected(blocked("old.test")))
    caught = [{"reason": rejected(blocked("c.test"))}, {"output": rejected(blocked("old.test"))}]
    thread.printed(call, json.dumps(caught), rejected(blocked("c.test")))
    thread.output(thread.call(cmd="make d"), rejected("Failed to create unified exec process"))
    report = home.report()
    found = {d["target"]: (d["count"], d["evidence"]) for d in report["denials"]}
    assert found == dict.fromkeys(["a.test", "b.test"], (1, "recorded")) | {
        "c.test": (1, "inferred")
    }
    assert counts(report) == {"sandboxed": 4} and report["complete"]


LOOP = "for (const cmd of all) text(shorten((await tools.exec_command({cmd})).output))"
WAYS_TO_PRINT = {
    "last line": lambda text: text.splitlines()[-1],
    "cut": lambda text: text[3:-3],
    "labelled": lambda text: "".join(f"> {line}\n" for line in text.splitlines()),
    "as JSON": lambda text: json.dumps([{"out": text[3:]}]),
}


@pytest.mark.parametrize("way", WAYS_TO_PRINT)
def test_an_output_that_a_script_prints_in_part_counts_once(home, thread, way):
    for command, path, status in (("make", "/opt/real", 2), ("cat log", "/opt/old", 0)):
        call, output = thread.script(LOOP), f"first line\n{read_only(path)}"
        thread.item(command, output, status)
        thread.printed(call, WAYS_TO_PRINT[way](output))
    call, output = thread.script(LOOP), f"first line\n{read_only('/opt/quick')}"
    thread.printed(call, result(output, 1), WAYS_TO_PRINT[way](output))
    report = home.report()
    assert targets(report) == {"/opt/real": 1, "/opt/quick": 1}
    assert counts(report) == {"sandboxed": 3} and report["complete"]


def test_an_ordinary_error_that_is_printed_without_its_exit_code_is_no_suspect(home, thread):
    call = thread.script("text((await tools.exec_command({cmd: 'cat /etc/shadow'})).output)")
    thread.printed(call, "cat: /etc/shadow: Permission denied\n")
    assert verdict(home.report()) == ("ok", 0, 0)


@pytest.mark.parametrize(
    ("body", "printed", "is_clean"),
    [
        ("await run(cmd)", "done", False),
        ("text((await run(cmd)).exit_code)", "0", False),
        ("text((await run(cmd)).output)", "a\n", True),
        ("text(await run(cmd))", result("a\n"), True),
    ],
)
def test_a_loop_that_prints_no_output_may_hide_a_denial(home, thread, body, printed, is_clean):
    call = thread.script(f"const run = cmd => tools.exec_command({{cmd}}); for (cmd of all) {body}")
    thread.item("ls", "a\n")
    thread.printed(call, printed)
    assert home.report()["complete"] is is_clean


def test_a_command_that_runs_on_counts_once_when_only_its_output_is_printed(home, thread):
    call = thread.script("text((await tools.exec_command({cmd: 'serve'})).output)")
    began = thread.time + 0.05
    thread.printed(call, read_only("/opt/a"))
    thread.printed(
        thread.script("text(await tools.exec_command({cmd: 'watch'}))"), result(process=7)
    )
    call = thread.script("text((await tools.write_stdin({session_id: 7})).output)")
    thread.printed(call, read_only("/opt/b"))
    thread.time += 60
    thread.item("serve", read_only("/opt/a"), 1, started=began)
    report = home.report()
    assert targets(report) == {"/opt/a": 1, "/opt/b": 1} and counts(report) == {"sandboxed": 2}


def test_a_printed_result_goes_to_the_command_that_it_names(home, thread):
    asks = (f"r = await tools.exec_command({{cmd: 'touch /opt/{name}'}});" for name in "ab")
    thread.printed(thread.script("".join(asks) + "text(r)"), result(read_only("/opt/b"), 1))
    report = home.report()
    assert report["denials"][0]["command"] == "touch /opt/b" and suspects(report) == [
        "touch /opt/a"
    ]


def test_escalations_rules_and_full_access_leave_the_sandbox(home, thread):
    thread.run("mkdir /home/dev/a", read_only("/home/dev/a"), 1, **ESCALATED)
    thread.rules([["mkdir"]])
    thread.run("mkdir /home/dev/b")
    call = thread.call(cmd="rm a", **ESCALATED)
    thread.item("rm a", None, None, id=call, source="agent", process_id=None)
    thread.output(call, "aborted by user after 2.6s")
    thread.turn({"type": "disabled"})
    thread.run("touch /etc/x", read_only("/etc/x"), 1)
    report = home.report()
    assert verdict(report) == ("skipped", 3, None) and counts(report) == {"unsandboxed": 3}


TRY_TWICE = """
let r = await tools.exec_command({cmd: 'touch /home/dev/a'}); text(r);
if (r.exit_code) text(await tools.exec_command(
  {cmd: 'touch /home/dev/a', sandbox_permissions: 'require_escalated'}));
"""


def test_an_escalation_that_passes_does_not_hide_the_denial_before_it(home, thread):
    call = thread.script(TRY_TWICE)
    thread.item("touch /home/dev/a")
    thread.printed(call, result(read_only("/home/dev/a"), 1), result())
    report = home.report()
    assert targets(report) == {"/home/dev/a": 1} and counts(report) == {
        "sandboxed": 1,
        "unknown": 1,
    }


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("load('last')", "unknown"),
        ("{...o, sandbox_permissions: how}", "unknown"),
        ("o", "sandboxed"),
    ],
)
def test_arguments_that_a_script_computes_may_escalate(home, thread, arguments, expected):
    call = thread.script(f"text(await tools.exec_command({arguments}))")
    thread.item("make")
    thread.printed(call, result())
    assert counts(home.report()) == {expected: 1}


def test_an_escalation_that_left_no_trace_may_not_have_run(home, thread):
    call = thread.script(
        "if (x) tools.exec_command({cmd: 'make', sandbox_permissions: 'require_escalated'})"
    )
    began = thread.time
    thread.printed(call)
    assert counts(home.report()) == {"unknown": 1}
    thread.item("make", started=began + 0.05)
    assert counts(home.report()) == {"unsandboxed": 1}


def test_saved_rollouts_may_be_joined_end_to_end(home, codex, thread):
    other = Rollout(codex, ago=400, prefixes=[["curl"]])
    thread.refused("a.test")
    other.refused("b.test")
    joined = home.file("all.jsonl", other.path.read_bytes() + thread.path.read_bytes())
    found = {event["target"]: event["session"] for event in home.events("--from", joined)}
    assert found == {"a.test": thread.id, "b.test": other.id}


def test_each_turn_is_read_under_its_own_policy(home, thread):
    thread.run("cat /home/dev/a", "cat: /home/dev/a: Permission denied\n", 1)
    thread.run("curl https://open.test", "curl: (6) Could not resolve host: open.test\n", 6)
    thread.turn(profile(network="restricted", deny=["/home/dev/a", "/home/dev/b"]))
    thread.run("cat /home/dev/b", "cat: /home/dev/b: Permission denied\n", 1)
    thread.run("curl https://off.test", "curl: (6) Could not resolve host: off.test\n", 6)
    report = home.report()
    assert targets(report) == {"/home/dev/b": 1, "off.test": 1}
    assert suspects(report) == ["curl https://open.test"]


def test_with_the_proxy_on_a_tool_that_ignores_it_is_denied(home, codex, thread):
    (codex / "config.toml").write_text("[features]\nnetwork_proxy = true\n")
    thread.run("ssh git.test", "ssh: Could not resolve hostname git.test: Try again\n", 255)
    assert targets(home.report()) == {"git.test": 1}


def test_work_that_fails_inside_and_passes_outside_was_denied(home, thread):
    thread.run("./deploy", "it broke\n", 1)
    assert verdict(home.report()) == ("ok", 0, 0)
    thread.run("./deploy", **ESCALATED)
    assert [denial["cause"] for denial in home.report()["denials"]] == ["outside-only"]


def eventful(thread):
    """Every way in which a command's records can lie apart. Each path and host is denied once."""
    call = thread.script("text(await tools.exec_command({cmd: 'touch /home/dev/a; serve'}))")
    began = thread.time
    thread.printed(call, result(read_only("/home/dev/a"), process=77))
    call = thread.script("text(await tools.write_stdin({session_id: 77}))")
    thread.printed(call, result(read_only("/home/dev/b"), process=77))
    call = thread.call(cmd="curl https://early.test")
    thread.output(
        call,
        f"exec_command failed: ProcessFailed {{ message: {json.dumps(blocked('early.test'))} }}",
    )
    thread.item("curl https://early.test", blocked("early.test"), -1, id=call)
    call = thread.script("await tools.exec_command({cmd: 'npm test'})")
    quiet = thread.time + 0.05
    thread.printed(call)
    call = thread.script("text(await tools.exec_command({cmd: 'touch /home/dev/c'}))")
    thread.printed(call, ending="Script running with cell ID 4")
    thread.output(thread.call("wait", cell_id="4"), [
        {"text": "Script completed\nWall time 1 seconds\nOutput:\n"}, {"text": result(read_only("/home/dev/c"), 1)},
    ])  # fmt: skip
    thread.turn()
    thread.item("npm test", started=quiet, process_id="78")
    output = read_only("/home/dev/a") + read_only("/home/dev/b") + blocked("late.test")
    thread.item("touch /home/dev/a; serve", output, -1, started=began, process_id="77")
    return dict.fromkeys(
        ["/home/dev/a", "/home/dev/b", "/home/dev/c", "early.test", "late.test"], 1
    )


@pytest.mark.parametrize("step", [10**6, 1, 3])
def test_the_answer_is_the_same_wherever_a_reading_stops(home, thread, step):
    expected = eventful(thread)
    lines = thread.path.read_bytes().splitlines(keepends=True)
    thread.path.write_bytes(b"".join(lines[:5]))
    for start in range(5, len(lines), step):
        thread.write(b"".join(lines[start : start + step]))
        report = home.report()
    assert targets(report) == expected
    assert counts(report) == {"sandboxed": 4} and report["complete"]


def test_a_call_that_a_dead_client_left_open_becomes_a_suspect(home, thread):
    call = thread.call(cmd="make")
    assert verdict(home.report()) == ("ok", 0, 0)
    age(thread.path, 100)
    assert suspects(home.report()) == ["make"]
    thread.item("make", id=call)
    assert verdict(home.report()) == ("ok", 0, 0)


def test_a_rollout_counts_once_when_it_is_archived_packed_and_resumed(home, codex, thread):
    expected = eventful(thread)
    assert targets(home.report()) == expected
    (codex / "archived_sessions").mkdir()
    thread.path = thread.path.rename(codex / "archived_sessions" / thread.path.name)
    assert targets(home.report()) == expected
    text = thread.path.read_bytes()
    packed = pack(thread.path)
    assert targets(home.report()) == targets(home.report("--from", packed)) == expected
    packed.unlink()
    thread.write(text)
    thread.refused("resumed.test")
    report = home.report()
    assert targets(report) == expected | {"resumed.test": 1}
    assert counts(report) == {"sandboxed": 5} and report["complete"]


@pytest.mark.parametrize("meta", [{"subagent_history_start_ordinal": 8}, {}], ids=["new", "old"])
def test_a_subagent_does_not_repeat_the_calls_that_it_inherits(home, codex, thread, meta):
    child = Rollout(codex, copied=thread, **meta)
    for each in (thread, child):
        each.printed(
            each.script("tools.exec_command({cmd: 'make'})"), result(read_only("/opt/a"), 1)
        )
    child.time += 0 if meta else 2
    child.refused("child.test")
    sessions = {event["target"]: (event["session"], event["count"]) for event in home.events()}
    assert sessions == {"/opt/a": (thread.id, 1), "child.test": (child.id, 1)}


def test_a_session_takes_in_its_subagents(home, codex, thread):
    child = Rollout(codex, session_id=thread.id, parent_thread_id=thread.id)
    grandchild = Rollout(codex, session_id=thread.id, parent_thread_id=child.id)
    named = {"a.test": thread, "b.test": child, "c.test": grandchild, "d.test": Rollout(codex)}
    for host, each in named.items():
        each.refused(host)
    saved = [word for each in named.values() for word in ("--from", each.path)]
    for given in ([], saved):
        report = home.report("--session", thread.id[:13], *given)
        assert set(targets(report)) == {"a.test", "b.test", "c.test"}
        assert counts(report) == {"sandboxed": 3}
    assert targets(home.report("--session", grandchild.id)) == {"c.test": 1}


@pytest.mark.parametrize("padding", [0, 200_000])
def test_rules_outlast_a_reading_and_are_not_stored(home, thread, padding):
    thread.run("ls", "x" * padding)
    thread.rules([["deploy", "--token", "RULE-TEXT"]])
    thread.row("session_meta", id=thread.id)
    for _ in range(2):
        thread.run("ls", "x" * padding)
        home.report()
    thread.run("deploy --token RULE-TEXT")
    thread.run("deploy --token other")
    assert counts(home.report()) == {"sandboxed": 4, "unsandboxed": 1}
    assert b"RULE-TEXT" not in home.stored_bytes()


def test_a_cursor_that_does_not_say_where_the_rules_are_finds_them(codex):
    thread = Rollout(codex, prefixes=[["make"]])

    def read(cursor):
        return read_file(codex, False, describe(str(thread.path), thread.path.stat()), cursor)

    saved = json.loads(read(None).cursors[0].state)
    del saved["state"]["rules_at"]
    saved["state"]["prefixes"] = [["make"]]
    thread.run("make")
    assert [c.sandboxing for c in read(json.dumps(saved).encode()).commands] == ["unsandboxed"]


def test_a_fork_has_the_rules_of_the_thread_that_it_left(home, codex):
    parent = Rollout(codex, prefixes=[["make"]])
    base = {"thread_id": parent.id, "end_ordinal_exclusive": parent.ordinal}
    parent.rules([["ls"]])
    pack(parent.path)
    fork = Rollout(codex, prefixes=None, history_base=base)
    for command in ("make", "ls", "pwd"):
        fork.run(command)
    assert counts(home.report()) == {"sandboxed": 2, "unsandboxed": 1}
    assert counts(home.report("--from", fork.path)) == {"unknown": 3}


def cut_packed(thread):
    packed = pack(thread.path)
    packed.write_bytes(packed.read_bytes()[:-5])


DAMAGE = {
    "not JSON": lambda thread: thread.write(b"\0\0 garbage\n"),
    "cut line": lambda thread: (thread.write(b'{"timestamp":"20'), age(thread.path, 10)),
    "no payload": lambda thread: thread.write(b'{"type":"function_call","name":"shell"}\n'),
    "odd item": lambda thread: thread.item("ls", exit_code="zero"),
    "odd output": lambda thread: thread.output(thread.call(cmd="ls"), "<result/>"),
    "odd tool": lambda thread: thread.row("response_item", type="local_shell_call"),
    "no exit code": lambda thread: thread.item("ls", "", None),
    "no output": lambda thread: thread.item("ls", None),
    "emptied": lambda thread: thread.path.write_bytes(b""),
    "deleted": lambda thread: thread.path.unlink(),
    "cut zst": cut_packed,
    "false zst": lambda thread: thread.path.rename(f"{thread.path}.zst"),
    "a FIFO": lambda thread: os.mkfifo(thread.path.with_name("rollout-fifo.jsonl")),
    "a dead link": lambda thread: (thread.path.parent / "more").symlink_to("/mnt/nowhere"),
    "odd verdict": lambda thread: thread.verdict("a.test", port="none"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_what_could_not_be_read_is_never_zero(home, thread, damage):
    thread.run("ls")
    assert verdict(home.report()) == ("ok", 0, 0)
    DAMAGE[damage](thread)
    report = home.report()
    assert verdict(report) == ("unobservable", 2, None) and "internal" not in report["reason"]


def test_rows_of_new_types_and_half_a_line_are_no_loss(home, thread):
    thread.row("novelty", id=5, item="other", output=[1])
    thread.row("event_msg", type="item_completed", item={"type": "Search", "command": 5})
    thread.refused("a.test")
    whole = thread.path.read_bytes()
    thread.path.write_bytes(whole[:-20])
    age(thread.path, 10)
    assert not home.report()["complete"]
    thread.write(whole[-20:])
    report = home.report()
    assert targets(report) == {"a.test": 1} and report["complete"]


def test_nothing_private_is_stored(home, thread):
    secret = "curl -H 'Authorization: Bearer hunter2hunter2' https://a.test/p?token=TOKEN-TEXT"
    thread.run(secret, "OUTPUT-TEXT", 1, verdicts=[("a.test",)])
    thread.run("ls", **ESCALATED)
    thread.printed(
        thread.script(f"tools.exec_command({json.dumps({'cmd': secret})})"), "OUTPUT-TEXT"
    )
    thread.call(cmd=secret)
    home.report()
    stored = home.stored_bytes()
    assert b"a.test" in stored and b"hunter2" not in stored and b"-TEXT" not in stored


@pytest.mark.parametrize(
    ("status", "has_item", "expected"), [(1, False, ["make"]), (1, True, []), (0, False, [])]
)
def test_a_failure_with_no_item_may_have_lost_its_denial_in_a_cut(
    home, thread, status, has_item, expected
):
    output = "1\n2\n3…137242 tokens truncated…\n99999\n100000\n"
    call = thread.call(cmd="make")
    if has_item:
        thread.item("make", output, status, id=call)
    thread.output(call, f"Process exited with code {status}\nOutput:\n{output}")
    assert suspects(home.report()) == expected
