"""The terminal report: what it gathers, what it may cut, and the command that it ends with."""

import json
import re
import shlex
import subprocess
import sys
import tomllib

import pytest
from msgspec import structs

from collectors.records import Unobservable
from observer import window
from observer.agents import registry
from observer.agents.interface import Policies
from observer.config import Config
from observer.diagnosis.case import BY_HAND
from observer.events.reading import Filters
from observer.ingest import sources
from observer.ingest.health import SourceStatus
from observer.ingest.request import Request
from observer.ingest.snapshot import take
from observer.report.as_text import as_text
from observer.report.build import build
from observer.report.steps import settling
from observer.report.view import View
from tests.support import days, teams
from tests.support.home import OBSERVER
from tests.support.rollouts import Rollout


def text_of(home, *arguments, **options):
    return home.run("report", *arguments, **options).stdout


def fixes(text):
    lines = text.replace("\\\n", "").splitlines()
    return [shlex.split(line)[2:] for line in lines if line.strip().startswith("observer fix")]


def next_command(text):
    step = text.rpartition("\nNext: ")[2]
    return step[step.index("\n  observer ") :].strip()


def paste(home, command):
    script = f'observer() {{ {shlex.quote(OBSERVER)} "$@"; }}\n{command}'
    options = {"env": home.env, "cwd": home.project, "stdin": subprocess.DEVNULL}
    return subprocess.run(["sh", "-c", script], capture_output=True, text=True, **options)


def test_a_typical_day_fits_one_screen_and_gives_each_remedy_once(home):
    days.typical_day(home)
    text = text_of(home, "--window", "1d")
    lines = text.splitlines()
    assert len(lines) <= 30 and max(map(len, lines)) <= 80
    assert re.fullmatch(r"Denied: \d{4}-\d\d-\d\d \d\d:\d\d to .*, in api, shop", lines[1])
    assert text.count("If you trust") == 1 and "{" not in text and "--verbose has" not in text
    assert [sorted(words) for words in fixes(text)] == [sorted(days.HOSTS), []]
    assert next_command(text) == "observer fix"
    assert "~/.cache/uv/wheels" in text.partition("Next:")[2]


def test_verbose_has_every_target_and_cuts_nothing(home):
    days.too_much(home, 30)
    text = text_of(home, "--window", "1d", "--verbose")
    for denial in home.report("--window", "1d")["denials"]:
        assert denial["target"].replace(str(home.path), "~") in text
    assert text.count("$ docker run") == 30 and "--verbose" not in text


def test_what_is_cut_is_counted_and_is_never_an_alarm_or_a_gap(home):
    session = home.session()
    alarms = [f"paste{n}.test" for n in range(40)]
    for n, host in enumerate(alarms):
        session.refuse(host, reason=days.DENY_LISTED)
        session.refuse(f"odd{n}.test:8123")
        session.write(b"broken\n")
    session.bash("ls")
    home.configure(sources=["claude", "auditd"], audit_log="/nonexistent")
    text, report = text_of(home), home.report()
    assert "40 alarms" in text and all(f" {host}:443" in text for host in alarms)
    assert text.count("did its job") == 1 and "auditd is UNOBSERVABLE" in text
    assert f"claude has {len(report['sources'][0]['gaps'])} gap" in text
    shown = sum(map(int, re.findall(r"^[! ] *(\d+) network", text, re.MULTILINE)))
    assert shown + int(re.search(r"has (\d+) more denials", text)[1]) == report["count"] == 80


def test_a_fault_is_told_beside_a_gap(home):
    session = home.session()
    session.write(b"broken\n")
    session.bash("ls")
    text = text_of(home, env={"SANDBOX_RUNTIME": "1"})
    assert "inside a sandbox" in text and text.count("not JSON") == 1


@pytest.mark.parametrize("ago", [300, 20 * 86400])
def test_the_last_command_allows_the_hosts_when_it_is_pasted(home, ago):
    home.session().refuse(days.HOSTS[0])
    home.session(ago=ago).refuse(*days.HOSTS[1:])
    command = next_command(text_of(home, "--window", "30d"))
    done = paste(home, f"{command} --yes")
    assert done.returncode == 0, done.stderr
    allowed = json.loads(home.settings_file.read_text())["sandbox"]["network"]["allowedDomains"]
    assert sorted(allowed) == sorted(days.HOSTS)
    after = text_of(home, "--window", "30d")
    assert "now allowed" in after and not fixes(after)


def test_a_path_is_quoted_for_the_shell(home):
    path = home.path / "my data;x"
    path.mkdir()
    session = home.session(cwd=home.project)
    session.bash("./build", days.read_only(f"{path}/x"), True)
    done = paste(home, f"{next_command(text_of(home))} --yes")
    assert done.returncode == 0 and "~/my data;x" in home.settings_file.read_text()


@pytest.mark.parametrize(
    "doubtful", ["203.0.113.7", "c.test:8123", "pastebin.com", "o1.sentry.io", "169.254.169.254"]
)
def test_a_doubtful_host_is_not_bundled(home, doubtful):
    home.session().refuse("a.test", doubtful, "b.test")
    bundles = [sorted(words) for words in fixes(text_of(home, "-v")) if len(words) > 1]
    assert bundles and all(words == ["a.test", "b.test"] for words in bundles)


def test_a_host_that_raised_an_alarm_elsewhere_is_not_bundled(home):
    session = home.session()
    session.refuse("c.test:80", reason=days.DENY_LISTED)
    session.refuse("a.test", "b.test", "c.test")
    assert ["a.test", "b.test"] in map(sorted, fixes(text_of(home, "-v")))


def test_what_was_read_from_output_is_not_bundled(home):
    home.session(cwd=home.project).bash(
        "./build", days.read_only(*(f"{home.path}/data{n}/a/x" for n in range(3))), True
    )
    text = text_of(home, "-v")
    assert sorted(fixes(text)) == [[f"~/data{n}/a"] for n in range(3)]
    assert "fix" not in next_command(text)


def test_a_second_command_is_shown_and_not_counted(home):
    paths = (f"{home.path}/data{n}/a/x" for n in range(2))
    home.session(cwd=home.project).bash("./build", days.read_only(*paths), True)
    assert sorted(fixes(text_of(home))) == [["~/data0/a"], ["~/data1/a"]]


def test_what_was_too_much_to_list_follows_what_has_a_remedy(home):
    rows = (f"Sandbox: git(7) deny(1) mach-lookup com.example.s{n}\n" for n in range(12_000))
    text = text_of(home, "--from", home.file("rows", "".join(rows)))
    assert text.index("allow the service") < text.index("further targets")


def test_no_command_grants_more_than_can_be_read(home):
    session = home.session()
    for n in range(45):
        session.refuse(f"h{n}.test")
    assert [len(words) for words in fixes(text_of(home, "-v"))] == [20, 20, 5]
    text = text_of(home)
    assert "and 2 more like it" in text and next_command(text) == "observer propose"


def test_after_an_alarm_the_last_command_lists_its_session(home):
    session = home.session(ago=3 * 86400)
    session.reach("before.test")
    session.refuse("paste.test", reason=days.DENY_LISTED)
    home.session().refuse("other.test")
    listed = paste(home, next_command(text_of(home, "--window", "7d"))).stdout
    assert "before.test" in listed and "paste.test" in listed and "other.test" not in listed


def test_saved_evidence_never_ends_with_a_change_to_this_machine(home):
    session = home.session()
    session.refuse("a.test", "b.test", verdicts=[])
    session.reach("c.test")
    saved = home.file("saved work.jsonl", session.path.read_bytes())
    text = text_of(home, "--from", saved, "--from", session.debug)
    assert "(on that machine)" in text
    assert "c.test: reached" in paste(home, next_command(text)).stdout
    assert "Next:" not in text_of(home, "--from", "-", input=saved.read_text())


@pytest.mark.parametrize(
    ("work", "arguments", "command"),
    [
        (lambda session: None, [], "observer report --window 7d"),
        (lambda session: None, ["--window", "8d"], "observer demo"),
        (lambda session: session.bash("ls"), [], "observer propose"),
        (lambda session: session.unsandboxed("ls"), [], "observer init --apply"),
    ],
)
def test_a_report_with_no_denial_still_has_a_next_step(home, work, arguments, command):
    work(home.session())
    assert next_command(text_of(home, *arguments)) == command


@pytest.mark.parametrize("others", [[], ["auditd"], ["codex"]])
def test_with_the_sandbox_off_the_next_step_turns_it_on_and_is_then_not_repeated(home, others):
    home.configure(sources=["claude", *others], audit_log="/nonexistent")
    home.session().unsandboxed("ls")
    Rollout(home.path / ".codex").reach("a.test")
    done = paste(home, f"{next_command(text_of(home))} --yes")
    assert json.loads(home.settings_file.read_text())["sandbox"]["enabled"], done.stderr
    assert next_command(text_of(home)) == "observer doctor"


def test_broken_settings_do_not_cost_the_report(home):
    home.session().unsandboxed("ls")
    home.settings_file.write_text("{")
    assert home.run("report").returncode == 3


def test_a_bad_day_counts_its_listings_and_shows_none_of_their_commands(home):
    days.trouble(days.typical_day(home))
    text = text_of(home, "--window", "1d")
    assert len(text.splitlines()) <= 38 and "2 alarms" in text and "claude has 1 gap" in text
    assert "may have broken\nOutside the sandbox: 1 command\n\n" in text


def test_a_crowded_screen_keeps_the_suspect_that_the_next_step_is_about(home):
    session = home.session()
    for n in range(12):
        session.bash("./deploy", days.read_only(f"/etc/x{n}"), True)
        session.refuse(f"127.0.0.{n + 1}")
    session.write(b"broken\n")
    session.bash("./build", "Exit code 1\nError: operation not permitted", True)
    session.unsandboxed("docker ps")
    home.configure(sources=["claude", "auditd"], audit_log="/nonexistent")
    text = text_of(home)
    assert "$ ./build" in text and "observer trace" in text.partition("Next:")[2]
    assert "Outside the sandbox: 1 command" in text and "docker ps" not in text


def test_verbose_gives_a_denial_one_remedy(home):
    paths = (f"{home.path}/data{n}/a/x" for n in range(3))
    home.session(cwd=home.project).bash("./build", days.read_only(*paths), True)
    assert text_of(home, "-v").count("check it first") == 3


def test_a_thousand_machines_fit_one_screen(home):
    days.team(home, 1000)
    text = text_of(home, "--from", home.path / "team")
    assert len(text.splitlines()) <= 30 and "Machines: 1,000, of which 1,000 had" in text
    assert re.search(r"pastebin.com:443 .* dev7.jsonl \w{3} \d\d\n", text)
    assert re.search(r"12 hosts .* 1,000 machines", text) and not fixes(text)
    assert "github.com (1,000 machines)" in paste(home, next_command(text)).stdout


def test_a_machine_that_sent_no_denials_has_no_zero(home):
    teams.send(home, "quiet", teams.week("quiet"))
    teams.send(home, "mute", teams.week("mute", denials=None))
    text = text_of(home, "--from", home.path / "team", "-v")
    rows = {line.split()[0]: line.split()[-2] for line in text.splitlines() if "jsonl)  " in line}
    assert rows == {"mute": "unknown", "quiet": "0"}


def test_a_blind_source_is_named_though_its_twin_could_see(home):
    home.session().refuse("a.test")
    request = Request(Config(), window.last("15m"), ["claude"])
    with take(request) as snapshot:
        report = build(snapshot, Filters(), Policies(registry.get()))
    known = sources.available(request.config)
    report.sources += [
        SourceStatus(known["journald"], "observed"),
        SourceStatus(known["auditd"], "unobservable", Unobservable("closed", "open it")),
    ]
    brief, verbose = (" ".join(as_text(View(report, request), how)) for how in (False, True))
    assert "auditd (UNOBSERVABLE, not needed)" in brief and "Could not see" not in brief
    assert "To fix it, open it" in verbose


def test_on_macos_the_command_for_a_suspect_reaches_back_as_far(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    command = " ".join(settling(Request(Config(), window.last("3d"))).command)
    assert command == "observer report --all --source unified-log --window 3d"


def test_two_agents_are_named_and_each_has_its_own_command(home):
    days.two_agents(home)
    text = text_of(home)
    assert "Commands: Claude Code 1 sandboxed; Codex 2 sandboxed, 1 unsandboxed" in text
    assert re.search(r"\$ make install +Codex .*\n +approved escalation", text)
    assert len(re.findall(r"2 hosts .* (?:Claude Code|Codex) ", text)) == 2
    assert "allowUnsandboxedCommands" not in text_of(home, "-v")
    for words in fixes(text):
        done = home.run("fix", *words, "--yes")
        assert done.returncode == 0, done.stderr
    for file, hosts in ((home.settings_file, "ab"), (home.path / ".codex/config.toml", "bc")):
        assert sorted(re.findall(r"(\w)\.test", file.read_text())) == [*hosts]


def test_the_next_command_names_an_agent_that_is_not_the_default(home):
    home.configure(sources=["claude", "codex"])
    Rollout(home.path / ".codex").reach("a.test")
    assert "a.test: reached" in paste(home, next_command(text_of(home))).stdout


def test_a_bundle_of_an_unknown_agent_is_a_doubt(home):
    week = [structs.replace(day, agent="future") for day in teams.week("new", "a.test")]
    teams.send(home, "new", week)
    done = home.run("report", "--from", home.path / "team", "--html", home.path / "page.html")
    assert done.returncode == 2 and "takes a newer observer" in " ".join(done.stdout.split())
    assert "internal error" not in done.stdout + done.stderr


def test_a_setting_in_toml_can_be_pasted(home):
    days.two_agents(home)
    host = f"{'long' * 15}.{'name' * 5}.test"
    Rollout(home.path / ".codex", ago=5).refused(host)
    text = text_of(home, "-v", "--window", "1m")
    setting = tomllib.loads(text.partition(BY_HAND)[2].partition("\n\n")[0])
    assert setting["features"]["network_proxy"]["domains"] == {host: "allow"}


def test_hosts_that_one_obstacle_holds_back_are_one_block(home):
    home.configure(sources=["codex"])
    rollout = Rollout(home.path / ".codex")
    rollout.refused("a.test")
    rollout.refused("b.test")
    text = text_of(home)
    assert "2 hosts" in text and text.count("No setting is offered") == 1 and not fixes(text)
