"""Where a lint rule says that the client ignores something, ask the client.

Domains, paths, exclusions and permission rules are held to it in test_policy.py.
"""

import json

import pytest

from tests.support.lab import sandbox
from tests.support.settings import DROPPED, TOLERATED

USER, PROJECT, LOCAL = (
    ".claude/settings.json",
    "project/.claude/settings.json",
    "project/.claude/settings.local.json",
)
ON = sandbox()
STRICT = sandbox(strictAllowlist=True)
IN_SANDBOX = 'test -n "$SANDBOX_RUNTIME"'
REACHES = "curl -sf https://a.test/"
READS_SECRET = "grep -qs hunter2 ~/secret.txt"
MASK = {"path": "~/secret.txt", "mode": "mask", "injectHosts": ["a.test"]}
BROKEN_HOOK = [{"hooks": [{"type": "command"}]}]


def on(**keys):
    return {"sandbox": ON["sandbox"] | keys}


def masked(**keys):
    return on(
        network={"tlsTerminate": {}, "strictAllowlist": True, "allowedDomains": ["a.test"]},
        credentials={"files": [MASK | keys]},
    )


# The rule (None where all is well), the files, a command, and whether the command succeeds.
CASES = {
    "a BOM and CRLF": (None, {USER: "\ufeff" + json.dumps(ON, indent=1).replace("\n", "\r\n")}, IN_SANDBOX, True),
    "a comment": ("invalid-json", {USER: "// a\n" + json.dumps(ON)}, IN_SANDBOX, False),
    "a trailing comma": ("invalid-json", {USER: json.dumps(ON)[:-1] + ",}"}, IN_SANDBOX, False),
    "null": ("wrong-type", {USER: sandbox(httpProxyPort=None)}, IN_SANDBOX, False),
    "a string for a list": ("wrong-type", {USER: sandbox(allowedDomains="a.test")}, IN_SANDBOX, False),
    "a type elsewhere": ("wrong-type", {USER: ON | {"cleanupPeriodDays": "30"}}, IN_SANDBOX, False),
    "an extract with no group": ("wrong-type", {USER: masked(extract="abc")}, IN_SANDBOX, False),
    "a broken guard hook": ("hook-malformed", {USER: ON | {"hooks": {"PreToolUse": BROKEN_HOOK}}}, IN_SANDBOX, False),
    "another broken hook": ("hook-malformed", {USER: ON | {"hooks": {"Stop": BROKEN_HOOK}}}, IN_SANDBOX, True),
    "a key twice": ("duplicate-key", {USER: json.dumps(ON)[:-1] + ', "sandbox": {}}'}, IN_SANDBOX, False),
    "not enabled": ("sandbox-not-enabled", {USER: {"sandbox": {"network": {}}}}, IN_SANDBOX, False),
    "a project disables it": ("sandbox-disabled", {USER: STRICT, PROJECT: on(enabled=False)}, IN_SANDBOX, False),
    "the local file in ~": ("not-a-scope", {".claude/settings.local.json": ON}, IN_SANDBOX, False),
    "an unknown key": ("unknown-key", {USER: sandbox(strictAllowlist=True, allowedHosts=["a.test"])}, REACHES, False),
    "a misplaced key": ("misplaced-key", {USER: on(deniedDomains=["a.test"])}, REACHES, True),
    "network.allow": ("network-allow-ignored", {USER: sandbox(strictAllowlist=True, allow=["a.test"])}, REACHES, False),
    "strict in a project": ("ignored-in-scope", {USER: ON, PROJECT: STRICT}, REACHES, True),
    "managed-only for a user": ("ignored-in-scope", {USER: sandbox(allowManagedDomainsOnly=True)}, REACHES, True),
    "no isolation in a project": ("ignored-in-scope", {USER: ON, LOCAL: on(filesystem={"disabled": True})}, "touch ~/x", False),
    "bwrapPath for a user": ("ignored-in-scope", {USER: on(bwrapPath="/nonexistent")}, IN_SANDBOX, True),
    "a mask in a project": ("ignored-in-scope", {USER: ON, PROJECT: masked()}, READS_SECRET, True),
    "a mask": (None, {USER: masked()}, f"test -s ~/secret.txt && ! {READS_SECRET}", True),
    "a mask on a directory": ("mask-becomes-deny", {USER: masked(path="~/folder")}, "test -e ~/folder/a", False),
    "extract with no match": ("extract-fails-open", {USER: masked(extract="key=(.+)")}, READS_SECRET, True),
    "an allowlist alone": ("allowlist-not-strict", {USER: sandbox(allowedDomains=["b.test"])}, REACHES, True),
    "a project's allow": ("allow-dropped", {USER: STRICT, LOCAL: sandbox(allowedDomains=["a.test"])}, REACHES, False),
    "a star": ("allows-every-host", {USER: sandbox(strictAllowlist=True, allowedDomains=["*"])}, REACHES, True),
    "localhost": ("loopback-domain", {USER: sandbox(allowedDomains=["localhost"])}, "curl -sf http://localhost:8099/", False),
    "a proxy port": ("proxy-replaces-enforcement", {USER: sandbox(httpProxyPort=8099, deniedDomains=["a.test"])}, "curl -sf http://a.test/", True),
    "Glob(path)": ("inert-file-rule", {USER: ON | {"permissions": {"deny": ["Glob(~/secret.txt)"]}}}, READS_SECRET, True),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_the_client_does_what_the_rule_says(lab, name):
    rule, files, command, succeeds = CASES[name]
    for path, content in {"secret.txt": "hunter2", "folder/a": "a", **files}.items():
        lab.put(path, content)
    step = f"{{ {command}; }} >/dev/null 2>&1; echo status=$?"
    (result,) = lab.run([step], before="observer doctor --json > ~/doctor.json")
    assert ("status=0" in result["text"]) == succeeds and "status=" in result["text"]
    warned = {f["rule"] for f in lab.output("doctor.json")["findings"] if f["severity"] != "info"}
    assert rule in warned if rule else not warned


def test_a_wrong_type_in_managed_settings_costs_only_that_key(lab):
    managed = sandbox(strictAllowlist=True, httpProxyPort=None)
    (result,) = lab.run(
        [REACHES], {}, managed=managed, before="observer doctor --json > ~/doctor.json"
    )
    assert result["sandboxed"] and lab.reached() == set()
    assert lab.output("doctor.json")["posture"]["stage"] == 2


@pytest.mark.parametrize(
    ("managed", "user", "state"),
    [
        (on(enabledPlatforms=["macos"]), ON, "off"),
        (on(enabled="false"), ON, "off"),
        (on(bwrapPath="/nonexistent"), ON, "off"),
        ({}, on(excludedCommands=["*"]), "off"),
        ({}, on(enabledPlatforms=["macos"]), "on"),
    ],
)
def test_doctor_says_on_only_when_the_client_sandboxes(lab, managed, user, state):
    (result,) = lab.run(
        ["id"], user, managed=managed, before="observer doctor --json > ~/doctor.json"
    )
    assert lab.output("doctor.json")["posture"]["sandbox"] == state
    assert result["sandboxed"] == (state == "on")


def test_sandboxed_commands_need_approval_unless_told_otherwise(lab):
    before = "observer explain command 'touch a' --json > ~/explain.json"
    settings = {"sandbox": {"enabled": True}}
    lab.run(["touch a"], settings, arguments=["--permission-mode", "dontAsk"], before=before)
    assert not (lab.home / "project/a").exists() and lab.output("explain.json")["verdict"] == "ask"


def test_the_client_loads_every_wrong_value_that_we_let_pass(lab):
    (result,) = lab.run([IN_SANDBOX], TOLERATED)
    assert result["sandboxed"]


@pytest.mark.parametrize("start", range(0, len(DROPPED), 3))
def test_the_client_drops_what_we_say_it_drops(lab, start):
    """Each file would deny a host, were it loaded. The managed one is, and shows that this works."""
    hosts = ["a.test", "b.test", "c.test", "managed.test"]
    for path, host, sample in zip((USER, PROJECT, LOCAL), hosts, DROPPED[start:], strict=False):
        lab.put(
            path,
            sample
            | {
                "permissions": {"deny": [f"WebFetch(domain:{host})"]}
                | sample.get("permissions", {})
            },
        )
    managed = ON | {"permissions": {"deny": ["WebFetch(domain:managed.test)"]}}
    lab.run(["; ".join(f"curl -s http://{host}/" for host in hosts)], managed=managed)
    assert lab.reached() == set(hosts[:3])
