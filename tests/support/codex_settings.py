"""Codex's settings, each with what it does. Unit tests hold our model to these, and real tests Codex.

What is open is named by words: the hosts that can be reached, and the keys of WRITES and READS.
"""

HOSTS = ("a.test", "b.test", "x.y.a.test")
WRITES = {
    "project": "{project}/f",
    "git": "{project}/.git/f",
    "data": "~/data/f",
    "sub": "~/data/sub/f",
}
READS = {"secret": "~/secret"}
USER, PROJECT, RULES = ".codex/config.toml", "project/.codex/config.toml", ".codex/rules/a.rules"
MANAGED, REQUIRED = "etc/managed_config.toml", "etc/requirements.toml"
TRUST = '\n[projects."{project}"]\ntrust_level = "trusted"\n'
OLDER = 'sandbox_mode = "workspace-write"\n[sandbox_workspace_write]\nnetwork_access = true\n'
ALL_HOSTS = " ".join(HOSTS)
EVERYTHING = " ".join((*HOSTS, *WRITES, *READS))
STOPS = None


def profile(
    domains='"a.test" = "allow"',
    files="",
    extends=":workspace",
    network="enabled = true",
    features="network_proxy = true",
):
    return (
        f'default_permissions = "w"\n[features]\n{features}\n[permissions.w]\nextends = "{extends}"\n'
        f"[permissions.w.network]\n{network}\n[permissions.w.network.domains]\n{domains}\n"
        f"[permissions.w.filesystem]\n{files}\n"
    )


def required(more=""):
    return f'[experimental_network]\nenabled = true\n{more}\ndomains = {{"b.test" = "allow"}}\n'


ADDS_B = 'permissions.w.network.domains."b.test" = "allow"'
LISTS_B = '[features.network_proxy]\nenabled = true\ndomains = {"b.test" = "allow"}'
OFFERS = 'default_permissions = ":workspace"\nallowed_permission_profiles = {":workspace" = true, ":read-only" = true}'
PARENT = '[permissions.p]\nextends = ":workspace"\nnetwork.domains = {"A.test" = "deny", "b.test" = "allow"}\nfilesystem."~/data" = "write"'
CASES = {
    "nothing": ({}, "secret"),
    "trusted": ({USER: TRUST}, "project secret"),
    "profile": ({USER: profile()}, "a.test project secret"),
    "read-only": ({USER: profile(extends=":read-only")}, "a.test secret"),
    "network off": ({USER: profile(network="")}, "project secret"),
    "proxy off": ({USER: profile(features="")}, f"{ALL_HOSTS} project secret"),
    "proxy misspelt": ({USER: profile(features="network_prxy = true")}, f"{ALL_HOSTS} project secret"),
    "full access": ({USER: 'sandbox_mode = "danger-full-access"'}, EVERYTHING),
    "profile beats mode": ({USER: 'sandbox_mode = "danger-full-access"\n' + profile()}, "a.test project secret"),
    "star and deny": ({USER: profile('"*" = "allow"\n"*.a.test" = "deny"')}, "a.test b.test project secret"),
    "double star": ({USER: profile('"**.a.test" = "allow"')}, "a.test x.y.a.test project secret"),
    "globs": ({USER: profile('"x*.a.test" = "allow"\n"?.test" = "allow"')}, f"{ALL_HOSTS} project secret"),
    "case, dot, port": ({USER: profile('"A.Test." = "allow"\n"b.test:8443" = "allow"')}, "a.test b.test project secret"),
    "child replaces parent": ({USER: profile(extends="p") + PARENT}, "a.test b.test project data sub secret"),
    "feature replaces profile": ({USER: profile(features='network_proxy = {enabled = true, domains = {"a.test" = "deny", "b.test" = "allow"}}')}, "b.test project secret"),
    "paths": ({USER: profile(files='"~/data" = "write"\n"~/data/sub" = "read"\n"~/sec*" = "deny"\n":workspace_roots" = {".git" = "write"}')}, "a.test project git data"),
    "older": ({USER: OLDER + 'writable_roots = ["~/data/sub"]'}, f"{ALL_HOSTS} project sub secret"),
    "older with proxy": ({USER: OLDER + '[features.network_proxy]\nenabled = true\ndomains = {"b.test" = "allow"}'}, "b.test project secret"),
    "older under a profile": ({USER: 'default_permissions = ":workspace"\n' + OLDER + 'writable_roots = ["~/data"]'}, "project secret"),
    "older, untrusted": ({USER: OLDER.partition("\n")[2]}, "secret"),
    "project adds": ({USER: profile() + TRUST, PROJECT: ADDS_B}, "a.test b.test project secret"),
    "project trusts itself": ({USER: profile(), PROJECT: ADDS_B + TRUST}, "a.test project secret"),
    "project ends proxy": ({USER: profile() + TRUST, PROJECT: "features.network_proxy = false"}, f"{ALL_HOSTS} project secret"),
    "project's switch over a table": ({USER: OLDER + LISTS_B + TRUST, PROJECT: "features.network_proxy = true"}, "b.test project secret"),
    "project's table over a switch": ({USER: profile() + TRUST, PROJECT: 'features.network_proxy.domains."b.test" = "allow"'}, "a.test b.test project secret"),
    "star reaches a project's profile": ({USER: OLDER + LISTS_B.replace("b.test", "*") + TRUST, PROJECT: profile(features="")}, f"{ALL_HOSTS} project secret"),
    "project extends": ({USER: profile(extends=":read-only") + TRUST, PROJECT: 'permissions.w.extends = ":workspace"'}, "a.test project secret"),
    "rule with a port": ({USER: profile(""), RULES: 'network_rule(host="a.test:8443", protocol="https", decision="allow")'}, "a.test project secret"),
    "project ends sandbox": ({USER: profile() + TRUST, PROJECT: 'sandbox_mode = "danger-full-access"'}, EVERYTHING),
    "managed beats project": ({USER: profile() + TRUST, PROJECT: ADDS_B, MANAGED: ADDS_B.replace("allow", "deny")}, "a.test project secret"),
    "network rules": ({USER: profile('"a.test" = "allow"\n"b.test" = "deny"'), RULES: 'network_rule(host="b.test", protocol="https", decision="allow")\nnetwork_rule(host="a.test", protocol="https", decision="deny")'}, "b.test project secret"),
    "required adds": ({USER: profile(features=""), REQUIRED: required()}, "a.test b.test project secret"),
    "required only": ({USER: profile('"*" = "allow"'), REQUIRED: required("managed_allowed_domains_only = true")}, "b.test project secret"),
    "required modes": ({USER: 'sandbox_mode = "danger-full-access"', REQUIRED: 'allowed_sandbox_modes = ["read-only", "workspace-write"]'}, "secret"),
    "required feature": ({USER: profile(), REQUIRED: "features.network_proxy = false"}, f"{ALL_HOSTS} project secret"),
    "required feature on": ({USER: profile(features=""), REQUIRED: "features.network_proxy = true"}, "a.test project secret"),
    "required profiles": ({USER: profile(), REQUIRED: OFFERS}, "project secret"),
    "required profiles, none selected": ({REQUIRED: OFFERS}, "project secret"),
    "required profiles, older": ({USER: OLDER, REQUIRED: OFFERS}, "project secret"),
    "syntax": ({USER: "x ="}, STOPS),
    "type": ({USER: profile(features='network_proxy = "true"')}, STOPS),
    "unquoted domain": ({USER: profile('a.test = "allow"')}, STOPS),
    "url": ({USER: profile('"https://a.test" = "allow"')}, STOPS),
    "deny all": ({USER: profile('"*" = "deny"')}, STOPS),
    "no such parent": ({USER: profile(extends="nope")}, STOPS),
    "cycle": ({USER: profile(extends="w")}, STOPS),
    "none selected": ({USER: profile().partition("\n")[2]}, STOPS),
    "relative path": ({USER: profile(files='data = "write"')}, STOPS),
    "approval": ({USER: 'approval_policy = "nevr"'}, STOPS),
    "rule with a stray word": ({RULES: 'prefix_rule(pattern=["a"], decison="prompt")'}, STOPS),
    "rule with a wildcard": ({RULES: 'network_rule(host="*.a.test", protocol="https", decision="allow")'}, STOPS),
    "rule with no protocol": ({RULES: 'network_rule(host="a.test", decision="allow")'}, STOPS),
    "rules with a mark": ({RULES: '\ufeffprefix_rule(pattern=["a"])'}, STOPS),
    "bad rules": ({USER: profile(), RULES: "prefix_rule("}, STOPS),
}  # fmt: skip


def put_all(files, home, project):
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text.replace("{project}", str(project)))
