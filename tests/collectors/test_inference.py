import json
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from collectors.claude.filepolicy import parse_policy
from collectors.filepolicy import FilePolicy
from collectors.inference import errors, tools
from collectors.inference.catalogue import TOOLS
from collectors.inference.diagnosis import diagnose
from collectors.inference.phrases import Phrases
from collectors.inference.quick import may_tell
from collectors.inference.run import Run, platform_of
from collectors.inference.suspicions import Suspicion
from tests.support.transcripts import POLICY

MAC = "/Users/alex/app"
LINUX = "/home/dev/project"
STAGE_ONE = FilePolicy(
    hidden=("~/.ssh", "~/.gnupg", "~/.aws", "~/.netrc", "~/.npmrc"), writable=(".", "~/granted")
)
SAMPLES = [
    json.loads(line) for line in Path(__file__).with_name("outputs.jsonl").read_text().splitlines()
]


def diagnosis(output, command="make", failed=True, project=LINUX, policy=STAGE_ONE, **more):
    platform = platform_of(project, output, "linux")
    return diagnose(output, Run(command, int(failed), project, project, policy, platform, **more))


def found(output, command="make", failed=True, project=LINUX):
    denials = diagnosis(output, command, failed, project, parse_policy(json.dumps(POLICY))).denials
    return [(denial.kind, denial.target) for denial in denials]


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample["id"])
def test_real_output(sample):
    output, command, failed = sample["output"], sample["command"], sample["failed"]
    result = diagnosis(output, command, failed, sample["project"])
    assert [[denial.cause, denial.target] for denial in result.denials] == sample["denials"]
    assert result.suspicion is None
    assert may_tell(output, command, failed) or not result.denials


@pytest.mark.parametrize("tool", TOOLS, ids=lambda tool: tool.name)
def test_a_tool_is_found_by_its_programs_and_places(tool):
    assert all(tools.by_program(f"/usr/bin/{program}") is tool for program in tool.programs)
    for place in tool.places:
        assert tools.by_path(place.on("macos").replace("~", "/Users/alex") + "/x")[0] is tool


def test_a_directory_of_many_tools_is_no_tools_own():
    assert tools.by_path("/home/dev/.cache") is None
    assert tools.by_path("/home/dev/.npm")[0].name == "npm"


@pytest.mark.parametrize(
    ("project", "output", "cause", "target"),
    [
        (LINUX, "mkdir: cannot create directory '/home/dev/granted': Read-only file system", "absent-grant", "/home/dev/granted"),
        (LINUX, "bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted", "start-failure", None),
        (LINUX, "bwrap: Can't mkdir parents for /a/b: Not a directory", "start-path", "/a/b"),
        (LINUX, "dial tcp 192.0.2.1:443: connect: network is unreachable", "no-route", "192.0.2.1:443"),
        (LINUX, "Error: getaddrinfo EAI_AGAIN a.test", "no-dns", "a.test"),
        (LINUX, "Network request outside of sandbox\nHost: a.test", "not-approved", "a.test"),
        (LINUX, 'Os { code: 30, kind: ReadOnlyFilesystem, message: "Read-only file system" }', "read-only", None),
        (MAC, 'Error Domain=NSOSStatusErrorDomain Code=-600 "procNotFound"', "apple-events", None),
        (MAC, "System.UnauthorizedAccessException: Access to the path '/Users/alex/.dotnet' is denied.", "read-only", "/Users/alex/.dotnet"),
        (MAC, "mkdir /Users/alex/Library/Application Support/x: operation not permitted", "read-only", "/Users/alex/Library/Application Support/x"),
        (MAC, "Operation not permitted - bind(2) for 127.0.0.1:3000 (Errno::EPERM)", "listening", None),
        (MAC, 'connection to server at "localhost" (::1), port 5432 failed: Operation not permitted', "local-service", "localhost:5432"),
        (MAC, "java.io.FileNotFoundException: /Users/alex/.gradle/a.lck (Operation not permitted)", "read-only", "/Users/alex/.gradle/a.lck"),
        (LINUX, "mkdir: das Verzeichnis „/home/dev/.a“ kann nicht angelegt werden: Das Dateisystem ist nur lesbar", "read-only", "/home/dev/.a"),
        (LINUX, "mkdir: no se puede crear el directorio «/home/dev/.a»: Sistema de ficheros de sólo lectura", "read-only", "/home/dev/.a"),
        (LINUX, "cat: /home/dev/.netrc: 权限不够", "hidden", "/home/dev/.netrc"),
        (LINUX, "NoWritableEnvsDirError: No writeable envs directories configured.\n  - /home/dev/.conda/envs", "read-only", "/home/dev/.conda/envs"),
        (LINUX, "ERROR 2001 (HY000): Can't create UNIX socket (1)", "socket", None),
        (LINUX, ";; UDP setup with 127.0.0.53#53(127.0.0.53) for a.test failed: network unreachable.", "no-dns", None),
        (MAC, "error: unable to open global cache directory '/Users/alex/.cache/zig': AccessDenied", "read-only", "/Users/alex/.cache/zig"),
        (MAC, "/Users/alex/.stack/a-lock: openFd: permission denied (Operation not permitted)", "read-only", "/Users/alex/.stack/a-lock"),
        (MAC, "│ Error while installing: mkdir\n│ /Users/alex/.terraform.d/a: operation not\n│ permitted", "read-only", "/Users/alex/.terraform.d/a"),
        (MAC, "java.net.UnknownHostException: a.test", "no-dns", "a.test"),
    ],
)  # fmt: skip
def test_causes(project, output, cause, target):
    denials = diagnosis(output, project=project).denials
    assert [(denial.cause, denial.target, denial.process or "make") for denial in denials] in (
        [(cause, target, "make")],
        [(cause, target, "bwrap")],
    )


@pytest.mark.parametrize(
    ("command", "output", "suspicion"),
    [
        ("mkdir ~/.tool 2>/dev/null", "", Suspicion.SILENT),
        ("touch mnt/x", "touch: cannot touch 'mnt/x': Read-only file system", Suspicion.READ_ONLY),
        ("./run", "PermissionError: [Errno 1] Operation not permitted", Suspicion.NOT_PERMITTED),
        ("./run", "KeyError: 'GH_TOKEN'", Suspicion.TOKEN),
        ("./run", "To run in automation, set the GH_TOKEN environment variable.", Suspicion.TOKEN),
        ("./run", "error: could not create the cache directory", Suspicion.WRITE),
        ("./run", "Unable to save lockfile.", Suspicion.WRITE),
        ("./run", "error: could not create the cache directory: disk is full", None),
        ("./run", "error: could not create user", None),
        ('test -n "${GH_TOKEN:?}"', "/bin/bash: line 1: GH_TOKEN: log in", Suspicion.TOKEN),
        ("cat ci.log absent", "GH_TOKEN is not set", None),
        ("psql -c 'select 1'", "psql: error:", Suspicion.CONNECTION),
        ("psql -c 'select 1'", "psql: error: role is unknown", None),
        ("go test", 'a_test.go:12: got nil, want "read-only file system"', None),
        ("npm test", "  ● writes \u203a rejects EROFS", None),
        ("pytest", "FAILED a.py::b - AssertionError: assert 'Read-only file system' in ''", None),
        ("rspec", "expected Errno::EROFS but nothing was raised", None),
        ("grep -q x /etc/hosts", "", None),
        ("pytest", "E   assert 2 == 3\n1 failed", None),
    ],
)
def test_suspects(command, output, suspicion):
    result = diagnosis(output, command)
    assert (result.denials, result.suspicion) == ([], suspicion)
    assert diagnosis(output, command, failed=False).suspicion is None


def test_a_token_that_is_known_to_be_unset_is_a_denial():
    (denial,) = diagnosis("KeyError: 'MY_KEY'", unset=frozenset({"MY_KEY"})).denials
    assert (denial.cause, denial.target) == ("unset-variable", "MY_KEY")


@pytest.mark.parametrize("piece", ["/a", "'", "a.", " ", "error ", "(", "1:", "at "])
def test_hostile_output_is_read_in_time(piece):
    errors = ("Read-only file system", "Connection refused", "Operation not permitted")
    output = "\n".join(f"{n}{piece * 1500}: {errors[n % 3]}" for n in range(30))
    start = time.process_time()
    diagnosis(output)
    assert time.process_time() - start < 3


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
        ("pytest", "FAILED test_a.py::test_it_handles a Read-only file system gracefully"),
    ],
)  # fmt: skip
def test_ordinary_errors_are_no_denials(command, output):
    assert found(output, command) == []


@pytest.mark.parametrize(
    "command",
    ["cat build.log", "grep -h Read build.log | head", "cd x && tail -5 a.log", "git show HEAD:a"],
)
def test_a_log_that_is_shown_is_no_denial(command):
    shown = {s["id"]: found(s["output"], command, False, s["project"]) for s in SAMPLES}
    assert {name: denials for name, denials in shown.items() if denials} == {}


def test_a_log_that_is_shown_before_real_work_is_no_denial():
    output = "touch: cannot touch '/opt/x': Read-only file system"
    assert found(output, "cat old.log; mkdir -p out", failed=False) == []
    assert found(output, "touch /opt/x; cat old.log", failed=False) == [("file-write", "/opt/x")]


def test_a_redirection_of_a_printing_command_is_its_own():
    output = "/bin/bash: line 1: /opt/x: Read-only file system"
    assert found(output, "echo a > /opt/x") == [("file-write", "/opt/x")]
    assert found(output, f"echo '{output}'", failed=False) == []


@pytest.mark.parametrize("error", errors.WORDS)
@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@given(data=st.data())
def test_whatever_an_errors_words_match_has_one_of_its_hints(error, data):
    line = data.draw(st.from_regex(errors.WORDS[error].replace(r"\b", ""), fullmatch=True))
    assert any(hint in line for hint in errors.HINTS[error])


@given(st.lists(st.text("ab.é\\", min_size=1), min_size=1), st.text("ab.é\\\0\ud800"))
@settings(derandomize=True, database=None, deadline=None)
def test_phrases_are_found_as_substrings_are(phrases, text):
    assert Phrases(phrases).found_in(text) == [p for p in dict.fromkeys(phrases) if p in text]


def test_a_port_is_no_http_status():
    output = "curl: (7) Failed to connect to a.test port 443 after 0 ms: Couldn't connect to server"
    assert found(output, "curl --noproxy '*' https://a.test") == [("network", "a.test:443")]


@pytest.mark.parametrize(
    ("path", "denials"), [("/tmp/app.sock", [("socket", "/tmp/app.sock")]), ("/tmp/app.txt", [])]
)
def test_a_bare_refusal_is_about_the_socket_that_the_command_names(path, denials):
    output = (
        'File "<string>", line 1, in <module>\nPermissionError: [Errno 1] Operation not permitted'
    )
    assert found(output, f"python3 -c \"import app; app.call('{path}')\"") == denials


@pytest.mark.parametrize("name", ["it's", "the team's files", "12:30", "a:b", "`x`", "a (1)"])
@pytest.mark.parametrize(
    "form",
    [
        "touch: cannot touch '{}': Read-only file system",
        "mkdir: cannot create directory ‘{}’: Read-only file system",
        'OSError: [Errno 30] Read-only file system: "{}"',
        "Error: EROFS: read-only file system, open '{}'",
    ],
)
def test_a_quoted_path_keeps_the_marks_in_its_names(form, name):
    path = f"/home/dev/{name}/y"
    assert found(form.format(path)) == [("file-write", path)]
