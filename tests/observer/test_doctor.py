import csv
import json
import os
import subprocess
import time

import pytest

from observer.agents import registry
from observer.cli.main import run
from observer.doctor import examination
from tests.support.home import wait_for
from tests.support.needs import shared
from tests.support.work import days_of_work

RULES = examination.rules(registry.get())

LINUX = ("--platform", "linux")


def on(**keys):
    return {"sandbox": {"enabled": True} | keys}


def net(**keys):
    return on(network=keys)


def fs(**keys):
    return on(filesystem=keys)


def rules(**effects):
    return {"permissions": effects}


def hook(command, event="Stop"):
    return {"hooks": {event: [{"hooks": [{"type": "command", "command": command}]}]}}


def masks(*variables, files=(), **network):
    mask = {"mode": "mask", "injectHosts": ["a.test"]}
    listed = {
        "envVars": [mask | {"name": "KEY"} | v for v in variables],
        "files": [mask | f for f in files],
    }
    return on(
        network={"tlsTerminate": {}, "allowedDomains": ["a.test"]} | network, credentials=listed
    )


def without(settings, *path):
    section = settings
    for step in path[:-1]:
        section = section[step]
    del section[path[-1]]
    return settings


STAGE_ONE_PATHS = ["~/.aws", "~/.ssh", "~/.gnupg", "~/.netrc", "~/.npmrc"]
# For each rule: settings that make it fire, nearly the same ones that do not, and options.
STATIC = {
    "invalid-json": ('{"a": 1,}', '\ufeff{"a": 1}\r\n'),
    "wrong-type": (net(httpProxyPort=None), {"unknown": None}),
    "duplicate-key": ('{"sandbox": {"enabled": true}, "sandbox": {}}', net(deniedDomains=["a.test", "a.test"])),
    "unknown-key": (net(allowedDomain=["a.test"]), net(allowedDomains=["a.test"]) | {"theme": "dark"}),
    "misplaced-key": (on(allowedDomains=["a.test"]), net(allowedDomains=["a.test"])),
    "ignored-in-scope": (net(strictAllowlist=True), net(allowedDomains=[]), "--scope", "project"),
    "client-too-old": (net(strictAllowlist=True), net(deniedDomains=["a.test"]), "--client-version", "2.1.200"),
    "other-platform": (net(allowLocalBinding=True), on(enableWeakerNestedSandbox=True)),
    "network-rule-misread": (net(deny=["a.*.test"]), net(deny=["*", "*.a.test", {"domain": "b.test"}])),
    "tmpdir-replaced": (on() | {"env": {"TMPDIR": "/tmp/a"}}, {"env": {"TMPDIR": "/tmp/a"}}),
    "excludes-everything": (on(excludedCommands=["*"]), on(excludedCommands=["make *", "* --help"])),
    "exclusion-frees-whole-call": (on(excludedCommands=["gh *"]), on(), "--client-version", "2.1.276"),
    "sandbox-not-enabled": ({"sandbox": {"allowUnsandboxedCommands": False}}, on()),
    "sandbox-disabled": (on(enabled=False), on()),
    "domain-never-matches": (net(allowedDomains=["a.test."]), net(deniedDomains=["a.test.", "*.a.test:81"])),
    "ipv6-unbracketed": (net(allowedDomains=["2001:db8::1"]), net(allowedDomains=["[2001:db8::1]:443"])),
    "allows-every-host": (net(allowedDomains=["*"]), net(deniedDomains=["*"])),
    "shared-wildcard": (net(allowedDomains=["*.github.io"]), net(allowedDomains=["*.github.com"])),
    "wildcard-without-apex": (net(allowedDomains=["*.a.test"]), net(allowedDomains=["*.a.test", "a.test"])),
    "loopback-domain": (net(allowedDomains=["localhost"]), net(deniedDomains=["localhost"])),
    "allow-is-denied": (net(allowedDomains=["x.a.test"], deniedDomains=["*.a.test"]), net(allowedDomains=["*.a.test"], deniedDomains=["x.a.test"])),
    "allowlist-not-strict": (net(allowedDomains=["a.test"]), net(allowedDomains=["a.test"], strictAllowlist=True)),
    "webfetch-opens-host": (on() | rules(allow=["WebFetch(domain:a.test)"]), on() | rules(deny=["WebFetch(domain:a.test)"])),
    "network-allow-ignored": (net(allow=["a.test"]), net(deny=["a.test"])),
    "proxy-replaces-enforcement": (net(socksProxyPort=1080), net()),
    "docker-socket": (net(allowUnixSockets=["/run/docker.sock"]), net(allowUnixSockets=["/run/db.sock"])),
    "socket-never-matches": (net(allowUnixSockets=["/tmp/a"]), net(allowUnixSockets=["/tmp/a", "/private/tmp/a"])),
    "mask-without-tls": (without(masks({}), "sandbox", "network", "tlsTerminate"), masks({})),
    "mask-without-inject-hosts": (masks({"injectHosts": []}), masks({"injectHosts": [], "mode": "deny"})),
    "inject-host-unreachable": (masks({"injectHosts": ["b.test"]}), masks({})),
    "inject-host-bracketed": (masks({"injectHosts": ["[::2]"]}), masks({"injectHosts": ["::2"]})),
    "aws-half-pair": (masks({"name": "AWS_ACCESS_KEY_ID"}), masks({"name": "AWS_ACCESS_KEY_ID"}, {"name": "AWS_SECRET_ACCESS_KEY"})),
    "mask-becomes-deny": (masks(files=[{"path": "~/project"}]), masks(files=[{"path": "~/config.toml"}])),
    "extract-fails-open": (masks({"extract": "a(.)"}), masks({"extract": "a(.)", "onExtractNoMatch": "deny"})),
    "credentials-readable-by-read-tool": (fs(denyRead=STAGE_ONE_PATHS), rules(deny=[f"Read({p})" for p in STAGE_ONE_PATHS])),
    "credentials-readable-by-bash": (on(), fs(denyRead=STAGE_ONE_PATHS)),
    "deny-trailing-slash": (fs(denyRead=["~/a/"]), fs(allowWrite=["~/a/"], denyRead=["~/"])),
    "write-glob": (fs(denyWrite=["~/a/**/b"]), fs(denyRead=["~/a/**/b"], allowWrite=["~/a/**"])),
    "relative-path": (fs(allowRead=["."]), fs(allowRead=["~/a"])),
    "absolute-path-on-old-client": (fs(allowWrite=["/a"]), fs(allowWrite=["//a"]), "--client-version", "2.1.70"),
    "variable-in-path": (fs(denyRead=["$HOME/a"]), fs(denyRead=["~/a"])),
    "protected-path-granted": (fs(allowWrite=["~/a/.git/hooks"]), fs(allowWrite=["~/a/hooks"])),
    "absent-grant": (fs(allowWrite=["~/exports/**"]), fs(allowWrite=["~/project", "~/a*", "$HOME/a"])),
    "real-cache-granted": (fs(allowWrite=["~/.cache/uv"]), fs(allowWrite=["~/data"])),
    "dangerous-write-grant": (fs(allowWrite=["~"]), fs(allowWrite=["~/.cache/uv"])),
    "observer-state-writable": (fs(allowWrite=["~/state"]), fs(denyWrite=["~/state", "~/config.toml"])),
    "bare-exclusion": (on(excludedCommands=["docker"]), on(excludedCommands=["docker:*", "op *"])),
    "exclusion-never-matches": (on(excludedCommands=["cd a && b *"]), on(excludedCommands=["git push *"])),
    "escape-hatch": (on(), on(allowUnsandboxedCommands=False)),
    "bypass-without-sandbox": (rules(defaultMode="bypassPermissions"), on() | rules(defaultMode="bypassPermissions")),
    "weaker-isolation": (on(enableWeakerNestedSandbox=True), on(enableWeakerNestedSandbox=False)),
    "rule-syntax": (rules(deny=["Bash(rm"]), rules(deny=["Bash(echo (a))", "mcp__a-b__*", "WebFetch"])),
    "inert-file-rule": (rules(deny=["Write(.env)"]), rules(deny=["Edit(.env)", "Write"])),
    "colon-star-in-middle": (rules(deny=["Bash(git:* push)"]), rules(deny=["Bash(git push:*)"])),
    "wildcard-before-subcommand": (rules(allow=["Bash(git * main)"]), rules(allow=["Bash(git log * main)"], deny=["Bash(git * push)"])),
    "single-slash-path": (rules(deny=["Read(/etc/a)"]), rules(deny=["Read(//etc/a)", "Read(/src/a)"])),
    "allow-shadowed": (rules(allow=["Bash(git log:*)"], deny=["Bash(git *)"]), rules(allow=["Bash(git *)"], deny=["Bash(git push *)"])),
    "hook-malformed": ({"hooks": {"Stop": [{"command": "true"}]}}, hook("true")),
    "hook-missing": (hook('python3 "$CLAUDE_PROJECT_DIR"/gone.py'), hook("test -f x && ./gone.sh")),
    "hook-not-executable": (hook('"$HOME/config.toml" x'), hook("sh ~/config.toml")),
    "hook-failed": (hook("grep -q PreToolUse && exit 2", "PreToolUse"), hook("grep -q Stop"), "--run-hooks", "--yes"),
    "violations-ignored": (on(ignoreViolations={"*": ["a.test"]}), on(ignoreViolations={})),
}  # fmt: skip


@pytest.fixture
def doctor(home, capsys, monkeypatch):
    """In this process, since there are many cases."""
    monkeypatch.chdir(home.project)
    for name in ("bwrap", "socat"):
        home.file(f"bin/{name}", "").chmod(0o755)
    monkeypatch.setenv("PATH", f"{home.path}/bin:{home.env['PATH']}")

    def examine(*arguments):
        status = run(["doctor", "--json", *LINUX, *map(str, arguments)])
        return json.loads(capsys.readouterr().out) | {"exit": status}

    return examine


def fired(result, least="info"):
    severities = ("error", "warning", "info")
    return {
        f["rule"]
        for f in result["findings"]
        if severities.index(f["severity"]) <= severities.index(least)
    }


@pytest.mark.parametrize("rule", STATIC)
def test_each_static_rule_fires_and_is_quiet(home, doctor, rule):
    firing, quiet, *options = STATIC[rule]
    result = doctor("--settings", home.settings(firing), *options)
    finding = next(finding for finding in result["findings"] if finding["rule"] == rule)
    assert finding["file"] == str(home.settings_file) and finding["line"] and finding["fix"]
    assert finding["setting"] is None or json.loads(finding["setting"])
    assert rule not in fired(doctor("--settings", home.settings(quiet), *options))


def earlier(path):
    os.utime(path, (time.time() - 3600,) * 2)


def strict(*allowed):
    return net(strictAllowlist=True, allowedDomains=list(allowed))


# For each rule: settings, work that makes it fire, and work that does not.
OBSERVED = {
    "ran-unsandboxed": (on(), lambda s: s.unsandboxed("ls"), lambda s: s.unsandboxed("ls", retry=True)),
    "exclusion-ineffective": (on(excludedCommands=["ps *"]), lambda s: s.bash("ps -p 1"), lambda s: s.unsandboxed("ps -p 1")),
    "reached-despite-strict": (strict("a.test"), lambda s: s.reach("b.test"), lambda s: s.reach("a.test")),
    "denial-persists": (strict("a.test"), lambda s: s.refuse("a.test"), lambda s: s.refuse("b.test")),
    "unused-grant": (strict("a.test"), days_of_work, lambda s: days_of_work(s, None)),
}  # fmt: skip


@pytest.mark.parametrize("fires", [True, False])
@pytest.mark.parametrize("rule", OBSERVED)
def test_each_observed_rule_fires_and_is_quiet(home, doctor, rule, fires):
    settings, firing, quiet = OBSERVED[rule]
    earlier(home.settings(settings))
    (firing if fires else quiet)(home.session(cwd=home.project))
    assert (rule in fired(doctor())) == fires


@pytest.mark.parametrize("rule", OBSERVED)
def test_what_happened_before_the_settings_changed_is_no_warning(home, doctor, rule):
    settings, firing, _ = OBSERVED[rule]
    firing(home.session(cwd=home.project))
    home.settings(settings)
    assert doctor()["exit"] == 0


def test_rules_about_several_files_or_the_machine(home, doctor, monkeypatch):
    home.settings(strict("a.test"))
    home.settings(net(allowedDomains=["a.test"]), "settings.json")
    assert doctor()["exit"] == 0
    home.settings(net(allowedDomains=["b.test"]), "settings.json")
    home.file(".claude/settings.local.json", json.dumps(on()))
    (home.path / "bin/socat").unlink()
    monkeypatch.setenv("PATH", str(home.path / "bin"))
    assert doctor()["posture"]["sandbox"] == "off"
    assert fired(doctor(), "warning") == {"allow-dropped", "not-a-scope", "missing-dependency"}
    assert fired(doctor("--scope", "project"), "warning") == {"allow-dropped", "missing-dependency"}
    (home.project / ".claude/settings.local.json").mkdir()
    assert "unreadable-file" in fired(doctor()) and doctor()["exit"] == 2
    assert doctor("--settings", "gone.json")["exit"] == 2


def test_every_rule_has_its_tests():
    by_hand = {"overruled", "allow-dropped", "not-a-scope", "missing-dependency", "unreadable-file"}
    assert set(RULES) == {*STATIC, *OBSERVED, *by_hand}


@pytest.mark.parametrize("carve_outs", [(), ("--carve-outs",)])
def test_our_own_two_stages_are_clean(home, doctor, carve_outs):
    for name in (".ssh/id", ".aws/credentials", ".netrc", ".npmrc", ".gnupg/key", ".kube/config"):
        home.file(name, "x")
    home.run("init", "--apply", "--yes", *carve_outs)
    result = doctor()
    assert (fired(result, "warning"), result["posture"]["stage"]) == (set(), 1)
    home.session(ago=0, cwd=home.project).reach("a.test")
    home.run("propose", "--apply", "--force", "--yes")
    result = doctor()
    assert (fired(result, "warning"), result["posture"]["stage"], result["exit"]) == (set(), 2, 0)
    assert result["posture"]["lists"]["allowedDomains"][0]["file"] == str(home.settings_file)
    assert result["posture"]["sources"][0]["state"] == "observed"


def test_a_credential_that_exists_makes_it_a_warning(home, doctor):
    home.settings(on())
    assert doctor()["exit"] == 0
    home.file(".netrc", "x")
    assert fired(doctor(), "warning") == {
        "credentials-readable-by-bash",
        "credentials-readable-by-read-tool",
    }


def test_a_finding_has_the_line_of_its_item_and_a_dropped_file_is_off(home, doctor):
    home.settings(
        '{"a": ["]", {"b": 1}],\n"sandbox": {"enabled": true,\n"excludedCommands": [\n"a *",\n7]}}'
    )
    result = doctor()
    first = result["findings"][0]
    assert (first["line"], first["key"], result["posture"]["sandbox"]) == (
        5,
        "sandbox.excludedCommands",
        "off",
    )


def test_the_clients_version_comes_from_its_transcripts(home, doctor):
    session = home.session()
    session.version = "2.1.200"
    session.bash("ls")
    home.settings(strict())
    assert "client-too-old" in fired(doctor())


def test_hooks_run_only_when_asked_for_and_agreed_to(home):
    home.settings(hook("touch ran"), "settings.json")
    home.run("doctor")
    done = home.run("doctor", "--run-hooks", input="n\n")
    assert "touch ran" in done.stderr and not (home.project / "ran").exists()
    home.run("doctor", "--run-hooks", input="y\n")
    assert (home.project / "ran").exists()


def test_the_store_is_free_while_hooks_wait_or_run(home):
    home.settings(
        hook("touch running; while test -e running; do sleep 0.05; done"), "settings.json"
    )
    home.session().refuse("a.test")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with home.start("doctor", "--run-hooks", text=True, **pipes) as waiting:
        assert "would run" in waiting.stderr.readline()
        waiting.stdin.write("y\n")
        waiting.stdin.flush()
        wait_for((home.project / "running").exists)
        opened = list(home.state.rglob("*"))
        (home.project / "running").unlink()
        waiting.communicate()
    assert not opened and list(home.state.rglob("*"))


def test_a_bad_window_is_named(home):
    done = home.run("doctor", "--window", "nonsense")
    assert done.returncode == 4 and "--window" in done.stderr


@pytest.fixture
def managed(home, monkeypatch):
    monkeypatch.setattr("observer.agents.claude.profile.managed_dir", lambda: home.path / "managed")
    return lambda data: home.file("managed/managed-settings.json", json.dumps(data))


LOCK = {"sandbox": {"allowUnsandboxedCommands": False}}
# Managed, user and project settings, and the state of the sandbox on Linux.
STATES = [
    ({}, on(), {}, "on"),
    ({}, {}, {}, "not configured"),
    ({}, on() | {"verbose": "yes"}, {}, "off"),
    ({}, on() | {"theme": 7}, {}, "on"),
    ({}, on(), {"verbose": "yes"}, "on"),
    ({}, on(excludedCommands=["*"]), {}, "off"),
    ({}, on(), on(excludedCommands=["* *"]), "off"),
    (LOCK, on(), on(excludedCommands=["*"]), "on"),
    ({}, on(), on(enabled=False), "off"),
    (LOCK, on(), on(enabled=False), "on"),
    (LOCK, on(enabled=False), {}, "off"),
    ({}, on(allowUnsandboxedCommands=False), on(enabled=False), "off"),
    (on(enabledPlatforms=["macos"]), on(), {}, "off"),
    (on(enabledPlatforms=["macos", "linux"]), {}, {}, "on"),
    ({}, on(enabledPlatforms=["macos"]), {}, "on"),
    (on(enabled="false"), on(), {}, "off"),
    (on(enabled="yes"), {}, {}, "on"),
    (on(bwrapPath="/nonexistent"), {}, {}, "off"),
    ({}, {"sandbox": {"network": {"covers": "everything"}}}, {}, "off"),
]


@pytest.mark.parametrize(("admin", "user", "project", "state"), STATES)
def test_on_means_that_commands_are_sandboxed(home, doctor, managed, admin, user, project, state):
    managed(admin)
    home.settings(user)
    home.settings(project, "settings.json")
    result = doctor()
    posture = result["posture"]
    assert (posture["sandbox"], bool(posture["stage"])) == (state, state == "on")
    assert state != "off" or (posture["why"] and result["exit"] == 1)


def test_covering_everything_turns_it_on_on_macos(home, doctor):
    home.settings({"sandbox": {"network": {"covers": "everything"}}})
    assert doctor("--platform", "macos")["posture"]["sandbox"] == "on"


@pytest.mark.parametrize("is_strict", [True, False])
def test_a_strict_list_makes_local_ports_managed_only(home, doctor, is_strict):
    home.settings(net(strictAllowlist=is_strict, allowLocalPorts=[3000]))
    assert ("ignored-in-scope" in fired(doctor("--platform", "macos"))) == is_strict


def test_one_slash_before_a_glob_is_a_mistake_only_outside_a_project(home, doctor):
    path = home.settings(rules(deny=["Read(/**/*.key)"]))
    found = [fired(doctor("--settings", path, "--scope", scope)) for scope in ("user", "project")]
    assert ["single-slash-path" in rules for rules in found] == [True, False]


def test_a_projects_value_that_a_lock_overrules_is_named(home, doctor, managed):
    managed(LOCK)
    home.settings(on())
    home.settings(on(enabled=False), "settings.json")
    assert fired(doctor()) & {"overruled", "sandbox-disabled"} == {"overruled"}


@pytest.mark.parametrize("name", ["managed-settings.json", "managed-settings.d"])
def test_unreadable_managed_settings_leave_the_answer_unknown(home, doctor, managed, name):
    home.settings(on())
    (home.path / "managed").mkdir()
    (home.path / "managed" / name).symlink_to(name)
    result = doctor()
    assert (result["posture"]["sandbox"], result["exit"]) == ("unknown", 2)
    assert "unreadable-file" in fired(result)
    assert run(["explain", "host", "a.test"]) != 0


def test_findings_that_differ_only_in_their_entry_are_one(home, doctor):
    domains = ["https://a.test", "b.test/x", "https://c.test"]
    home.settings(on(excludedCommands=["docker", "git", "op"], network={"allowedDomains": domains}))
    found = doctor()["findings"]
    (bare,) = (finding for finding in found if finding["rule"] == "bare-exclusion")
    assert json.loads(bare["setting"])["sandbox"]["excludedCommands"] == [
        "docker *",
        "git *",
        "op *",
    ]
    assert [(e["entry"], e["line"]) for e in bare["entries"]] == [
        ("docker", 5),
        ("git", 6),
        ("op", 7),
    ]
    assert "git, op" in bare["message"]
    flawed = [f["entries"] for f in found if f["rule"] == "domain-never-matches"]
    assert [len(entries) for entries in flawed] == [2, 1]


# Settings with an unknown key, and the key that was meant.
GUESSES = [
    (net(allowedDomian=["a.test"]), "sandbox.network.allowedDomains"),
    (net(allowedHosts=["a.test"]), "sandbox.network.allowedDomains"),
    (net(permittedUrls=["a.test"]), "sandbox.network.allowedDomains"),
    (net(blockedHosts=["a.test"]), "sandbox.network.deniedDomains"),
    (net(disallowedDomains=["a.test"]), "sandbox.network.deniedDomains"),
    (net(allowLocalhostBind=True), "sandbox.network.allowLocalBinding"),
    (net(unixSockets=["/a"]), "sandbox.network.allowUnixSockets"),
    (net(strict=True), "sandbox.network.strictAllowlist"),
    (fs(write={"additionalAllow": ["~/a"]}), "sandbox.filesystem.allowWrite"),
    (fs(read={"denyOnly": ["~/a"]}), "sandbox.filesystem.denyRead"),
    (fs(readOnlyPaths=["~/a"]), "sandbox.filesystem.denyWrite"),
    (on(writableRoots=["~/a"]), "sandbox.filesystem.allowWrite"),
    (on(unsandboxedCommands=["a *"]), "sandbox.excludedCommands"),
    (on(exemptPrograms=["a *"]), "sandbox.excludedCommands"),
    ({"sandbox": {"enable": True}}, "sandbox.enabled"),
    ({"sandboxEnabled": True}, "sandbox.enabled"),
    ({"sandbx": {"enabled": True}}, "sandbox"),
    ({"allowedTools": ["Read"]}, "permissions.allow"),
    ({"cleanupPeriodDay": 3}, "cleanupPeriodDays"),
    (on(gpuPassthrough=True), None),
]


@pytest.mark.parametrize(("settings", "meant"), GUESSES)
def test_an_unknown_key_gets_its_nearest_real_one(home, doctor, settings, meant):
    found = doctor("--settings", home.settings(settings))["findings"]
    (finding,) = (f for f in found if f["rule"] == "unknown-key")
    assert f"meant {meant}." in finding["message"] if meant else "newer" in finding["fix"]
    assert "remove" not in finding["fix"].lower()
    if meant:
        mended = fired(doctor("--settings", home.settings(finding["setting"])))
        assert not mended & {"unknown-key", "wrong-type"}


def test_a_value_that_would_cost_the_file_is_not_offered(home, doctor):
    found = doctor("--settings", home.settings(net(allowedHosts="a.test")))["findings"]
    assert [f["setting"] for f in found if f["rule"] == "unknown-key"] == [None]


def test_text_is_safe_and_fits(home):
    home.settings(net(allowedDomains=["\x1b[2J" + "a" * 200], **{"\x1b[2J": 1}))
    lines = home.run("doctor").stdout.split("\n")
    assert all(line.isprintable() and len(line) <= 80 for line in lines)


TRAITS = {
    "bare-excluded": "bare-exclusion", "comments": "invalid-json", "disabled": "sandbox-disabled",
    "deny-trailing-slash": "deny-trailing-slash", "invalid-json": "invalid-json",
    "localhost-domain": "loopback-domain", "no-enabled": "sandbox-not-enabled",
    "null-for-integer": "wrong-type", "trailing-comma": "invalid-json", "write-glob": "write-glob",
    "url-or-cidr-domain": "domain-never-matches", "variable-in-path": "variable-in-path",
}  # fmt: skip


def test_public_settings_files(doctor):
    with shared("settings", "sources.tsv").open() as table:
        for row in csv.DictReader(table, delimiter="\t"):
            scope = row["likely_scope"].replace("plugin", "user")
            result = doctor("--settings", shared("settings", row["file"]), "--scope", scope)
            traits = [trait.partition(":") for trait in row["traits"].split(",")]
            expected = {TRAITS[name] for name, _, _ in traits if name in TRAITS}
            assert fired(result) & set(TRAITS.values()) == expected, row["file"]
            assert fired(result, "error") == expected & {"invalid-json", "wrong-type"}, row["file"]
            keys = {
                finding["key"] for finding in result["findings"] if finding["severity"] != "info"
            }
            assert {f"sandbox.{key}" for _, _, key in traits if key} <= keys, row["file"]


# For each public report: its warnings and errors, and words that its findings must have.
DIAGNOSES = {
    "R01": ("bare-exclusion", '"git *"'),
    "R02": ("bare-exclusion unknown-key", "sandbox.network.allowedDomains"),
    "R03": (
        "bare-exclusion docker-socket sandbox-not-enabled socket-never-matches unknown-key",
        '"~/.ssh/sockets"',
    ),
    "R05": ("network-allow-ignored", '"allowedDomains":["api.github.com"]'),
    "R06": ("unknown-key", "every other tenant"),
    "R08": ("single-slash-path unknown-key", "Edit(//Volumes/Data/**)"),
    "R10": ("allowlist-not-strict ignored-in-scope", "allowedDomains with it"),
    "R11": ("sandbox-not-enabled", '"enabled":true'),
    "R12": ("allowlist-not-strict", "bypassPermissions"),
    "R13": ("allowlist-not-strict", "strictAllowlist"),
    "R14": ("", "also lets sandboxed commands reach github.com"),
    "R15": ("allowlist-not-strict loopback-domain", "same command"),
    "R16": ("write-glob", "concrete paths"),
    "R18": ("relative-path", "~/.claude"),
    "R19": ("", ""),
    "R21": ("protected-path-granted write-glob", "outside the sandbox"),
    "R22": ("socket-never-matches", "/private/tmp/db.sock"),
    "R23": ("missing-dependency", "failIfUnavailable"),
    "R24": ("invalid-json", "column 19"),
    "R25": ("bare-exclusion", '"bin/query *"'),
    "R26": ("exclusion-ineffective exclusion-never-matches", "cause is unknown"),
}


@pytest.mark.parametrize("name", DIAGNOSES)
def test_public_reports_get_their_diagnosis(home, doctor, monkeypatch, name):
    cases = [json.loads(line) for line in shared("user-reports.jsonl").read_text().splitlines()]
    assert {case["id"] for case in cases if case["kind"] == "settings"} == set(DIAGNOSES)
    given = next(case["input"] for case in cases if case["id"] == name)
    text = given.get("settings_text") or json.dumps(given["settings"])
    monkeypatch.setattr("observer.agents.claude.profile.managed_dir", lambda: home.path / "managed")
    places = {"user": ".claude/settings.json", "managed": "managed/managed-settings.json"}
    places |= {
        "project": "project/.claude/settings.json",
        "local": "project/.claude/settings.local.json",
    }
    earlier(home.file(places[given["scope"]], text))
    if name == "R23":
        monkeypatch.setenv("PATH", "/nonexistent")
    if name == "R26":
        home.session(cwd=home.project).bash(given["command"], given["output"], True)
    result = doctor("--platform", given["platform"].replace("any", "linux"))
    expected, words = DIAGNOSES[name]
    assert fired(result, "warning") == set(expected.split())
    assert any(words in finding["message"] + finding["fix"] for finding in result["findings"])
