import json

import pytest

from tests.support.kernel import tag
from tests.support.needs import shared
from tests.support.transcripts import POLICY, block


def remedy_of_row(home, message):
    rows = home.file("rows", f"Sandbox: tool(7) deny(1) {message}\n{tag('tool run')}\n")
    return home.report("--all", "--from", rows)["denials"][0]["remedy"]


def pasted(remedy):
    return json.loads(remedy[remedy.index("{") :])["sandbox"] if '{"sandbox"' in remedy else None


@pytest.mark.parametrize(
    ("message", "setting"),
    [
        ("file-write-create /Users/a/notes/x", {"filesystem": {"allowWrite": ["~/notes"]}}),
        ("network-bind local:*:3000", {"network": {"allowLocalBinding": True}}),
        ("network-outbound /Users/a/.dev3/sockets/1.sock", {"network": {"allowUnixSockets": ["/Users/a/.dev3/sockets"]}}),
        ("network-outbound /private/tmp/db.sock", {"network": {"allowUnixSockets": ["/private/tmp/db.sock"]}}),
        ("network-outbound /private/var/folders/ab/cd/T/db.sock", {"network": {"allowUnixSockets": ["/private/var/folders/ab/cd/T/db.sock"]}}),
        ("network-outbound /Users/a/.cargo/db.sock", {"network": {"allowUnixSockets": ["/Users/a/.cargo/db.sock"]}}),
        ("network-outbound remote:*:5432", {"excludedCommands": ["tool *"]}),
        ("mach-lookup com.apple.trustd.agent", {"excludedCommands": ["tool *"]}),
        ("mach-lookup com.apple.FSEvents", {"network": {"allowMachLookup": ["com.apple.FSEvents"]}}),
        ("mach-register org.chromium.x", {"excludedCommands": ["tool *"]}),
    ],
)  # fmt: skip
def test_the_narrowest_setting_is_offered(home, message, setting):
    remedy = remedy_of_row(home, message)
    assert pasted(remedy) == setting and "user settings" in remedy


@pytest.mark.parametrize(
    ("message", "words"),
    [
        ("file-write-data /Users/a/.ssh/config", "credential"),
        ("file-read-data /Users/a/.aws/credentials", "credential"),
        ("file-write-data /Users/a/.zshrc", "No setting helps"),
        ("file-write-data /Users/a/app/.git/hooks/pre-commit", "No setting helps"),
        ("file-write-create /Users/a/.local/bin/x", "did its job"),
        ("file-write-create /Users/a/Library/LaunchAgents/x.plist", "did its job"),
        ("file-write-create /Users/a/.npm/_npx/x", "stays read-only"),
        ("file-write-create /Users/a", "Too wide"),
        ("file-write-create /Users/a/.cache/uv/../../x", "No setting is offered"),
        ("file-write-create /Users/a/notes/*", "pattern"),
        ("file-write-create /Users/a/.docker", "which has credentials"),
        ("file-write-create /Users/a/.tmux", "holds ~/.tmux/plugins"),
        ("file-write-create /private/var/folders/ab/cd/T", "Too wide"),
        ("file-write-data /Users/a/.ssh/known_hosts", "did its job"),
        ("file-read-data /System/Volumes/Data/Users/a/.SSH/key", "this is a credential"),
        ("network-outbound /private/tmp/com.apple.launchd.x/Listeners", "did its job"),
        ("mach-lookup com.apple.pasteboard.1", "clipboard"),
        ("mach-lookup com.apple.SecurityServer", "keychain"),
        ("mach-lookup com.apple.fonts.*", "pattern"),
        ("file-write-create /Users/a/Library/Caches/pip/x/y", "PIP_CACHE_DIR"),
        ("network-outbound /private/var/run/docker.sock", "did its job"),
        ("mach-lookup com.apple.dnssd.service", "did its job"),
        ("sysctl-read kern.bootargs", "Harmless noise"),
    ],
)
def test_nothing_dangerous_is_offered(home, message, words):
    remedy = remedy_of_row(home, message)
    assert pasted(remedy) is None and words in remedy


def test_many_writes_do_not_add_up_to_a_directory_that_is_not_safe(home):
    rows = (f"Sandbox: cargo(7) deny(1) file-write-create /Users/a/go/{n}\n" for n in "abcd")
    (denial,) = home.report("--all", "--from", home.file("rows", "".join(rows)))["denials"]
    assert denial["target"] == "/Users/a/go" and "allowWrite" not in denial["remedy"]


def test_many_credentials_in_one_group_are_still_an_alarm(home):
    rows = (f"Sandbox: cat(7) deny(1) file-read-data /Users/a/w/{n}/.env\n" for n in "abcd")
    (denial,) = home.report("--all", "--from", home.file("rows", "".join(rows)))["denials"]
    assert (denial["target"], denial["alarm"]) == ("/Users/a/w", True)


@pytest.mark.parametrize("program", ["python3.12", "go", "npm", "osascript"])
def test_no_program_that_runs_any_code_is_offered_a_way_out(home, program):
    rows = home.file("rows", f"Sandbox: {program}(7) deny(1) mach-register x\n{tag(program)}\n")
    (denial,) = home.report("--all", "--from", rows)["denials"]
    assert f"{program} *" not in denial["remedy"] and "that one command" in denial["remedy"]


def test_no_setting_helps_against_system_policy(home):
    rows = home.file("rows", "System Policy: ls(7) deny(1) file-read-data /Users/a/Desktop\n")
    assert "No setting helps" in home.report("--from", rows)["denials"][0]["remedy"]


def test_hosts_and_what_goes_to_the_top(home):
    home.settings(
        {
            "sandbox": {
                "network": {"deniedDomains": ["*.bad.test"], "allowedDomains": ["fixed.test"]}
            }
        }
    )
    session = home.session()
    for _ in range(3):
        session.refuse("good.test:8443", "fixed.test", "*:443", "o1.ingest.sentry.io")
    session.refuse("x.bad.test", "pastebin.com", "169.254.169.254:80")
    session.bash("cat ~/.ssh/id", "cat: /home/dev/.ssh/id: No such file or directory", True)
    denials = home.report()["denials"]
    top = {"x.bad.test:443", "pastebin.com:443", "169.254.169.254:80", "/home/dev/.ssh/id"}
    assert top <= {denial["target"] for denial in denials[:5]}
    offered = [pasted(denial["remedy"]) for denial in denials if pasted(denial["remedy"])]
    assert offered == [{"network": {"allowedDomains": ["good.test:8443"]}}]


def test_error_text_gets_no_json_to_paste(home):
    output = (
        "x: cannot create '/home/dev/.cache/uv/a': Read-only file system\n"
        "x: cannot create '/home/dev/data/a': Read-only file system\n"
        "ssh: connect to host a.test port 22: Network is unreachable\n"
        "Error: connect EPERM /run/app/a.sock"
    )
    home.session().bash("./tool", output, True)
    offered = [pasted(denial["remedy"]) for denial in home.report()["denials"]]
    assert offered == [None] * 4


# For each case: the kind of its one denial, and words of its remedy. None is silence.
DIAGNOSES = {
    "R27": ("file-write", "`observer fix`"),
    "R29": ("mach", '"gh *"'),
    "R30": ("mach", "com.apple.SystemConfiguration.configd"),
    "R31": ("other", "allowAppleEvents"),
    "R33": None,
    "R34": ("setup", "AppArmor"),
    "R36": ("file-write", "outside the sandbox"),
    "R37": ("network", "Telemetry"),
    "R38": None,
}


@pytest.mark.parametrize("policy", [POLICY, None])
@pytest.mark.parametrize("name", DIAGNOSES)
def test_public_reports_get_their_diagnosis(home, name, policy):
    cases = [json.loads(line) for line in shared("user-reports.jsonl").read_text().splitlines()]
    assert {case["id"] for case in cases if case["kind"] == "output"} == set(DIAGNOSES)
    given = next(case["input"] for case in cases if case["id"] == name)
    cwd = "/Users/alex/app" if given["platform"] == "macos" else "/home/alex/app"
    listed = (
        {"toolResultRemedy": {"kind": "sandbox_violation"}}
        if block()[:9] in given["output"]
        else {}
    )
    home.session(cwd=cwd, policy=policy).bash(given["command"], given["output"], True, **listed)
    report = home.report()
    if DIAGNOSES[name] is None:
        assert (report["count"], report["left_out"]["noise"]) == (0, name == "R33")
        return
    (denial,) = report["denials"]
    kind, words = DIAGNOSES[name]
    assert (denial["kind"], denial["count"]) == (kind, 1)
    assert words in denial["remedy"] and "allowedDomains" not in denial["remedy"]
