"""`observer-claude` finds the right client, in each way that it is called."""

import subprocess
from pathlib import Path

import pytest

from tests.support.home import OBSERVER

LAUNCHER = str(Path(OBSERVER).with_name("observer-claude"))


def script(home, name, body=None):
    path = home.file(name, "#!/bin/sh\n" + (body or f'echo "{name} $SRT_DEBUG $*"'))
    path.chmod(0o755)
    return path


def launch(home, *arguments, path=("bin",), program=LAUNCHER, cwd=None):
    directories = [name if name in ("", ".") else str(home.path / name) for name in path]
    env = home.env | {"PATH": ":".join(directories)}
    argv = [program, *map(str, arguments)]
    options = {"capture_output": True, "text": True, "timeout": 30, "stdin": subprocess.DEVNULL}
    return subprocess.run(argv, env=env, cwd=cwd or home.project, **options)


def test_arguments_alone_go_to_the_client_on_path(home):
    script(home, "bin/claude")
    assert launch(home).stdout == "bin/claude 1 \n"
    assert launch(home, "--help", "--", "a b").stdout == "bin/claude 1 --help -- a b\n"


@pytest.mark.parametrize("name", ["editor/native-binary/claude", "share/claude/versions/2.1.358"])
def test_an_editor_names_its_own_client(home, name):
    script(home, "bin/claude")
    assert launch(home, script(home, name), "--verbose").stdout == f"{name} 1 --verbose\n"


def test_a_prompt_that_is_a_path_is_not_run(home):
    script(home, "bin/claude")
    script(home, "project/claude")
    for prompt in (script(home, "claude-work/deploy.sh"), "./claude", "claude", "/gone/claude"):
        assert launch(home, prompt).stdout == f"bin/claude 1 {prompt}\n"


@pytest.mark.parametrize("entry", ["", ".", "project", "project/node_modules/.bin", "linked"])
@pytest.mark.parametrize("directory", ["project", "project/src"])
def test_a_client_in_the_project_is_not_run(home, entry, directory):
    for name in ("bin", "project", "project/src", "project/node_modules/.bin"):
        script(home, f"{name}/claude")
    (home.path / "linked").symlink_to(home.project)
    assert launch(home, path=[entry, "bin"], cwd=home.path / directory).stdout == "bin/claude 1 \n"
    done = launch(home, path=[entry], cwd=home.path / directory)
    assert (done.returncode, done.stdout) == (127, "") and "no `claude`" in done.stderr


def test_the_home_directory_is_no_project(home):
    script(home, ".local/bin/claude")
    assert launch(home, cwd=home.path).stdout == ".local/bin/claude 1 \n"


@pytest.mark.parametrize(
    "shim", ["link", f"exec '{LAUNCHER}' \"$@\"", f"'{LAUNCHER}' \"$@\"; exit"]
)
def test_it_does_not_call_itself_in_a_loop(home, shim):
    script(home, "bin/claude")
    first = script(home, "shims/claude", shim)
    if shim == "link":
        first.unlink()
        first.symlink_to(LAUNCHER)
    for arguments in (["x"], [first, "x"]):
        assert launch(home, *arguments, path=["shims", "bin"]).stdout == "bin/claude 1 x\n"
    assert launch(home, "x", path=["shims", "bin"], program=first).stdout == "bin/claude 1 x\n"
    assert launch(home, path=["shims"]).returncode == 127


def test_a_command_of_the_client_can_start_another(home):
    nested = f"CLAUDE_CODE_SESSION_ID=one exec '{LAUNCHER}' inner"
    script(home, "bin/claude", f'[ "$1" = inner ] && echo inner || {nested}')
    assert launch(home).stdout == "inner\n"
