"""`export --format otlp`, read with the official protobufs."""

import json
import pkgutil
import re
import sys
import time
from importlib import import_module

import pytest
from opentelemetry.semconv._incubating import attributes as conventions

from observer.errors import Refusal
from observer.otlp import extra
from tests.support import otlp
from tests.support.needs import ROOT, shared
from tests.support.otlp import counts, current


def export(home, *arguments, status=0):
    done = home.run("export", "--format", "otlp", *arguments)
    assert done.returncode == status, done.stderr
    return done.stdout


@pytest.fixture
def work(home):
    session = home.session(cwd="/home/dev/orchid")
    session.reach("github.com", "github.com", command="make orchid.txt")
    session.refuse("refused.test")
    path = "/home/dev/.ssh/orchid"
    session.bash(f"cat {path}", f"cat: {path}: No such file or directory", failed=True)
    return session


def test_verdicts_and_coverage_are_records(home, work):
    home.session().bash("make")
    records = otlp.parse(export(home))
    assert counts(records) == {
        ("allowed", "github.com:443"): 2,
        ("denied", "refused.test:443"): 1,
        ("denied", "~/.ssh/…"): 1,
    }
    (refusal,) = (record for record in records if record.get("server.address") == "refused.test")
    assert (refusal["server.port"], refusal["session.id"], refusal["severity"]) == (
        443,
        work.id,
        13,
    )
    assert refusal["tool_use_id"] == refusal["gen_ai.tool.call.id"]
    assert refusal["tool_use_id"] in work.path.read_text()
    assert 0 < work.time - refusal["time"] / 1e9 < 1
    days = current(records, "day")
    assert sum(day["observer.coverage.commands"] for day in days) == 4
    assert sum(day["observer.coverage.unseen"] for day in days) == 1
    assert not current(records, "gap")


def test_nothing_personal_goes_out_and_commands_only_when_asked(home, work):
    assert not re.search("orchid|/home/dev|home dir|make ", export(home))
    with_commands = export(home, "--commands")
    assert "cat ~/.ssh/orchid" in with_commands and "/home/dev" not in with_commands


def test_overlapping_exports_have_the_same_ids_and_other_machines_do_not(home, work):
    def ids(*arguments):
        verdicts = current(otlp.parse(export(home, *arguments)), "verdict")
        return {(record["observer.id"], record["log.record.uid"]) for record in verdicts}

    first = ids("--window", "1h")
    assert len(first) == 3 and ids("--window", "3d") == first
    (home.state / "machine-key").unlink()
    assert not ids() & first


def test_an_export_of_one_project_does_not_replace_the_whole_day(home, work):
    home.session(cwd="/home/dev/other").reach("other.test")
    records = otlp.parse(export(home) + export(home, "--project", "other"))
    assert "github.com" in str(current(records, "day"))


def test_odd_text_in_a_command_stays_text(home):
    path = "/home/dev/.ssh/\udcff\x1b[2J"
    home.session().bash(f"cat '{path}'", f"cat: {path}: No such file or directory", failed=True)
    (record,) = current(otlp.parse(export(home, "--commands")), "verdict")
    assert record["process.command_line"].isprintable() and record["body"].isprintable()


def test_a_blind_source_is_no_empty_export(home):
    (home.claude / "projects").rmdir()
    (home.claude / "projects").write_text("")
    records = otlp.parse(export(home, status=2))
    assert [record["observer.state"] for record in current(records, "source")] == ["unobservable"]
    assert [record["observer.source"] for record in current(records, "gap")] == ["claude"]


def test_lines_follow_the_rules_of_otlp_json_and_stay_small(home):
    session = home.session()
    for number in range(50):
        session.refuse(*(f"h{number}-{other}.test" for other in range(10)))
    lines = export(home).splitlines()
    assert counts(otlp.parse("\n".join(lines))).total() == 500
    assert len(lines) > 1 and max(map(len, lines)) < 1 << 20
    record = json.loads(lines[0])["resourceLogs"][0]["scopeLogs"][0]["logRecords"][0]
    assert record["severityNumber"] == 13 and int(record["timeUnixNano"].strip()) < time.time_ns()
    assert {"key": "server.port", "value": {"intValue": "443"}} in record["attributes"]


def test_each_attribute_is_documented_and_is_ours_or_standard(home, work):
    standard = {"tool_use_id"}
    for module in pkgutil.iter_modules(conventions.__path__, f"{conventions.__name__}."):
        standard.update(v for v in vars(import_module(module.name)).values() if isinstance(v, str))
    records = otlp.parse(export(home, "--commands"))
    keys = {key for record in records for key in (*record, *record["resource"])}
    keys -= {"name", "body", "time", "severity", "resource"}
    assert {key for key in keys if not key.startswith("observer.")} <= standard
    page = (ROOT / "docs" / "fleets.md").read_text().replace("`observer.", "`")
    assert [key for key in keys if f"`{key.removeprefix('observer.')}`" not in page] == []


def test_records_join_the_telemetry_of_codex(home):
    capture = shared("codex", "09-observe-exec-otel")
    files = [*capture.glob("sessions/**/*.jsonl"), capture / "stderr.txt"]
    done = home.run("export", "--format", "otlp", *(f"--from={file}" for file in files))
    theirs = (capture / "otlp-logs.jsonl").read_text()
    verdicts = current(otlp.parse(done.stdout), "verdict")
    for key in ("conversation.id", "call_id"):
        values = {record[key] for record in verdicts if key in record}
        assert values
        assert all(f'"key":"{key}","value":{{"stringValue":"{v}"' in theirs for v in values)


def test_without_the_extra_the_message_names_it(monkeypatch):
    monkeypatch.delitem(sys.modules, "observer.otlp.wire", raising=False)
    monkeypatch.setitem(sys.modules, "google.protobuf", None)
    with pytest.raises(Refusal, match=r"clone.* '\.\[otlp\]'"):
        extra.wire()
