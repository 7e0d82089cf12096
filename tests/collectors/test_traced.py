import pytest

from collectors import traced
from collectors.traced import Refused, Traced

WRITE = Refused("file-write", "read-only", "openat", "/home/dev/x", "touch", 3)
SOCKET = Refused("socket", "socket", "socket", None, None)


def printed(outcome, *refusals):
    return "\n".join(traced.write(outcome, "Words.", refusals, ["a note"])) + "\n"


@pytest.mark.parametrize(
    "name", ["/a b", '/a" by "x', "/é😀", "/a\nb\x1b[2J", "/\\n", "/\u2028😀\x7f"]
)
def test_any_name_reads_back_and_prints_as_plain_text(name):
    refused = Refused("file-read", "hidden", "openat", name, name)
    text = printed("complete", refused, SOCKET)
    assert all(line.isprintable() for line in text.split("\n")) and traced.MARK in text
    assert traced.read(f"no newline{text}") == Traced((refused, SOCKET), True)


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("ordinary output", None),
        ("observer trace: refused bogus (hidden): openat", None),
        ('observer trace: refused file-read (hidden): openat "\\q"', None),
        (printed("complete"), Traced((), True)),
        (printed("not traced"), Traced((), False)),
        (printed("incomplete", WRITE), Traced((WRITE,), False)),
        (printed("complete", WRITE).replace("\n", "\r\n"), Traced((WRITE,), True)),
        (printed("complete", WRITE, SOCKET).split("\n", 2)[2], Traced((SOCKET,), False)),
        (printed("complete", WRITE).rsplit("\n", 2)[0], Traced((WRITE,), False)),
        (printed("complete", WRITE) + printed("complete", SOCKET), Traced((WRITE, SOCKET), True)),
        (printed("not traced") + printed("complete"), Traced((), False)),
    ],
)
def test_only_a_whole_trace_is_complete(output, expected):
    assert traced.read(output) == expected


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("observer trace -- npm ci", ["npm ci"]),
        ("cd a && X=1 timeout 9 /bin/observer trace make -j2 2>&1 | tail", ["make -j2"]),
        ("uv run observer trace -- a; python3 -m observer trace -- b", ["a", "b"]),
        ("observer trace -- sh -c 'a && b > c'", ["a && b > c"]),
        ("echo observer trace -- npm ci", []),
        ("cat x # observer trace -- npm ci", []),
        ("observer run -- trace x", []),
        ("observer trace --help", []),
    ],
)
def test_the_traced_command(command, expected):
    assert traced.traced_commands(command) == expected
    assert traced.runs_trace(command) == bool(expected)
