"""The lab's own arithmetic."""

from datetime import UTC, datetime

import pytest

from tests.toolchains import score
from tests.toolchains.cases import Case, write
from tests.toolchains.session import Result
from tests.toolchains.trial import Trial, by_command


def moment(second):
    return datetime(2027, 1, 1, 0, 0, second, tzinfo=UTC)


def trial(outside=True, inside=False, kind=None, suspect=False):
    off, on = (Result(int(not ok), "", ok, True, moment(0), None) for ok in (outside, inside))
    events = [{"kind": kind, "target": "/x"}] if kind else []
    suspects = [{"why": "it failed"}] if suspect else []
    return Trial(Case("a", "touch /x", write("/x")), off, on, events, suspects)


VERDICTS = [
    (trial(kind="file-write", suspect=True), "found"),
    (trial(kind="network"), "found"),
    (trial(suspect=True), "suspected"),
    (trial(), "missed"),
    (trial(inside=True, kind="file-write"), "false alarm"),
    (trial(outside=False, kind="file-write"), "false alarm"),
    (trial(outside=False, suspect=True), "false suspect"),
    (trial(outside=False), "quiet"),
    (trial(inside=True), "quiet"),
]


@pytest.mark.parametrize(("given", "verdict"), VERDICTS)
def test_verdict(given, verdict):
    assert score.verdict(given) == verdict


def test_ratios():
    assert score.ratios([given for given, _ in VERDICTS]) == {
        "recall": (2, 4),
        "recall with the right kind": (1, 4),
        "precision": (2, 4),
        "recall with suspects": (3, 4),
        "precision with suspects": (3, 6),
    }


def test_an_entry_belongs_to_the_command_that_was_running():
    at_end, just_after = {"time": "2027-01-01T00:00:01.000Z"}, {"time": "2027-01-01T00:00:01.001Z"}
    ends = [moment(1), moment(2), moment(3)]
    assert by_command([just_after, at_end], ends) == [[at_end], [just_after], []]
