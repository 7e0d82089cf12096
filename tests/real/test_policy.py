"""Hold the policy model to the real client's verdicts."""

import random
import re
from pathlib import Path

import pytest

from collectors import shell
from collectors.endpoints import normalise, split_endpoint
from observer.agents.claude import commands, filesystem
from observer.agents.claude.files import load
from observer.agents.claude.policy import ClaudePolicy
from tests.support.lab import BYPASS, sandbox

PATTERNS = [
    "{}", "*.{}", "a.{}", "{}:80", "{}:81", "*.{}:81", "{}.", ".{}", "*{}", "a*.{}", "**.{}",
    "*.*.{}", "http://{}", "{}/x", " {}", "{}:080", "{}:", "A.{}", "*.A.{}",
]  # fmt: skip
REQUESTS = [
    "{}:80",
    "a.{}:80",
    "b.a.{}:80",
    "ab.{}:80",
    "{}.:80",
    "A.{}:80",
    "{}:81",
    "a.{}:81",
    "x{}:80",
]
LITERALS = {
    "198.51.100.10": ["198.51.100.10:80"],
    "*.100.11": ["198.51.100.11:80"],
    "198.51.100.0/24": ["198.51.100.12:80"],
    "[2001:db8::1]": ["[2001:db8::1]:80", "[2001:db8::9]:80"],
    "2001:db8::2": ["[2001:db8::2]:80"],
    "[2001:DB8:0::3]:81": ["[2001:db8::3]:80", "[2001:db8::3]:81"],
}
FILES = {
    "user": ".claude/settings.json",
    "project": "project/.claude/settings.json",
    "local": "project/.claude/settings.local.json",
    "flag": "flag.json",
    "managed": "managed.json",
}


def policy_of(lab, scopes):
    return ClaudePolicy(load(lab.put(FILES[scope], data), scope) for scope, data in scopes.items())


def generate(seed):
    """Settings for every scope, and requests. Each pattern has a domain to itself."""
    dice = random.Random(seed)
    scopes = {scope: sandbox(allowedDomains=[], deniedDomains=[]) for scope in FILES}
    requests = [request for listed in LITERALS.values() for request in listed]
    scopes["user"]["sandbox"]["network"]["allowedDomains"] += LITERALS
    for number, pattern in enumerate(PATTERNS * 3):
        domain, settings = f"d{number}.test", scopes[dice.choice(list(FILES))]
        entry, network = pattern.format(domain), settings["sandbox"]["network"]
        way = dice.choice(
            ["allow", "allow", "deny", "WebFetch", "SandboxNetworkAccess", "deny rule"]
        )
        if way.startswith("deny"):
            scopes["managed"]["sandbox"]["network"]["allowedDomains"] += [domain, f"*.{domain}"]
        if way in ("allow", "deny"):
            network["allowedDomains" if way == "allow" else "deniedDomains"].append(entry)
        else:
            effect, tool = ("deny", "WebFetch") if way == "deny rule" else ("allow", way)
            settings.setdefault("permissions", {}).setdefault(effect, []).append(
                f"{tool}(domain:{entry})"
            )
        requests += [form.format(domain) for form in dice.sample(REQUESTS, 3)]
    return scopes, requests


@pytest.mark.parametrize(("seed", "mode"), list(enumerate(["loose", "strict", "managed only"])))
def test_hosts_are_judged_as_the_client_judges_them(lab, seed, mode):
    scopes, requests = generate(seed)
    if mode == "strict":
        scopes["user"]["sandbox"]["network"]["strictAllowlist"] = True
    scopes["managed"]["sandbox"]["network"]["allowManagedDomainsOnly"] = mode == "managed only"
    policy = policy_of(lab, scopes)
    lab.put("project/requests", "\n".join(requests) + "\n")
    script = 'while read -r r; do curl -gs -o /dev/null -w "%{http_code}\\n" "http://$r/"; done < requests'
    arguments = [
        "--permission-mode",
        "dontAsk",
        "--allowedTools",
        "Bash",
        "--settings",
        "/home/dev/flag.json",
    ]
    (result,) = lab.run([script], managed=scopes["managed"], arguments=arguments)
    codes = re.findall(r"(?m)^\d{3}$", result["text"])
    theirs = {request: code != "403" for request, code in zip(requests, codes, strict=True)}
    ours = {
        r: policy.judge_host(*split_endpoint(normalise(r))).verdict == "allow" for r in requests
    }
    assert len(requests) > 150 and 15 < sum(theirs.values()) < len(requests) - 15
    assert ours == theirs


def test_exclusions_are_judged_as_the_client_judges_them(lab):
    patterns = [
        "git *",
        "docker",
        "ls -l",
        "cat:*",
        "sudo *",
        "cd x && ls *",
        "id*",
        "/usr/bin/uname *",
        "wc * x",
        "sh *",
        "python3 *",
    ]
    steps = [
        "git status", "git", "git init /tmp/demo", "git init demo", "git -C /tmp status",
        "git -c a.b=c status", "git clone a ../b", "docker", "docker ps", "ls -l", "ls -l a",
        "cat a", "sudo -n true", "cd x && ls a", "idx y", "git status | cat", "git status | head",
        "git status && git log", "git status > f", "git status 2>&1", "A=1 git status",
        "NODE_ENV=x git status", "timeout 5 git status", "git log $(pwd)", "git log $HOME",
        "/usr/bin/git status", "uname -a", "/usr/bin/uname -a", "git status; true", "(git status)",
        "wc -l x", 'git "status"', 'git commit -m "a b"', "for a in b; do id; done", "{ id; }",
        "while id -x; do id; done", "if id; then id; fi", "case a in a) id;; esac", "! id", "id <<< a",
        "export A=1; id", "[[ -e a ]] && id", "f() { id; }", "sh -c id", "sh -e a", "python3 -c 1",
        "python3 -V", "exec id", "command id", "nohup id",
    ]  # fmt: skip
    policy = policy_of(lab, {"user": {"sandbox": {"enabled": True, "excludedCommands": patterns}}})
    theirs = {
        step: not result["sandboxed"] for step, result in zip(steps, lab.run(steps), strict=True)
    }
    assert {step: commands.place(policy, step).leaves for step in steps} == theirs


def test_permission_rules_are_judged_as_the_client_judges_them(lab):
    rules = [
        "Bash(git push *)",
        "Bash(id:*)",
        "Bash(uname:* -a)",
        "Bash(wc)",
        "bash(date)",
        "Bash(ls * x)",
        "Bash(pwd",
    ]
    steps = [
        "git diff && git push", "git diff", "git  push x", "A=1 git push x", "timeout 3 git push x",
        "echo $(git push x)", "/usr/bin/git push x", "id -u", "idx", "uname -a", "uname -r -a", "wc",
        "wc -l /dev/null", "date", "ls a x", "pwd", "echo 'git push'", "xargs git push </dev/null",
        'git "push" x', "true | (git push)",
    ]  # fmt: skip
    policy = policy_of(lab, {"user": {"permissions": {"deny": rules}}})
    results = zip(steps, lab.run(steps), strict=True)
    assert {
        step: any(
            commands.judge_part(policy, part).verdict == "deny" for part in shell.parse(step).parts
        )
        for step in steps
    } == {step: result["text"].startswith("Permission to use") for step, result in results}


def test_paths_are_judged_as_the_client_judges_them(lab, monkeypatch):
    settings = sandbox()
    settings["sandbox"]["filesystem"] = {
        "denyRead": ["~/d1/", "~/d2/**", "~/g*", "rel", "$HOME/v", "/home/dev/d3"],
        "allowRead": ["~/d1/open"],
        "allowWrite": [
            "~/w3/",
            "~/w4/**",
            "~/w5*",
            "//home/dev/w6",
            "/home/dev/project/.claude/skills",
        ],
        "denyWrite": ["/home/dev/project/n*.txt", "/home/dev/project/t/"],
    }
    settings["permissions"] = {
        "deny": ["Read(~/r1)", "Read(/r2)", "Read(//home/dev/r3)", "Edit(./e1)", "Write(./e2)"],
        "allow": ["Edit(~/w1/**)", "Write(~/w2/**)", "Edit(/home/dev/w8/**)"],
        "additionalDirectories": ["/home/dev/w7"],
    }
    reads = [
        "r1",
        ".claude/r2",
        "r2",
        "r3",
        "d1/f",
        "d1/open",
        "d2/f",
        "g1",
        ".claude/rel",
        "project/rel",
    ]
    reads += ["v", "d3", ".ssh/id", ".ssh/known_hosts", ".netrc"]
    writes = [f"w{n}/x" for n in range(1, 9)]
    writes += [
        f"project/{name}"
        for name in ("e1", "e2", "n1.txt", "t/x", "ok", ".claude/skills/x", ".mcp.json")
    ]
    for name in reads + writes:
        lab.put(name, "s")
    script = "".join(f"grep -qs s ~/{name} && echo y || echo n; " for name in reads)
    script += "".join(f"(echo >> ~/{name}) 2>/dev/null && echo y || echo n; " for name in writes)
    lab.put("project/check.sh", script)
    (result,) = lab.run(["sh check.sh"], settings, arguments=BYPASS)
    monkeypatch.setenv("HOME", "/home/dev")
    file = load(lab.home / FILES["user"], "user", Path("/home/dev/.claude"))
    policy = ClaudePolicy([file], Path("/home/dev/project"))
    ours = [filesystem.judge_read(policy, f"/home/dev/{name}").verdict for name in reads]
    ours += [filesystem.judge_write(policy, f"/home/dev/{name}").verdict for name in writes]
    theirs = ["allow" if word == "y" else "deny" for word in result["text"].split()]
    assert dict(zip(reads + writes, ours, strict=True)) == dict(
        zip(reads + writes, theirs, strict=True)
    )


def files(**keys):
    return {"sandbox": sandbox()["sandbox"] | {"filesystem": keys}}


LOOSENING = {
    "sandbox": {
        "credentials": {"preset": "none"},
        "network": {"allowedDomains": ["a.test"]},
        "filesystem": {"allowWrite": ["~/a"], "allow": ["~/b"], "allowRead": ["~/c", "~/.ssh"]},
    },
    "permissions": {"allow": ["Edit(~/d/**)", "WebFetch(domain:b.test)"]},
}
OBJECTS = files(
    allow=["~/a", {"path": ["~/b", "~/c"]}],
    deny=[{"path": "~/b", "access": "write"}, "~/d", {"path": ["~/project/e"]}],
    ask=[{"path": "~/c", "access": "write"}],
)
OBJECTS["sandbox"]["credentials"] = {"preset": "none"}
OBJECTS["sandbox"]["network"] = {
    "allowedDomains": ["*.test"],
    "ask": ["d.test"],
    "deny": [
        {"domain": ["a.test"]},
        {"domain": "b.test", "path": "/**"},
        "https://c.test/x",
        {"domain": "d.test", "path": "/x"},
    ],
}
# The settings of each scope.
SETUPS = {
    "rules as objects": {"user": OBJECTS},
    "a rule that cannot be read": {"user": sandbox(allowedDomains=["a.test"], deny=["x.*.test"])},
    "a project loosens": {"user": files(denyRead=["~/c"]), "project": LOOSENING},
    "a project under a lock": {
        "managed": {"sandbox": {"allowUnsandboxedCommands": False}},
        "user": files(denyRead=["~/c"]),
        "project": LOOSENING,
        "local": {"sandbox": {"enabled": False}},
    },
    "reads are blocked outside": {
        "user": files(allowWrite=["~/a"], allowRead=["~/b"]) | {"permissions": {"blockReadsOutsideWorkingDirectories": True}}
    },
    "faulty managed settings": {
        "managed": {"sandbox": {"enabled": "yes", "filesystem": {"denyRead": [7, "~/a"]}, "network": {"deniedDomains": [7, "a.test"]}}},
        "user": {"sandbox": {"filesystem": {"disabled": True}, "network": {"allowedDomains": ["*.test"]}}},
    },
}  # fmt: skip


@pytest.mark.parametrize("name", SETUPS)
def test_scopes_together_are_judged_as_the_client_judges_them(lab, monkeypatch, name):
    paths = ["a/f", "b/f", "c/f", "d/f", "project/e/f", "project/f", ".ssh/id", ".ssh/id.pub"]
    hosts = ["a.test", "b.test", "c.test", "d.test"]
    for path in paths:
        lab.put(path, "s")
    script = [f"grep -qs s ~/{path} && echo read {path}; echo w >> ~/{path}" for path in paths]
    script += [f"curl -so /dev/null http://{host}/" for host in hosts]
    lab.put("project/check.sh", "\n".join(script))
    bases = {"user": Path("/home/dev/.claude")}
    read = [
        load(lab.put(FILES[scope], data), scope, bases.get(scope, Path("/home/dev/project")))
        for scope, data in SETUPS[name].items()
    ]
    arguments = ["--permission-mode", "dontAsk", "--allowedTools", "Bash"]
    step = f"sh check.sh {' '.join(hosts)}"
    (result,) = lab.run([step], managed=SETUPS[name].get("managed"), arguments=arguments)
    theirs = {*re.findall(r"(?m)^read \S+", result["text"]), *lab.reached()}
    # A write into a hidden directory seems to work, so only the real file tells.
    theirs |= {f"write {path}" for path in paths if "w" in (lab.home / path).read_text()}
    monkeypatch.setenv("HOME", "/home/dev")
    policy = ClaudePolicy(read, Path("/home/dev/project"))
    ours = {host: policy.judge_host(host, 80) for host in hosts}
    for path in paths:
        ours[f"read {path}"] = filesystem.judge_read(policy, f"/home/dev/{path}")
        ours[f"write {path}"] = filesystem.judge_write(policy, f"/home/dev/{path}")
    assert result["sandboxed"] and policy.enabled
    assert {subject for subject, ruling in ours.items() if ruling.verdict == "allow"} == theirs
