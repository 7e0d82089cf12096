import pytest

from collectors import traced
from collectors.traced import Refused
from tests.support.home import targets, verdict
from tests.support.transcripts import POLICY

VAGUE = "Exit code 1\nPermissionError: [Errno 1] Operation not permitted"
NO_TOKEN = (
    "Exit code 4\ngh: To use GitHub CLI in automation, set the GH_TOKEN environment variable."
)
TRACE = "observer trace -- ./build all"
CACHE = Refused("file-write", "read-only", "mkdir", "/home/dev/.tool", "tool")


def printed(outcome, *refusals):
    return "\n".join(traced.write(outcome, "A summary.", refusals))


def outcome(home, *arguments):
    report = home.report(*arguments)
    return report["status"], list(targets(report)), [s["command"] for s in report["suspects"]]


def test_a_suspect_is_no_denial_and_no_ok(home):
    session = home.session()
    session.bash("./build < b > c", VAGUE, failed=True, verdicts=[])
    report = home.report()
    assert verdict(report) == ("unobservable", 2, None) and not report["complete"]
    (suspect,) = report["suspects"]
    assert (suspect["command"], suspect["session"]) == ("./build < b > c", session.id)
    assert "not permitted" in suspect["why"]
    text = home.run("report", "--html", home.path / "report.html").stdout
    assert "Suspects: 1 command" in text and "$ ./build < b > c" in text
    page = (home.path / "report.html").read_text()
    assert "./build &lt; b &gt; c" in page and "./build < b > c" not in page


@pytest.mark.parametrize(
    "output",
    ["Exit code 1\nFAILED test_a.py::test_b - assert 1 == 2", "Exit code 127\nsh: mkae: not found"],
)
def test_an_ordinary_failure_is_ok(home, output):
    home.session().bash("./build", output, failed=True, verdicts=[])
    assert outcome(home) == ("ok", [], [])


def test_filters_apply_to_suspects(home):
    first, second = home.session(), home.session()
    first.bash("./build", VAGUE, failed=True, verdicts=[])
    second.bash("./deploy", VAGUE, failed=True, verdicts=[])
    assert outcome(home, "--session", first.id)[2] == ["./build"]
    assert outcome(home, "--process", "deploy")[2] == ["./deploy"]


@pytest.mark.parametrize(
    ("command", "output", "failed", "denied", "suspects"),
    [
        (TRACE, printed("complete", CACHE), True, ["/home/dev/.tool"], []),
        (f"{TRACE} 2>&1 | tail", printed("incomplete", CACHE), False, ["/home/dev/.tool"], []),
        (TRACE, VAGUE + printed("complete"), True, [], []),
        ("observer trace -- sh -c './build all'", printed("complete"), True, [], []),
        (TRACE, printed("incomplete"), False, [], []),
        (TRACE, printed("incomplete"), True, [], ["trace", "first"]),
        (f"{TRACE} 2>&1 | tail", printed("not traced"), False, [], ["trace", "first"]),
        (f"{TRACE} 2> /dev/null", "", False, [], ["trace", "first"]),
        ("observer trace -- ./build docs", printed("complete"), True, [], ["first"]),
        ("cat notes.txt", printed("complete", CACHE), False, [], ["first"]),
    ],
)
def test_what_a_trace_settles(home, command, output, failed, denied, suspects):
    session = home.session()
    session.bash("./build all", VAGUE, failed=True, verdicts=[])
    session.bash(command, output, failed=failed, verdicts=[])
    expected = [{"trace": command, "first": "./build all"}[name] for name in suspects]
    assert outcome(home)[1:] == (denied, expected)
    assert {event["evidence"] for event in home.events()} <= {"inferred"}


def test_a_trace_settles_nothing_later_elsewhere_or_beyond_its_sight(home):
    session = home.session()
    session.bash("gh pr list", NO_TOKEN, failed=True, verdicts=[])
    session.bash("observer trace -- gh pr list", printed("complete"), failed=True, verdicts=[])
    session.bash(TRACE, printed("complete"), failed=True, verdicts=[])
    session.bash("./build all", VAGUE, failed=True, verdicts=[])
    home.session(ago=900, cwd="/home/dev/other").bash("./build all", VAGUE, failed=True)
    assert outcome(home, "--all")[2] == ["./build all", "gh pr list", "./build all"]


def test_commands_that_only_look_alike_once_redacted_are_not_the_same_work(home):
    session = home.session()
    session.bash("python3 -c 'import first'", VAGUE, failed=True, verdicts=[])
    session.bash("observer trace -- python3 -c 'import other'", printed("complete"), verdicts=[])
    assert outcome(home) == ("unobservable", [], ["python3 -c ***"])


def test_a_traced_write_under_a_grant_means_that_the_path_was_absent(home):
    policy = POLICY | {"write": {"allowOnly": [".", "/home/dev/.tool"], "denyWithinAllow": []}}
    output = (
        "Exit code 1\nmkdir: cannot create directory '/home/dev/.tool/a': Read-only file system"
    )
    home.session(policy=policy).bash(TRACE, output + printed("complete", CACHE), failed=True)
    assert [(e["cause"], e["target"]) for e in home.events()] == [("absent-grant", CACHE.target)]
