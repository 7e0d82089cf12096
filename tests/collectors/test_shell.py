import pytest

from collectors import shell


@pytest.mark.parametrize(
    ("command", "parts"),
    [
        ("a | b | c\nrm x && y > f", ["a", "b", "c", "rm x", "y"]),
        ("ls\n\\rm x", ["ls", "\\rm x"]),
        ("ls \\\n  a 'b\nc'", ["ls a 'b\nc'"]),
    ],
)
def test_a_new_line_starts_a_new_command(command, parts):
    assert [part.text for part in shell.parse(command).parts] == parts
