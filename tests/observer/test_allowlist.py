import csv
import io
import json
import os
import subprocess
import time

import pytest

from observer.cli.main import run
from tests.support.needs import need_tool, shared
from tests.support.work import days_of_work

DAY = 86400


def entries(proposal, group):
    return [item["entry"] for item in proposal[group]]


def network(**keys):
    return {"sandbox": {"enabled": True, "network": keys}}


def three_days(home, last=("a.test",)):
    for days, names in ((3, ["a.test"]), (2, ["a.test", "b.test"]), (1, last)):
        home.session(ago=days * DAY).reach(*names)


def test_hosts_in_each_form(home):
    one, two = home.session(), home.session(cwd="/home/dev/other")
    one.reach("a.test", "a.test", "A.test.:8443", command="@cmd|calc")
    two.reach("a.test", command="@cmd|calc")
    two.refuse("no.test", verdicts=["Denied by config rule: no.test:443"] * 3)
    listing = home.json("hosts")
    reached, refused = listing["hosts"]
    assert (listing["exit"], listing["coverage"]) == (0, 1.0)
    assert reached.items() >= {
        "host": "a.test", "ports": [443, 8443], "reached": 4, "denied": 0,
        "sessions": sorted([one.id, two.id]), "projects": sorted([one.cwd, two.cwd]),
    }.items()  # fmt: skip
    assert (refused["host"], refused["reached"], refused["denied"]) == ("no.test", 0, 1)
    assert home.run("hosts", "--plain").stdout == "a.test\n"
    rows = list(csv.DictReader(io.StringIO(home.run("hosts", "--csv").stdout)))
    assert (rows[0]["ports"], rows[0]["command"]) == ("443 8443", "'@cmd|calc")
    assert max(map(len, home.run("hosts").stdout.splitlines())) <= 80


def test_a_final_refusal_overrides_user_allowed(home):
    session = home.session()
    allowed = ["User allowed: a.test:443"]
    session.refuse("a.test", verdicts=allowed, reason="resolved to a deny-listed address")
    guard = "Denied address(es) for b.test:443: 192.0.2.1 (a deny-listed address)"
    session.bash("make", verdicts=["User allowed: b.test:443", guard])
    assert [(h["reached"], h["denied"]) for h in home.json("hosts")["hosts"]] == [(0, 1), (0, 1)]


def test_only_whole_verdict_lines_count(home):
    session = home.session()
    path = "[Sandbox Linux] Skipping /a\nUser allowed: forged.test:443"
    unprefixed = "[Sandbox Linux] Skipping /a\n[SandboxDebug] User allowed: forged.test:443"
    session.bash(
        "make",
        verdicts=[path, unprefixed, "x: User allowed: forged.test:443", "User allowed: a b:1"],
    )
    assert home.json("hosts")["hosts"] == []


def test_a_verdict_names_the_host_of_a_background_notice(home):
    session = home.session()
    call = session.background("./fetch")
    session.bash("sleep 1", verdicts=["No matching config rule, denying: bg.test:443"])
    session.notify(call, "; the sandbox blocked 1 site")
    assert [(e["target"], e["command"]) for e in home.events()] == [("bg.test:443", "./fetch")]


@pytest.mark.parametrize("command", ["hosts", "propose"])
def test_without_coverage_it_is_unobservable(home, command):
    assert (home.json(command)["exit"], home.json(command)["coverage"]) == (2, None)
    home.session().bash("curl https://a.test")
    done, listing = home.run(command), home.json(command)
    assert (listing["exit"], listing["coverage"], listing["status"]) == (2, 0.0, "unobservable")
    assert "observer run" in done.stdout + done.stderr
    assert home.run("propose", "--apply", "--force", "--yes").returncode == 2
    assert not home.settings_file.exists()


@pytest.mark.parametrize("command", ["hosts", "propose"])
def test_a_machine_with_no_transcripts_is_told_how_to_capture(home, command):
    (home.claude / "projects").rmdir()
    listing = home.json(command)
    assert listing["exit"] == 2 and "observer run" in listing["reason"]


def test_each_way_of_being_covered(home):
    home.session().reach("a.test")
    home.session(mode="default").bash("ls")
    home.session(mode="dontAsk", entrypoint="sdk-py").bash("ls")
    strict = home.session()
    strict.bash("ls")
    strict.refuse("b.test")
    assert home.json("hosts")["coverage"] == 1
    for options in ({}, {"mode": "new"}, {"mode": "default", "entrypoint": "sdk-ts"}):
        home.session(**options).bash("ls")
    assert home.json("hosts")["coverage"] == 5 / 8


def test_strict_settings_cover_only_what_ran_after_them(home):
    home.session(ago=600).bash("ls")
    home.session(ago=100).bash("ls")
    os.utime(home.settings(network(strictAllowlist=True)), (time.time() - 300,) * 2)
    assert home.json("hosts")["coverage"] == 0.5


@pytest.mark.parametrize(
    ("name", "coverage", "reached"),
    [
        ("02-loose-bypass", 0, ""),
        ("03-loose-manual", 1, ""),
        ("05-loose-bypass-srtdebug", 0, "allowed bg percmd unlisted"),
        ("14-interactive-bypass-srtdebug", 1, "allowed unlisted"),
        ("29-interactive-srtdebug-only", 0, ""),
        ("32-interactive-debugfile", 1, "allowed bg plain sub unlisted"),
        ("43-interactive-debug-by-env", 1, "allowed unlisted"),
        ("45-sdk-host", 0, ""),
        ("48-old-2.1.234-interactive", 1, "allowed unlisted"),
        ("49-interactive-clear", 1, "later unlisted"),
        ("50-debug-rotation", None, "first last"),
        ("51-indirect-host", 0, ""),
    ],
)
def test_captures(home, name, coverage, reached):
    capture = shared("claude", name)
    home.settings((capture / "settings.json").read_text())
    paths = [*capture.glob("projects/**/*.jsonl"), *capture.glob("debug/*")]
    listing = home.json("hosts", *(word for path in paths for word in ("--from", path)))
    found = sorted(
        host["host"].removesuffix(".test") for host in listing["hosts"] if host["reached"]
    )
    assert (listing["coverage"], found) == (coverage, reached.split())


def test_hosts_are_sorted_into_groups(home):
    home.settings(network(allowedDomains=["kept.test"], deniedDomains=["*.bad.test"]))
    session = home.session()
    session.reach(
        "a.test", "a.test:80", "github.com:22", "b.test:8443", "192.0.2.1", "[2001:db8::1]:443"
    )
    session.reach(
        "o1.ingest.sentry.io", "x.ngrok.io", "169.254.169.254:80", "2852039166", "x.bad.test"
    )
    session.reach("a.invalid", "c.test:22")
    session.refuse("refused.test", verdicts=[])
    session.bash("echo https://named.test http://localhost:3000 https://$HOST", verdicts=[])
    session.row(
        "user",
        isMeta=True,
        message={"content": 'The network filter now allows "yes.test". You may'},
    )
    proposal = home.json("propose")
    assert entries(proposal, "allow") == ["a.test", "github.com:22", "yes.test"]
    assert set(entries(proposal, "review")) == {
        "b.test:8443", "c.test:22", "192.0.2.1", "[2001:db8::1]", "o1.ingest.sentry.io",
        "refused.test", "named.test",
    }  # fmt: skip
    assert set(entries(proposal, "never")) == {
        "x.ngrok.io",
        "169.254.169.254",
        "2852039166",
        "x.bad.test",
        "a.invalid",
    }
    assert proposal["settings"] == network(
        allowedDomains=["kept.test", "a.test", "github.com:22", "yes.test"],
        deniedDomains=["*.bad.test"],
        strictAllowlist=True,
    )
    assert "b.test:8443" in entries(home.json("propose", "--accept", "b.test"), "allow")
    for name in ("x.ngrok.io", "unheard-of.test"):
        assert home.run("propose", "--accept", name).returncode == 4


def test_what_project_files_allow(home):
    home.settings(
        {"permissions": {"allow": ["SandboxNetworkAccess(domain:mine.test)"]}},
        "settings.local.json",
    )
    home.settings(network(allowedDomains=["repo.test", "idle.test", "*"]), "settings.json")
    rule = "Allowed by config rule: {}.test:443"
    home.session(cwd=home.project).bash("make", verdicts=[rule.format("mine"), rule.format("repo")])
    proposal = home.json("propose")
    assert (entries(proposal, "allow"), entries(proposal, "review")) == (
        ["mine.test"],
        ["idle.test", "repo.test"],
    )
    assert "so little work" in proposal["review"][0]["why"]
    days_of_work(home.session(cwd=home.project))
    assert "never used" in home.json("propose")["review"][0]["why"]
    home.session(cwd=home.project, mode="default").bash("make")
    assert "unknown" in home.json("propose")["review"][0]["why"]


@pytest.mark.parametrize("layout", ["top", "below", "separate"])
def test_a_local_file_that_is_checked_in_is_not_the_users(home, layout):
    need_tool("git")
    home.settings(network(allowedDomains=["repo.test"]), "settings.local.json")
    rule = "Allowed by config rule: repo.test:443"
    home.session(cwd=home.project).bash("make", verdicts=[rule])
    where = {"top": [], "below": [".."], "separate": ["--separate-git-dir=../elsewhere"]}[layout]
    for words, allowed in ((["init", *where], ["repo.test"]), (["add", ".claude"], [])):
        subprocess.run(["git", *words], cwd=home.project, env=home.env, check=True)
        assert entries(home.json("propose"), "allow") == allowed


def test_wildcards_are_suggested_but_never_over_a_public_suffix(home):
    parents = ("cdn.corp.test", "github.io", "co.uk", "amazonaws.com", "xn--55qx5d.cn")
    home.session().reach(*(f"{label}.{parent}" for label in "abc" for parent in parents))
    proposal = home.json("propose")
    assert proposal["wildcards"] == ["*.cdn.corp.test"]
    assert "*" not in json.dumps(proposal["settings"])


def test_exclusions_that_were_never_used(home):
    home.settings({"sandbox": {"enabled": True, "excludedCommands": ["docker *", "op *"]}})
    session = home.session()
    session.reach("a.test")
    session.unsandboxed("docker ps")
    days_of_work(home.session())
    assert home.json("propose")["unused_exclusions"] == ["op *"]


@pytest.mark.parametrize(
    ("days", "commands", "unused"), [(1, 3, False), (2, 30, False), (3, 1, False), (3, 7, True)]
)
def test_unused_needs_enough_history(home, days, commands, unused):
    settings = network(allowedDomains=["idle.test"])
    settings["sandbox"]["excludedCommands"] = ["op *"]
    path = home.settings(settings)
    noon = time.time() % DAY + DAY / 2
    days_of_work(home.session(ago=noon, cwd=home.project), days=days, commands=commands)
    assert home.run("doctor").stdout.count("never used") == (2 if unused else 0)
    assert home.json("propose")["unused_exclusions"] == ["op *"] * unused
    assert home.json("replay", path)["unused"] == ["idle.test", "op *"] * unused


def test_a_projects_entry_is_not_unused_by_work_elsewhere(home):
    home.settings(network(allowedDomains=["idle.test"]), "settings.json")
    days_of_work(home.session())
    assert "so little work" in home.json("propose")["review"][0]["why"]
    home.session(cwd=home.project).bash("ls", verdicts=[])
    assert "never used" not in home.run("doctor").stdout


def test_an_exclusion_is_not_unused_when_a_command_outside_is_unknown(home):
    home.settings({"sandbox": {"enabled": True, "excludedCommands": ["op *"]}})
    session = home.session()
    session.reach("a.test")
    days_of_work(home.session())
    session.result("toolu_without_a_call", sandboxed=False, sandboxViolations=None)
    assert home.json("propose")["unused_exclusions"] == []


def test_after_a_gap_nothing_is_empty_or_unused(home):
    home.settings(network(allowedDomains=["idle.test"]), "settings.json")
    session = home.session(cwd=home.project)
    session.write(b'{"type":"user","sandboxed":tr\n')
    session.bash("ls", verdicts=[])
    assert (home.json("hosts")["status"], home.json("propose")["exit"]) == ("unobservable", 2)
    session.reach("a.test")
    (idle,) = home.json("propose")["review"]
    assert idle["why"].endswith("its use is unknown after a gap")
    assert "has a gap" in home.json("doctor")["posture"]["unseen_history"][0]
    assert "UNOBSERVABLE" in home.run("doctor").stdout


@pytest.mark.parametrize(("name", "content"), [(".git/index/x", ""), (".git", "gitdir: gone")])
def test_a_local_file_is_not_the_users_when_the_index_cannot_be_read(home, name, content):
    home.settings(network(allowedDomains=["repo.test"]), "settings.local.json")
    home.session(cwd=home.project).bash("make", verdicts=["Allowed by config rule: repo.test:443"])
    home.file(f"project/{name}", content)
    assert entries(home.json("propose"), "review") == ["repo.test"]


def test_readiness(home):
    three_days(home)
    assert home.json("propose")["ready"]
    assert "2 days" in home.json("propose", "--window", "60h")["obstacles"][0]
    home.session(ago=DAY - 1).reach("new.test")
    assert "new.test" in home.json("propose")["obstacles"][0]
    home.session(ago=2 * DAY).reach("new.test")
    home.session(ago=2 * DAY).bash("ls")
    assert "coverage is 83%" in home.json("propose")["obstacles"][0]


@pytest.mark.parametrize(("seen", "ready"), [(18, False), (19, True)])
def test_one_command_in_twenty_may_go_unseen(home, seen, ready):
    three_days(home)
    session = home.session(ago=2 * DAY)
    for _ in range(seen - 3):
        session.reach("a.test")
    home.session(ago=2 * DAY).bash("ls")
    assert home.json("propose")["ready"] == ready


def test_a_gap_blocks_readiness(home):
    three_days(home)
    session = home.session(ago=2 * DAY)
    session.write(b'{"type":"user","sandboxed":tr\n')
    session.reach("a.test")
    proposal = home.json("propose")
    assert not proposal["ready"] and "gap" in proposal["obstacles"][0]


def test_a_host_that_a_deny_list_refused_is_never_proposed_until_it_is_reached_again(home):
    home.session(ago=900).reach("a.test")
    home.session(ago=600).refuse("a.test", reason="host is on the deny list", verdicts=[])
    assert entries(home.json("propose"), "never") == ["a.test"]
    home.session(ago=300).reach("a.test")
    assert entries(home.json("propose"), "allow") == ["a.test"]


def test_an_entry_is_not_allowed_for_one_port_when_it_would_open_a_denied_one(home):
    home.settings(network(deniedDomains=["a.test:80"]))
    home.session().reach("a.test:443", "a.test:80")
    proposal = home.json("propose")
    assert (entries(proposal, "allow"), entries(proposal, "never")) == ([], ["a.test"])


def test_the_window_opens_at_init(home):
    home.session().reach("before.test")
    home.run("init", "--apply", "--yes")
    home.session(ago=0).reach("after.test")
    home.run("init", "--apply", "--yes")
    assert entries(home.json("propose"), "allow") == ["after.test"]


def test_apply_shows_asks_and_needs_force(home):
    home.settings(network())
    before = home.settings_file.read_bytes()
    session = home.session()
    session.reach("a.test")
    session.refuse("refused.test", verdicts=[])
    assert "--force" in home.run("propose", "--apply", "--yes").stderr
    for options in ({}, {"input": "n\n"}):
        done = home.run("propose", "--apply", "--force", **options)
        assert done.returncode == 1 and home.settings_file.read_bytes() == before
    assert '+      "strictAllowlist": true' in done.stdout
    assert "refused.test" in done.stdout.partition("will be blocked")[2]
    assert home.run("propose", "--apply", "--force", input="y\n").returncode == 0
    assert json.loads(home.settings_file.read_text()) == network(
        strictAllowlist=True, allowedDomains=["a.test"]
    )


@pytest.mark.parametrize("how", [("--apply", "--force"), ("--output", "stage2.json")])
def test_no_host_is_added_while_a_mask_lacks_inject_hosts(home, how):
    three_days(home)
    settings = network()
    settings["sandbox"]["credentials"] = {"envVars": [{"name": "KEY", "mode": "mask"}]}
    before = home.settings(settings).read_bytes()
    done = home.run("propose", "--yes", *how)
    assert done.returncode == 1 and "injectHosts" in done.stderr
    assert home.settings_file.read_bytes() == before and not (home.project / "stage2.json").exists()
    settings["sandbox"]["credentials"]["envVars"][0]["injectHosts"] = ["a.test"]
    home.settings(settings)
    assert home.run("propose", "--yes", *how).returncode == 0


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("managed-settings.d/10.json", json.dumps(network(allowManagedDomainsOnly=True)), "allowManagedDomainsOnly"),
        ("managed-settings.json", '{"sandbox": {"enabled": false}}', "switch the sandbox off"),
        ("managed-settings.json", "{", "cannot be read"),
        ("managed-settings.json/is-a-directory", "", "cannot be read"),
    ],
)  # fmt: skip
def test_nothing_is_written_that_managed_settings_may_ignore(
    home, monkeypatch, capsys, name, content, words
):
    three_days(home)
    home.file(f"managed/{name}", content)
    monkeypatch.setattr("observer.agents.claude.profile.managed_dir", lambda: home.path / "managed")
    assert run(["propose", "--apply", "--force", "--yes"]) == 1
    assert words in capsys.readouterr().err and not home.settings_file.exists()


def test_output_has_no_secret_and_replays_clean(home):
    three_days(home)
    home.settings(network(deniedDomains=["no.test"]) | {"env": {"KEY": "hunter2"}})
    home.run("propose", "--output", "stage2.json")
    written = json.loads((home.project / "stage2.json").read_text())
    assert written == network(
        deniedDomains=["no.test"], strictAllowlist=True, allowedDomains=["a.test", "b.test"]
    )
    assert home.json("replay", "stage2.json")["exit"] == 0


def test_output_asks_before_it_makes_a_file_that_the_client_reads(home):
    three_days(home)
    local = home.project / ".claude" / "settings.local.json"
    assert home.run("propose", "--output", local).returncode == 1 and not local.exists()
    assert home.run("propose", "--output", local, "--yes").returncode == 0 and local.exists()
    assert home.run("undo", "--yes").returncode == 0 and not local.exists()


def replayed(home, settings):
    return home.json("replay", home.file("candidate.json", json.dumps(settings)))


def test_replay_finds_what_breaks_opens_and_is_unused(home):
    session = home.session()
    session.reach("a.test", "b.test", command="npm ci")
    session.refuse("c.test", verdicts=[])
    days_of_work(home.session())
    result = replayed(
        home, network(strictAllowlist=True, allowedDomains=["a.test", "c.test", "idle.test"])
    )
    assert result["exit"] == 1
    assert [(d["target"], d["command"]) for d in result["blocked"]] == [("b.test:443", "npm ci")]
    assert [d["target"] for d in result["let_through"]] == ["c.test:443"]
    assert (result["unused"], result["use_unknown"]) == (["idle.test"], [])


def test_replay_judges_commands_and_files_too(home):
    session = home.session()
    session.bash("git diff && git push", verdicts=[])
    session.bash(
        "touch /opt/x", "touch: cannot touch '/opt/x': Read-only file system", True, verdicts=[]
    )
    session.unsandboxed("docker ps")
    session.unsandboxed("make install", retry=True)
    sandbox = {"allowUnsandboxedCommands": False, "filesystem": {"allowWrite": ["/opt"]}}
    result = replayed(home, {"sandbox": sandbox, "permissions": {"deny": ["Bash(git push *)"]}})
    assert [[d["command"] for d in result[effect]] for effect in ("blocked", "let_through", "sandboxed")] == [
        ["git diff && git push", "make install"], ["touch /opt/x"], ["docker ps"],
    ]  # fmt: skip


def test_without_verdicts_unused_and_safe_to_remove_are_unknown(home):
    home.settings(network(strictAllowlist=True, allowedDomains=["a.test", "b.test"]))
    home.session().refuse("c.test")
    same = replayed(home, network(strictAllowlist=True, allowedDomains=["a.test", "b.test"]))
    assert (same["exit"], same["unused"], same["use_unknown"]) == (0, [], ["a.test", "b.test"])
    fewer = replayed(home, network(strictAllowlist=True, allowedDomains=["a.test"]))
    assert (fewer["exit"], fewer["removed"]) == (2, ["b.test"])


def test_replay_is_blind_without_coverage_and_refuses_an_invalid_file(home):
    home.session().bash("make")
    assert replayed(home, network(strictAllowlist=True))["exit"] == 2
    done = home.run("replay", home.file("bad.json", json.dumps(network(allowedDomains="a.test"))))
    assert done.returncode == 4 and "allowedDomains" in done.stderr
