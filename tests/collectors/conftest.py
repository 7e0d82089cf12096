import pytest

from tests.support.rollouts import Rollout


@pytest.fixture
def codex(home):
    home.configure(sources=["codex"])
    return home.path / ".codex"


@pytest.fixture
def thread(codex):
    return Rollout(codex)
