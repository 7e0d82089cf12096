"""What other code relies on in a stored command."""

import shlex

from hypothesis import given, settings
from hypothesis import strategies as st

from collectors import shell
from collectors.redact import CUT, MAX_COMMAND, redact_command
from tests.support.commands import EVERYDAY, SECRET_BEARING

many = settings(max_examples=300, derandomize=True, database=None, deadline=None)
SECRET = "swordfish"
LINES = [line.replace("{secret}", SECRET) for line in SECRET_BEARING if not line.endswith("<<E")]
LINES += [line.partition(" ⟶ ")[0] for line in EVERYDAY]
SYNTAX = [*"'\"`$(){}[]<>|&;#\\\n =*-é\0\ue000\ud800", "<<E", "\nE\n", "$(", "sh -c ", CUT, "***"]


def nested(inner):
    return (
        st.builds("{}\n{}".format, inner, inner)
        | st.builds("({}\n) && {}".format, inner, inner)
        | st.builds('tool "a $({}\n)"'.format, inner)
        | st.builds("ssh a.test {}".format, inner.map(shlex.quote))
    )


commands = st.recursive(st.sampled_from(LINES), nested, max_leaves=8)


def redacted(command):
    stored = redact_command(command)
    assert shell.parse(stored).understood and len(stored) <= MAX_COMMAND
    assert SECRET not in stored
    return stored


@many
@given(commands)
def test_the_structure_is_kept_and_redacting_again_changes_nothing(command):
    stored = redacted(command)
    assert redact_command(stored) == stored
    before, after = shell.parse(command), shell.parse(stored)
    if CUT not in stored:
        assert [part.words[0] for part in after.parts] == [part.words[0] for part in before.parts]
        assert (after.variables, after.redirects) == (before.variables, before.redirects)


@many
@given(commands, st.integers(0, 200))
def test_text_that_was_cut_anywhere_stays_marked(command, length):
    assert CUT in redacted(command[:length] + CUT)


@many
@given(st.lists(st.sampled_from(SYNTAX), max_size=12).map("".join))
def test_any_text_gives_a_command_that_parses(junk):
    redacted(f"tool {SECRET} {junk}")
