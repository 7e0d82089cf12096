import json

import pytest

from observer.agents import registry
from observer.agents.claude import files, keys
from observer.agents.claude.grant_keys import SWITCHES, granted, setting_of
from observer.agents.claude.lint.context import Context
from observer.agents.claude.lint.vetting import vetted
from observer.agents.claude.policy import ClaudePolicy
from observer.agents.lint import Problem, Subject
from observer.cli.main import run
from observer.grants import places, types
from observer.grants.safety import danger
from observer.grants.types import Exclusion, Host, MachService, ReadPath, Socket, WritePath

# For each type of grant: the kind of danger, and the grants that have it.
VERDICTS = {
    WritePath: {
        "cache": "~/.cache/uv ~/.CACHE/UV/x ~/.cargo/registry ~/go/pkg/mod ~/go/pkg ~/Library/pnpm/store ~/.yarn/berry",
        None: "~/notes ~/notes/** /tmp/build /private/tmp/build-* /opt/data /dev/null /dev/stdout ~/.cargo/.package-cache ~/gopher",
        "credential": "~/.ssh ~/.SSH/config ~/.ssh/known_hosts ~/.cargo ~/.docker ~/.m2 ~/.s?h ~/.a* ~/app/.env /home/other/.aws /System/Volumes/Data/Users/a/.kube /users/a/.gnupg /private/etc",
        "escape": "~/go ~/go/** ~/.npm ~/.local/bin/x ~/.LOCAL/Bin ~/.zshrc ~/app/.git ~/app/.git/hooks ~/app/.git/worktrees/a ~/app/node_modules/a ~/.cache/pypoetry /opt/tool/bin /usr/local ~/Library/LaunchAgents ~/state ~/.cache/pre-commit ~/.cache/pre-*",
        "wide": "/ /** ~ ~/ ~/* ~/**/x ~/. /home /Users /Users/a /root /tmp //tmp/ /tmp/* /private/tmp /PRIVATE/TMP /t* /private /var/run /run/user/501 /private/var/folders/ab/cd/T ~/.cache ~/.config ~/Library /System/Volumes/Data",
        "unclear": "notes ~/notes/../.ssh ~other/x /a\0b",
    },
    ReadPath: {
        None: "~/.ssh/known_hosts ~/.local/bin /usr /opt/x ~/notes",
        "credential": "~ ~/.ssh ~/.config ~/.aws/credentials ~/Library /etc",
        "wide": "/",
    },
    Socket: {
        None: "/run/db.sock /var/run/postgresql /private/tmp/.s.PGSQL.5432 /Users/agent/.dev/1.sock",
        "escape": "/var/run/docker.sock ~/.docker/run ~/.colima/default ~/.rd /tmp/tmux-501 /tmp/.X11-unix/X0 /run/user/1/bus /private/var/run/mDNSResponder /tmp/ssh-x/agent.1",
        "credential": "~/.gnupg/S.x ~/.ssh/sockets ~/.docker",
        "wide": "/private/tmp /var/run /private/var/run ~ / /run/user/1",
    },
    MachService: {
        None: "com.apple.FSEvents com.apple.SystemConfiguration.configd com.apple.CoreSimulator.*",
        "credential": "com.apple.pasteboard.1 com.apple.pasteboard.* com.apple.SecurityServer com.apple.securityd.xpc",
        "leak": "com.apple.dnssd.service com.apple.mDNSResponder com.apple.trustd.agent com.apple.nsurlsessiond",
        "escape": "com.apple.coreservices.launchservicesd com.apple.lsd.open com.apple.windowserver.active",
        "wide": "* com.* com.apple.* com.apple.p* com.apple.coreservices.*",
    },
    Host: {
        None: "a.test a.test:8443 *.corp.test *.github.com [2001:db8::1] *.city.kobe.jp",
        "wide": "* *:443 *.com *.co.uk *.GitHub.io *.xn--55qx5d.cn *.kobe.jp *.x.kobe.jp *.fastly.net *.s3.amazonaws.com",
        "leak": "pastebin.com *.webhook.site x.ngrok.io 169.254.169.254 2852039166 *.google.internal",
        "unclear": "https://a.test a.*.test a.invalid",
    },
    Exclusion: {
        None: "gh_* docker:* python npm_publish_* python_deploy.py_* git*",
        "escape": "* *_x py* python* bash_* /bin/sh_-c_* python3.12:* env_node_* npm_run_* uv_run_python_* curl_* go_* cp_*",
        "credential": "pbpaste security:* /usr/bin/security_find-generic-password_*",
    },
}  # fmt: skip


def kind(grant):
    found = danger(grant, [registry.get().profile()])
    return found and found.kind


@pytest.mark.parametrize(
    ("grant", "expected"),
    [
        (make(word.replace("_", " ") if make is Exclusion else word), expected)
        for make, rows in VERDICTS.items()
        for expected, words in rows.items()
        for word in words.split()
    ],
    ids=repr,
)
def test_each_grant_gets_its_verdict(grant, expected):
    assert kind(grant) == expected


def test_only_the_switch_for_local_ports_is_safe():
    assert [switch for switch in SWITCHES if not danger(switch, [])] == [types.LOCAL_PORTS]


def test_links_are_followed_both_ways(home):
    (home.path / "innocent").symlink_to(home.path / ".ssh")
    (home.path / ".zshrc").symlink_to(home.file("dotfiles/shell/rc", ""))
    assert kind(WritePath("~/innocent/x")) == "credential"
    assert kind(WritePath("~/dotfiles")) == "escape"
    assert kind(WritePath("~/dotfiles/notes")) is None


def test_what_is_on_path_runs_later(monkeypatch):
    monkeypatch.setenv("PATH", "/opt/tools/programs:/usr/bin")
    assert (kind(WritePath("/opt/tools")), kind(WritePath("/opt/tools/data"))) == ("escape", None)


@pytest.mark.parametrize("top", ["/private/var/folders/ab/cd/T/x", "/var/lib/x", "/usr/x"])
def test_a_home_can_be_anywhere(monkeypatch, top):
    monkeypatch.setenv("HOME", f"{top}/me")
    for spelling in (top, top.removeprefix("/private")):
        paths = (spelling, f"{spelling}/me", f"{spelling}/me/go", f"{spelling}/me/data")
        assert [kind(WritePath(path)) for path in paths] == ["wide", "wide", "escape", None]


@pytest.mark.parametrize(
    "grant",
    [Host("a.test"), WritePath("/a"), ReadPath("/a"), Socket("/a"), MachService("a"), Exclusion("a *"), *SWITCHES],
)  # fmt: skip
def test_a_grant_reads_back_from_its_setting(home, grant):
    path = home.settings(setting_of(grant))
    assert [found for found, _ in granted(ClaudePolicy([files.load(path, "user")]))] == [grant]


@pytest.fixture
def findings(home, capsys, monkeypatch):
    monkeypatch.chdir(home.project)

    def examine(key, value, rule):
        home.settings(keys.fragment(key, value))
        run(["doctor", "--json", "--platform", "macos"])
        found = json.loads(capsys.readouterr().out)["findings"]
        return [finding for finding in found if finding["rule"] == rule]

    return examine


@pytest.mark.parametrize(
    ("key", "unsafe", "safe", "rule"),
    [
        (keys.ALLOW_WRITE, "~/.cargo", "~/.cargo/registry", "dangerous-write-grant"),
        (keys.ALLOW_WRITE, "~/notes/../go", "~/notes", "dangerous-write-grant"),
        (keys.ALLOW_WRITE, "../.local", "./build", "dangerous-write-grant"),
        ("permissions.allow", "Edit(~/**)", "Edit(src/**)", "dangerous-write-grant"),
        ("permissions.additionalDirectories", "~", "~/notes", "dangerous-write-grant"),
        (keys.EXCLUDED, "python3 *", "docker *", "dangerous-write-grant"),
        ("sandbox.network.allowUnixSockets", "/var/run", "/var/run/db", "docker-socket"),
        ("sandbox.network.allowMachLookup", "com.apple.*", "com.apple.FSEvents", "docker-socket"),
        (keys.ALLOWED, "*.xn--55qx5d.cn", "*.a.xn--55qx5d.cn", "shared-wildcard"),
        (keys.ALLOWED, "webhook.site", "a.test", "shared-wildcard"),
    ],
)
def test_doctor_flags_what_would_not_be_offered(findings, key, unsafe, safe, rule):
    (finding,) = findings(key, [unsafe, safe], rule)
    assert unsafe in finding["message"] and finding["severity"] == "warning"


@pytest.mark.parametrize(
    ("key", "unsafe", "safe", "rule"),
    [
        ("sandbox.network.allowUnixSockets", "/private/tmp/*.sock", "/private/tmp/db/*", "socket-never-matches"),
        ("sandbox.network.allowUnixSockets", "/*", "/opt/db/*", "socket-never-matches"),
        ("sandbox.network.allowUnixSockets", "/tmp/tmux-501", "/tmp/db.sock", "socket-never-matches"),
        (keys.ALLOWED, "https://*.github.io/x", "https://a.test/x", "domain-never-matches"),
        (keys.ALLOWED, "fd00:ec2::254", "2001:db8::1", "ipv6-unbracketed"),
        ("sandbox.network.allow", "*", "a.test", "network-allow-ignored"),
    ],
)  # fmt: skip
def test_no_lint_fix_opens_too_much(findings, key, unsafe, safe, rule):
    (finding,) = findings(key, [unsafe], rule)
    assert finding["setting"] is None and "would not be safe" in finding["fix"]
    (finding,) = findings(key, [safe], rule)
    assert finding["setting"]


@pytest.mark.parametrize(
    ("key", "value", "kept"),
    [
        (keys.EXCLUDED, ["bash *"], False),
        (keys.EXCLUDED, ["gh *"], True),
        (keys.EXCLUDED, 7, True),
        (keys.DENY_WRITE, ["~"], True),
        (keys.ALLOW_READ, ["~/.ssh"], False),
        ("permissions.allow", ["Edit(//etc/**)"], False),
        ("permissions.deny", ["Edit(//etc/**)"], True),
        ("sandbox.allowAppleEvents", True, False),
        ("sandbox.allowAppleEvents", False, True),
    ],
)
def test_any_rules_fix_can_be_vetted(home, key, value, kept):
    problem = Problem(None, "", "Write:", keys.fragment(key, value))
    context = Context(Subject([], home.project, "linux"))
    assert (vetted(problem, context) == problem) == kept


@pytest.mark.parametrize("rule", ["by-bash", "by-read-tool"])
@pytest.mark.parametrize("place", [place for place in places.CREDENTIALS if place[0] == "~"])
def test_advice_to_hide_a_credential_says_what_it_breaks(home, findings, place, rule):
    home.file(place[2:] + "key" * place.endswith("/"), "")
    (finding,) = findings("sandbox.enabled", False, f"credentials-readable-{rule}")
    assert places.CREDENTIALS[place] in finding["fix"]
