"""A small capture of the real client, for a machine that has no history of its own."""

from pathlib import Path

from observer.agents.claude import files
from observer.agents.claude.model import Policies, Policy
from observer.config import Config
from observer.ingest.request import Request
from observer.window import EVERYTHING

CAPTURE = Path(__file__).with_name("capture")


def request() -> Request:
    """Nothing of this machine takes part: not its settings, its config or its store."""
    evidence = sorted(str(path) for path in CAPTURE.iterdir() if path.suffix in (".jsonl", ".txt"))
    return Request(Config(), EVERYTHING, files=evidence)


def policies() -> Policies:
    settings = files.load(CAPTURE / "settings.json", "user")
    settings.path = files.user_path()
    return Policies(Policy([settings]))
