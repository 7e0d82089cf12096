import json
import re

import pytest

from collectors.claude.filepolicy import parse_policy
from collectors.claude.inference import Run, has_error_text, infer
from collectors.claude.signatures import FILE_SIGNATURES, SIGNATURES
from tests.support.transcripts import POLICY

MAC = "/Users/alex/app"


def found(output, command="make", failed=True, project="/home/dev/project", policy=POLICY):
    run = Run(command, failed, project, project, parse_policy(json.dumps(policy)))
    return [(denial.kind, denial.target) for denial in infer(output, run)]


@pytest.mark.parametrize("signature", FILE_SIGNATURES, ids=lambda s: s.sample)
def test_each_file_signature_is_the_first_to_match_its_sample(signature):
    assert next(s for s in FILE_SIGNATURES if re.search(s.pattern, signature.sample)) is signature
    assert [kind for kind, _ in found(signature.sample)] == ["file-write"]


@pytest.mark.parametrize("signature", SIGNATURES, ids=lambda s: s.sample)
def test_each_signature_matches_its_sample(signature):
    assert has_error_text(signature.sample)
    assert [kind for kind, _ in found(signature.sample)] == [signature.kind]


@pytest.mark.parametrize(
    ("output", "path"),
    [
        ("mkdir: cannot create directory ‘/opt/a b’: Read-only file system", "/opt/a b"),
        ("mv: cannot move 'a' to '/opt/b': Read-only file system", "/opt/b"),
        ("tee: /opt/a b: Read-only file system", "/opt/a b"),
        ("sh: 1: cannot create /opt/x: Read-only file system", "/opt/x"),
        ("touch: cannot touch '../x': Read-only file system", "/home/dev/x"),
        ("fatal: Unable to create '/opt/r/.git/index.lock': Read-only file system", "/opt/r/.git/index.lock"),
        ("npm error EROFS: read-only file system, mkdir '/home/dev/.npm/x'", "/home/dev/.npm/x"),
        ("OSError: [Errno 30] Read-only file system: 'a' -> '/opt/b'", "/opt/b"),
        ("open /opt/x: read-only file system", "/opt/x"),
        ("error: failed to create directory `/opt/x`\n\nCaused by:\n  Read-only file system (os error 30)", "/opt/x"),
        ("/bin/bash: line 1: .bashrc: Permission denied", "/home/dev/project/.bashrc"),
        ("rm: cannot remove 'locked.txt': Device or resource busy", "/home/dev/project/locked.txt"),
    ],
)  # fmt: skip
def test_writes(output, path):
    assert found(output) == [("file-write", path)]


def test_a_relative_path_follows_cd():
    output = "touch: cannot touch 'x': Read-only file system"
    assert found(output, "cd /opt && touch x") == [("file-write", "/opt/x")]


def test_reads_of_hidden_paths():
    for name, error in (
        ("private.txt", "Permission denied"),
        (".ssh/id", "No such file or directory"),
    ):
        path = f"/home/dev/{name}"
        assert found(f"cat: {path}: {error}", f"cat ~/{name} | head", failed=False) == [
            ("file-read", path)
        ]


def test_macos_says_not_permitted():
    write = "touch: /Users/alex/x: Operation not permitted"
    read = "cat: /Users/alex/.ssh/id: Operation not permitted"
    assert found(write, "touch ~/x", project=MAC) == [("file-write", "/Users/alex/x")]
    assert found(read, "cat ~/.ssh/id", project=MAC) == [("file-read", "/Users/alex/.ssh/id")]


def test_pythons_unix_socket_traceback():
    output = (
        "    _socket.socket.__init__(self, family, type, proto, fileno)\n"
        "PermissionError: [Errno 1] Operation not permitted"
    )
    assert found(output, "python3 app.py") == [("socket", None)]


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("cat /etc/shadow", "cat: /etc/shadow: Permission denied"),
        ("./run.sh", "/bin/bash: line 1: ./run.sh: Permission denied"),
        ("touch /etc/x", "touch: cannot touch '/etc/x': Permission denied"),
        ("cat nope", "cat: nope: No such file or directory"),
        ("cat ~/.ssh/known_hosts", "cat: /home/dev/.ssh/known_hosts: No such file or directory"),
        ("git push", "git@github.com: Permission denied (publickey)."),
        ("kill 1", "/bin/bash: line 1: kill: (1) - Operation not permitted"),
        ("touch mnt/x", "touch: cannot touch 'mnt/x': Read-only file system"),
        ("curl localhost", "curl: (7) Failed to connect to localhost port 80 after 0 ms: Couldn't connect to server"),
        ("pytest", "FAILED test_a.py::test_it_handles a Read-only file system gracefully"),
    ],
)  # fmt: skip
def test_ordinary_errors_are_no_denials(command, output):
    assert found(output, command) == []


@pytest.mark.parametrize(
    "command",
    ["cat build.log", "grep -h Read build.log | head", "cd x && tail -5 a.log", "git show HEAD:a"],
)
@pytest.mark.parametrize("signature", FILE_SIGNATURES + SIGNATURES, ids=lambda s: s.sample[:30])
def test_a_log_that_is_shown_is_no_denial(command, signature):
    assert found(signature.sample, command, failed=False) == []


def test_a_log_that_is_shown_before_real_work_is_no_denial():
    output = "touch: cannot touch '/opt/x': Read-only file system"
    assert found(output, "cat old.log; mkdir -p out", failed=False) == []
    assert found(output, "touch /opt/x; cat old.log", failed=False) == [("file-write", "/opt/x")]


def test_a_redirection_of_a_printing_command_is_its_own():
    output = "/bin/bash: line 1: /opt/x: Read-only file system"
    assert found(output, "echo a > /opt/x") == [("file-write", "/opt/x")]
    assert found(output, f"echo '{output}'", failed=False) == []
