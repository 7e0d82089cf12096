import json
import subprocess

import pytest

from observer.errors import Refusal
from observer.policy import editing, files

APPLY = ("init", "--apply", "--yes")


def written(home):
    return json.loads(home.settings_file.read_bytes())


def test_init_only_shows_unless_told_to_apply(home):
    done = home.run("init")
    assert '+    "enabled": true' in done.stdout and "git add -A" in done.stdout
    assert "run -- claude'" in done.stdout and not home.settings_file.exists()
    assert home.run("init", "--apply").returncode == 1 and not home.settings_file.exists()


def test_stage_one(home):
    assert home.run(*APPLY).returncode == 0
    sandbox = written(home)["sandbox"]
    assert sandbox["enabled"] and sandbox["autoAllowBashIfSandboxed"]
    assert set(sandbox["network"]) == {"deniedDomains"} and "excludedCommands" not in sandbox
    assert len(sandbox["network"]["deniedDomains"]) == 20
    assert sandbox["filesystem"]["denyWrite"] == ["~/state", "~/config.toml"]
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
    assert list(written(home)) == ["z", "env", "a", "sandbox", "permissions"]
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
    file = files.load(home.settings({}), "user")
    with pytest.raises(Refusal):
        editing.replace(file, b'{"sandbox": {"enabled": "true"}}')
    assert written(home) == {}


def test_a_confined_observer_writes_no_settings(home):
    assert home.run(*APPLY, env={"SANDBOX_RUNTIME": "1"}).returncode == 2
    assert not home.settings_file.exists()
