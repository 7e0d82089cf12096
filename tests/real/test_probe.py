import json

from tests.support.lab import sandbox

VERIFY = (
    "observer probe --verify --json > ~/verified.json; observer report --all --json > ~/report.json"
)


def results(text):
    checks = json.loads(next(line for line in text.splitlines() if line.startswith("{")))["checks"]
    return {check["name"]: check["result"] for check in checks}


def test_it_passes_in_the_real_sandbox_and_leaves_no_trace(lab):
    for name in (".netrc", ".ssh/id_ed25519", ".ssh/known_hosts", "token.txt"):
        lab.put(name, "hunter2")
    settings = sandbox(tlsTerminate={}, allowedDomains=["a.test"])
    settings["sandbox"]["credentials"] = {
        "files": [{"path": "~/token.txt", "mode": "mask", "injectHosts": ["a.test"]}]
    }
    after = f"{VERIFY}; observer propose --json > ~/proposal.json"
    options = {"before": "observer init --apply --yes", "after": after, "wrap": "observer run --"}
    (result,) = lab.run(["observer probe --json"], settings, **options)
    found = results(result["text"])
    assert '"passed":true' in result["text"] and "hunter2" not in result["text"]
    for name in (
        "write in the project",
        "write in ~",
        "read ~/.netrc",
        "read ~/token.txt",
        "request to observer-probe.invalid",
    ):
        assert found[name] == "pass"
    verified = results(lab.read("home/verified.json"))
    assert "fail" not in verified.values() and verified["~/.ssh exists"] == "pass"
    assert verified["its denial reached the store"] == "pass"
    assert lab.output("report.json")["count"] == 0 and lab.output("proposal.json")["never"] == []
    assert not list(lab.home.rglob(".observer-probe-*"))


def test_it_fails_with_the_sandbox_off(lab):
    lab.put(".netrc", "hunter2")
    settings = {"sandbox": {"enabled": False, "filesystem": {"denyRead": ["~/.netrc"]}}}
    (result,) = lab.run(["observer probe --json"], settings, after=VERIFY)
    assert result["text"].startswith("Exit code 1") and "hunter2" not in result["text"]
    assert [name for name, outcome in results(result["text"]).items() if outcome != "fail"] == [
        "write in the project"
    ]
    assert not lab.output("verified.json")["passed"] and not list(
        lab.home.rglob(".observer-probe-*")
    )


def test_a_name_that_only_fails_to_resolve_proves_nothing(lab):
    (result,) = lab.run(["observer probe --json"], sandbox())
    assert results(result["text"])["request to observer-probe.invalid"] == "fail"


def test_verify_without_a_probe_is_unobservable(home):
    done = home.run("probe", "--verify")
    assert done.returncode == 2 and "no probe" in done.stderr
