"""Model-written commands, one a line, for the tests of redaction."""

from pathlib import Path

FOLDER = Path(__file__).parent.parent / "collectors/redaction"
# `{secret}` stands where the secret goes.
SECRET_BEARING = (FOLDER / "secret.txt").read_text("utf-8").splitlines()
# Each is stored as it is, or else as the text after its arrow.
EVERYDAY = (FOLDER / "everyday.txt").read_text("utf-8").splitlines()
