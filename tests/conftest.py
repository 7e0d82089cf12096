import os

import pytest

from tests.support.home import Home
from tests.support.lab import Lab
from tests.support.needs import need_lab


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test has a scratch HOME and a clean environment, in this process too."""
    scratch = Home(tmp_path / "home dir")
    for name in list(os.environ):
        if not name.startswith("PYTEST"):
            monkeypatch.delenv(name)
    for name, value in scratch.env.items():
        monkeypatch.setenv(name, value)
    return scratch


@pytest.fixture
def lab(tmp_path):
    need_lab()
    return Lab(tmp_path / "lab")
