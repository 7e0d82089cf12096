"""What `init` sets up beside the settings, with real shells and git but no client."""

import json
import os
import subprocess
import tomllib

import pytest

from observer.agents import registry
from observer.agents.drafts import Draft
from observer.changes import applying
from observer.setup import caches, copies
from tests.support.needs import need_tool

APPLY = ("init", "--apply", "--yes")
SECRET = "s3Kr9xQ2vB7mZ4pL"


def tree(home):
    paths = (p for p in home.path.rglob("*") if not {"state", "backups"} & set(p.parts))
    return {path: path.is_file() and path.read_bytes() for path in paths}


def hook(home, event):
    """Run our hook as the client does, and give what it left for the commands."""
    command = json.loads(home.settings_file.read_bytes())["hooks"][event][-1]["hooks"][0]["command"]
    left = home.file("left.sh", "")
    env = home.env | {"CLAUDE_ENV_FILE": str(left)}
    subprocess.run(["sh", "-c", command], env=env, cwd=home.project, check=True)
    return left.read_text()


def variables(home, cwd=None, **env):
    script = f"set -eu\n{hook(home, 'SessionStart')}env -0"
    env = home.env | {"SANDBOX_RUNTIME": "1"} | env
    listed = subprocess.check_output(["bash", "-c", script], env=env, cwd=cwd or home.project)
    return dict(item.split("=", 1) for item in listed.decode().split("\0") if item)


def cache():
    return caches.directory(registry.get())


def own():
    return caches.scripts_dir(registry.get())


def said(home, *options, **env):
    return " ".join(home.run("init", *options, env=env).stdout.split())


def test_the_set_up_is_added_once_and_taken_back_whole(home):
    agent, start = registry.get(), tree(home)

    def add():
        draft = Draft(agent.files.load(agent.files.user_path(), "user"))
        caches.add_to(draft)
        applying.apply(draft, "test", lambda *_: None)

    assert not caches.is_set_up(agent)
    add()
    first = tree(home)
    add()
    assert caches.is_set_up(agent) and tree(home) == first
    assert {path.stat().st_mode & 0o077 for path in (cache(), own(), *own().iterdir())} == {0}
    (cache() / "downloaded").write_text("x")
    applying.undo(agent, lambda *_: None)
    assert tree(home) == start and not caches.is_set_up(agent)


def test_the_first_stage_one_is_upgraded_and_undo_returns_to_it(home):
    agent = registry.get()
    first = agent.stages.stage_one(agent.files.load(home.settings_file, "user"), False)
    applying.apply(first, "init", lambda *_: None)
    start = tree(home)
    assert "hooks.SessionStart" in home.run(*APPLY).stdout and caches.is_set_up(agent)
    assert "already has" in home.run(*APPLY).stdout
    home.run("undo", "--yes")
    assert tree(home) == start


def test_a_directory_alone_is_asked_about_and_undone(home):
    agent, asked = registry.get(), []
    draft = Draft(agent.files.load(home.settings('{"model":  "m"}'), "user"))
    draft.directories.append(home.path / "a/b")
    start = tree(home)
    applying.apply(draft, "test", lambda _, lines: asked.extend(lines))
    assert asked == ["+ directory ~/a/b"] and (home.path / "a/b").is_dir()
    applying.undo(agent, lambda *_: None)
    assert tree(home) == start


def test_variables_apply_only_in_the_sandbox_whatever_the_paths(home):
    odd = home.path / 'it\'s a $(cache) "x"'
    home.env["CLAUDE_CONFIG_DIR"] = str(home.path / "o'dd $HOME")
    home.settings_file = home.path / "o'dd $HOME/settings.json"
    assert home.run(*APPLY, env={"XDG_CACHE_HOME": str(odd)}).returncode == 0
    assert "already has" in home.run(*APPLY).stdout
    hook(home, "PreToolUse")
    inside = variables(home, HTTPS_PROXY="http://u:p@localhost:1")
    for name in ("UV_CACHE_DIR", "npm_config_cache", "CARGO_HOME", "GOMODCACHE", "XDG_CACHE_HOME"):
        assert inside[name].startswith(f"{odd}/observer-claude-")
    assert inside["YARN_HTTPS_PROXY"] == "http://u:p@localhost:1"
    assert os.path.isfile(inside["NPM_CONFIG_USERCONFIG"])
    outside = variables(home, SANDBOX_RUNTIME="")
    assert outside.keys() - home.env.keys() <= {"SANDBOX_RUNTIME", "PWD", "SHLVL", "_"}


def test_what_is_installed_or_chosen_is_not_lost(home):
    for name in (".cache/ms-playwright/a", ".cargo/bin/a", "go/bin/a", ".cargo/config.toml"):
        home.file(name, "")
    home.run(*APPLY)
    chosen = {"UV_CACHE_DIR": str(home.project / "new/uv"), "NPM_CONFIG_USERCONFIG": "/own"}
    inside = variables(home, cwd="/", **chosen)
    assert inside.items() >= chosen.items()
    assert inside["PLAYWRIGHT_BROWSERS_PATH"] == str(home.path / ".cache/ms-playwright")
    assert os.path.samefile(f"{inside['GOPATH']}/bin", home.path / "go/bin")
    for name in ("bin", "config.toml"):
        assert os.path.samefile(f"{inside['CARGO_HOME']}/{name}", home.path / ".cargo" / name)


@pytest.mark.parametrize("lost", ["npmrc", "env.sh"])
def test_without_our_files_npm_has_no_registry(home, lost):
    home.run(*APPLY)
    (own() / lost).unlink()
    assert variables(home)["npm_config_registry"].endswith(".invalid/")


def test_a_copy_follows_a_file_that_is_swapped_for_an_older_one(home):
    older = home.file("older", "registry=https://b.test/\n")
    home.file(".npmrc", "registry=https://a.test/\n")
    home.file("project/observer/__init__.py", "raise SystemExit('the project was imported')")
    home.run(*APPLY)
    hook(home, "PreToolUse")
    older.replace(home.path / ".npmrc")
    hook(home, "PreToolUse")
    assert (own() / "npmrc").read_text() == "registry=https://b.test/\n"


def test_bun_is_stopped_from_taking_its_default_registry(home):
    home.file("bin/bun", "#!/bin/sh\necho ran").chmod(0o755)
    home.file(".npmrc", "registry=https://a.test/\n")
    home.env["PATH"] += f":{home.path}/bin"
    assert "bun and deno" in said(home, "--apply", "--yes")
    (home.path / ".npmrc").unlink()
    script = hook(home, "SessionStart") + "bun test; bun add x || echo stopped; touch .npmrc; bun i"
    env = home.env | {"SANDBOX_RUNTIME": "1"}
    done = subprocess.check_output(["bash", "-c", script], env=env, cwd=home.project)
    assert done.split() == [b"ran", b"stopped", b"ran"]


@pytest.mark.parametrize(
    ("line", "copied"),
    [
        ("registry=https://npm.test/api/npm/npm-virtual/", "same"),
        ("@corp:registry=https://npm.test:8443/Org/_packaging/MyFeed@Local/npm/registry/", "same"),
        ("@corp:registry=https://git.test/api/v4/projects/12345678/packages/npm/", "same"),
        ("registry=${REGISTRY}", "same"),
        ("ignore-scripts=true", "same"),
        ("min-release-age=7", "same"),
        ('registry = "https://npm.test/" ', "registry=https://npm.test/"),
        (f"registry=https://npm.test/ ; {SECRET}", "registry=https://npm.test/"),
        (f"registry=https://me:{SECRET}@npm.test/", "registry=https://npm.test/"),
        (f"registry=https://me:a@{SECRET}@npm.test/", "registry=https://npm.test/"),
        (f"registry=https://npm.test/?key={SECRET}", "registry=https://npm.test/"),
        (
            f"registry=https://npm.test/{SECRET}/me/",
            f"registry=https://npm.test/{copies.HIDDEN}/me/",
        ),
        ("registry=https://npm.test/${NPM_TOKEN}/", f"registry=https://npm.test/{copies.HIDDEN}/"),
        (f"registry=https://me:12/{SECRET}@npm.test/", f"registry={copies.NOWHERE}"),
        (f"registry=https://{SECRET}/x@npm.test/", f"registry={copies.NOWHERE}"),
        (f"registry={SECRET}", f"registry={copies.NOWHERE}"),
        (f"//npm.test/:_authToken={SECRET}", ""),
        (f"_auth={SECRET}", ""),
        (f"unheard-of={SECRET}", ""),
        (f"https-proxy=http://me:{SECRET}@proxy.test", ""),
        (f"# {SECRET}", ""),
        ("tokenalone", ""),
        ("[section]\nregistry=https://npm.test/", ""),
    ],
)
def test_the_copy_of_npmrc(home, line, copied):
    home.file(".npmrc", f"{line}\r\n")
    assert copies.current()["npmrc"].decode().strip() == (line if copied == "same" else copied)


def test_the_copy_of_cargos_config_has_only_its_sources(home):
    home.file(
        ".cargo/config.toml",
        f"""
        env.KEY = "{SECRET}"
        registry = {{ default = "a.b", token = "{SECRET}" }}
        registries."a.b" = {{ index = "sparse+https://me:{SECRET}@c.test/", token = "{SECRET}" }}
        source = {{ crates-io.replace-with = "v", v.directory = "vendor" }}
        """,
    )
    assert tomllib.loads(copies.current()["config.toml"].decode()) == {
        "registry": {"default": "a.b"},
        "registries": {"a.b": {"index": "sparse+https://c.test/"}},
        "source": {"crates-io": {"replace-with": "v"}, "v": {"directory": f"{home.path}/vendor"}},
    }
    home.file(".cargo/config.toml", "[source")
    with pytest.raises(tomllib.TOMLDecodeError):
        tomllib.loads(copies.current()["config.toml"].decode())


def test_emptying_the_cache_follows_no_link(home):
    home.run(*APPLY)
    precious = home.file("precious/file", "x" * 100_000)
    precious.parent.chmod(0o555)
    (cache() / "go/locked").mkdir(parents=True)
    (cache() / "go/locked/file").write_bytes(os.urandom(20_000))
    for link in ("link", "go/locked/link"):
        (cache() / link).symlink_to(precious.parent)
    (cache() / "go/locked").chmod(0o555)
    assert 20_000 <= home.json("status")["cache"]["bytes"] < 100_000
    assert home.run("purge", "--cache").returncode == 1 and any(cache().iterdir())
    assert home.run("purge", "--cache", "--yes").returncode == 0 and not any(cache().iterdir())
    for command in (("purge", "--cache"), ("init", "--apply"), ("undo",)):
        cache().rmdir()
        cache().symlink_to(precious.parent)
        assert home.run(*command, "--yes").returncode == 0 and not cache().is_symlink()
    assert precious.exists() and precious.parent.stat().st_mode & 0o777 == 0o555


def test_a_link_in_the_cache_does_not_lead_our_script_into_a_project(home):
    source = home.file("project/src/main.go", "")
    home.file("go/src/a", "")
    home.run(*APPLY)
    (cache() / "gopath").symlink_to(home.project)
    assert os.path.exists(f"{variables(home)['GOPATH']}/src/a") and source.exists()


def test_a_cache_in_an_unsafe_place_is_refused(home):
    done = home.run(*APPLY, env={"XDG_CACHE_HOME": str(home.path / ".local/bin")})
    assert done.returncode == 1 and not home.settings_file.exists()


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        (".ssh/id_ed25519", "", "git over ssh"),
        (".gitconfig", "[commit]\ngpgSign = true", "Signing fails"),
        ("bin/docker", "", "Docker fails"),
        ("bin/psql", "", "on localhost is out of reach"),
        ("bin/gh", "", "`gh` loses"),
        (".npmrc", f"//npm.test/:_authToken={SECRET}", "needs your npm token"),
        (".npmrc", f"unheard-of={SECRET}", "harmless: unheard-of."),
        (".cargo/credentials.toml", f'token = "{SECRET}"', "Read(~/.cargo/credentials.toml)"),
        (".git-credentials", f"https://me:{SECRET}@a.test", "Read(~/.git-credentials)"),
        (".config/git/credentials", f"https://{SECRET}@a.test", "git loses its stored logins"),
        (".config/gh/hosts.yml", f"oauth_token: {SECRET}", "Read(~/.config/gh/hosts.yml)"),
        (".pypirc", f"password = {SECRET}", "`twine upload` and `gem push` lose"),
        (".yarnrc.yml", f"npmAuthToken: {SECRET}", "a token in ~/.yarnrc.yml"),
    ],
)
def test_init_speaks_only_of_what_this_user_has(home, name, content, words):
    home.file("bin/.keep", "")
    (home.path / "bin/git").symlink_to("/usr/bin/git")
    path = str(home.path / "bin")
    assert words not in said(home, PATH=path)
    home.file(name, content).chmod(0o700)
    text = said(home, PATH=path)
    assert words in text and SECRET not in text


def test_init_tries_to_start_a_sandbox(home):
    need_tool("bwrap", "socat")
    home.file("bin/bwrap", "#!/bin/sh\necho 'bwrap: no permission' >&2; exit 1").chmod(0o755)
    assert "cannot start" not in said(home)
    path = f"{home.path}/bin:{home.env['PATH']}"
    assert "cannot start here: bwrap: no permission" in said(home, PATH=path)


def test_the_users_own_hooks_and_env_file_stay(home):
    theirs = {"hooks": [{"type": "command", "command": f"echo {SECRET}"}]}
    env = {"CLAUDE_ENV_FILE": "/mine.sh"}
    home.settings({"env": env, "hooks": {"SessionStart": [theirs]}})
    assert SECRET not in home.run(*APPLY).stdout
    written = json.loads(home.settings_file.read_bytes())
    assert written["env"] == env and written["hooks"]["SessionStart"][0] == theirs
    home.settings({"env": env, "disableAllHooks": True})
    assert "to your own CLAUDE_ENV_FILE" in said(home, "--apply", "--yes")
    assert json.loads(home.settings_file.read_bytes())["env"] == env


@pytest.mark.parametrize(
    ("options", "answers", "left_out"),
    [
        (["--yes"], "", False),
        (["--yes", "--without-kernel-logs"], "", True),
        ([], "y\ny\n", True),
        ([], "y\nn\n", False),
        ([], "y\n", False),
    ],
)
def test_unreadable_kernel_logs_are_left_out_only_when_the_user_says_so(
    home, options, answers, left_out
):
    empty = home.file("journal/.keep", "").parent
    home.file("audit/audit.log/.keep", "")
    home.configure(
        "[[ignore]]\ntarget = 'x'\n", audit_log=home.path / "audit/audit.log", journal_dir=empty
    )
    home.session().bash("true")
    config = home.config.read_text()
    done = home.run("init", "--apply", *options, input=answers)
    assert done.returncode == 0 and "Kernel logs that you cannot read" in done.stdout
    assert home.config.read_text() == ('sources = ["claude"]\n' if left_out else "") + config
    assert ("UNOBSERVABLE" in done.stderr) != left_out
    assert (home.report()["status"] == "ok") == left_out
    home.run("undo", "--yes")
    assert home.config.read_text() == config and not home.settings_file.exists()
