"""A small capture of the real client, for a machine that has no history of its own."""

from pathlib import Path

from observer.agents import registry
from observer.agents.interface import Policies
from observer.config import Config
from observer.ingest.request import Request
from observer.window import EVERYTHING

CAPTURE = Path(__file__).with_name("capture")


def request() -> Request:
    """Nothing of this machine takes part: not its settings, its config or its store."""
    evidence = sorted(str(path) for path in CAPTURE.iterdir() if path.suffix in (".jsonl", ".txt"))
    return Request(Config(), EVERYTHING, files=evidence)


def policies() -> Policies:
    agent = registry.get()
    settings = agent.files.load(CAPTURE / "settings.json", "user")
    settings.path = agent.files.user_path()
    return Policies(agent, agent.policy_of(settings))
