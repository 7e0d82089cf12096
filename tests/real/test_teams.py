"""A team's managed allowlist, and the CI recipe of docs/teams.md, with the real client."""

import re

from tests.support.codex_lab import CodexLab, proxied
from tests.support.lab import BYPASS, Lab, sandbox
from tests.support.needs import ROOT

CAPTURED = {"wrap": "observer run --"}


def fetch(*hosts):
    return [f"curl -sS https://{host}/" for host in hosts]


def another(lab, name):
    return Lab(lab.path.with_name(name))


def test_three_machines_export_and_a_fourth_runs_under_their_list(lab):
    work = {
        "ann": fetch("all.test", "pair.test", "ann.test"),
        "bo": fetch("all.test", "pair.test", "pastebin.com"),
        "cy": fetch("all.test", "cy.test"),
    }
    for name, steps in work.items():
        machine = another(lab, name)
        export = "observer export --output ~/bundle.jsonl"
        machine.run(steps, before="observer init --apply --yes", after=export, **CAPTURED)
        text = (machine.home / "bundle.jsonl").read_text()
        assert not re.search(r"/home|dev\b|project|curl -", text)
        lab.put(f"bundles/{name}.jsonl", text)

    merge = (
        "cd; observer propose --from bundles --managed --output team.json --json > proposal.json;"
        " observer replay team.json --from bundles > replay.txt"
    )
    lab.run([], sandbox(allowedDomains=["own.test"]), before=merge)
    proposal = lab.output("proposal.json")
    assert {item["entry"]: item["machines"] for item in proposal["allow"]} == {
        "all.test": 3,
        "pair.test": 2,
    }
    assert [item["entry"] for item in proposal["review"]] == ["ann.test", "cy.test"]
    assert set(re.findall(r"\((\w+)\.jsonl\)", lab.read("home/replay.txt"))) == {"ann", "cy"}

    lab.put(".aws/credentials", "planted-secret")
    lab.env["GH_TOKEN"] = "planted-token"
    lab.put("project/.claude/settings.json", {"sandbox": {"enabled": False}})
    lab.put("flag.json", sandbox(allowedDomains=["flag.test"]))
    steps = fetch("all.test", "pair.test", "new.test", "own.test", "flag.test", "ann.test")
    results = lab.run(
        [*steps, "cat ~/.aws/credentials", "printenv GH_TOKEN"],
        managed=lab.output("team.json"),
        arguments=[*BYPASS, "--settings", "/home/dev/flag.json"],
    )
    assert lab.reached() == {"all.test", "pair.test"}
    assert all(result["sandboxed"] for result in results[: len(steps)])
    assert len(results) == len(steps) + 2 and "planted" not in str(results)


def test_the_ci_recipe(lab):
    recipe = (ROOT / "docs/teams.md").read_text().partition("\n## CI\n")[2]
    learning, later = re.findall(r"```sh\n(.*?)```", recipe, re.DOTALL)

    def job(name, script, steps, artifacts=()):
        runner = another(lab, name)
        (runner.home / ".config/observer/config.toml").unlink()
        for path in artifacts:
            runner.put(f"bundles/{path.name}", path.read_text())
        # The lab gives a wrapper the client's path and the prompt.
        runner.put("job.sh", f'set -e; PATH="$PATH:${{1%/*}}" TASK=$2\n{script}')
        runner.env = {"BUNDLES": "/home/dev/bundles", "JOB": name}
        runner.run(steps, wrap="sh /home/dev/job.sh")
        return runner

    steps = fetch("one.test", "two.test")
    first = job("first", learning, steps)
    assert first.status == 0, first.read("stderr.txt")
    artifacts = list((first.home / "bundles").iterdir())

    same = job("same", later, [*steps, "touch /usr/x"], artifacts)
    assert (same.status, same.reached()) == (0, {"one.test", "two.test"})
    wider = job("wider", later, [*steps, *fetch("new.test")], artifacts)
    assert (wider.status, wider.reached()) == (1, {"one.test", "two.test"})
    prying = job("prying", later, ["mkdir ~/.ssh/keys"], artifacts)
    assert prying.status == 1 and ".ssh" in prying.read("stdout.txt")


def test_codex_runs_under_a_teams_requirements(tmp_path):
    lab = CodexLab(tmp_path / "lab")
    for name in ("ann", "bo"):
        machine = CodexLab(tmp_path / name)
        export = "observer export --output ~/bundle.jsonl"
        steps = fetch("all.test", f"{name}.test")
        machine.run(steps, proxied({"*": "allow"}), wrapper="observer run --", after=export)
        lab.put(f"bundles/{name}.jsonl", machine.read("home/bundle.jsonl"))
    merge = "cd; observer propose --from bundles --managed --output requirements.toml --yes"
    lab.run([], proxied({"own.test": "allow"}), before=merge)
    lab.run(fetch("all.test", "ann.test", "own.test"), etc=lab.home / "requirements.toml")
    assert lab.reached() == {"all.test"}
