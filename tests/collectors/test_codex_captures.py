"""Each capture of the real Codex against its truth.json, as far as its files show it."""

import json
import re
import shutil
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from tests.support.needs import shared, shared_cases

# The model-labelled notes of denials that leave no evidence, or only a call with no result.
SILENT, UNPRINTED = "silenced: no evidence", "does not print the result"


def commands_of(truth):
    """How many commands each call that ran has."""
    for call in truth["calls"]:
        if call["tool"] in ("exec_command", "exec") and call["sandboxed"] is not None:
            yield from [call] * max(call["command"].count("exec_command("), 1)


def hosts_that(truth, *outcomes):
    tried = (host for call in truth["calls"] for host in call["network"])
    return Counter(host["host"] for host in tried if host["outcome"] in outcomes)


@pytest.mark.parametrize("way", ["installed", "saved"])
@pytest.mark.parametrize("name", shared_cases("codex/*"))
def test_a_capture_agrees_with_its_truth(home, name, way):
    codex = shutil.copytree(shared("codex", name), home.path / ".codex")
    truth = json.loads((codex / "truth.json").read_text())
    logs = [*codex.glob("app-server-daemon/*.log"), *codex.glob("stderr.txt")]
    home.configure(sources=["codex"], retention_days=36500)
    given = ["--window", "36500d"]
    if way == "saved":
        given = [
            w for path in [*codex.glob("sessions/**/*.jsonl"), *logs] for w in ("--from", path)
        ]
    else:
        logs = [log for log in logs if log.suffix == ".log"]
        for dump in codex.glob("logs_2.sql"):
            with closing(sqlite3.connect(dump.with_suffix(".sqlite"))) as database:
                database.executescript(dump.read_text())
    report, events = home.report(*given), home.events(*given)

    ran = Counter(call["sandboxed"] for call in commands_of(truth))
    assert report["commands"] == {"sandboxed": ran[True], "unsandboxed": ran[False], "unknown": 0}
    assert report["sources"][0]["gaps"] == []

    refused = hosts_that(truth, "denied_by_proxy", "no_route")
    for call in truth["calls"]:
        if call.get("note", "").startswith("asked; no."):
            refused += Counter([""])
            del refused[call["network"][0]["host"]]
    network = [event["target"] or "" for event in events if event["kind"] == "network"]
    assert Counter(re.sub(r":\d+$", "", target) for target in network) == refused

    denied = [
        c for c in truth["calls"] if c.get("note", "").startswith("denied") and not c["network"]
    ]
    denied += [c for c in truth["calls"] if "denied: write" in c.get("note", "") and c["network"]]
    unprinted = [call for call in denied if UNPRINTED in call["note"]]
    shown = [call for call in denied if SILENT not in call["note"] and call not in unprinted]
    others = [event for event in events if event["kind"] != "network"]
    assert len(report["suspects"]) == len(unprinted) and len(others) == len(shown)
    for event in others:
        assert any(event["target"] in c["command"] or ".git" in c["note"] for c in shown), event

    found = home.json("hosts", *given)
    reached = Counter({host["host"]: host["reached"] for host in found["hosts"]})
    proxied = {"calls": [call for call in truth["calls"] if call["sandboxed"]]}
    has_verdicts = logs or (codex / "logs_2.sqlite").exists()
    assert +reached == (hosts_that(proxied, "reached") if has_verdicts else Counter())
    if logs:
        assert found["coverage"] == 1
    elif hosts_that(truth, "reached"):
        assert found["status"] == "unobservable"
