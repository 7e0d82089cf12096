import json

import pytest

from tests.support.transcripts import Session


def entries(proposal, group="allow"):
    return [item["entry"] for item in proposal[group]]


def allowlist(path):
    return json.loads(path.read_text())["sandbox"]["network"]["allowedDomains"]


@pytest.fixture
def home(home):
    home.session().reach("a.test", "b.test", "b.test:8443")
    return home


def test_a_rejection_lasts_until_it_is_accepted(home):
    home.run("propose", "--reject", "B.test.:443")
    later = home.json("propose")
    assert (entries(later), later["rejected"]) == (["a.test"], ["b.test"])
    assert entries(later, "never") == ["b.test", "b.test:8443"]
    assert home.run("propose", "--accept", "b.test:8443").returncode == 4
    home.run("propose", "--apply", "--force", "--yes")
    assert allowlist(home.settings_file) == ["a.test"]
    home.run("propose", "--accept", "b.test")
    later = home.json("propose")
    assert (entries(later), later["rejected"]) == (["a.test", "b.test"], [])


def test_a_rejected_port_leaves_the_others(home):
    proposal = home.json("propose", "--reject", "b.test:8443")
    assert (entries(proposal), entries(proposal, "never")) == (
        ["a.test", "b.test"],
        ["b.test:8443"],
    )


def test_a_host_can_be_rejected_before_it_is_seen_and_accepted_again(home):
    assert home.json("propose", "--reject", "c.test")["rejected"] == ["c.test"]
    assert home.json("propose", "--accept", "c.test")["rejected"] == []


def test_a_rejection_is_of_one_profile(home):
    home.run("propose", "--reject", "b.test")
    Session(home.path / "other").reach("b.test")
    other = home.json("propose", env={"CLAUDE_CONFIG_DIR": str(home.path / "other")})
    assert entries(other) == ["b.test"]


def test_what_would_open_a_rejected_host_is_neither_copied_nor_suggested(home):
    home.session().reach(*(f"{name}.x.test" for name in "pqrs"))
    network = {"allowedDomains": ["b.test", "*.y.test", "kept.test"]}
    home.settings({"sandbox": {"enabled": True, "network": network}})
    assert home.json("propose")["wildcards"] == ["*.x.test"]
    rejects = [word for name in ("b.test", "s.x.test", "t.y.test") for word in ("--reject", name)]
    proposal = home.json("propose", *rejects, "--output", "out.json")
    assert proposal["wildcards"] == []
    assert sum("You rejected" in text for text in proposal["suggestions"]) == 2
    written = allowlist(home.project / "out.json")
    assert written == ["kept.test", "a.test", "p.x.test", "q.x.test", "r.x.test"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["--reject", "https://a.test/x"],
        ["--reject", "*"],
        ["--reject", ""],
        ["--reject", "a.test", "--accept", "a.test"],
        ["--reject", "a.test", "--accept", "unseen.test"],
    ],
)
def test_bad_input_stores_nothing(home, arguments):
    assert home.run("propose", *arguments).returncode == 4
    assert home.json("propose")["rejected"] == []


@pytest.mark.parametrize("arguments", [["--reject", "a.test"], ["--accept", "b.test"]])
def test_a_sandboxed_command_cannot_change_them(home, arguments):
    home.run("propose", "--reject", "b.test")
    inside = {"SANDBOX_RUNTIME": "1"}
    done = home.run("propose", *arguments, env=inside)
    assert done.returncode == 2 and "inside a sandbox" in done.stderr
    assert home.json("propose", env=inside)["rejected"] == ["b.test"]


def test_nothing_is_written_while_the_rejections_cannot_be_read(home):
    session = home.session(mode="default")
    session.reach("a.test")
    home.file("state/store.db", "not a database " * 100)
    done = home.run(
        "propose", "--from", session.path, "--from", session.debug, "--output", "o.json"
    )
    assert done.returncode == 1 and "hosts that you rejected" in done.stderr
    assert "a.test" in done.stdout and not (home.project / "o.json").exists()
