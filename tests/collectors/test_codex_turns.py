"""Whether a command of Codex was sandboxed, and which commands a script asks for."""

import msgspec
import pytest

from collectors.codex import logfilter, scripts, turns
from collectors.codex.rows import Payload
from collectors.codex.scripts import Ask
from collectors.records import EXCLUDED, OFF, RETRY
from tests.support.rollouts import profile

RULES = [["cat"], ["head", "[-1|-2]"]]
# What follows `cat /proc/1/comm`, and whether the real client then ran it outside the sandbox.
RULED = {
    **dict.fromkeys(["", " a!", " a=b", ' "a*"', " '$a'", " ; ", " a@b:c,d%e+f", ' ""'], True),
    **dict.fromkeys([" 'a'b\"c\"", " \\\n a", ' "a\\nb"', " é", " && cat a", "\ncat a"], True),
    **dict.fromkeys([" ; head -1 a", " ; /usr/bin/cat a", " ; ./cat a", " | cat"], True),
    **dict.fromkeys([" a~1", " ~/a", " a#b", " # c", " a\\ b", " {a,b}", ' "a\\"b"', " &"], False),
    **dict.fromkeys([" a^b", " a[1]", " a?", " a*", " |& cat", ' "$"', " $HOME", " 2>&1"], False),
    **dict.fromkeys(
        [" && true", " ; head -n1 a", " ; X=1 cat a", " ; 'cat' a", " ; (cat a)"], False
    ),
    **dict.fromkeys([" - <<EOF\nx\nEOF", " ; cd / && cat a", " ; head -1x a"], False),
}


def turn(permissions=None, approval="never", **fields):
    context = {"cwd": "/home/dev/project", "approval_policy": approval} | fields
    if permissions != "absent":
        context["permission_profile"] = permissions or profile()
    return turns.turn_of(msgspec.json.decode(msgspec.json.encode(context), type=Payload))


@pytest.mark.parametrize(("rest", "is_outside"), RULED.items())
def test_a_rule_takes_out_a_plain_command_whose_every_part_it_matches(rest, is_outside):
    found = turns.sandboxing(turn(), RULES, f"cat /proc/1/comm{rest}", False)
    assert found == (("unsandboxed", EXCLUDED) if is_outside else ("sandboxed", None))


@pytest.mark.parametrize(
    ("policy", "prefixes", "command", "escalated", "expected"),
    [
        (turn(), [], "ls", False, ("sandboxed", None)),
        (turn(), [], None, False, ("sandboxed", None)),
        (turn(), [], "ls", True, ("unsandboxed", RETRY)),
        (turn(), [], "ls", None, ("unknown", None)),
        (turn(), RULES, None, False, ("unknown", None)),
        (turn(), None, "ls", False, ("unknown", None)),
        (turn(), None, "ls > a", False, ("sandboxed", None)),
        (turn(profile(deny=["/home/dev/key"])), RULES, "cat a", False, ("sandboxed", None)),
        (turn(approval="on-failure"), [], "ls", False, ("unknown", None)),
        (turn(approval={"granular": {}}), [], "ls", False, ("unknown", None)),
        (turn({"type": "disabled"}), [], "ls", True, ("unsandboxed", OFF)),
        (turn({"type": "external"}), [], "ls", False, ("unsandboxed", OFF)),
        (turn({"type": "novel"}), [], "ls", False, ("unknown", None)),
        (turn(profile("/")), [], "ls", False, ("unknown", None)),
        (turn("absent", sandbox_policy={"type": "read-only"}), [], "ls", False, ("unknown", None)),
        (
            turn("absent", sandbox_policy={"type": "danger-full-access"}), None, "ls", False,
            ("unsandboxed", OFF),
        ),
    ],
)  # fmt: skip
def test_sandboxing_is_unknown_where_it_cannot_be_worked_out(
    policy, prefixes, command, escalated, expected
):
    assert turns.sandboxing(policy, prefixes, command, escalated) == expected


@pytest.mark.parametrize(
    ("path", "writable", "protected", "hidden"),
    [
        ("/home/dev/project/.bashrc", True, False, False),
        ("/home/dev/project/sub/.git/x", True, False, False),
        ("/home/dev/project/.git/index", False, True, False),
        ("/home/dev/project/.aws/x", True, False, False),
        ("/home/dev/project/docs/a", False, True, False),
        ("/home/dev/other", False, False, False),
        ("/home/dev/keys/a", False, False, True),
        ("/home/dev/keys/public/a", False, False, False),
    ],
)
def test_the_most_specific_entry_decides(path, writable, protected, hidden):
    read = ["/home/dev/project/docs", "/home/dev/keys/public"]
    files = turn(
        profile(read=read, write=["/home/dev/project/.aws"], deny=["/home/dev/keys"])
    ).files
    found = [
        ask(path, "/home/dev/project") for ask in (files.lets_write, files.protects, files.hides)
    ]
    assert found == [writable, protected, hidden]


@pytest.mark.parametrize(
    ("source", "asks"),
    [
        ('tools.exec_command({"cmd": "a \\"b\\"\\n\\ud83d\\ude00"})', [Ask('a "b"\n😀')]),
        ("tools.exec_command({ workdir: '/w', cmd: 'it\\'s \\x41', })", [Ask("it's A", "/w")]),
        ("tools.exec_command({cmd: `a\n\\${b}`})", [Ask("a\n${b}")]),
        ("tools.exec_command({\n // why, then\n cmd: 'a'})", [Ask("a")]),
        ("tools['exec_command']({env: {cmd: 'no'}, x: f(1, 2), cmd: 'a'})", [Ask("a")]),
        ("tools.exec_command({cmd: `a ${b}`})", [Ask(None)]),
        ("tools.exec_command({cmd: 'a' + b})", [Ask(None)]),
        ("x.split(/[\"`]/); tools.exec_command({cmd: 'a'}); y = 1 / 2", [Ask("a")]),
        ("tools.exec_command({cmd})", [Ask(None)]),
        ("const run = tools.exec_command", [Ask(None)]),
        ("text(`${await tools.exec_command({cmd: 'a'})}`)", [Ask(None)]),
        ("// tools.exec_command({cmd: 'a'})\ntext('tools.exec_command({')", []),
        ("tools.apply_patch(`+tools.exec_command({cmd: 'a'})`)", []),
        ("tools.exec_command({cmd: \"apply_patch <<'EOF'\\nx\\nEOF\"})", []),
        ("tools.exec_command({cmd: 'echo require_escalated'})", [Ask("echo require_escalated")]),
        (
            "tools.exec_command({cmd: 'a', sandbox_permissions: 'require_escalated'});"
            "tools.exec_command({cmd: 'b'}); tools.exec_command({cmd: 'c', ...more})",
            [Ask("a", None, True), Ask("b"), Ask("c", None, None)],
        ),
        ("x = {sandbox_permissions: 'require_escalated'}; tools.exec_command(x)", [Ask(None, None, None)]),
        ("tools.exec_command({cmd: 'a", [Ask(None)]),
    ],
)  # fmt: skip
def test_a_script_names_its_commands_or_leaves_them_open(source, asks):
    assert scripts.of_source(source).asks == asks


@pytest.mark.timeout(10)
@pytest.mark.parametrize("piece", ['"\\', "'\\", "/*", "(/", "`${", "tools.exec_command({"])
def test_a_malformed_script_takes_linear_time(piece):
    assert len(scripts.of_source(piece * 100_000).asks) <= 1


@pytest.mark.parametrize(
    ("directives", "shown"),
    [
        ("error", False), ("info", True), ("DEBUG", True), ("", False), ("codex_otel", True),
        ("warn,codex_otel.network_proxy=info", True), ("info,codex_otel=off", False),
        ("codex_otel.network_proxy=info,codex=off", True), ("codex_core=info", False),
    ],
)  # fmt: skip
def test_a_log_filter_is_read_as_codex_reads_it(directives, shown):
    assert logfilter.shows(directives, "codex_otel.network_proxy") == shown
