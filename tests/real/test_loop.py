"""The whole way from stage 1 to stage 2 and back, with the real client."""

import json

import pytest

from tests.support.lab import BYPASS, sandbox, subagent, tool

SCRIPTED = [f"script{n}.test" for n in range(16)]
OTHERS = ["sub1.test", "sub2.test", "back1.test", "back2.test", "plain.test", "python.test"]
WORK = [
    "sh build.sh",
    subagent("curl -sS https://sub1.test/", "curl -sS https://sub2.test/"),
    tool("sleep 0.3; curl -sS https://back1.test/ https://back2.test/", run_in_background=True),
    "curl -sS 'http://plain.test/path?token=hunter2'",
    "python3 -c \"import urllib.request as u; u.urlopen('http://python.test/')\"",
    # The lab serves the names that its steps have, and this one's text is not the script's.
    f"sleep 2 # {' '.join(SCRIPTED)}",
]


@pytest.mark.parametrize("tty", [False, True], ids=["headless", "terminal"])
def test_the_whole_loop(lab, tty):
    lab.put("project/build.sh", "".join(f"curl -sS https://{name}/\n" for name in SCRIPTED))
    # On a terminal the client would add this key itself.
    original = '{\n    "skipDangerousModePermissionPrompt": true\n}\n'
    options = {"tty": tty, "wrap": "observer run --"}
    lab.run(
        WORK,
        original,
        before="observer init --apply --yes",
        after="sleep 1; cp ~/.claude/settings.json ~/stage1.json; observer hosts --json > ~/hosts.json;"
        " observer propose --apply --force --yes",
        **options,
    )
    assert lab.status == 0 and lab.reached() == {*SCRIPTED, *OTHERS}
    assert "User allowed" not in lab.read("stdout.txt") and (tty or lab.read("stderr.txt") == "")
    hosts = lab.output("hosts.json")
    assert hosts["coverage"] == 1 and hosts["sees_listed_hosts"]
    assert {host["host"]: host["reached"] for host in hosts["hosts"]} == dict.fromkeys(
        lab.reached(), 1
    )
    assert all(
        host["sessions"] and host["projects"] == ["/home/dev/project"] for host in hosts["hosts"]
    )
    network = lab.output(".claude/settings.json")["sandbox"]["network"]
    assert network["strictAllowlist"] and set(network["allowedDomains"]) == lab.reached()
    state = lab.home / ".local/state/observer"
    assert (
        list((state / "spool").iterdir()) == []
        and b"hunter2" not in (state / "store.db").read_bytes()
    )

    lab.run(WORK, after="observer report --json > ~/report.json", **options)
    assert lab.reached() == {*SCRIPTED, *OTHERS}
    assert (lab.output("report.json")["status"], lab.output("report.json")["count"]) == ("ok", 0)

    lab.run(
        ["curl -sS https://new.test/", "curl -sS https://pastebin.com/"],
        after="observer report --json > ~/report.json; observer undo --yes;"
        " cp ~/.claude/settings.json ~/undone.json; observer undo --yes",
        **options,
    )
    assert lab.reached() == set()
    denials = lab.output("report.json")["denials"]
    assert [(d["target"], d["count"]) for d in denials] == [
        ("pastebin.com:443", 1),
        ("new.test:443", 1),
    ]
    assert (lab.home / "undone.json").read_bytes() == (lab.home / "stage1.json").read_bytes()
    assert (lab.home / ".claude/settings.json").read_text() == original


@pytest.mark.parametrize(
    ("tty", "wrap", "flags"),
    [
        (False, "env FORCE_COLOR=1 observer run --", []),
        (False, "observer run -- sh -c '\"$@\"; exit' sh", []),
        (False, "observer run --", ["--debug=hooks"]),
        (True, "observer run --", ["--debug"]),
        (True, "observer run --", ["--debug-file", "/home/dev/mine.log"]),
    ],
)
def test_verdicts_are_captured_whatever_the_user_adds(lab, tty, wrap, flags):
    after = "sleep 0.5; observer hosts --json > ~/hosts.json"
    lab.run(
        ["curl -sS https://a.test/"],
        sandbox(),
        tty,
        wrap=wrap,
        arguments=BYPASS + flags,
        after=after,
    )
    hosts = lab.output("hosts.json")
    assert ([host["host"] for host in hosts["hosts"]], hosts["coverage"]) == (["a.test"], 1)
    assert tty or lab.read("stderr.txt") == ""
    if tty:
        assert (lab.home / "mine.log").exists() or list(lab.home.glob(".claude/debug/*.txt"))


def test_subcommands_are_not_turned_into_prompts(lab):
    script = "for w in '' 'observer run --'; do $w /run/bin/claude logs x 2>&1; echo $?; done | cat"
    lab.run([], json.dumps({}), after=script)
    lines = lab.read("after-out.txt").splitlines()
    assert lines[: len(lines) // 2] == lines[len(lines) // 2 :] and lines[-1] != "0"


SIGNAL_THE_CLIENT = """
import os, signal, subprocess, sys, time
from pathlib import Path

name, to_group = sys.argv[1], sys.argv[2] == "group"
client = subprocess.Popen(sys.argv[3:], process_group=0)
while not Path("started").exists():
    time.sleep(0.05)
Path("started").unlink()
(os.killpg if to_group else os.kill)(client.pid, signal.Signals[name])
print(client.wait(), file=open("/home/dev/status.json", "w"))
"""


@pytest.mark.parametrize("sent", ["SIGTERM process", "SIGINT group", "SIGKILL process"])
def test_a_signal_ends_the_client_as_it_does_without_run(lab, sent):
    lab.put("send.py", SIGNAL_THE_CLIENT)
    after = (
        "sleep 1; observer hosts --json > ~/hosts.json;"
        " ls -l /proc/[0-9]*/exe | grep -c claude > ~/clients.json"
    )
    outcomes = []
    for wrapper in ("", "observer run --"):
        wrap = f"python3 /home/dev/send.py {sent} {wrapper}"
        steps = ["curl -sS https://a.test/; touch started; sleep 20"]
        lab.run(steps, sandbox(), wrap=wrap, after=after)
        outcomes.append(
            (lab.output("status.json"), lab.output("clients.json"), lab.read("stderr.txt"))
        )
    assert outcomes[0] == outcomes[1]
    assert [host["host"] for host in lab.output("hosts.json")["hosts"]] == ["a.test"]
