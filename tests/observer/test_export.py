"""What a bundle holds, and what it must not."""

import json
import os
import stat
import time

import pytest

from collectors.records import Sighting
from observer.events.event import Event
from observer.export import anonymous
from tests.support.home import targets
from tests.support.kernel import NO_PID, seatbelt
from tests.support.macos import stand_in_log_show
from tests.support.teams import export, machine, reached, reaching
from tests.support.transcripts import stamp
from tests.support.work import days_of_work

SMALL_FILES = ["sh", "-c", 'ulimit -f 100; exec "$0" "$@"']
PLANTED = ("zelda", "moonshot", "home dir")


def lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def planted_work(home):
    session = home.session(cwd="/srv/moonshot", entrypoint="zelda-bot")
    session.reach("api.example", command="./moonshot-sync --user zelda")
    session.refuse("new.example")
    session.reach("github.com-zelda:22")
    for path in (
        "/home/zelda/notes/moonshot.txt",
        "/home/zelda/.cache/moonshot/x",
        "/tmp/claude-1000/-home-zelda-moonshot/out",
        "/opt/zelda/moonshot",
        f"{home.path}/moonshot",
    ):
        session.bash(
            f"touch '{path}'", f"touch: cannot touch '{path}': Read-only file system", True
        )
    session.bash("cat ~/.ssh/zelda", "cat: /home/dev/.ssh/zelda: Permission denied", True)
    session.bash("curl https://zelda.example/moonshot", verdicts=[])
    session.unsandboxed("./moonshot-deploy zelda", retry=True)
    session.write(b"{damaged\n")
    session.bash("true")


def test_a_bundle_has_no_name_of_a_user_a_project_or_a_home(home):
    planted_work(home)
    done = home.run("export")
    assert [name for name in PLANTED if name in done.stdout] == []
    assert "is not JSON" in done.stderr
    header, gap, *_, end = lines(done)
    assert (header["version"], gap["cause"], end["type"]) == (1, "lost", "end")
    merged = home.report("--from", "-", input=done.stdout)
    assert merged["count"] == home.report()["count"] == 7
    assert targets(merged)["~/.ssh/…"] == 1 and merged["denials"][0]["alarm"]
    assert not merged["complete"]
    assert [d["target"] for d in merged["denials"] if d["fixable"]] == ["new.example:443"]


def test_commands_come_only_when_asked_for_and_redacted(home):
    token = "ghp_" + "a1B2" * 9
    home.session().reach("api.example", command=f"GH_TOKEN={token} make -C /home/zelda/src a\ud83d")
    text = home.run("export", "--commands").stdout
    assert "make -C ~/src" in text and token not in text and "zelda" not in text
    assert "make -C" in home.json("hosts", "--from", "-", input=text)["hosts"][0]["command"]


@pytest.mark.parametrize(
    ("kind", "target", "kept"),
    [
        ("file-read", "/Users/zelda/.aws/credentials", "~/.aws/credentials"),
        ("file-read", "/home/zelda/.ssh/id_rsa", "~/.ssh/id_rsa"),
        ("file-write", "/home/zelda/.cache/pip/moonshot/a", "~/.cache/pip/…"),
        ("file-write", "/srv/moonshot/.git/hooks/zelda", "<project>/.git/hooks/…"),
        ("file-read", "/srv/moonshot/zelda/.env.moonshot", "<project>/…/.env"),
        ("file-write", "/Users/zelda/.claude/projects/-Users-zelda-moonshot", "~/.claude/…"),
        ("file-write", "/private/var/folders/zz/zelda/T/a", "/var/folders/…"),
        ("file-write", "/data/zelda/../moonshot", "/…"),
        ("file-write", "moonshot/zelda", "…"),
        ("file-write", "~zelda/a", "/…"),
        ("socket", "/run/user/1000/zelda.sock", "/run/user/…"),
        ("socket", "/var/run/docker.sock", "/var/run/docker.sock"),
        ("socket", "@moonshot", "…"),
        ("network", "/tmp/moonshot.sock", "/tmp/…"),
        ("network", "zelda@moonshot:22", "…:22"),
        ("network", "moonshot:22", "…:22"),
        ("network", "api.example:443", "api.example:443"),
        ("mach", "com.apple.trustd.zelda", "com.apple.trustd…"),
        ("mach", "com.zelda.moonshot", "…"),
        ("other", "ZELDA_TOKEN", "…"),
    ],
)
def test_a_target_keeps_only_known_words(kind, target, kept):
    event = Event.of(Sighting("s", "k", 1, "kernel", kind, "other", None, target), "session", None)
    event.project = "/srv/moonshot"
    assert anonymous.target_of(event) == kept


@pytest.mark.parametrize(
    ("name", "kept"),
    [("curl", "curl"), ("git-zelda", "git"), ("npm run moonshot", "npm"), ("moonshot", None)],
)
def test_a_program_is_named_only_if_it_is_a_known_tool(name, kept):
    assert anonymous.program(name) == kept


def test_the_merged_answer_is_that_of_the_machine(home):
    session = home.session()
    days_of_work(session, [*reaching("a.example"), "Allowed by config rule: b.example:443"])
    session.refuse("c.example", "pastebin.com")
    session.bash("make")
    session.unsandboxed("docker ps")
    path = export(home, home.path / "b.jsonl")
    own, merged = home.json("hosts"), home.json("hosts", "--from", path)
    for key in ("coverage", "coverage_by", "outside"):
        assert merged[key] == own[key]
    keys = ("host", "ports", "reached", "denied", "evidence")
    assert [[row[key] for key in keys] for row in merged["hosts"]] == [
        [row[key] for key in keys] for row in own["hosts"]
    ]
    own, merged = home.report("--window", "7d"), home.report("--from", path)
    assert (targets(merged), merged["commands"]) == (targets(own), own["commands"])


def test_nothing_of_the_time_before_the_window_is_named(home):
    home.session(ago=50).reach("before.example", "both.example")
    home.session(ago=5).reach("both.example")
    text = home.run("export", "--since", stamp(time.time() - 30)).stdout
    assert "before" not in text
    assert reached(home.json("hosts", "--from", "-", input=text)) == {"both.example": 1}


def test_a_blind_source_is_blind_in_the_bundle(home):
    home.session().reach("a.example")
    home.configure(sources=["claude", "auditd"], audit_log=home.path / "zelda.log")
    path = export(home, home.path / "b.jsonl", status=2)
    assert "zelda" not in path.read_text()
    report = home.report("--from", path)
    assert (report["exit"], report["count"]) == (2, None) and "blind" in report["reason"]
    assert home.json("hosts", "--from", path)["reason"] is None


def test_an_agent_that_cannot_be_read_is_not_an_idle_one(home):
    path = export(home, home.path / "b.jsonl", status=2, env={"CLAUDE_CONFIG_DIR": "/missing"})
    for command in ("report", "hosts", "propose"):
        answer = home.json(command, "--from", path)
        assert answer["exit"] == 2 and "claude was blind" in answer["reason"]


def test_the_same_export_again_mends_a_blind_one(home):
    home.session().reach("a.example")
    projects, window = home.claude / "projects", ("--window", "7d")
    projects.rename(home.path / "away")
    projects.write_text("")
    export(home, home.path / "team/1.jsonl", *window, status=2)
    projects.unlink()
    (home.path / "away").rename(projects)
    export(home, home.path / "team/2.jsonl", *window)
    assert home.report("--from", home.path / "team")["status"] == "ok"


@pytest.mark.parametrize("part", ["--from", "--project"])
def test_an_export_of_a_part_mends_no_gap_of_the_whole(home, part):
    session = home.session()
    session.reach("a.example")
    projects, team = home.claude / "projects", home.path / "team"
    projects.rename(home.path / "away")
    export(home, team / "1.jsonl", status=2)
    (home.path / "away").rename(projects)
    narrowed = [part, session.path if part == "--from" else "project", "--window", "30d"]
    export(home, team / "2.jsonl", *narrowed)
    assert "claude was blind" in home.report("--from", team)["reason"]


def test_saved_logs_of_others_add_up_and_each_counts_once(home):
    team, sessions = home.path / "team", [machine(home, name).session() for name in "ab"]
    for number, session in enumerate([*sessions, sessions[0], home.session()]):
        session.refuse("a.example")
        export(home, team / f"{number}.jsonl", "--from", session.path)
    export(home, team / "own.jsonl")
    assert home.report("--from", team)["count"] == 4


def test_a_day_of_very_many_refusals_keeps_each_host_and_its_alarm(home):
    session = home.session()
    for call in range(260):
        session.refuse(*(f"h{call}-{number}.example" for number in range(20)))
    calm = export(home, home.path / "calm.jsonl")
    assert home.report("--from", calm, "--fail-on", "alarm")["exit"] == 0
    session.refuse("pastebin.com")
    path = export(home, home.path / "many.jsonl")
    report = home.report("--from", path, "--fail-on", "alarm")
    assert (report["count"], report["exit"]) == (5201, 1)
    assert len(home.json("hosts", "--from", path)["hosts"]) == 5201
    assert path.read_text().count('"kind"') < 5010


def test_the_id_is_random_and_lasts_until_a_purge(home):
    first, again = (lines(home.run("export"))[0]["machine"] for _ in range(2))
    assert home.run("purge", "--yes").returncode == 0 and not home.state.exists()
    assert first == again != lines(home.run("export"))[0]["machine"]


def test_the_output_is_private_and_whole_or_untouched(home):
    home.session().reach(*(f"h{n}.example" for n in range(5000)))
    path = home.file("out/b.jsonl", "old")
    path.chmod(0o644)
    export(home, path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    whole = path.read_bytes()
    done = home.run("export", "--commands", "--output", path, prefix=SMALL_FILES)
    assert done.returncode == 2 and "was not written" in done.stderr and path.read_bytes() == whole
    assert os.listdir(path.parent) == ["b.jsonl"]


def test_a_saved_log_is_exported_and_never_overwritten(home):
    session = home.session()
    session.refuse("a.example")
    assert home.run("export", "--from", session.path, "--output", session.path).returncode == 4
    text = home.run("export", "--from", session.path).stdout
    assert targets(home.report("--from", "-", input=text)) == {"a.example:443": 1}


def test_the_kernels_rows_name_nobody_and_count_once_for_two_profiles(home):
    rows = (
        "git-zelda({}) deny(1) file-read-data /Users/zelda/.aws/credentials",
        "node({}) deny(1) network-outbound /Users/zelda/moonshot/zelda.sock",
        "node({}) deny(1) mach-lookup com.zelda.moonshot",
        "moonshot({}) deny(1) file-write-data /Users/zelda/of-another-app",
    )
    text = "".join(seatbelt(f"Sandbox: {row.format(NO_PID)}", time.time() - 60) for row in rows)
    stand_in_log_show(home, text)
    (home.path / "other/projects").mkdir(parents=True)
    for profile in (".claude", "other"):
        directory = {"CLAUDE_CONFIG_DIR": str(home.path / profile)}
        path = export(home, home.path / f"team/of{profile}.jsonl", "--window", "1h", env=directory)
        assert [name for name in PLANTED if name in path.read_text()] == []
    report = home.report("--from", home.path / "team")
    assert report["count"] == home.report()["count"] == 3
    assert [d["target"] for d in report["denials"] if d["alarm"]] == ["~/.aws/credentials"]


def test_otlp_names_nobody_either(home):
    pytest.importorskip("opentelemetry.proto")
    planted_work(home)
    done = home.run("export", "--format", "otlp")
    assert all("resourceLogs" in line for line in lines(done)) and "new.example" in done.stdout
    assert [name for name in PLANTED if name in done.stdout] == []
