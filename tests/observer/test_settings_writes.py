import hashlib
import json
import os
import shlex
import subprocess

import pytest

from observer.agents.claude import files
from observer.agents.drafts import Draft
from observer.changes import applying
from observer.cli.main import run
from observer.errors import Refusal
from tests.support.home import OBSERVER
from tests.support.needs import need_root, need_tool

APPLY = ("init", "--apply", "--yes")


def written(home):
    return json.loads(home.settings_file.read_bytes())


def test_init_only_shows_unless_told_to_apply(home):
    done = home.run("init")
    assert '+    "enabled": true' in done.stdout and "git add -A" in done.stdout
    assert "observer-claude" in done.stdout and not home.settings_file.exists()
    assert home.run("init", "--apply").returncode == 1 and not home.settings_file.exists()


def test_stage_one(home):
    assert home.run(*APPLY).returncode == 0
    sandbox = written(home)["sandbox"]
    assert sandbox["enabled"] and sandbox["autoAllowBashIfSandboxed"]
    assert set(sandbox["network"]) == {"deniedDomains"} and "excludedCommands" not in sandbox
    assert len(sandbox["network"]["deniedDomains"]) == 20
    assert sandbox["filesystem"]["denyWrite"] == [
        "~/state",
        "~/config.toml",
        "~/.claude/observer-sandbox",
    ]
    assert len(sandbox["credentials"]["files"]) == len(sandbox["credentials"]["envVars"]) == 5
    assert "Read(~/.ssh/**)" in written(home)["permissions"]["deny"]
    first = home.settings_file.read_bytes()
    assert "already has" in home.run(*APPLY).stdout and home.settings_file.read_bytes() == first


def test_init_never_loosens_or_breaks_a_mask(home):
    mask = {"name": "GH_TOKEN", "mode": "mask", "injectHosts": ["github.com"]}
    network = {"strictAllowlist": True, "allowedDomains": ["github.com"]}
    home.settings(
        {
            "sandbox": {
                "autoAllowBashIfSandboxed": False,
                "network": network,
                "credentials": {"envVars": [mask]},
            }
        }
    )
    home.run(*APPLY)
    sandbox = written(home)["sandbox"]
    assert (
        sandbox["autoAllowBashIfSandboxed"] is False
        and sandbox["network"].items() >= network.items()
    )
    assert [e for e in sandbox["credentials"]["envVars"] if e["name"] == "GH_TOKEN"] == [mask]


def test_carve_outs_are_suggested_and_added_only_when_asked_for(home):
    session = home.session()
    session.bash("echo docker; ls stop")
    assert "--carve-outs" not in home.run("init").stdout
    session.unsandboxed("cd x && docker ps")
    assert "uses docker," in home.run("init").stdout
    home.run(*APPLY, "--carve-outs")
    assert written(home)["sandbox"]["excludedCommands"] == ["op *", "docker *", "ssh *"]


def test_the_alias_works_in_a_shell(home):
    alias = home.run("init").stdout.splitlines()[-1]
    home.file("bin/claude", '#!/bin/sh\necho "$SRT_DEBUG $1"').chmod(0o755)
    script = f'shopt -s expand_aliases\nPATH="$HOME/bin:$PATH"\n{alias}\nclaude "a b"'
    assert subprocess.check_output(["bash", "-c", script], env=home.env) == b"1 a b\n"


def test_a_write_keeps_the_rest_of_the_file_and_undo_restores_its_bytes(home):
    text = (
        '\ufeff{\r\n\t"z": "é \\ud83d",\r\n\t"env": {"KEY": "hunter2"},\r\n\t"a": [1.5, null]\r\n}'
    )
    real = home.file("dotfiles/settings.json", text)
    real.chmod(0o640)
    home.settings_file.symlink_to(real)
    done = home.run(*APPLY)
    assert home.settings_file.is_symlink() and real.stat().st_mode & 0o777 == 0o640
    assert real.read_bytes().startswith('\ufeff{\r\n\t"z": "é \\ud83d",\r\n\t"env"'.encode())
    assert list(written(home)) == ["z", "env", "a", "sandbox", "permissions", "hooks"]
    assert "hunter2" not in done.stdout and b"hunter2" not in home.stored_bytes()
    (backup,) = (home.claude / "backups").iterdir()
    assert backup.read_bytes() == text.encode() and backup.stat().st_mode & 0o077 == 0
    assert home.run("undo", "--yes").returncode == 0
    assert home.settings_file.is_symlink() and real.read_bytes() == text.encode()
    assert "no change" in home.run("undo", "--yes").stderr


def test_undo_keeps_later_edits(home):
    home.settings({"sandbox": {"enabled": False, "network": {"deniedDomains": ["ix.io"]}}})
    home.run(*APPLY)
    edited = written(home) | {"model": "m"}
    edited["sandbox"]["filesystem"]["denyRead"].append("~/mine")
    home.settings(edited)
    assert home.run("undo").returncode == 1 and written(home) == edited
    home.run("undo", "--yes")
    sandbox = {
        "enabled": False,
        "network": {"deniedDomains": ["ix.io"]},
        "filesystem": {"denyRead": ["~/mine"]},
    }
    assert written(home) == {"sandbox": sandbox, "model": "m"}


def test_undo_goes_back_one_change_at_a_time(home):
    home.run(*APPLY)
    stage_one = home.settings_file.read_bytes()
    home.session(ago=0).reach("a.test")
    home.run("propose", "--apply", "--force", "--yes")
    assert written(home)["sandbox"]["network"]["strictAllowlist"]
    home.run("undo", "--yes")
    assert home.settings_file.read_bytes() == stage_one
    home.run("undo", "--yes")
    assert not home.settings_file.exists()


@pytest.mark.parametrize(
    "text",
    [
        '{"a": 1,}',
        "// mine\n{}",
        "[]",
        '{"sandbox": {"network": {"httpProxyPort": null}}}',
        '{"a": 1e999}',
    ],
)
@pytest.mark.parametrize("command", [APPLY, ("propose", "--apply", "--force", "--yes")])
def test_a_file_that_is_invalid_or_cannot_be_kept_is_refused(home, text, command):
    home.session().reach("a.test")
    home.settings(text)
    done = home.run(*command)
    assert done.returncode == 1 and home.settings_file.read_text() == text


def test_a_file_that_changes_while_we_ask_is_refused(home):
    home.settings({})
    process = home.start(
        "init", "--apply", stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    assert process.stderr.read(5) == b"Write"
    home.settings({"model": "m"})
    assert b"changed meanwhile" in process.communicate(b"y\n")[1]
    assert written(home) == {"model": "m"} and home.run("undo", "--yes").returncode == 1


def test_what_the_client_would_drop_is_never_written(home):
    draft = Draft(files.load(home.settings({}), "user"))
    draft.merge("sandbox.enabled", "true")
    with pytest.raises(Refusal):
        applying.apply(draft, "test", lambda *_: None)
    assert written(home) == {} and not (home.claude / "backups").exists()


def test_a_confined_observer_writes_no_settings(home):
    confined = {"env": {"SANDBOX_RUNTIME": "1"}}
    session = home.session()
    session.reach("a.test")
    propose = ("propose", "--from", session.path, "--from", session.debug, "--apply", "--force")
    for command in (APPLY, (*propose, "--yes")):
        done = home.run(*command, **confined)
        assert done.returncode == 2 and "your own terminal" in done.stderr
        assert not home.settings_file.exists()
    assert home.run(*propose, "--yes").returncode == 0
    assert home.run("undo", "--yes", **confined).returncode == 2 and home.settings_file.exists()


@pytest.mark.parametrize(
    ("flags", "is_sandbox"),
    [
        ("--dev-bind / /", False),
        ("--dev-bind / / --unshare-user", False),
        ("--dev-bind / / --ro-bind /usr /usr --unshare-user --unshare-pid --proc /proc", False),
        ("--ro-bind / / --dev /dev", True),
        ("--dev-bind / / --unshare-net", True),
        ("--dev-bind / / --unshare-all --proc /proc", True),
    ],
)
def test_a_container_is_told_from_a_sandbox(home, flags, is_sandbox):
    need_tool("bwrap")
    done = home.run(*APPLY, prefix=["bwrap", *flags.split(), "--bind", home.path, home.path])
    assert done.returncode == (2 if is_sandbox else 0), done.stderr
    assert home.settings_file.exists() != is_sandbox


def test_a_machine_with_no_network_is_no_sandbox(home):
    need_root()
    need_tool("bwrap", "unshare")
    machine = ["unshare", "--net", "--pid", "--fork", "--mount-proc", "sh", "-c", '"$@"; exit', "-"]
    assert home.run(*APPLY, prefix=[*machine, "bwrap", "--dev-bind", "/", "/"]).returncode == 0


def test_init_does_not_deny_a_masked_file(home):
    mask = {"path": "~/.netrc", "mode": "mask", "injectHosts": ["a.test"]}
    home.settings({"sandbox": {"credentials": {"files": [mask]}}})
    assert home.run(*APPLY).returncode == 0
    assert home.settings_file.read_text().count(".netrc") == 1


def test_a_diff_shows_rules_but_no_secret_in_them(home):
    secret = "curl -u me:hunter2 https://a.test"
    home.settings(
        {"permissions": {"deny": [f"Bash({secret})"]}, "sandbox": {"excludedCommands": [secret]}}
    )
    for command in ((*APPLY, "--carve-outs"), ("undo", "--yes")):
        shown = home.run(*command).stdout
        assert "hunter2" not in shown and "Bash(curl -u" in shown and '"curl -u' in shown
        for entry in (
            "Read(~/.ssh/**)",
            "docker *",
            "*.ngrok.io",
            "GH_TOKEN",
            "~/.aws/credentials",
        ):
            assert f'"{entry}"' in shown
    assert home.settings_file.read_text().count("hunter2") == 2


def read_only(home, _):
    home.settings_file.chmod(0o444)


def hard_linked(home, _):
    os.link(home.settings_file, home.path / "dotfile.json")


def repeating(home, _):
    home.settings('{"env": {"A": "1", "A": "2"},' + home.settings_file.read_text()[1:])


def foreign(_, monkeypatch):
    monkeypatch.setattr("os.geteuid", lambda: 54321)


@pytest.mark.parametrize("command", [(*APPLY, "--carve-outs"), ("undo", "--yes")])
@pytest.mark.parametrize(
    ("spoil", "words"),
    [(read_only, "read-only"), (hard_linked, "hard link"), (repeating, '"A" twice'), (foreign, "another user")],
)  # fmt: skip
def test_a_file_that_a_write_would_harm_is_refused(
    home, monkeypatch, capsys, spoil, words, command
):
    home.run(*APPLY)
    spoil(home, monkeypatch)
    before = home.settings_file.read_bytes(), home.settings_file.stat().st_ino
    assert run(command) == 1 and words in capsys.readouterr().err
    assert (home.settings_file.read_bytes(), home.settings_file.stat().st_ino) == before


def test_root_leaves_a_file_to_its_owner(home):
    need_root()
    os.chown(home.settings({}), 54321, 54321)
    os.utime(home.settings_file, (1, 1))
    assert home.run(*APPLY).returncode == 0
    status = home.settings_file.stat()
    assert (status.st_uid, status.st_gid) == (54321, 54321) and status.st_mtime > 1


@pytest.mark.parametrize("spare", [0, 4096, 8192])
@pytest.mark.parametrize("state_too", [True, False])
def test_a_full_disk_is_a_plain_error_and_nothing_is_left(home, spare, state_too):
    need_root()
    need_tool("unshare")
    disk = home.path / "disk"
    disk.mkdir()
    original = json.dumps({"model": "m" * 3000})
    script = f"""mount -t tmpfs -o size={4096 + spare} tmpfs "$1" && cd "$1" || exit 9
        echo {shlex.quote(original)} > settings.json
        "$2" init --apply --yes > /dev/null
        echo $?; find . "$OBSERVER_STATE_DIR/changes" -mindepth 1 ! -path './state*' 2> /dev/null
        cat settings.json"""
    env = home.env | {"CLAUDE_CONFIG_DIR": str(disk)}
    if state_too:
        env["OBSERVER_STATE_DIR"] = str(disk / "state")
    argv = ["unshare", "--mount", "sh", "-c", script, "-", disk, OBSERVER]
    done = subprocess.run(argv, env=env, capture_output=True, text=True)
    assert done.stdout.splitlines() == ["1", "./settings.json", original], done.stderr
    assert "No space left" in done.stderr and "UNOBSERVABLE" not in done.stderr


def test_undo_takes_back_all_that_output_copied(home):
    sandbox = {"allowUnsandboxedCommands": False, "ignoreViolations": {"a.sh": ["/x"]}}
    home.settings({"sandbox": sandbox})
    home.run(*APPLY, "--carve-outs")
    home.session(ago=0).reach("a.test")
    local = home.project / ".claude/settings.local.json"
    home.run("propose", "--output", local, "--scope", "flag", "--yes")
    edited = json.loads(local.read_text()) | {"model": "m"}
    assert {"sandbox": edited["sandbox"]} == home.json("propose")["settings"]
    edited["sandbox"]["excludedCommands"].append("mine *")
    local.write_text(json.dumps(edited))
    assert home.run("undo", "--yes").returncode == 0
    assert json.loads(local.read_text()) == {
        "sandbox": {"excludedCommands": ["mine *"]},
        "model": "m",
    }


def record_as_first_released(home, path, scope, content):
    """Of a new file that had the sandbox switched on."""
    changes = [
        {"action": "create", "key": "sandbox", "value": None, "before": None},
        {"action": "set", "key": "sandbox.enabled", "value": True, "before": None},
    ]
    digests = [hashlib.sha256(raw).hexdigest() for raw in (b"", content)]
    record = {"command": "propose", "path": str(path), "scope": scope, "backup": None}
    record |= {"digests": digests, "changes": changes}
    home.file("state/changes/000001-1798891200.json", json.dumps(record))


@pytest.mark.parametrize("edited", [True, False])
def test_a_record_of_the_first_release_is_undone(home, edited):
    settings = {"sandbox": {"enabled": True, "excludedCommands": ["docker *"]}}
    local = home.settings(settings, "settings.local.json")
    record_as_first_released(home, local, "flag", local.read_bytes())
    if edited:
        local.write_text(json.dumps(settings | {"model": "m"}))
    assert home.run("undo", "--yes").returncode == 0
    assert json.loads(local.read_text()) == {"model": "m"} if edited else not local.exists()


@pytest.mark.parametrize("released", [True, False])
def test_undo_keeps_to_its_profile(home, released):
    work = {"env": {"CLAUDE_CONFIG_DIR": str(home.path / "work")}}
    home.run(*APPLY, **work)
    theirs = home.path / "work/settings.json"
    if released:
        next((home.state / "changes").iterdir()).unlink()
        record_as_first_released(home, theirs, "user", theirs.read_bytes())
    done = home.run("undo", "--yes")
    assert done.returncode == 1 and f"CLAUDE_CONFIG_DIR={theirs.parent}" in done.stderr
    home.run(*APPLY)
    assert theirs.exists() and home.run("undo", "--yes", **work).returncode == 0
    assert home.settings_file.exists() and not theirs.exists()
