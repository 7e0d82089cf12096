"""How much of what the sandbox does to real tools the report finds, and how much it invents."""

import pytest

from tests.toolchains import score
from tests.toolchains.cases import CASES, WORK, Case
from tests.toolchains.session import need_toolchains, new_lab, play
from tests.toolchains.trial import run_trials

FLOORS = {
    "recall": 0.85,
    "recall with the right kind": 0.80,
    "precision": 0.95,
    "recall with suspects": 0.85,
    "precision with suspects": 0.95,
}
# With fewer blocked commands than this, the figures would say little.
FEWEST_BLOCKED = 25

pytestmark = pytest.mark.xdist_group("toolchains")


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    need_toolchains()
    return run_trials(tmp_path_factory.mktemp("toolchains"), CASES)


def test_with_no_sandbox_the_work_runs_and_the_mistakes_fail(measured):
    trials, _ = measured
    surprises = {
        trial.case.name: trial.outside.output
        for trial in trials
        if trial.outside.worked != (trial.case in WORK)
    }
    assert surprises == {}


def test_the_sandbox_blocks_only_commands_that_it_has_a_reason_to(measured):
    blocked = [trial for trial in measured[0] if trial.blocked]
    assert {t.case.name: t.inside.output for t in blocked if not t.case.denial} == {}
    assert len(blocked) >= FEWEST_BLOCKED


def test_the_report_counts_the_events_that_are_scored(measured):
    trials, report = measured
    assert report["commands"]["sandboxed"] == sum(trial.inside.sandboxed for trial in trials)
    assert report["count"] == sum(event["count"] for trial in trials for event in trial.events)


def test_recall_and_precision(measured):
    trials, _ = measured
    print(score.table(trials))
    shares = {name: part / max(whole, 1) for name, (part, whole) in score.ratios(trials).items()}
    assert {name: share for name, share in shares.items() if share < FLOORS[name]} == {}


def test_each_command_starts_afresh_and_is_judged_by_its_effect(tmp_path):
    need_toolchains()
    cases = [
        Case("leaves", "rm README && touch ~/left", check="test -e ~/left"),
        Case("finds", "test -e README -a -e given -a ! -e ~/left", given="touch given"),
        Case("does-nothing", "true", check="test -e ~/left"),
        Case("prints-another", "echo 9", prints="1"),
        Case("fails", "(exit 3)"),
    ]
    results = play(new_lab(tmp_path / "lab"), cases)
    assert [result.worked for result in results] == [True, True, False, False, False]
    assert [result.exit for result in results] == [0, 0, 0, 0, 3]
