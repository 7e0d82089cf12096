import pytest

from collectors.claude.reader import read_file
from collectors.listing import describe
from collectors.work import repeats

SUSPECT = "Exit code 1\nPermissionError: [Errno 1] Operation not permitted"


@pytest.mark.parametrize(
    ("first", "retry", "same"),
    [
        ("make test", "make test 2>&1", True),
        ("cd a && make && make test", "cd a && make test", True),
        ("make && make test", "make", False),
        ("make test", "npm install && make test", False),
        ("git push", "git push --force", False),
        ("make test", "CI=1 make test", False),
        ("cd a && make", "cd b && make", False),
        ("make test", "make test | tail", False),
        ("make test", "make test || true", False),
    ],
)
def test_only_the_same_work_is_an_experiment(first, retry, same):
    assert repeats(first, retry) is same


@pytest.mark.parametrize(
    ("output", "between", "targets"),
    [
        ("it broke", None, [None]),
        ("gave up on /home/dev/.tool/state", "cat README", ["/home/dev/.tool/state"]),
        ("it broke", "sed -i s/a/b/ main.c", []),
        ("HTTP 503", None, []),
    ],
)
def test_a_retry_that_passes_outside_proves_a_denial(home, output, between, targets):
    session = home.session()
    session.bash("./build", output, failed=True)
    assert home.events() == []
    if between:
        session.bash(between)
    session.unsandboxed("./build", retry=True)
    assert [event["target"] for event in home.events()] == targets


def test_an_edit_spoils_the_experiment(home):
    session = home.session()
    session.bash("./build", "it broke", failed=True)
    session.row("assistant", message={"id": "m", "content": [{"type": "tool_use", "name": "Edit"}]})
    session.unsandboxed("./build", retry=True)
    assert home.events() == []


def test_the_proof_replaces_the_suspicion_and_the_cursor_holds_no_secret(home):
    session, command = home.session(), "./build --password Zq7hunter2Xy"

    def read(cursor):
        return read_file(describe(str(session.path), session.path.stat()), cursor)

    call = session.bash(command, SUSPECT, failed=True)
    first = read(None)
    (suspect,) = first.commands
    assert suspect.suspicion
    assert b"hunter" not in first.cursors[0].state
    session.unsandboxed(command, retry=True)
    second = read(first.cursors[0].state)
    (cleared,) = (found for found in second.commands if found.call == call)
    assert cleared.suspicion is None
    assert cleared.stage > suspect.stage
    assert [(found.cause, found.call) for found in second.sightings] == [("outside-only", call)]
