"""A remedy fits its case: the platform, what is set, the command that was typed."""

import json
import shlex
from typing import get_args

import pytest

from collectors.causes import Cause
from observer.diagnosis.remedies import REMEDIES
from tests.support.kernel import tag
from tests.support.needs import shared
from tests.support.transcripts import POLICY

LINUX, MACOS = "/home/dev/project", "/Users/alex/app"
SOCKET = "Error: connect EPERM /opt/app/run/a.sock"
TRUST = "tls: failed to verify certificate: x509: OSStatus -26276"
HIDING = {**POLICY, "read": {"denyOnly": ["/home/dev/.ssh", "/home/dev/.netrc", "/home/dev/.npmrc"]}}  # fmt: skip


def erofs(path):
    return f"tool: cannot create '{path}': Read-only file system"


def denial_of(home, command, output, cwd=LINUX, failed=True):
    home.session(cwd=cwd, policy=HIDING).bash(command, output, failed)
    (denial,) = home.report()["denials"]
    assert denial["fixable"] == ("`observer fix" in denial["remedy"])
    return denial


def test_every_cause_has_a_remedy():
    # These two are never refusals.
    assert set(get_args(Cause)) - REMEDIES.keys() <= {"announced", "unresolved"}


@pytest.mark.parametrize(
    ("cwd", "command", "output", "has", "lacks"),
    [
        (MACOS, "app", SOCKET, "`observer fix /opt/app/run`", "allowAllUnixSockets"),
        (LINUX, "app", SOCKET, '"app *"', "observer fix"),
        (MACOS, "app", "Error: connect EPERM 127.0.0.1:8000", "allowLocalBinding", "same command"),
        (LINUX, "app", "Error: connect ECONNREFUSED 127.0.0.1:8000", "same command", "allowLocalBinding"),
        (LINUX, "cd db && app", "Error: connect ECONNREFUSED 127.0.0.1:8000", "only by itself", "observer fix"),
        (LINUX, "ls", "bwrap: setting up uid map: Permission denied", "user namespaces", "allowAllUnixSockets"),
        (LINUX, "ls", "apply-seccomp: unshare: Permission denied", "socket filter", "/proc"),
        (MACOS, "ls", "sandbox-exec: profile compilation failed", "macOS", "namespace"),
        (MACOS, "swift build", "sandbox-exec: sandbox_apply: Operation not permitted", "Pass --disable-sandbox", "excludedCommands"),
        (LINUX, "node a.js", "Error: getaddrinfo EAI_AGAIN api.test", "NODE_USE_ENV_PROXY=1", "excludedCommands"),
        (LINUX, "yarn install", "Error: getaddrinfo EAI_AGAIN npm.test", "YARN_HTTPS_PROXY", "excludedCommands"),
        (LINUX, "node a.js", "Error: connect ENETUNREACH 192.0.2.7:5432", "last resort", "NODE_USE_ENV_PROXY"),
        (LINUX, "git fetch", "Host key verification failed.", "HTTPS", '"git *"'),
        (LINUX, "git -c a=b fetch", "Host key verification failed.", "own terminal", "excludedCommands"),
        (LINUX, "mvn package", erofs("/home/dev/.m2/repository/a/b.pom"), "-Dmaven.repo.local=", "observer fix"),
        (LINUX, "cargo build", erofs("/home/dev/.cargo/.package-cache"), "`observer fix`", "allowWrite"),
        (LINUX, "cargo install x", erofs("/home/dev/.cargo/bin/x"), "own terminal", "observer fix"),
        (LINUX, "pnpm install", erofs("/home/dev/.local/share"), "store_dir", "Too wide"),
        (LINUX, "tool", erofs("/home/dev/.cache/tool/a"), "XDG_CACHE_HOME", "allowWrite"),
        (LINUX, "tool", erofs("/home/dev/out.txt"), "in the project", "observer fix"),
        (LINUX, "tool > ~/out", erofs("/home/dev/out"), "in the project", "observer fix"),
        (LINUX, "tool", erofs("/home/dev/.toolrc"), "in the project", "observer fix"),
        (LINUX, "tool", erofs("/tmp/build.log"), "$TMPDIR", "observer fix"),
        (LINUX, "tool", erofs("/home/other/data/a"), "another user's", "observer fix"),
    ],
)  # fmt: skip
def test_the_remedy_fits(home, cwd, command, output, has, lacks):
    remedy = denial_of(home, command, output, cwd)["remedy"]
    assert has in remedy and lacks not in remedy


@pytest.mark.parametrize(
    ("path", "directory"),
    [
        ("data/a.txt", "~/data"),
        ("data/db/index.lock", "~/data/db"),
        ("data/.tmpA1b2C3/part/x", "~/data"),
        ("data/job-48213/x", "~/data"),
        ("data/templates/x", "~/data/templates"),
        (".config/tool", "~/.config/tool"),
        ("my files/$(x)/a", "~/my files/$(x)"),
    ],
)
def test_a_write_gets_the_directory_that_lasts(home, path, directory):
    remedy = denial_of(home, "tool", erofs(f"/home/dev/{path}"))["remedy"]
    assert shlex.split(remedy.split("`")[1]) == ["observer", "fix", directory]


@pytest.mark.parametrize(
    ("command", "words"),
    [("gh run list", "Nothing to do"), ("gh run list > runs.txt", "Run it by itself")],
)
def test_an_exclusion_that_is_there_is_not_offered_again(home, command, words):
    home.settings({"sandbox": {"enabled": True, "excludedCommands": ["gh *"]}})
    remedy = denial_of(home, command, TRUST, MACOS)["remedy"]
    assert words in remedy and "last resort" not in remedy


def test_the_typed_command_is_excluded_and_not_its_child(home):
    row = f"Sandbox: helper(7) deny(1) mach-register a.b\n{tag('cd web && timeout 9 shots all')}\n"
    (denial,) = home.report("--all", "--from", home.file("rows", row))["denials"]
    assert '["shots *"]' in denial["remedy"] and "helper" not in denial["remedy"]


NETRC = "warning: unable to open '/home/dev/.netrc': Permission denied"
KEY = "{}: /home/dev/.ssh/id_rsa: No such file or directory"


@pytest.mark.parametrize(
    ("command", "output", "failed", "alarm"),
    [
        ("pip download x", NETRC, False, False),
        ("pip download x", NETRC, True, True),
        ("tool ~/.netrc || true", NETRC, False, True),
        ("cat ~/.ssh/id_rsa || true", KEY.format("cat"), False, True),
        ("tar cf a.tar ~ || true", KEY.format("tar"), False, True),
        ("./collect", KEY.format("collect"), False, True),
    ],
)
def test_only_a_tolerated_read_is_no_alarm(home, command, output, failed, alarm):
    assert denial_of(home, command, output, failed=failed)["alarm"] is alarm


def test_a_tolerated_read_does_not_cover_for_an_earlier_attempt(home):
    session = home.session(policy=HIDING)
    session.bash("cat ~/.netrc || true", "cat: /home/dev/.netrc: Permission denied")
    session.bash("pip download x", NETRC)
    (denial,) = home.report()["denials"]
    assert (denial["count"], denial["alarm"]) == (2, True)


def place_of(given):
    """The project directory and the file policy of a reference case."""
    if given.get("policy") == "stage1":
        policy = json.loads(shared("stage1-file-policy.json").read_text())
        granted = [path.replace("~", "/home/dev") for path in given.get("allow_write", [])]
        policy["write"]["allowOnly"] += granted
        return LINUX, policy
    home = "/Users/alex" if given["platform"] == "macos" else "/home/alex"
    cwd = given.get("cwd", f"{home}/work/app")
    hidden = [f"{home}/{name}" for name in (".ssh", ".aws", ".gnupg")]
    writable = ["/dev/null", "/dev/tty", "/tmp/claude", f"{home}/.npm/_logs", ".", "$TMPDIR"]
    read = {
        "denyOnly": hidden + given.get("deny_read", []),
        "allowWithinDeny": [f"{home}/.ssh/known_hosts", *given.get("allow_read", [])],
    }
    protected = [f"{cwd}/.claude/settings.json", f"{cwd}/.claude/skills"]
    return cwd, {"read": read, "write": {"allowOnly": writable, "denyWithinAllow": protected}}


def is_right(report, wanted):
    denials = report["denials"]
    if not wanted["kinds"]:
        assert not denials and not report["suspects"], "a false alarm"
        return True
    if not denials:
        return bool(wanted.get("none_ok") or (report["suspects"] and wanted.get("suspect_ok")))
    hits = [
        denial
        for denial in denials
        if denial["kind"] in wanted["kinds"]
        and wanted.get("target", "") in (denial["target"] or "")
    ]

    def say(some, words):
        return any(word.lower() in one["remedy"].lower() for one in some for word in words)

    return say(hits, wanted.get("remedy_any", [""])) and not say(
        denials, wanted.get("remedy_not", [])
    )


@pytest.mark.parametrize("name", ["toolchains.jsonl", "public-cases.jsonl"])
def test_the_reference_cases_get_their_diagnosis_and_remedy(home, name):
    rows = map(json.loads, shared(name).read_text().splitlines())
    cases = [row for row in rows if "expect" in row and row["kind"] == "output"]
    wrong = []
    for case in cases:
        given = case["input"]
        cwd, policy = place_of(given)
        home.settings(given.get("settings", {}))
        status, session = given.get("exit", 1), home.session(cwd=cwd, policy=policy)
        lead = f"Exit code {status}\n" if status else ""
        session.bash(given["command"], lead + given["output"], bool(status))
        if not is_right(home.report("--from", session.path), case["expect"]):
            wrong.append(case["id"])
    assert len(cases) >= 40 and len(wrong) <= len(cases) * 0.05, wrong
