"""What counts as a use of a host, and how much of the work showed its hosts."""

import json

import pytest

from tests.support.work import days_of_work

ERROR = "{ name: 'Error', code: '%s', errno: -3001, syscall: '%s', address: undefined, port: undefined }"
TUNNEL = "CONNECT tunnel failed: " + ERROR % ("EAI_AGAIN", "getaddrinfo")
UNKNOWN = "CONNECT tunnel failed: " + ERROR % ("ENOTFOUND", "getaddrinfo")
PLAIN = "Proxy request failed: " + ERROR % ("EAI_AGAIN", "getaddrinfo")
CLOSED = "CONNECT tunnel failed: " + ERROR % ("ECONNREFUSED", "connect")
SOCKS = "SOCKS connect to x.test:443 failed: getaddrinfo EAI_AGAIN x.test"


def allowed(*lines):
    return [line if " " in line else f"User allowed: {line}" for line in lines]


def counts(home, *keys):
    return {h["host"]: tuple(h[key] for key in keys) for h in home.json("hosts")["hosts"]}


def groups(home):
    proposal = home.json("propose")
    return {i["entry"]: group for group in ("allow", "review", "never") for i in proposal[group]}


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["a.test:443", "x.test:443", TUNNEL], {"a.test": (1, 0), "x.test": (0, 1)}),
        (["x.test:443", UNKNOWN, "a.test:443"], {"a.test": (1, 0), "x.test": (0, 1)}),
        (["x.test:443", "y.test:443", TUNNEL, TUNNEL], {"x.test": (0, 1), "y.test": (0, 1)}),
        (["x.test:443", "x.test:443", TUNNEL, TUNNEL], {"x.test": (0, 2)}),
        (["a.test:443", TUNNEL, "a.test:443", "a.test:443"], {"a.test": (2, 1)}),
        (["x.test:80", "a.test:443", PLAIN], {"a.test": (1, 0), "x.test": (0, 1)}),
        (["x.test:443", "a.test:443", SOCKS], {"a.test": (1, 0), "x.test": (0, 1)}),
        (["a.test:443", CLOSED], {"a.test": (1, 0)}),
        ([TUNNEL, "a.test:443"], {"a.test": (1, 0)}),
        (["work:22", "github.com-work:22"], {"work": (0, 1), "github.com-work": (0, 1)}),
        (["github.com:22", "wiki:443"], {"github.com": (1, 0), "wiki": (1, 0)}),
    ],
)
def test_a_name_that_did_not_resolve_is_not_reached(home, lines, expected):
    home.session().bash("git fetch", verdicts=allowed(*lines))
    assert counts(home, "reached", "unresolved") == expected
    proposed = {entry.partition(":")[0]: group for entry, group in groups(home).items()}
    assert proposed == {host: "allow" if n else "review" for host, (n, _) in expected.items()}


def test_a_host_that_has_been_working_is_not_blamed_for_its_neighbour(home):
    session = home.session()
    session.reach("a.test")
    session.time += 5
    session.bash("make", verdicts=allowed("x.test:443", "a.test:443", TUNNEL))
    assert counts(home, "reached", "unresolved") == {"a.test": (2, 0), "x.test": (0, 1)}


@pytest.mark.parametrize(("delay", "reached"), [(10, 0), (100, 1)])
def test_a_failure_counts_when_it_is_read_after_its_verdict(home, delay, reached):
    session = home.session()
    session.reach("x.test")
    assert counts(home, "reached") == {"x.test": (1,)}
    session.time += delay
    session.log(f"[ERROR] console.error: [SandboxDebug] {TUNNEL}")
    assert counts(home, "reached") == {"x.test": (reached,)}
    assert home.json("explain", "host", "x.test")["observed"]["reached"] == reached
    assert home.events() == []


def test_coverage_by_entry_point_and_mode_has_each_cure(home):
    home.session().reach("a.test")
    home.session().bash("ls")
    home.session(mode="default").bash("ls")
    for _ in range(3):
        home.session(entrypoint="claude-vscode", mode="default").bash("ls")
    home.session(entrypoint="sdk-ts").bash("ls")
    home.session(entrypoint="sdk-cli", mode="default").bash("curl https://approved.test")
    rows = {(r["entrypoint"], r["mode"]): r for r in home.json("propose")["coverage_by"]}
    assert {way: (row["commands"], row["unseen"]) for way, row in rows.items()} == {
        ("cli", "bypassPermissions"): (2, 1),
        ("cli", "default"): (1, 0),
        ("claude-vscode", "default"): (3, 3),
        ("sdk-ts", "bypassPermissions"): (1, 1),
        ("sdk-cli", "default"): (1, 1),
    }
    assert rows["cli", "default"]["cure"] is None
    assert "alias claude=observer-claude" in rows["cli", "bypassPermissions"]["cure"]
    assert "pathToClaudeCodeExecutable" in rows["sdk-ts", "bypassPermissions"]["cure"]
    text = home.run("hosts").stdout
    assert "claude-vscode, default mode: 0% of 3" in text and "claudeProcessWrapper" in text


@pytest.mark.parametrize(
    ("command", "times", "inside", "ready"),
    [
        ("npm ci", 5, 7, True),
        ("npm ci", 6, 7, False),
        ("npm ci", 6, 20, True),
        ("docker ps", 30, 7, True),
    ],
)
def test_commands_outside_the_sandbox_weigh_on_readiness(home, command, times, inside, ready):
    home.settings({"sandbox": {"enabled": True, "excludedCommands": ["docker *"]}})
    session = home.session()
    days_of_work(session, allowed("a.test:443"), commands=inside)
    for _ in range(times):
        session.unsandboxed(command, retry=command == "npm ci")
    proposal = home.json("propose")
    assert (proposal["ready"], proposal["coverage"]) == (ready, 1)
    excluded = times * (command == "docker ps")
    programs = [] if excluded else ["npm"]
    assert proposal["outside"] == {"commands": times, "excluded": excluded, "programs": programs}
    assert f"Outside the sandbox: {times} commands" in home.run("propose").stdout


def declare(session, *names, **fields):
    session.result(session.call("make", allowed_domains=list(names)), **fields)


@pytest.mark.parametrize("entrypoint", ["cli", "sdk-cli", "sdk-ts", "claude-vscode"])
def test_auto_mode_is_covered_and_a_declaration_is_no_verdict(home, entrypoint):
    session = home.session(mode="auto", entrypoint=entrypoint)
    declare(session, "A.test", "b.test:8443", "*.wild.test", "*.github.io", "https://u:hunter2@c.test", 7)  # fmt: skip
    assert home.json("hosts")["coverage"] == 1
    assert set(counts(home, "declared", "reached", "denied").values()) == {(1, 0, 0)}
    assert groups(home) == {
        "a.test": "allow", "b.test:8443": "review", "*.wild.test": "review", "*.github.io": "never"
    }  # fmt: skip
    assert home.json("propose")["allow"][0]["why"] == "declared 1 time"
    assert home.run("hosts", "--plain").stdout == "" and b"hunter2" not in home.stored_bytes()
    assert home.events("--verdict", "all") == [] and home.report()["exit"] == 0
    accepted = home.json("propose", "--accept", "*.wild.test")["settings"]
    assert accepted["sandbox"]["network"]["allowedDomains"] == ["*.wild.test", "a.test"]


@pytest.mark.parametrize(
    ("mode", "fields", "coverage", "declared"),
    [
        ("bypassPermissions", {}, 0, False),
        ("auto", {"permissionDecision": {"reasonType": "mode"}}, 0, False),
        ("auto", {"sandboxed": None, "sandboxViolations": None}, None, False),
        ("auto", {"sandboxed": False, "sandboxViolations": None}, None, False),
        ("bypassPermissions", {"serverClassifierContext": {"request": "1"}}, 1, True),
    ],
)
def test_a_declaration_counts_only_where_it_bound_the_command(
    home, mode, fields, coverage, declared
):
    declare(home.session(mode=mode), "a.test", **fields)
    listing = home.json("hosts")
    assert (listing["coverage"], bool(listing["hosts"])) == (coverage, declared)


def test_a_declaration_outlasts_a_reading_between_call_and_result(home):
    session = home.session(mode="auto")
    call = session.call("make", allowed_domains=["a.test"])
    assert counts(home, "declared") == {}
    session.result(call)
    assert counts(home, "declared") == {"a.test": (1,)}


def test_replay_holds_settings_against_declared_hosts(home):
    declare(home.session(mode="auto"), "a.test", "b.test")
    network = {"strictAllowlist": True, "allowedDomains": ["a.test"]}
    file = home.file("new.json", json.dumps({"sandbox": {"enabled": True, "network": network}}))
    result = home.json("replay", file)
    assert (result["exit"], [found["target"] for found in result["blocked"]]) == (1, ["b.test"])
