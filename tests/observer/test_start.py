"""Imports are most of a small command's time, so it may load only what it uses."""

import re

import pytest

# Each name stands for the modules below it too.
NEVER = (
    *("concurrent", "gzip", "jinja2", "multiprocessing", "pickle", "psutil", "pyperscan", "rich"),
    *("structlog", "subprocess", "tomlkit", "watchdog", "zstandard", "google", "opentelemetry"),
    *("collectors.claude.transcript", "collectors.codex.reader", "collectors.inference.diagnosis"),
    *("collectors.audit.records", "collectors.seatbelt.rows", "collectors.saved"),
    *("observer.bundles", "observer.changes", "observer.store.migrations"),
    *("observer.report.as_html", "observer.agents.claude.lint", "observer.agents.claude.stages"),
)
# Only a remedy needs these.
FOR_REMEDIES = (
    *("hashlib", "publicsuffixlist", "socket", "tree_sitter", "collectors.redact.programs"),
    *("observer.diagnosis.remedies", "observer.setup", "observer.agents.claude.commands"),
)


def loaded(home, names, *arguments):
    """Those of the names that a command imports, when an earlier one has read everything."""
    home.run(*arguments)
    done = home.run(*arguments, env={"PYTHONVERBOSE": "1"})
    modules = re.findall(r"(?m)^import '([\w.]+)'", done.stderr)
    assert "observer.ingest.pipeline" in modules
    return [name for name in names if any(f"{m}.".startswith(f"{name}.") for m in modules)]


@pytest.mark.parametrize("command", ["report", "report --json", "events"])
def test_a_quiet_command_loads_no_parser_and_no_remedy(home, command):
    home.session().bash("make")
    assert loaded(home, NEVER + FOR_REMEDIES, *command.split()) == []


def test_denials_that_are_stored_load_no_parser(home):
    home.session().refuse("a.test")
    assert loaded(home, NEVER, "report") == []
    assert loaded(home, FOR_REMEDIES, "report")
