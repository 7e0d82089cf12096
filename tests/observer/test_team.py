"""One allowlist from many machines, none of which is trusted."""

import json
import tomllib

import msgspec
import pytest

from observer.bundles.lines import Denial
from tests.support.rollouts import Rollout
from tests.support.teams import bundle, day, entries, export, machine, member, send, week
from tests.support.work import days_of_work

SHARED = "shared.example"


def propose(home, *arguments):
    return home.json("propose", "--from", home.path / "team", *arguments)


def honest(home, **options):
    for name in "ab":
        send(home, name, week(name, SHARED, **options))


def forge(home, *hosts, **options):
    """One file, which claims to be many busy machines and one of the honest ones."""
    names = ["a", *(f"forged{number}" for number in range(9))]
    busy = {"commands": 10**9, "count": 10**9} | options
    home.file("team/z.jsonl", b"".join(bundle(n, week(n, *hosts, **busy)) for n in names))


def test_a_host_of_one_machine_is_for_review(home):
    for name in ("ann", "bo", "cy"):
        source = member(home, name, SHARED, f"{name}.example")
    export(source, home.path / "team/cy-again.jsonl", "--window", "2d")
    proposal = propose(home)
    assert (proposal["ready"], proposal["obstacles"]) == (True, [])
    assert [(item["entry"], item["machines"]) for item in proposal["allow"]] == [(SHARED, 3)]
    assert entries(proposal, "review") == ["ann.example", "bo.example", "cy.example"]
    assert "bo.example" in entries(propose(home, "--accept", "bo.example"), "allow")
    assert f"{SHARED} (3 machines)" in home.run("propose", "--from", home.path / "team").stdout
    table = home.run("hosts", "--csv", "--from", home.path / "team").stdout.splitlines()
    assert table[0].endswith(",machines") and table[1].endswith(",3")


def test_the_web_ports_are_one_entry_and_a_refusal_vouches_for_nothing(home):
    send(home, "a", week("a", "web.example:80", "one.example"))
    hosts = {"unlisted": {"web.example:443": 1, "one.example:443": 0}}
    send(home, "b", week("b", hosts=hosts | {"refused": {"one.example:443": 9}}))
    proposal = propose(home)
    assert (entries(proposal, "allow"), proposal["review"][0]["machines"]) == (["web.example"], 1)


def test_one_file_gives_a_list_and_is_never_ready(home):
    forge(home, SHARED)
    proposal = propose(home)
    assert entries(proposal, "allow") == [SHARED] and not proposal["ready"]
    home.file("team/copy.jsonl", (home.path / "team/z.jsonl").read_bytes())
    assert not propose(home)["ready"]


def test_one_machine_makes_nothing_ready_by_sending_more_files(home):
    days = week("a", SHARED)
    home.file("team/1.jsonl", bundle("a", days[:3]))
    home.file("team/2.jsonl", bundle("a", days[3:]))
    assert "from one machine" in propose(home)["obstacles"][0]
    send(home, "b", [day("b", 6, SHARED)])
    assert propose(home)["obstacles"] == ["without a it has 1 day of use, not 3"]


def test_one_file_adds_no_host_to_a_teams_list(home):
    honest(home)
    forge(home, "evil.example")
    proposal = propose(home)
    assert (entries(proposal, "allow"), entries(proposal, "review")) == ([SHARED], ["evil.example"])


def test_not_even_all_files_add_a_wildcard_or_a_never_host(home):
    bad = ["*", "*.com", "*.a.example", "pastebin.com", "169.254.169.254", "A.example", "a b"]
    bad += ["a.example:0", "a.example:99999", "\x1b[2J.example", "a.example\n", "a.example/x"]
    denial = Denial("later-kind", "later-cause", 1, "\x1b[2J", "\x1b[2J", "\x1b[2J", command="\x1b")
    for name in "ab":
        texts = {"examples": {f"{SHARED}:443": "\x1b[2J"}, "outside": {"\x1b[2J": 1}}
        texts["coverage"] = {"\x1b[2J/\x1b[2J": {"commands": 10}}
        send(home, name, week(name, SHARED, *bad, denials=[denial], **texts))
    proposal = propose(home, "--managed")
    assert proposal["settings"]["sandbox"]["network"]["allowedDomains"] == [SHARED]
    assert not proposal["ready"]
    assert home.run("hosts", "--plain", "--from", home.path / "team").stdout == f"{SHARED}\n"
    for command in ("report", "hosts", "propose"):
        for form in ([], ["--json"]):
            done = home.run(command, "--from", home.path / "team", *form)
            assert "\x1b" not in done.stdout + done.stderr and "\\u001b" not in done.stdout
            assert "internal error" not in done.stdout + done.stderr


UNREADY = {
    "coverage is under 95% on 2 machines": lambda name: week(name, SHARED, unseen=5),
    "it has 1 day of use": lambda name: [day(name, 1, SHARED)],
    "brought new hosts: new.example": lambda name: [
        *week(name, SHARED),
        day(name, 0, "new.example"),
    ],
    "coverage is unknown": lambda name: [day(name, 1, SHARED, commands=0)],
    "ran outside": lambda name: [
        *week(name, SHARED),
        msgspec.structs.replace(day(name, 0), commands={"unsandboxed": 90}),
    ],
}


@pytest.mark.parametrize("obstacle", UNREADY)
def test_one_file_cannot_make_a_team_ready(home, obstacle):
    for name in "bc":
        send(home, name, UNREADY[obstacle](name))
    assert not propose(home)["ready"]
    forge(home, SHARED, "new.example")
    assert obstacle in "; ".join(propose(home)["obstacles"])


def test_a_file_under_a_machines_id_cannot_drown_its_poor_coverage(home):
    send(home, "a", week("a", SHARED, unseen=5))
    send(home, "b", week("b", SHARED))
    forge(home, SHARED)
    assert propose(home)["obstacles"] == [
        "but for one file, coverage is under 95% on 1 machine: a (a.jsonl)"
    ]


def test_a_machine_with_poor_coverage_is_listed(home):
    honest(home, commands=10**6)
    send(home, "poor", week("poor", SHARED, unseen=9))
    assert [m["machine"] for m in propose(home)["machines"] if m["shortcomings"]] == ["poor"]
    assert "poor (poor.jsonl): 10%" in home.run("hosts", "--from", home.path / "team").stdout


def test_short_jobs_make_a_ready_pool(home):
    for ago in range(4):
        send(home, f"job{ago}", [day(f"job{ago}", ago, SHARED, commands=2)])
    assert propose(home)["ready"]


def test_one_machines_deny_list_is_no_veto_and_not_ignored(home):
    honest(home)
    refused = {"deny_listed": {f"{SHARED}:443": 1, "other.example:443": 1}}
    send(home, "c", [day("c", 0, hosts=refused)])
    proposal = propose(home)
    assert (entries(proposal, "review"), entries(proposal, "never")) == (
        [SHARED],
        ["other.example"],
    )


@pytest.mark.parametrize("target", [SHARED, f"{SHARED}:80", f"{SHARED}:443"])
def test_a_deny_list_is_no_veto_under_another_port_either(home, target):
    honest(home)
    send(home, "c", [day("c", 0, hosts={"deny_listed": {target: 1}})])
    proposal = propose(home, "--accept", SHARED)
    assert (entries(proposal, "allow"), proposal["never"]) == ([SHARED], [])


@pytest.mark.parametrize(
    ("use", "dispute"), [("unlisted", "deny_listed"), ("declared_unseen", "unresolved")]
)
def test_one_file_cannot_make_a_team_ready_by_disputing_its_new_host(home, use, dispute):
    for name in "ab":
        send(home, name, [*week(name, SHARED), day(name, 0, hosts={use: {"new.example:443": 1}})])
    send(home, "c", [day("c", 3, hosts={dispute: {"new.example:443": 1}})])
    proposal = propose(home)
    assert entries(proposal, "review") == ["new.example"]
    assert "new hosts: new.example" in proposal["obstacles"][0]


def test_one_file_cannot_drown_the_escapes_of_many_small_jobs(home):
    for ago in range(8):
        line = day(f"job{ago}", ago, SHARED, commands=1)
        line.commands["unsandboxed"] = 4
        send(home, f"job{ago}", [line])
    jobs = (bundle(f"job{n}", week(f"job{n}", SHARED, commands=10**6)) for n in range(8))
    home.file("team/z.jsonl", b"".join(jobs))
    (obstacle,) = propose(home)["obstacles"]
    assert obstacle.endswith("z.jsonl, many commands ran outside the sandbox")


def test_a_doubted_host_is_counted_and_vouched_for_by_nobody(home):
    for name in "ab":
        send(home, name, week(name, hosts={"doubted": {"printed.example:443": 1}}))
    (item,) = propose(home)["review"]
    assert (item["reached"], item["evidence"], item["machines"]) == (12, "inferred", 2)
    assert home.run("hosts", "--plain", "--from", home.path / "team").stdout == ""


def test_the_page_lists_the_most_used_of_very_many_review_hosts(home):
    honest(home)
    send(home, "c", [day("c", 1, *(f"h{number}.example" for number in range(2100)))])
    send(home, "d", week("d", "zz.example"))
    home.run("report", "--from", home.path / "team", "--html", home.path / "page.html")
    page = (home.path / "page.html").read_text()
    assert "--accept zz.example" in page and "101 less used hosts" in page


def test_a_joined_copy_beside_its_parts_takes_nothing_from_them(home):
    honest(home)
    home.file("team/0.jsonl", b"".join(p.read_bytes() for p in (home.path / "team").iterdir()))
    proposal = propose(home)
    assert (proposal["ready"], proposal["allow"][0]["reached"]) == (True, 12)


def test_one_file_does_not_choose_the_agent(home):
    for name in "ab":
        lines = [msgspec.structs.replace(line, agent="codex") for line in week(name, SHARED)]
        send(home, name, lines, sources={"codex": "observed"}, profiles={"codex": "p"})
    send(home, "c", week("c", "evil.example"))
    proposal = propose(home)
    assert (proposal["agent"], entries(proposal, "allow")) == ("codex", [SHARED])


def test_an_example_moves_no_host(home):
    for name in "ab":
        send(home, name, week(name, "db.example:22"))
    send(home, "0", week("0", "db.example:22", examples={"db.example:22": "git fetch"}))
    proposal = propose(home)
    assert (proposal["allow"], proposal["review"][0]["command"]) == ([], "git fetch")


def test_a_repositorys_own_host_is_for_review_on_any_number_of_machines(home):
    for name in "ab":
        source = machine(home, name)
        source.settings({"sandbox": {"network": {"allowedDomains": [SHARED]}}}, "settings.json")
        days_of_work(source.session(cwd=source.project), [f"Allowed by config rule: {SHARED}:443"])
        export(source, home.path / f"team/{name}.jsonl")
    assert "repository" in propose(home)["review"][0]["why"]


def test_hosts_that_a_members_own_list_hides_keep_a_replay_from_saying_ok(home):
    member(home, "a", SHARED)
    source = machine(home, "b")
    source.settings({"sandbox": {"network": {"allowedDomains": ["hidden.example"]}}})
    days_of_work(source.session(mode="default"), None)
    export(source, home.path / "team/b.jsonl")
    settings = home.file("new.json", json.dumps({"sandbox": {"enabled": True}}))
    result = home.json("replay", settings, "--from", home.path / "team")
    assert result["exit"] == 2 and "its own settings allow" in result["reason"]


PERSONAL = {
    "env": {"A": "personal"},
    "sandbox": {
        "enabled": True,
        "excludedCommands": ["personal *"],
        "filesystem": {"allowWrite": ["/personal"], "denyRead": ["/personal/diary"]},
        "network": {"allowedDomains": ["personal.example"], "deniedDomains": ["personal.test"]},
    },
}


def test_the_managed_file_has_the_protections_and_nothing_personal(home):
    home.settings(PERSONAL)
    honest(home)
    send(home, "c", week("c", SHARED, "personal.example"))
    path = home.path / "team.json"
    settings = propose(home, "--managed", "--output", path)["settings"]
    assert json.loads(path.read_text()) == settings
    assert "personal" not in path.read_text() and str(home.path) not in path.read_text()
    sandbox, network = settings["sandbox"], settings["sandbox"]["network"]
    assert sandbox["enabled"] and network["strictAllowlist"] and network["allowManagedDomainsOnly"]
    assert network["allowedDomains"] == [SHARED] and "pastebin.com" in network["deniedDomains"]
    assert "~/.ssh" in sandbox["filesystem"]["denyRead"] and "excludedCommands" not in sandbox
    assert {"name": "GH_TOKEN", "mode": "deny"} in sandbox["credentials"]["envVars"]
    assert "Read(~/.ssh/**)" in settings["permissions"]["deny"]
    assert home.settings_file.read_text() == json.dumps(PERSONAL, indent=2) + "\n"

    result = home.json("replay", path, "--from", home.path / "team")
    assert (result["exit"], result["broken_machines"]) == (1, ["c"])
    assert [(row["target"], row["machines"]) for row in result["blocked"]] == [
        ("personal.example:443", ["c"])
    ]
    assert "c (c.jsonl)" in home.run("replay", path, "--from", home.path / "team").stdout
    propose(home, "--managed", "--output", path, "--accept", "personal.example", "--yes")
    assert home.json("replay", path, "--from", home.path / "team")["exit"] == 0


def test_a_managed_file_from_this_machine_alone(home):
    home.settings(PERSONAL)
    days_of_work(home.session(), [f"User allowed: {SHARED}:443"])
    settings = home.json("propose", "--managed")["settings"]
    assert settings["sandbox"]["network"]["allowedDomains"] == [SHARED]
    home.session().bash("make", verdicts=["Allowed by config rule: personal.example:443"])
    result = home.json("replay", home.file("team.json", json.dumps(settings)))
    assert [row["target"] for row in result["blocked"]] == ["personal.example:443"]


def test_an_existing_managed_file_loses_nothing(home):
    honest(home)
    path = home.file("managed-settings.json", json.dumps(PERSONAL))
    assert propose(home, "--managed", "--output", path, "--yes")["exit"] == 0
    written = json.loads(path.read_text())
    assert written["env"] == PERSONAL["env"]
    assert written["sandbox"]["network"]["allowedDomains"] == ["personal.example", SHARED]


@pytest.mark.parametrize("words", ["--apply", "--output ../.claude/settings.json"])
def test_managed_settings_never_go_into_the_users_own(home, words):
    honest(home)
    done = home.run("propose", "--managed", "--yes", "--from", home.path / "team", *words.split())
    assert done.returncode in (1, 4) and not home.settings_file.exists()


def test_forbidding_retries_breaks_the_machines_that_made_some(home):
    honest(home)
    source = machine(home, "c")
    source.session().unsandboxed("make", retry=True)
    export(source, home.path / "team/c.jsonl")
    settings = home.file("new.json", json.dumps({"sandbox": {"allowUnsandboxedCommands": False}}))
    result = home.json("replay", settings, "--from", home.path / "team")
    assert (result["exit"], len(result["broken_machines"])) == (1, 1)


def with_both_agents(home):
    for name in "ab":
        source = machine(home, name)
        source.configure(sources=["claude", "codex"])
        source.session().reach(SHARED)
        rollout = Rollout(source.path / ".codex")
        rollout.reach("codex.example")
        rollout.reach(f"{name}.example")
        rollout.refused("refused.example", logged=True)
        export(source, home.path / f"team/{name}.jsonl")


def test_one_agents_hosts_reach_the_others_list_only_through_review(home):
    with_both_agents(home)
    for agent, own, other in (
        ("claude", SHARED, "codex.example"),
        ("codex", "codex.example", SHARED),
    ):
        proposal = propose(home, "--agent", agent)
        assert entries(proposal, "allow") == [own] and other in entries(proposal, "review")
    hosts = home.json("hosts", "--from", home.path / "team")
    assert {(row["agent"], row["machines"]) for row in hosts["hosts"][:2]} == {
        ("claude", 2),
        ("codex", 2),
    }
    assert hosts["coverage_by"][1]["entrypoint"] == "codex-tui"
    report = home.report("--from", home.path / "team")
    assert [(d["agent"], d["count"], d["machines"]) for d in report["denials"]] == [("codex", 2, 2)]


@pytest.mark.parametrize("name", ["requirements.toml", "team.toml"])
def test_codex_gets_managed_requirements(home, name):
    with_both_agents(home)
    path = home.path / name
    proposal = propose(home, "--agent", "codex", "--managed", "--output", path, "--yes")
    assert tomllib.loads(path.read_text()) == proposal["settings"]
    assert "codex.example" in path.read_text() and SHARED not in path.read_text()
    result = home.json("replay", path, "--agent", "codex", "--from", home.path / "team")
    assert [row["target"] for row in result["blocked"]] == ["a.example:443", "b.example:443"]
