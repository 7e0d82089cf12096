import json
import shlex

import pytest

from observer.agents import registry
from observer.agents.settings import SettingsFile
from observer.grants.types import Exclusion, Host, WritePath
from tests.support.transcripts import POLICY

ON = {"sandbox": {"enabled": True}}
MASK = {"name": "KEY", "mode": "mask"}


def on(**keys):
    return {"sandbox": {"enabled": True} | keys}


def deny_writes(home, *names, ago=300, policy=POLICY):
    session = home.session(cwd=home.project, ago=ago, policy=policy)
    for name in names:
        output = f"tool: cannot create '{home.path / name}': Read-only file system"
        session.bash("tool", output, True)


def sandbox(home):
    return json.loads(home.settings_file.read_text())["sandbox"]


def writable(home):
    return sandbox(home).get("filesystem", {}).get("allowWrite", [])


def tree(home):
    """All of the home but observer's own records and backups."""
    paths = (path for path in home.path.rglob("*") if not path.is_relative_to(home.state))
    return {
        path: path.is_file() and path.read_bytes() for path in paths if "backups" not in path.parts
    }


def commands(home, *arguments):
    denials = home.report(*arguments)["denials"]
    return [shlex.split(d["remedy"].split("`")[1])[1:] for d in denials if d["fixable"]]


def test_it_shows_the_risk_asks_applies_and_is_undone(home):
    home.settings(ON)
    deny_writes(home, "data/out/a.txt")
    home.session().refuse("api.test:8443")
    start = tree(home)
    declined = home.run("fix", "~/data/out", "api.test", input="n\n")
    assert declined.returncode == 1 and tree(home) == start
    shown = " ".join(declined.stdout.split())
    assert WritePath.risk in shown and Host.risk in shown and '+ "~/data/out"' in shown
    assert home.run("fix", "~/data/out", "api.test", input="y\n").returncode == 0
    assert sandbox(home)["network"] == {"allowedDomains": ["api.test:8443"]}
    assert writable(home) == ["~/data/out"] and (home.path / "data/out").is_dir()
    assert commands(home) == []
    again = home.run("fix", "~/data/out", "api.test", "--yes")
    assert again.returncode == 0 and "Nothing to do" in again.stdout
    assert home.run("fix", "~", "--yes").returncode == 1
    assert home.run("undo", "--yes").returncode == 0 and tree(home) == start


def test_with_no_target_it_opens_nothing_of_the_users(home):
    home.settings(on(filesystem={"allowWrite": ["~/exports", "~/.local/bin"]}))
    home.settings(on(filesystem={"allowWrite": ["~/theirs"]}), "settings.json")
    deny_writes(home, "data/a", ".cache/uv/a", "exports/a", ".local/bin/a", "theirs/a")
    home.session().refuse("api.test")
    start = tree(home)
    done = home.run("fix", "--yes")
    assert done.returncode == 0, done.stderr
    *before, cache = writable(home)
    assert before == ["~/exports", "~/.local/bin"] and cache.startswith("~/.cache/observer")
    assert "network" not in sandbox(home)
    made = [name for name in ("exports", "data", "theirs", ".local/bin") if (home.path / name).exists()]  # fmt: skip
    assert made == ["exports"]
    assert sorted(commands(home)) == [["fix", "api.test"], ["fix", "~/data"], ["fix", "~/theirs"]]
    assert "observer fix ~/data\n" in done.stdout
    assert home.run("undo", "--yes").returncode == 0 and tree(home) == start


@pytest.mark.parametrize("name", ["it is $(a b)/x", "data/db/index.lock", ".config/tool"])
@pytest.mark.parametrize("days", [0, 20])
def test_the_command_in_the_report_works_as_printed(home, name, days):
    home.settings(ON)
    deny_writes(home, name, ago=300 + days * 86400)
    (command,) = commands(home, "--window", "30d")
    assert home.run(*command, "--yes").returncode == 0
    assert writable(home) == [command[1]] and (home.path / command[1][2:]).is_dir()


@pytest.mark.parametrize(
    ("target", "granted"),
    [
        ("~/data/out/new.txt", "~/data/out"),
        ("~/data/out/old.txt", "~/data/out/old.txt"),
        ("~/data/", "~/data"),
        ("{home}//data/./out", "~/data/out"),
        ("~/link", "~/elsewhere"),
        ("~/data/run-20240101/a.txt", "~/data/run-20240101"),
    ],
)
def test_a_target_is_a_shown_path_or_a_directory_above_it(home, target, granted):
    home.settings(ON)
    home.file("data/out/old.txt", "kept")
    home.file("data/run-20240101/b.txt", "")
    (home.path / "link").symlink_to(home.file("elsewhere/b", "").parent)
    deny_writes(home, "data/out/new.txt", "data/out/old.txt", "link/a", "data/run-20240101/a.txt")
    assert home.run("fix", target.format(home=home.path), "--yes").returncode == 0
    assert writable(home) == [granted]


# What was refused, and the target that must not open it.
CLOSED = [
    (".ssh/authorized_keys", "~/.ssh"), (".SSH/a", "~/.SSH"), (".aws/sso/a", "~/.aws/sso"),
    (".docker/buildx/a", "~/.docker"), (".config/tool/a", "~/.config"), ("data/a", "~"),
    ("data/a", "/"), (".local/bin/a", "~/.local/bin"), (".LOCAL/Bin/a", "~/.LOCAL/Bin"),
    (".bashrc", "~/.bashrc"), (".config/systemd/user/a", "~/.config/systemd/user"),
    (".claude/a/b", "~/.claude/a"), ("state/a/b", "~/state/a"), ("go/pkg/mod/a", "~/go"),
    (".cache/uv/a", "~/.cache/uv"), (".cache/uv/a", "~/.cache/uv/a"), (".npm/_npx/a", "~/.npm"),
    (".cache/pre-commit/a", "~/.cache/pre-commit"), (".yarn/berry/cache/a", "~/.yarn/berry"),
    ("keys/a", "~/keys"), ("away/a", "~/away"), (".local/lib/a/b", "~/.local/lib/a"), ("tools/a", "~/tools"), ("data/a", "~/data/../.ssh"),
    ("data/a", "~/data/../data"), ("data/a", "~/d*"), ("data/a", "~/data/**"), ("d*/a", "~/d*"),
    ("work/out/a", "~/work"), ("work/app/.git/objects/a", "~/work/app/.git/objects"),
    ("site/out/a", "~/site"), ("vault/out/a", "~/vault"), ("hidden/a", "~/hidden"),
    ("frozen/a", "~/frozen"), ("data/a", "~/other"), ("data/a", "~/dat"), ("data/a", ""),
]  # fmt: skip


@pytest.mark.parametrize(("refused", "target"), CLOSED)
def test_no_target_opens_a_credential_or_code_that_runs_later(home, refused, target):
    files = {"denyRead": ["~/hidden"], "denyWrite": ["~/frozen"]}
    token = {"path": "~/vault/token", "mode": "deny"}
    home.settings(on(filesystem=files, credentials={"files": [token]}))
    (home.path / "keys").symlink_to(".ssh")
    (home.path / "tools").symlink_to(".local/bin")
    (home.path / "away").symlink_to("work")
    home.file("work/app/.git/HEAD", "")
    home.file("site/conf/.env", "")
    deny_writes(home, refused, "fine/a")
    start = tree(home)
    done = home.run("fix", "--yes", "~/fine", target)
    assert (done.returncode, tree(home)) == (1, start), done.stdout
    assert "nothing was changed" in done.stderr


@pytest.mark.parametrize(
    "target",
    ["x.bad.test", "X.BAD.test:443", "pastebin.com", "169.254.169.254", "*.test", "*", "localhost", "unseen.test", "https://good.test", "good.test:22", "direct.test"],
)  # fmt: skip
def test_no_target_opens_a_host_that_is_denied_or_was_not_refused(home, target):
    home.settings(on(network={"deniedDomains": ["*.bad.test"]}))
    session = home.session()
    session.refuse("x.bad.test", "pastebin.com", "169.254.169.254:80", "localhost:80", "good.test")
    session.bash("psql", "connect to host direct.test port 5432: Network is unreachable", True)
    start = tree(home)
    assert (home.run("fix", target, "--yes").returncode, tree(home)) == (1, start)
    assert commands(home) == [["fix", "good.test"]]


def test_a_path_that_a_longer_window_folds_can_still_be_named(home):
    home.settings(ON)
    deny_writes(home, *(f"data/{name}/out.txt" for name in "bcdef"), ago=86400)
    deny_writes(home, "data/a/out.txt")
    (command,) = commands(home)
    assert home.run(*command, "--yes").returncode == 0
    assert writable(home) == ["~/data/a"]


def test_a_host_is_not_offered_to_an_ssh_that_cannot_log_in(home):
    home.settings(on(filesystem={"denyRead": ["~/.ssh"]}))
    home.session().bash("git fetch", failed=True, refused=["git.test:22"])
    (denial,) = home.report()["denials"]
    assert not denial["fixable"] and "HTTPS" in denial["remedy"]


def test_caches_that_are_set_up_are_not_offered_again(home):
    home.settings(ON)
    deny_writes(home, ".cache/uv/a")
    assert commands(home) == [["fix"]] and home.run("fix", "--yes").returncode == 0
    (denial,) = home.report()["denials"]
    assert not denial["fixable"] and "already set up" in denial["remedy"]


def test_a_suspect_widens_nothing(home):
    home.settings(ON)
    home.session(cwd=home.project).bash(f"mkdir {home.path}/data 2>/dev/null", "", True)
    assert home.report()["suspects"]
    assert home.run("fix", "~/data", "--yes").returncode == 2 and sandbox(home) == ON["sandbox"]


def test_a_mask_with_no_hosts_of_its_own_stops_a_host_and_no_path(home):
    home.settings(on(credentials={"envVars": [MASK]}))
    home.session().refuse("api.test")
    deny_writes(home, "data/a")
    done = home.run("fix", "api.test", "--yes")
    assert done.returncode == 1 and "injectHosts" in done.stderr
    assert commands(home) == [["fix", "~/data"]]


def test_it_does_not_run_inside_a_sandbox_nor_on_broken_settings(home):
    home.session().refuse("api.test")
    assert home.run("fix", "api.test", "--yes", env={"SANDBOX_RUNTIME": "1"}).returncode == 2
    assert not home.settings_file.exists()
    home.settings("{broken")
    assert home.run("fix", "api.test", "--yes").returncode == 1
    assert home.settings_file.read_text() == "{broken"


def test_blindness_is_not_nothing_to_fix(home):
    (home.claude / "projects").rmdir()
    done = home.run("fix", "--yes")
    assert done.returncode == 2 and "UNOBSERVABLE" in done.stderr and not done.stdout


@pytest.mark.parametrize(
    ("managed", "stopped"),
    [
        ({}, []),
        ({"enabled": False}, [Host, WritePath, Exclusion]),
        ({"network": {"allowManagedDomainsOnly": True}}, [Host]),
        ({"allowManagedExcludedCommandsOnly": True}, [Exclusion]),
    ],
)
def test_managed_settings_stop_the_grants_that_they_would_ignore(tmp_path, managed, stopped):
    agent = registry.get()
    file = SettingsFile(agent.name, "managed", tmp_path / "m.json", tmp_path)
    files = [agent.files.parse(file, json.dumps({"sandbox": managed}).encode())]
    kinds = (Host, WritePath, Exclusion)
    assert [kind for kind in kinds if any(agent.grants.obstacles(files, kind("a")))] == stopped
