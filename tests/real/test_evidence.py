"""What the real client shows of its hosts: unresolved names, each launcher form, and auto mode."""

import json

import pytest

from tests.lab.claude_lab import ONBOARDED
from tests.support.lab import BYPASS, sandbox, subagent, tool

ASK = "sleep 1; observer hosts --json > ~/hosts.json; observer propose --json > ~/propose.json"
# The lab gives each of these the client's path, the prompt, and then the client's arguments.
ALIAS = """shopt -s expand_aliases
alias claude=observer-claude
PATH=$PATH:$(dirname "$1"); shift
claude "$@"
"""
# It speaks to the client as the SDK does. Only an editor names the client.
HOST = """import json, os, subprocess, sys
entrypoint, client, prompt, _, *mode = sys.argv[1:]
first, path = [client], os.environ["PATH"]
if entrypoint == "sdk-ts":
    first, path = [], path + ":" + os.path.dirname(client)
streams = ["--output-format", "stream-json", "--input-format", "stream-json", "--verbose"]
host = subprocess.Popen(
    ["observer-claude", *first, *streams, *mode], stdin=-1, stdout=-1, text=True,
    env=os.environ | {"CLAUDE_CODE_ENTRYPOINT": entrypoint, "PATH": path},
)
message = {"type": "user", "message": {"role": "user", "content": prompt}}
print(json.dumps(message), file=host.stdin, flush=True)
for line in host.stdout:
    print(line)
    if json.loads(line)["type"] == "result":
        host.stdin.close()
sys.exit(host.wait())
"""


def counts(lab, *keys):
    return {h["host"]: tuple(h[key] for key in keys) for h in lab.output("hosts.json")["hosts"]}


def entries(lab, group):
    return [item["entry"] for item in lab.output("propose.json")[group]]


@pytest.mark.parametrize("tty", [False, True], ids=["headless", "terminal"])
def test_a_name_that_does_not_resolve_is_not_reached(lab, tty):
    steps = [
        "curl -s https://a.test/; curl -s https://tunnel.example/; curl -s https://b.test/",
        "curl -s 'http://plain.example/hunter2'",
        'curl -s --socks5-hostname "${FTP_PROXY#*://}" http://socks.example/',
        "git ls-remote git@code.example:me/repo.git",
    ]
    # The second step's text is stored, so its URL is kept out of the command.
    lab.put("project/fetch.sh", steps[1])
    steps[1] = "sh fetch.sh"
    kept = "cat ~/.local/state/observer/spool/*/verdicts.txt"
    lab.run([*steps, kept], sandbox(), tty=tty, wrap="observer run --", after=ASK)
    gone = {f"{name}.example": (0, 1) for name in ("tunnel", "plain", "socks", "code")}
    assert counts(lab, "reached", "unresolved") == dict.fromkeys(lab.reached(), (1, 0)) | gone
    assert entries(lab, "allow") == ["a.test", "b.test"]
    files = [*(lab.home / ".local/state").rglob("*"), *lab.home.glob(".claude/projects/*/*")]
    assert not any(b"hunter2" in path.read_bytes() for path in files if path.is_file())


@pytest.mark.parametrize("entrypoint", ["cli", "sdk-cli", "claude-vscode", "sdk-ts"])
def test_one_launcher_serves_each_entry_point(lab, entrypoint):
    lab.put("alias.sh", ALIAS)
    lab.put("host.py", HOST)
    # For an editor, as on a terminal, the client uses only a key that has been approved.
    lab.put(".claude.json", ONBOARDED)
    wrap = "bash ../alias.sh" if entrypoint.endswith("cli") else f"python3 ../host.py {entrypoint}"
    lab.run(["curl -s https://a.test/"], sandbox(), entrypoint == "cli", wrap=wrap, after=ASK)
    assert lab.status == 0, lab.read("stderr.txt")
    assert counts(lab, "reached") == {"a.test": (1,)} and lab.reached() == {"a.test"}
    (way,) = lab.output("hosts.json")["coverage_by"]
    assert (way["entrypoint"], way["coverage"], way["cure"]) == (entrypoint, 1, None)


@pytest.mark.parametrize(
    ("name", "strict"), [("stage2.json", True), (".claude/settings.json", False)]
)
def test_the_client_does_with_an_output_what_we_say(lab, name, strict):
    work = ["curl -s https://a.test/"]
    lab.run(
        work, sandbox(), wrap="observer run --", after=f"observer propose --yes --output {name}"
    )
    assert ("ignores strictAllowlist" in lab.read("after-err.txt")) != strict
    written = json.loads((lab.home / "project" / name).read_text())
    assert written["sandbox"]["network"]["allowedDomains"] == ["a.test"]
    flag = ["--settings", name] if strict else []
    lab.run([*work, "curl -s https://b.test/"], arguments=[*BYPASS, *flag])
    assert lab.reached() == ({"a.test"} if strict else {"a.test", "b.test"})


@pytest.mark.parametrize("wrap", ["", "observer run --"], ids=["plain", "captured"])
def test_auto_mode_is_covered_by_what_its_commands_declare(lab, wrap):
    steps = [
        tool("curl -s https://a.test/", allowed_domains=["A.test", "unused.test"]),
        tool("curl -s https://x.wild.test/", allowed_domains=["*.wild.test"]),
        tool("curl -s https://flagged.test/ # LAB_BLOCK", allowed_domains=["flagged.test"]),
        tool("curl -s https://denied.test/", allowed_domains=["denied.test"]),
        "curl -s https://undeclared.test/",
        subagent(tool("curl -s https://sub.test/", allowed_domains=["sub.test"])),
        "sleep 3",
    ]
    settings, auto = sandbox(deniedDomains=["denied.test"]), ["--permission-mode", "auto"]
    after = f"{ASK}; observer events --json > ~/events.json"
    lab.run(steps, settings, arguments=auto, wrap=wrap, after=after)
    assert lab.reached() == {"a.test", "x.wild.test", "sub.test"}
    assert lab.output("hosts.json")["coverage"] == 1
    found = counts(lab, "declared", "reached")
    assert {host for host, (declared, _) in found.items() if declared} == {
        *("a.test", "unused.test", "*.wild.test", "denied.test", "sub.test")
    }
    assert {host for host, (_, n) in found.items() if n} == (lab.reached() if wrap else set())
    assert entries(lab, "allow") == ["a.test", "sub.test", "x.wild.test" if wrap else "unused.test"]
    assert "*.wild.test" in entries(lab, "review") and entries(lab, "never") == ["denied.test"]
    denials = map(json.loads, (lab.home / "events.json").read_text().splitlines())
    assert {event["target"] for event in denials} == {"denied.test:443", "undeclared.test:443"}
