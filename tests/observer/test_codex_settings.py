"""Codex's settings: what they come to, how they are edited, and what `doctor` finds."""

import os
import subprocess
import tomllib

import pytest

from observer.agents import registry
from observer.agents.codex import profile as places
from observer.agents.lint import Subject
from observer.changes import applying
from observer.errors import Refusal
from observer.grants.safety import danger
from observer.grants.types import Host, WritePath
from tests.support import codex_settings as given
from tests.support.codex_settings import (
    MANAGED,
    OLDER,
    PROJECT,
    REQUIRED,
    RULES,
    TRUST,
    USER,
    profile,
)

CODEX = registry.get("codex")
INIT = ("init", "--agent", "codex", "--apply", "--yes")
FULL_ACCESS = 'sandbox_mode = "danger-full-access"'
STAR = '"*" = "allow"'


@pytest.fixture
def put(home, monkeypatch):
    monkeypatch.setattr(places, "managed_dir", lambda: home.path / "etc")
    home.configure(sources=["codex"])
    (home.path / ".codex/sessions").mkdir(parents=True)
    return lambda files: given.put_all(files, home.path, home.project)


def opened(home, monkeypatch):
    """The words for all that is open in the project. `~` must not lie in /tmp, which is writable."""
    with monkeypatch.context() as patch:
        patch.setenv("CODEX_HOME", str(home.path / ".codex"))
        patch.setenv("HOME", "/home/somebody")
        policy = CODEX.policy_in(home.project)
        if "does not start" in (policy.standing().why or ""):
            return given.STOPS
        rulings = {host: policy.judge_host(host, 80) for host in given.HOSTS}
        for word, path in (given.WRITES | given.READS).items():
            path = path.format(project=home.project).replace("~", "/home/somebody")
            rulings[word] = policy.judge_path(path, word in given.WRITES)
    return " ".join(word for word, ruling in rulings.items() if ruling.verdict == "allow")


def user_file():
    return CODEX.files.load(CODEX.files.user_path(), "user")


def write(draft):
    applying.apply(draft, "test", lambda *_: None)


@pytest.mark.parametrize("name", given.CASES)
def test_the_model_agrees_with_codex(name, put, home, monkeypatch):
    files, expected = given.CASES[name]
    put(files)
    assert opened(home, monkeypatch) == expected


@pytest.mark.parametrize(
    ("command", "leaves"),
    [
        ("touch /x", True),
        ("/usr/bin/touch /x", True),
        ("touch 'a b' | mkdir c", True),
        ("touch /x && echo done", False),
        ("touch ~/x", False),
        ("A=1 touch /x", False),
        ("touch /x > /dev/null", False),
        ("env touch /x", False),
    ],
)
def test_an_allow_rule_takes_plain_commands_out_unless_a_path_is_hidden(command, leaves, put):
    put({RULES: '# mine\nprefix_rule(\n  pattern=[["touch", "mkdir"]],\n)'})
    assert CODEX.policy_in(None).place(command).leaves is leaves
    put({USER: profile(files='"~/secret" = "deny"')})
    assert not CODEX.policy_in(None).place(command).leaves


# Each is a config.toml, and the hosts that stage 1 leaves open.
STARTS = {
    "default, trusted": ("# mine\nmodel = 'x' # why\n" + TRUST, given.ALL_HOSTS),
    "default, untrusted": ("", ""),
    "read-only": ('sandbox_mode = "read-only"\n' + TRUST, given.ALL_HOSTS),
    "built-in": ('default_permissions = ":workspace"', given.ALL_HOSTS),
    "older": (OLDER + 'writable_roots = ["~/data"]\n[features]\nnetwork_proxy = true # on\nother = true\n', ""),
    "older, offline": ('sandbox_mode = "workspace-write"\n[features]\nnetwork_proxy = false\nother = true\n', given.ALL_HOSTS),
    "a deny": (profile('"b.test" = "deny"', '"~/secret" = "deny"', network=""), "a.test x.y.a.test"),
    "strict": (profile(), "a.test"),
    "strict and empty": (profile(""), ""),
    "list without proxy": (profile(features=""), "a.test"),
    "inherited star": (profile("", extends="p") + f'[permissions.p]\nextends = ":workspace"\nnetwork.domains = {{{STAR}}}', given.ALL_HOSTS),
    "dotted": ('default_permissions = "a.b"\nfeatures.x = true\npermissions."a.b".extends = ":workspace"\nmodel = "x"\n[tui]\na = 1\n', given.ALL_HOSTS),
    "all dotted": ('default_permissions = "w"\n[permissions]\nw.extends = ":workspace"\nw.network.domains."a.test" = "deny"\n', "b.test x.y.a.test"),
    "inline": ('default_permissions = "w"\npermissions = {w = {extends = ":workspace"}}\nfeatures = {x = true}', given.ALL_HOSTS),
    "scattered": ('default_permissions = "w"\n[permissions.w]\nextends = ":workspace"\n[tui]\na = 1\n[permissions.w.network]\n# none\n[[hooks.Stop]]\nb = 2\n[permissions.z]\n', given.ALL_HOSTS),
    "windows": ("\ufeff" + profile("", network="").replace("\n", "\r\n"), given.ALL_HOSTS),
}  # fmt: skip


@pytest.mark.parametrize("name", STARTS)
def test_the_stages_change_only_hosts_and_undo_restores_the_bytes(name, put, home, monkeypatch):
    text, hosts = STARTS[name]
    put({USER: text})
    original = user_file().raw
    paths = [word for word in opened(home, monkeypatch).split() if word not in given.HOSTS]
    write(CODEX.stages.stage_one(user_file(), False))
    assert opened(home, monkeypatch).split() == hosts.split() + paths
    assert CODEX.stages.stage_one(user_file(), False).is_empty
    write(CODEX.stages.stage_two(user_file(), ["a.test:8443"]))
    reached = [] if name in ("default, untrusted", "all dotted") else ["a.test"]
    assert opened(home, monkeypatch).split() == reached + paths
    assert CODEX.policy_in(None).strict
    comments = [line.partition(b"#")[2] for line in original.splitlines()]
    assert all(comment in user_file().raw for comment in comments)
    while any((home.state / "changes").iterdir()):
        applying.undo(CODEX, lambda *_: None)
    assert user_file().raw == original and not (home.path / ".codex/.env").exists()


@pytest.mark.parametrize("name", STARTS)
def test_what_codex_writes_meanwhile_outlasts_the_write_and_its_undo(name, put, home):
    put({USER: STARTS[name][0]})
    path, before = home.path / USER, user_file().data

    def codex_writes(table):
        path.write_bytes(path.read_bytes() + f"\n# kept\n[{table}]\nseen = true\n".encode())

    draft = CODEX.stages.stage_one(user_file(), False)
    applying.apply(draft, "init", lambda *_: codex_writes("notice"))
    assert CODEX.policy_in(None).has_proxy
    codex_writes("later")
    applying.undo(CODEX, lambda *_: None)
    assert user_file().data == before | {"notice": {"seen": True}, "later": {"seen": True}}
    assert path.read_bytes().count(b"# kept") == 2


def test_undo_keeps_the_proxy_that_a_later_edit_relies_on(put, home, monkeypatch):
    put({USER: OLDER + "[features]\nnetwork_proxy = true\n"})
    write(CODEX.stages.stage_two(user_file(), ["a.test"]))
    put({USER: user_file().raw.decode().replace('"a.test"', '"b.test" = "allow"\n"a.test"')})
    applying.undo(CODEX, lambda *_: None)
    assert opened(home, monkeypatch) == "b.test project secret"


def undo():
    shown = []
    applying.undo(CODEX, lambda _, lines: shown.extend(lines))
    return [line for line in shown if line.startswith("!")]


@pytest.mark.parametrize("start", ['default_permissions = ":workspace"', FULL_ACCESS])
def test_undo_keeps_the_profile_that_a_later_edit_is_in(start, put, home, monkeypatch):
    put({USER: start})
    write(CODEX.stages.stage_one(user_file(), False))
    header = "[permissions.observer.filesystem]\n"
    put({USER: user_file().raw.decode().replace(header, f'{header}"~/secret" = "deny"\n')})
    undo()
    assert opened(home, monkeypatch) == "project"


@pytest.mark.parametrize(
    ("start", "said"),
    [
        (FULL_ACCESS, ["! This turns the sandbox off."]),
        (OLDER, ["! This leaves the proxy off, so that every host is open."]),
        (TRUST, []),
    ],
)
def test_undo_says_what_it_opens(start, said, put):
    put({USER: start})
    write(CODEX.stages.stage_one(user_file(), False))
    write(CODEX.stages.stage_two(user_file(), ["a.test"]))
    assert undo() == ["! This allows every public host."]
    assert undo() == said


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({PROJECT: profile()}, "In ~/project, this allows every public host."),
        ({PROJECT: "features.network_proxy = false"}, "In ~/project, this leaves the proxy off"),
        ({".codex/ci.config.toml": profile()}, "ci.config.toml, this allows every public host."),
    ],
)
def test_init_says_what_it_opens_under_other_files(files, said, put, home):
    put({USER: TRUST} | files)
    assert said in home.run(*INIT[:3]).stdout


@pytest.mark.parametrize(("start", "holds_alerts"), [("", False), (OLDER, True)])
def test_init_says_what_the_older_form_cannot_protect(start, holds_alerts, put, home):
    put({USER: start})
    said = " ".join(home.run(*INIT[:3]).stdout.split())
    assert "credentials stay readable" in said and ("holds alerts" in said) is holds_alerts


def test_a_link_is_never_denied_but_what_it_leads_to(put, home):
    put({USER: profile("", network=""), "dotfiles/ssh/id": ""})
    (home.path / ".ssh").symlink_to("dotfiles/ssh")
    (home.path / ".netrc").symlink_to("/dev/null")
    table = CODEX.stages.stage_one(user_file(), False).get("permissions.w.filesystem")
    assert [path for path in table if table[path] == "deny"] == ["~/dotfiles/ssh"]
    put({USER: profile(files='"~/.ssh" = "deny"')})
    policy = CODEX.policy([user_file()], None, "linux")
    assert "symbolic link" in policy.standing().why


@pytest.mark.parametrize("hidden", ["~/.ssh/id", "~/**/id"])
def test_nothing_is_hidden_within_a_hidden_directory(hidden, put):
    put({USER: profile("", f'"{hidden}" = "deny"', network=""), ".ssh/id": "", ".ssh/a/b": ""})
    table = CODEX.stages.stage_one(user_file(), False).get("permissions.w.filesystem")
    assert [path for path in table if table[path] == "deny"] == [hidden, "~/.ssh/a"]


@pytest.mark.parametrize("required", ["features.network_proxy = false", given.OFFERS])
def test_stage_one_is_refused_where_requirements_undo_it(required, put):
    put({USER: 'default_permissions = ":workspace"', REQUIRED: required})
    with pytest.raises(Refusal, match="override this"):
        CODEX.stages.stage_one(user_file(), False)


def test_fix_makes_no_profile_that_requirements_rule_out(put):
    put({USER: "", REQUIRED: given.OFFERS})
    assert any(CODEX.grants.obstacles(CODEX.files.discover(None), WritePath("~/data")))


def test_the_backup_of_a_hidden_file_is_hidden(put):
    put({USER: profile(STAR, '"~/.codex/config.toml" = "deny"')})
    backup = applying.apply(CODEX.stages.stage_two(user_file(), []), "propose", lambda *_: None)
    assert CODEX.policy_in(None).judge_path(str(backup), False).verdict == "deny"


def test_a_login_in_a_domain_is_never_shown(put, home):
    put(
        {
            USER: profile(
                '"me:hunter2@a.test:1" = "allow"\n"https://me:hunter2@b.test" = "deny"', network=""
            )
        }
    )
    for command in (INIT, ("doctor",), ("doctor", "--json"), ("propose", "--json")):
        done = home.run(*command)
        assert "hunter2" not in done.stdout + done.stderr


# Each is a text, and what it becomes to hold the data of the second.
REWRITES = {
    "a comment stays with its table": ("a = 1\n\n# Servers\n[m]\n", "a = 1\nb = 2\n\n# Servers\n[m]\n"),
    "no root key": ("#:schema x\n# Servers\n[m]\n", "#:schema x\nb = 2\n# Servers\n[m]\n"),
    "end of a table": ("[f]\na = 1\n\n# Next\n[m]\n", "[f]\na = 1\nb = 2\n\n# Next\n[m]\n"),
    "parent of a table": ("[e.set] # mine\na = 1\n[m]\n", "[e.set] # mine\na = 1\n\n[e]\nb = 2\n[m]\n"),
    "a deleted key's comment": ('[d]\n"*" = "#" # why\n', "[d]\n# why\n"),
    "dotted": ("f.a = 1\nz = 1\n", "f.a = 1\nf.b = 2\nz = 1\n"),
    "a value": ("a  =  false  # why\n", "a  =  true  # why\n"),
    "a long string": ('s = """\n[f]\n"""\n', 's = """\n[f]\n"""\n\n[f]\nb = 2\n'),
    "escapes": ('["a\\u002eb"]\n', '["a\\u002eb"]\nb = 2\n'),
    "tables in a list": ("[[h.S]]\n[[h.S.k]]\na = 1\n", "[[h.S]]\n[[h.S.k]]\na = 1\n\n[f]\nb = 2\n"),
    "a list": ('l = [\r\n  "a", # why\r\n]\r\n', 'l = [\r\n  "a", # why\r\n  "b",\r\n]\r\n'),
    "mixed ends, none last": ("a = 1\r\nb = 1\nc = 1\r\nd = 1", "a = 1\r\nb = 1\nc = 1\r\nd = 1\r\ne = 2"),
}  # fmt: skip


@pytest.mark.parametrize("name", REWRITES)
def test_a_rewrite_changes_no_other_byte(name):
    old, new = REWRITES[name]
    assert CODEX.text.render(tomllib.loads(new), old.encode()).decode() == new


def test_an_edit_of_the_sandbox_while_we_ask_stops_the_write(put):
    put({USER: ""})
    draft = CODEX.stages.stage_one(user_file(), False)
    with pytest.raises(Refusal, match="changed meanwhile"):
        applying.apply(draft, "init", lambda *_: put({USER: 'sandbox_mode = "read-only"'}))
    assert user_file().data == {"sandbox_mode": "read-only"}


@pytest.mark.parametrize(
    "files",
    [
        {MANAGED: f"permissions.w.network.domains = {{{STAR}}}"},
        {MANAGED: "features.network_proxy = false"},
        {REQUIRED: given.required("managed_allowed_domains_only = true")},
        {RULES: "x("},
    ],
)
def test_stage_two_is_refused_where_its_list_would_do_nothing(files, put):
    put({USER: profile(STAR)})
    draft = CODEX.stages.stage_two(user_file(), ["a.test"])
    assert not list(CODEX.stages.refusals([], draft, True))
    put(files)
    assert list(CODEX.stages.refusals([], draft, True))


@pytest.mark.parametrize(
    ("text", "grant", "is_offered"),
    [
        (profile(), Host("b.test"), True),
        ("", Host("b.test"), False),
        (profile(network=""), Host("b.test"), False),
        (profile(features=""), Host("b.test"), False),
        ("", WritePath("~/data"), True),
        ('sandbox_mode = "read-only"', WritePath("~/data"), False),
        (profile(extends=":read-only"), WritePath("~/data"), False),
        (profile(extends=":read-only", files='"~/a" = "write"'), WritePath("~/data"), True),
    ],
)
def test_fix_never_opens_a_closed_network_or_a_read_only_sandbox(text, grant, is_offered, put):
    put({USER: text})
    assert any(CODEX.grants.obstacles([user_file()], grant)) is not is_offered


@pytest.mark.parametrize(
    "path", ["~/.codex", "~/.codex/rules", "~/own/auth.json", "~/own/rules", "~/work/.codex/rules"]
)
def test_codex_own_files_are_never_granted(path, home, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(home.path / "own"))
    assert danger(WritePath(path), [CODEX.profile()])


def test_init_opens_the_network_only_by_name_and_after_saying_so(put, home):
    put({USER: TRUST})
    original = user_file().raw
    refused = home.run("init", "--apply", "--yes")
    assert refused.returncode == 4 and "--agent codex" in refused.stderr
    home.configure(sources=["claude", "codex"])
    assert "Codex was left as it is" in home.run("init", "--apply", "--yes").stdout
    declined = home.run(*INIT[:-1], input="n\n")
    assert "OPENS the network" in declined.stdout and "Open Codex's network?" in declined.stderr
    assert user_file().raw == original
    assert home.run(*INIT).returncode == 0 and not CODEX.policy_in(None).offline
    assert "RUST_LOG=error,codex_otel" in (home.path / ".codex/.env").read_text()
    assert home.run("undo", "--yes").returncode == 0
    assert user_file().raw == original and home.settings_file.exists()
    assert home.run("undo", "--agent", "codex", "--yes").returncode == 1


def test_opening_a_profile_hides_credentials_and_shows_no_secret(put, home):
    secrets = (
        '[shell_environment_policy.set]\nexclude = "hunter2"\n[mcp_servers.a.env]\nK = "hunter2"\n'
    )
    network = 'proxy_url = "http://me:hunter2@localhost:1" # hunter2'
    put(
        {
            USER: profile("", network=network) + secrets,
            ".codex/auth.json": "{}",
            ".codex/.env": "K=hunter2\n",
        }
    )
    for done in (home.run(*INIT), home.run("propose", "--agent", "codex", "--json")):
        assert "hunter2" not in done.stdout + done.stderr
    assert user_file().data["permissions"]["w"]["filesystem"] == {
        "~/.codex/auth.json": "deny",
        "~/.codex/.env": "deny",
        "~/state": "read",
        "~/config.toml": "read",
    }
    assert (
        "hunter2" not in home.run("undo", "--yes").stdout and b"hunter2" not in home.stored_bytes()
    )
    assert (home.path / ".codex/.env").read_text() == "K=hunter2\n"


def test_a_log_filter_of_the_users_is_kept_and_pointed_out(put, home):
    put({".codex/.env": "RUST_LOG=warn\n"})
    assert "hosts are missed" in " ".join(home.run(*INIT).stdout.split())
    assert (home.path / ".codex/.env").read_text() == "RUST_LOG=warn\n"


@pytest.mark.parametrize("make", [os.mkfifo, lambda path: path.touch(0o400)])
def test_a_dotenv_that_cannot_be_edited_is_left_alone(make, put, home):
    make(path := home.path / ".codex/.env")
    inode = path.stat().st_ino
    assert "hosts are missed" in " ".join(home.run(*INIT).stdout.split())
    assert path.stat().st_ino == inode


def test_user_settings_are_no_projects_by_another_way(put, home):
    (home.path / "link").symlink_to(".")
    for way in ("project/..", "link"):
        assert CODEX.files.scope_of(home.path / way / USER) == "user"


def test_the_managed_file_is_a_closed_list(put, home, monkeypatch):
    put({USER: profile(STAR)})
    write(CODEX.outputs.managed(CODEX.files.load(home.path / REQUIRED, "managed"), ["b.test:22"]))
    assert opened(home, monkeypatch) == "b.test project secret"


RULE = 'prefix_rule(pattern=["curl"], decision="allow")'
# For each rule: files that make it fire, and then files like them that do not.
FINDINGS = [
    ("proxy-off", {USER: profile(features="")}, {USER: profile(features=""), REQUIRED: given.required()}),
    ("misspelt-key", {USER: profile(features="network-proxy = true")}, {USER: profile(features="network_proxy = true\nweb_search = true")}),
    ("misspelt-key", {USER: "network_proxy = true\n" + profile(features="")}, {USER: profile()}),
    ("misspelt-key", {USER: profile(network='enabled = true\ndenied_domains = ["b.test"]')}, {USER: profile()}),
    ("misspelt-key", {USER: profile(features="") + TRUST + "network_proxy = true"}, {USER: profile() + TRUST}),
    ("misspelt-key", {USER: OLDER + "network_proxy = true"}, {USER: OLDER + given.LISTS_B}),
    ("misspelt-key", {USER: OLDER + "[feature]\nnetwork_proxy = true"}, {USER: '[mcp_servers.network_proxy.env]\nNETWORK_PROXY = "1"'}),
    ("misspelt-key", {USER: '"features.network_proxy" = true\n' + OLDER}, {USER: ""}),
    ("misspelt-key", {USER: profile(features="networkProxy = true")}, {USER: profile()}),
    ("misspelt-key", {USER: profile(features="network_proxy.enable = true")}, {USER: profile()}),
    ("misspelt-key", {USER: OLDER + given.LISTS_B.replace("domains", "domain")}, {USER: ""}),
    ("misspelt-key", {USER: profile() + '[permissions.w.domains]\n"b.test" = "deny"'}, {USER: profile('domain = "allow"')}),
    ("port-ignored", {USER: profile('"*" = "allow"\n"[::1]:80" = "deny"')}, {USER: profile()}),
    ("port-ignored", {USER: OLDER + given.LISTS_B.replace("b.test", "*.b.test:22")}, {USER: ""}),
    ("port-ignored", {USER: profile(), RULES: 'network_rule("b.test:22", "https", "allow")'}, {RULES: 'network_rule("b.test", "https", "allow")'}),
    ("port-ignored", {USER: profile(), REQUIRED: given.required().replace("b.test", "b.test:22")}, {REQUIRED: given.required()}),
    ("port-ignored", {USER: profile(), REQUIRED: '[experimental_network]\ndenied_domains = ["b.test:22"]'}, {REQUIRED: ""}),
    ("project-overrides", {USER: profile(extends=":read-only") + TRUST, PROJECT: 'permissions.w.extends = ":workspace"'}, {PROJECT: ""}),
    ("project-overrides", {USER: profile() + TRUST, PROJECT: "permissions.w.network.allow_local_binding = true"}, {PROJECT: ""}),
    ("project-overrides", {USER: profile(files='"/srv/a" = "deny"') + TRUST, PROJECT: 'default_permissions = ":read-only"'}, {PROJECT: ""}),
    ("project-overrides", {USER: 'approval_policy = "never"' + TRUST, PROJECT: 'approval_policy = "on-request"'}, {PROJECT: ""}),
    ("project-overrides", {USER: TRUST, "project/.codex/rules/b.rules": RULE}, {USER: ""}),
    ("full-access", {MANAGED: 'sandbox_mode = "danger-full-access"', USER: profile()}, {MANAGED: ""}),
    ("full-access", {"etc/config.toml": 'sandbox_mode = "danger-full-access"'}, {USER: profile()}),
    ("risky-grant", {USER: profile(files='":root" = "write"')}, {USER: profile(files='":root" = "read"')}),
    ("risky-grant", {USER: 'sandbox_mode = "workspace-write"\nsandbox_workspace_write.writable_roots = ["/"]'}, {USER: ""}),
    ("lists-without-network", {USER: profile(network="")}, {USER: profile("", network="")}),
    ("port-ignored", {USER: profile('"a.test:443" = "allow"')}, {USER: profile('"::1" = "allow"')}),
    ("risky-host", {USER: profile('"**.com" = "allow"')}, {USER: profile(STAR)}),
    ("project-overrides", {USER: profile() + TRUST, PROJECT: given.ADDS_B}, {USER: profile(), PROJECT: given.ADDS_B}),
    ("project-overrides", {USER: profile('"*" = "allow"\n"b.test" = "deny"') + TRUST, PROJECT: given.ADDS_B}, {USER: profile() + TRUST, PROJECT: given.ADDS_B.replace("allow", "deny")}),
    ("project-overrides", {USER: profile() + TRUST, PROJECT: "features.network_proxy = false"}, {USER: profile() + TRUST, PROJECT: 'model = "x"'}),
    ("project-overrides", {USER: TRUST, PROJECT: 'sandbox_mode = "danger-full-access"'}, {USER: TRUST, PROJECT: 'sandbox_mode = "read-only"'}),
    ("project-overrides", {USER: TRUST, PROJECT: 'sandbox_workspace_write.writable_roots = ["/srv/a"]'}, {USER: TRUST, PROJECT: 'sandbox_mode = "workspace-write"'}),
    ("rule-leaves-sandbox", {RULES: RULE}, {RULES: RULE.replace("allow", "prompt")}),
    ("rule-leaves-sandbox", {RULES: RULE}, {RULES: RULE, USER: profile(files='"~/.ssh" = "deny"')}),
    ("full-access", {USER: 'default_permissions = ":danger-full-access"'}, {USER: 'sandbox_mode = "danger-full-access"\n' + profile()}),
    ("risky-grant", {USER: profile(files='"~/.codex/rules" = "write"')}, {USER: profile(files='"~/data" = "write"')}),
    ("stops-codex", {USER: profile('"a.test" = "ask"')}, {USER: profile()}),
    ("stops-codex", {USER: TRUST, PROJECT: "x ="}, {USER: "", PROJECT: "x ="}),
    ("not-read", {RULES: "for p in ['a']:\n  prefix_rule(pattern=[p])"}, {RULES: "# none"}),
]  # fmt: skip


@pytest.mark.parametrize(("rule", "firing", "quiet"), FINDINGS)
def test_a_rule_fires_and_stays_quiet(rule, firing, quiet, put, home):
    def found():
        subject = Subject(CODEX.files.discover(home.project), home.project, "linux")
        return {rule.id for rule, _ in registry.linter("codex").problems(subject)}

    put(firing)
    assert rule in found()
    put(quiet)
    assert found() == set()


def test_every_rule_has_its_cases():
    assert {rule for rule, _, _ in FINDINGS} == set(registry.linter("codex").rules)


def test_doctor_names_the_line_and_says_whom_it_left_out(put, home):
    put({USER: profile('"a.test" = "allow"\n"b.test:22" = "allow"', features="")})
    result = home.json("doctor")
    found = {finding["rule"]: finding for finding in result["findings"]}
    assert result["exit"] == 1 and result["posture"]["stage"] is None
    assert found["port-ignored"]["line"] == 10
    assert tomllib.loads(found["proxy-off"]["setting"]) == {"features": {"network_proxy": True}}
    home.configure(sources=["claude", "codex"])
    assert home.json("doctor")["posture"]["unchecked_agents"] == ["codex"]
    assert "Codex was NOT checked" in home.run("doctor").stdout
    assert home.json("doctor", "--settings", home.path / USER)["posture"]["agent"] == "codex"


def test_doctor_gathers_like_rules_and_shows_no_secret_of_theirs(put, home):
    patterns = ['"git", "push"', '"gh", "pr"', '"mysql", "--password=hunter2"']
    put({RULES: "".join(f"prefix_rule(pattern=[{words}])\n" for words in patterns)})
    (finding,) = home.json("doctor")["findings"]
    assert len(finding["entries"]) == 3 and "hunter2" not in home.run("doctor").stdout


def test_explain_names_the_deciding_line(put, home):
    put({USER: profile('"**.a.test" = "allow"'), RULES: f"\n{RULE}"})
    host = home.json("explain", "host", "x.a.test", "--agent", "codex")
    assert (host["verdict"], host["rule"]["line"]) == ("allow", 9)
    command = home.json("explain", "command", "curl x", "--agent", "codex")
    assert command["leaves_sandbox"] and command["rule"]["line"] == 2


@pytest.mark.parametrize(("host", "verdict"), [("10.0.0.1", "deny"), ("localhost", "allow")])
def test_a_star_leaves_out_local_addresses(host, verdict, put):
    put({USER: profile(f'{STAR}\nlocalhost = "allow"')})
    assert CODEX.policy_in(None).judge_host(host, 80).verdict == verdict


def test_a_worktree_has_the_trust_of_its_repository(put, home):
    put({USER: TRUST})
    git = ["git", "-C", home.project, "-c", "user.name=a", "-c", "user.email=a@b.test"]
    for words in (["init"], ["commit", "--allow-empty", "-ma"], ["worktree", "add", "../tree"]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    assert CODEX.policy_in(home.path / "tree/sub").lineage == [":workspace"]
    assert CODEX.policy_in(home.path / "other").lineage == [":read-only"]
