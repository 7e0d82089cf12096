"""What observer makes of the real Codex's files, against what really happened."""

import json
import pwd
import re

import pytest

from collectors.codex.loglines import DIRECTIVES, VERDICTS
from tests.collectors.test_codex_turns import RULED
from tests.support import kernel
from tests.support.codex_lab import DIRECT, VERDICTS_ON, CodexLab, proxied
from tests.support.home import targets
from tests.support.needs import LAB
from tests.support.rollouts import ESCALATED, verdict

ASK = "observer report --json > ~/report.json; observer hosts --json > ~/hosts.json"
STRICT = proxied({"a.test": "allow", "b.test": "allow", "no.test": "deny"})
RUN = "observer run --"


@pytest.fixture
def lab(tmp_path):
    return CodexLab(tmp_path / "lab")


def reached(lab):
    return {host["host"] for host in lab.output("hosts.json")["hosts"] if host["reached"]}


def js(source):
    return {"js": source}


@pytest.mark.parametrize("mode", [[], DIRECT], ids=["code", "direct"])
def test_calls_that_overlap_or_outlive_their_output(lab, mode):
    steps = [
        {"together": ["touch ~/one", "curl -sS https://no.test", "true", "sleep 1; touch ~/two"]},
        {"input": {"cmd": "cat > /dev/null; true", "tty": True, "yield_time_ms": 250}},
        {"name": "write_stdin", "input": {"session_id": "$SESSION", "chars": "\x04"}},
        {"input": {"cmd": "sh", "tty": True, "yield_time_ms": 250}},
        {"name": "write_stdin", "input": {"session_id": "$SESSION", "chars": "touch ~/typed\n"}},
        "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: a.txt\n+x\n*** End Patch\nEOF",
        {"input": {"cmd": "touch ~/unasked", **ESCALATED}},
        "seq 100000; sleep 0.5; touch ~/after-much-output",
        {"input": {"cmd": "sleep 1; curl -sS https://late.test", "yield_time_ms": 250}},
        "sleep 2",
    ]
    lab.run(steps, STRICT, arguments=["exec", *mode], after=ASK)
    report = lab.output("report.json")
    paths = [f"/home/dev/{name}" for name in ("one", "two", "typed", "after-much-output")]
    assert targets(report) == dict.fromkeys([*paths, "no.test", "late.test"], 1)
    assert report["commands"] == {"sandboxed": 9, "unsandboxed": 0, "unknown": 0}
    assert report["complete"], report["reason"]


def test_scripts_as_a_model_writes_them(lab):
    steps = [
        js(
            "const all = await Promise.allSettled([\n"
            "  tools.exec_command({ cmd: 'ls', max_output_tokens: 100 }),\n"
            "  tools.exec_command({ cmd: `mkdir ~/a` }),\n"
            '  tools.exec_command({ cmd: "curl -sS https://new.test" }),\n'
            "]);\nall.forEach((one, i) => text({ i, ...one }));"
        ),
        js("const r = await tools.exec_command({cmd: 'mkdir ~/b'}); text(`exit ${r.exit_code}: ${r.output}`)"),
        js("for (const cmd of ['pwd', 'mkdir ~/c', 'id']) text(await tools.exec_command({cmd}))"),
        js("for (const cmd of ['pwd', 'mkdir ~/d']) text((await tools.exec_command({cmd})).output)"),
        js("const {output, exit_code} = await tools.exec_command({cmd: 'mkdir ~/e'}); text({output, exit_code})"),
        js("text(JSON.stringify(await tools.exec_command({cmd: 'mkdir ~/f'}), null, 2))"),
        js(
            "let r = await tools.exec_command({cmd: 'sleep 1; mkdir ~/g', yield_time_ms: 250}); text(r);"
            "while (r.session_id) text(r = await tools.write_stdin({session_id: r.session_id}))"
        ),
        js("await tools.apply_patch('*** Begin Patch\\n*** Add File: b.txt\\n+x\\n*** End Patch\\n')"),
    ]  # fmt: skip
    lab.run(steps, STRICT, after=ASK)
    report = lab.output("report.json")
    paths = [f"/home/dev/{name}" for name in "abcdefg"]
    assert targets(report) == dict.fromkeys([*paths, "new.test"], 1)
    assert report["commands"]["sandboxed"] == 12 and report["complete"]


@pytest.mark.parametrize("mode", [[], DIRECT], ids=["code", "direct"])
def test_a_refusal_is_found_though_its_command_printed_a_denial_too(lab, mode):
    steps = ["touch ~/a; curl https://new.test", "echo sandbox; curl https://no.test"]
    lab.run(steps, STRICT, arguments=["exec", *mode], after=ASK)
    report = lab.output("report.json")
    assert {"new.test": 1, "no.test": 1}.items() <= targets(report).items()
    assert report["commands"]["sandboxed"] == 2


def test_an_interrupted_turn_is_not_clean_unless_its_command_told(lab):
    step = {"input": {"cmd": "touch ~/a; sleep 60", "yield_time_ms": 30000}, "keys": ["\x1b"]}
    lab.run([step], STRICT, tty=True, timeout=7, after=ASK)
    report = lab.output("report.json")
    assert report["commands"]["sandboxed"] == 1
    assert targets(report) == {"/home/dev/a": 1} or len(report["suspects"]) == 1


def test_subagents_forks_resumes_and_archives_count_once(lab):
    task = json.dumps({"task_name": "child", "message": "LAB:sub", "fork_turns": "all"})
    spawn = {"type": "function_call", "name": "spawn_agent", "namespace": "collaboration"}
    child = {"call": spawn | {"arguments": task}, "steps": ["touch ~/child"]}
    lab.put(".codex/rules/own.rules", 'prefix_rule(pattern=["mkdir"], decision="allow")\n')
    lab.run(["touch ~/parent", child, "sleep 2"], STRICT, after=ASK)
    parent = lab.rollouts()[0].stem[-36:]
    lab.run(["touch ~/resumed"], arguments=["exec", "resume", parent], after=ASK)
    after = f"codex archive {parent}; {ASK}"
    lab.run(
        ["touch ~/fork", "mkdir /home/dev/ruled"], arguments=["exec", "fork", parent], after=after
    )
    assert (lab.home / "ruled").is_dir() and list(lab.home.glob(".codex/archived_sessions/*"))
    report = lab.output("report.json")
    names = ("parent", "child", "resumed", "fork")
    assert targets(report) == {f"/home/dev/{name}": 1 for name in names}
    assert report["commands"] == {"sandboxed": 5, "unsandboxed": 1, "unknown": 0}
    assert report["complete"], report["reason"]
    lab.run([], after=f"observer report --json --session {parent} > ~/report.json")
    assert set(targets(lab.output("report.json"))) == {f"/home/dev/{name}" for name in names[:3]}


def test_the_table_of_rules_is_the_clients(lab):
    rules = 'prefix_rule(pattern=["cat"])\nprefix_rule(pattern=["head", ["-1", "-2"]])\n'
    lab.put(".codex/rules/own.rules", rules)
    steps = [f"cat /proc/1/comm{rest}" for rest in RULED]
    outputs = lab.run(steps, STRICT, arguments=["exec", *DIRECT])
    assert dict(zip(RULED, ("\npython3\n" in output for output in outputs), strict=True)) == RULED


def timeless(text):
    return re.sub(r"\d{4}-\S+Z|[\da-f-]{36}| in \d+m?s", "", text)


def test_run_captures_hosts_and_leaves_stderr_as_it_was(lab):
    old = "2026-01-02T11:11:52.068023Z  INFO codex_otel.network_proxy: " + verdict("t", "old.test")
    steps = ["curl -sS https://a.test", f"echo '{old}'", "curl -sS https://no.test", "true"]
    lab.run(steps, STRICT)
    plain = sorted(timeless(lab.read("stderr.txt")).splitlines())
    lab.rollouts()[0].unlink()
    lab.run(steps, wrapper=RUN, after=ASK)
    assert sorted(timeless(lab.read("stderr.txt")).splitlines()) == plain and lab.status == 0
    assert reached(lab) == lab.reached() == {"a.test"}
    assert targets(lab.output("report.json")) == {"no.test:443": 1}
    assert lab.output("hosts.json")["coverage"] == 1


def test_a_host_in_a_verdict_that_a_command_printed_is_not_allowed(lab):
    fields = verdict("$CODEX_THREAD_ID", "$1").replace('"', r"\"")
    lab.put("project/print", f'echo "$(date -u +%FT%T.%6NZ)  INFO {VERDICTS}: {fields}"')
    steps = ["curl -sS https://a.test", "sh print short.example", "curl -sS https://b.test"]
    steps.append("seq 30000; sh print long.example; seq 30000")
    after = "observer propose --agent codex --json > ~/proposal"
    lab.run(steps, proxied({"*": "allow"}), wrapper=RUN, after=after)
    found = {
        group: {i["entry"] for i in lab.output("proposal")[group]} for group in ("allow", "review")
    }
    assert found == {"allow": lab.reached(), "review": {"short.example", "long.example"}}


@pytest.mark.parametrize(("proxy", "coverage"), [("true", 1), ("false", 0)])
def test_run_proves_a_quiet_thread_captured_only_behind_the_proxy(lab, proxy, coverage):
    config = STRICT.replace("network_proxy = true", f"network_proxy = {proxy}")
    lab.run(["true", "ls"], config, arguments=["exec", "--json"], wrapper=RUN, after=ASK)
    assert lab.output("hosts.json")["coverage"] == coverage


def test_run_on_a_terminal_keeps_the_colours_and_the_exit_code(lab):
    screens = []
    for wrapper in ("", RUN):
        lab.run(["curl -sS https://a.test"], STRICT, True, ["exec"], wrapper=wrapper, after=ASK)
        screens.append(timeless(lab.read("stdout.txt")).partition("tokens used")[0])
    assert "\x1b[" in screens[0] and screens[0] == screens[1] and reached(lab) == {"a.test"}
    lab.run([], arguments=["exec", "--nonsense"], wrapper=RUN)
    assert lab.status == 2 and "--nonsense" in lab.read("stderr.txt")


def test_run_says_when_the_users_own_filter_hides_the_verdicts(lab):
    lab.put(".codex/.env", "RUST_LOG=warn\n")
    lab.run(["curl -sS https://a.test"], STRICT, wrapper=RUN, after=ASK)
    assert "hosts will not be captured" in lab.read("stderr.txt")
    assert lab.output("hosts.json")["status"] == "unobservable"


def test_saved_stderr_gives_the_hosts(lab, home):
    lab.put(".codex/.env", VERDICTS_ON)
    lab.run(["true", "curl -sS https://a.test http://b.test", "true"], STRICT)
    found = home.json("hosts", "--from", lab.path / "stderr.txt", "--from", lab.rollouts()[0])
    assert {host["host"] for host in found["hosts"]} == lab.reached() and found["coverage"] == 1


@pytest.mark.parametrize("arguments", [[], ["--no-daemon"]], ids=["daemon", "alone"])
def test_an_interactive_thread_shows_its_hosts(lab, arguments):
    lab.put(".codex/.env", f"RUST_LOG=error,{DIRECTIVES}\n")
    config = ('log_dir = "/home/dev/logs"\n' if arguments else "") + STRICT
    many = "for i in $(seq 40); do curl -sS https://a.test; done"
    after = f"observer report; codex app-server daemon restart; {ASK}"
    lab.run([many, "curl -sS http://b.test", "true"], config, True, arguments, after=after)
    found = lab.output("hosts.json")
    assert {h["host"]: h["reached"] for h in found["hosts"]} == {"a.test": 40, "b.test": 1}
    assert found["coverage"] == 1 and lab.output("report.json")["status"] == "ok"


def test_with_no_set_up_the_database_shows_hosts_and_gives_no_coverage(lab):
    lab.run(["curl -sS 'http://a.test/?k=URL-TEXT'", "sleep 11"], STRICT, True, after=ASK)
    assert reached(lab) == {"a.test"} and lab.output("hosts.json")["coverage"] == 0
    assert b"URL-TEXT" not in (lab.home / ".local/state/observer/store.db").read_bytes()


def test_only_a_command_in_the_sandbox_is_confined(lab):
    ask = f"{LAB}/venv/bin/python -c 'from observer.confinement import *; print(confinement())'"
    lab.put(".codex/rules/own.rules", 'prefix_rule(pattern=["python"])\n')
    inside, outside = lab.run([f"env -i {ask}", ask], STRICT, arguments=["exec", *DIRECT])
    assert "codex-linux-sandbox" in inside and outside.endswith("\nNone\n")


WATCHER = """
import subprocess, sys, time, psutil
def find(word):
    return next((p.pid for p in psutil.process_iter(["cmdline"]) if (p.info["cmdline"] or [0])[-1] == word), None)
while not (find("71") and find("72")):
    time.sleep(0.05)
rows = open("/home/dev/rows").read().replace("NOW", f"{time.time():.3f}")
open("/home/dev/audit.log", "w").write(rows.replace("INSIDE", str(find("71"))).replace("OUTSIDE", str(find("72"))))
subprocess.run("observer events --all --json > ~/events.jsonl; touch /tmp/seen", shell=True)
"""


def test_a_kernel_row_is_the_threads_only_from_inside_its_sandbox(lab):
    events = [
        kernel.Event(kernel.failed_write(f"/srv/{pid.lower()}", "/", comm="sleep", pid=pid, uid=uid), 1)
        for pid in ("INSIDE", "OUTSIDE")
        for uid in [pwd.getpwnam(lab.user).pw_uid]
    ]  # fmt: skip
    lab.put("rows", "".join(event.log for event in events).replace("(1.000:", "(NOW:"))
    lab.put("watcher.py", WATCHER)
    lab.put(
        ".config/observer/config.toml", 'sources = ["codex", "auditd"]\naudit_log = "~/audit.log"'
    )
    lab.put(".codex/rules/own.rules", 'prefix_rule(pattern=["sleep", "72"])\n')
    steps = [{"input": {"cmd": f"sleep {n}", "yield_time_ms": 250}} for n in (71, 72)]
    lab.run(
        [*steps, "until [ -e /tmp/seen ]; do sleep 0.1; done"],
        STRICT,
        before="python ~/watcher.py &",
    )
    rows = map(json.loads, (lab.home / "events.jsonl").read_text().splitlines())
    assert {e["target"]: (e["basis"], e["agent"], e["session"]) for e in rows} == {
        "/srv/inside": ("process", "codex", lab.rollouts()[0].stem[-36:]),
        "/srv/outside": (None, None, None),
    }
