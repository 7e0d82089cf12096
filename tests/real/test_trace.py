import shlex

import pytest

from collectors import traced
from tests.support.lab import sandbox
from tests.support.needs import need_tool

STATIC = '#include <sys/stat.h>\nint main(void) { mkdir("../static", 0777); return 0; }\n'
BEFORE = "git init -q . && gcc -static -o ~/tool ~/tool.c"
NODE = "require('net').connect(5432, '127.0.0.1').on('error', () => {})"
OWN_SERVER = (
    "import socket; s = socket.socket(); s.connect_ex(('127.0.0.1', 8123)); "
    "socket.create_server(('127.0.0.1', 8123))"
)
QUIET = """import os, sys
try:
    os.mkdir(os.path.expanduser("~/.tool"))
except OSError:
    sys.exit("error: could not create the cache directory")
"""
# Each script, and the one thing that the sandbox refuses it.
SCRIPTS = {
    "mkdir -p ~/a/b 2> /dev/null; true": ("read-only", "/home/dev/a", "mkdir"),
    "cat ~/.netrc": ("hidden", "/home/dev/.netrc", "cat"),
    "cat ~/.ssh/id": ("hidden", "/home/dev/.ssh/id", "cat"),
    "ln -s ~/.ssh/id key; cat key": ("hidden", "/home/dev/.ssh/id", "cat"),
    "touch ~/private/lost": ("hidden", "/home/dev/private/lost", "touch"),
    "git config a.b c": ("protected", "/home/dev/project/.git/config.lock", "git"),
    "touch x; mv x .bashrc": ("protected", "/home/dev/project/.bashrc", "mv"),
    "make -s -C ~/private/.. -f ~/Makefile": ("read-only", "/home/dev/made", "touch"),
    "~/tool": ("read-only", "/home/dev/static", "tool"),
    "python3 -c 'import socket; socket.socket(socket.AF_UNIX)'": ("socket", None, "python3"),
    "curl -s --noproxy '*' http://192.0.2.1": ("no-route", "192.0.2.1:80", "curl"),
    "getent hosts absent.example": ("no-dns", None, "getent"),
    f'node -e "{NODE}"': ("local-service", "localhost:5432", "node"),
    "for n in $(seq 3000); do true > ~/many/$n; done 2>&1": ("read-only", "/home/dev/many", "sh"),
    "cat absent /etc/shadow; id; false": None,
    "git status; git fetch; git log": None,
    "cd ~; python3 -c 'import module; 1 / 0'": None,
    f'python3 -c "{OWN_SERVER}"': None,
}


def trace(script):
    return f"observer trace -- sh -c {shlex.quote(script)}"


def test_real_tools_in_the_real_sandbox(lab):
    need_tool("strace", "gcc", "git", "make", "node", "curl")
    for name in (".netrc", ".ssh/id", "private/x", "many/x", "module.py"):
        lab.put(name, "# hunter2")
    lab.put("tool.c", STATIC)
    lab.put("Makefile", "all:\n\t-touch made\n")
    settings = sandbox()
    settings["sandbox"]["filesystem"] = {"denyRead": ["~/.netrc", "~/private"]}
    steps = [f"{trace(script)} > /dev/null" for script in SCRIPTS]
    *results, add = lab.run([*steps, trace("git add -A")], settings, before=BEFORE)
    for (script, expected), result in zip(SCRIPTS.items(), results, strict=True):
        found = traced.read(result["text"])
        refusals = [(r.cause, r.target, r.process) for r in found.refusals]
        assert refusals == ([expected] if expected else []) and found.complete, script
    assert "a placeholder" in add["text"] and not traced.read(add["text"]).complete


@pytest.mark.parametrize("weaker", [False, True], ids=["plain", "weaker"])
def test_it_survives_truncation_and_the_client_still_records_hosts(lab, weaker):
    need_tool("strace", "curl")
    settings = sandbox(deniedDomains=["no.test"])
    settings["sandbox"]["enableWeakerNestedSandbox"] = weaker
    script = "seq 3000; cd ..; touch x; curl -s -H 'Authorization: hunter2' https://no.test"
    (result,) = lab.run([trace(script)], settings, after="observer report --json > ~/report.json")
    found = traced.read(result["text"])
    assert [refused.target for refused in found.refusals] == ["/home/dev/x"] and found.complete
    assert "Exit code 56" in result["text"] and "hunter2" not in result["text"]
    assert "no.test:443" in {denial["target"] for denial in lab.output("report.json")["denials"]}


def test_with_the_sandbox_off_it_does_not_say_nothing(lab):
    (result,) = lab.run([trace("echo ran")], {"sandbox": {"enabled": False}})
    assert result["text"].startswith("ran\n") and "outside any sandbox" in result["text"]
    assert not traced.read(result["text"]).complete


def test_the_report_reads_a_trace_back_and_drops_the_suspect(lab):
    need_tool("strace")
    lab.put("project/tool.py", QUIET)
    steps = ["python3 tool.py", "observer trace -- python3 tool.py 2>&1 | tail -n 60"]
    for count, suspects, denials in ((1, 1, []), (2, 0, [("/home/dev/.tool", "inferred")])):
        lab.run(steps[:count], sandbox(), after="observer report --json > ~/report.json")
        report = lab.output("report.json")
        assert len(report["suspects"]) == suspects
        assert [(found["target"], found["evidence"]) for found in report["denials"]] == denials
