"""`--from` on the stderr of `srt --debug`, in the shape of version 0.0.84."""

from tests.support.home import targets, verdict

START = """\
[SandboxDebug] Initializing sandbox...
[SandboxDebug] {}
[SandboxDebug] {{
  "allowedHosts": [
    "a.test"
  ]
}}
[SandboxDebug] [Sandbox Linux] Processing write path: . -> /home/dev/project
"""


def saved(home, *runs):
    text = "".join(START.format(command) + output for command, output in runs)
    return "--from", home.file("srt.txt", text)


def test_its_verdicts_and_errors_are_denials(home):
    verdicts = (
        "[SandboxDebug] Allowed by config rule: a.test:443\n"
        "[SandboxDebug] No matching rule, denying: new.test:443\n"
        "[SandboxDebug] Connection blocked to new.test:443\n"
        "curl: (56) CONNECT tunnel failed, response 403\n"
    )
    write = "touch: cannot touch '../x': Read-only file system\n"
    script = "Command string mode (-c): export TOKEN=hunter2hunter2\ntouch ../x"
    file = saved(home, ("Original command: ./fetch", verdicts), (script, write))
    report = home.report(*file)
    assert targets(report) == {"new.test:443": 1, "/home/dev/x": 1}
    assert report["commands"]["sandboxed"] == 2 and "hunter2" not in str(report)
    hosts = home.json("hosts", *file)
    assert {host["host"]: host["reached"] for host in hosts["hosts"]} == {
        "a.test": 1,
        "new.test": 0,
    }
    assert (hosts["exit"], hosts["coverage"]) == (0, 1)


def test_a_refused_read_is_a_suspect_and_a_quiet_run_is_clean(home):
    quiet = ("Original command: make", "make: nothing to be done\n")
    assert verdict(home.report(*saved(home, quiet))) == ("ok", 0, 0)
    refused = ("Original command: cat key", "cat: key: Permission denied\n")
    report = home.report(*saved(home, quiet, refused))
    assert verdict(report) == ("unobservable", 2, None)
    assert [suspect["command"] for suspect in report["suspects"]] == ["cat key"]
