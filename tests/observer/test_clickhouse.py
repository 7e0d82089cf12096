"""The query in docs/fleets.md, on chdb, from real exports to a proposal."""

import json
import re
import signal
import time
from importlib.util import find_spec

import pytest

from tests.observer.test_otlp_export import export
from tests.support import otlp
from tests.support.home import Home
from tests.support.needs import ROOT, need

DAY = 86400
(QUERY,) = re.findall(r"```sql\n(.*?)```", (ROOT / "docs" / "fleets.md").read_text(), re.DOTALL)
MAP = "Map(LowCardinality(String), String)"
# The columns, partitions and order of the Collector's exporter, without its codecs and indexes.
TABLE = f"""CREATE TABLE otel_logs (
    Timestamp DateTime64(9), TraceId String, SpanId String, TraceFlags UInt8,
    SeverityText LowCardinality(String), SeverityNumber UInt8, ServiceName LowCardinality(String),
    Body String, ResourceSchemaUrl LowCardinality(String), ResourceAttributes {MAP},
    ScopeSchemaUrl LowCardinality(String), ScopeName String, ScopeVersion LowCardinality(String),
    ScopeAttributes {MAP}, LogAttributes {MAP}, EventName String
) ENGINE = MergeTree PARTITION BY toDate(Timestamp)
ORDER BY (toStartOfFiveMinutes(Timestamp), ServiceName, Timestamp)"""
INSERT = "INSERT INTO otel_logs (Timestamp, ServiceName, Body, ResourceAttributes, LogAttributes)"
FIELDS = ("name", "body", "time", "severity", "resource")


@pytest.fixture
def database(tmp_path):
    need(find_spec("chdb"), "chdb, from the extra test-clickhouse")
    # It blocks SIGPIPE, which the programs of later tests would inherit.
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [])
    from chdb.session import Session

    session = Session(str(tmp_path / "clickhouse"))
    session.query("SET max_threads = 2, max_memory_usage = 1000000000")
    session.query(TABLE)
    yield session
    session.cleanup()
    signal.pthread_sigmask(signal.SIG_SETMASK, blocked)


def insert(database, records):
    """As the exporter does: every attribute becomes text."""
    rows = (
        {
            "Timestamp": "{}.{:09}".format(*divmod(record["time"], 10**9)),
            "ServiceName": record["resource"]["service.name"],
            "Body": record["body"],
            "ResourceAttributes": record["resource"],
            "LogAttributes": {k: str(v) for k, v in record.items() if k not in FIELDS},
        }
        for record in records
    )
    database.query(f"{INSERT} FORMAT JSONEachRow " + "\n".join(map(json.dumps, rows)))


def ask(database, home):
    return home.file("fleet.jsonl", database.query(QUERY, "TSVRaw").bytes())


@pytest.fixture
def machines(tmp_path):
    homes = [Home(tmp_path / name) for name in "abc"]
    for number, machine in enumerate(homes):
        for day in (3, 2):
            machine.session(ago=day * DAY).reach("github.com", "github.com", f"own{number}.test")
    homes[0].session(ago=2 * DAY).refuse("refused.test")
    return homes


def reached(home, path):
    return {row["host"]: row["reached"] for row in home.json("hosts", "--from", path)["hosts"]}


def test_the_query_answers_as_the_bundles_do(home, database, machines):
    for machine in machines:
        records = otlp.parse(export(machine))
        insert(database, records * 2)
        machine.session(ago=2 * DAY).reach("github.com")
        insert(database, otlp.parse(export(machine, "--window", "5d")))
        home.file(f"bundles/{machine.path.name}.jsonl", machine.run("export").stdout)
    path, bundles = ask(database, home), home.path / "bundles"
    assert reached(home, path) == reached(home, bundles) and reached(home, path)["github.com"] == 15
    ours, theirs = (home.json("propose", "--from", source) for source in (path, bundles))
    assert ours["settings"] == theirs["settings"] and ours["coverage"] == theirs["coverage"]
    assert "github.com" in str(ours["settings"]) and "own0.test" not in str(ours["settings"])
    assert home.report("--from", path, "--window", "7d")["count"] == 1


@pytest.mark.parametrize("loss", [None, "day", "revision", "blind", "healed"])
def test_what_was_not_seen_or_did_not_arrive_is_a_gap(home, database, machines, loss):
    machine = machines[1]
    records = otlp.parse(export(machine))
    if loss == "day":
        records.remove(otlp.current(records, "day")[0])
    if loss == "revision":
        early = otlp.parse(export(machine, "--until", f"{2 * DAY + 60}s"))
        records = early + otlp.current(records, "verdict")
    if loss in ("blind", "healed"):
        (machine.claude / "projects").rename(machine.path / "moved")
        (machine.claude / "projects").write_text("")
        records += otlp.parse(export(machine, status=2))
    if loss == "healed":
        later = {"event.name": "observer.withdrawn", "observer.revision": int(time.time() * 1001)}
        records += [gap | later for gap in otlp.current(records, "gap")]
    insert(database, records)
    report = home.report("--from", ask(database, home), "--window", "7d")
    assert report["status"] == ("ok" if loss in (None, "healed") else "unobservable")


def test_ten_million_rows(home, database, machines):
    """1,000 machines and 25 days, each day in 400 rows: four of its own record, and verdicts."""
    records = otlp.parse(export(machines[1]))
    line = json.loads(otlp.current(records, "day")[0]["body"])
    body = json.dumps(line | {"day": "<day>", "machine": "<machine>"}, separators=(",", ":"))
    body = body.replace('"github.com:443":2', '"github.com:443":<count>')
    database.query(f"""{INSERT}
        WITH intDiv(number, 400000) AS ago, toString(intDiv(number, 400) % 1000) AS machine,
            number % 400 AS n, n < 4 AS is_day, toStartOfDay(now('UTC')) - (ago + 1) * {DAY} AS start
        SELECT start + n, 'observer',
            if(is_day, replaceAll(replaceAll(replaceAll('{body}', '<day>', toString(toDate(start))),
                '<machine>', machine), '<count>', toString(n % 2 + 1)), 'allowed'),
            map('service.instance.id', machine),
            map('event.name', if(is_day, 'observer.day', 'observer.verdict'),
                'observer.id', toString(if(is_day, number - n, number)), 'observer.agent', 'claude',
                'observer.revision', toString((toUInt32(start) + 500 + n % 2) * 1000))
        FROM numbers(10000000)
        SETTINGS min_insert_block_size_rows = 400000, max_block_size = 8000""")
    assert int(database.query("SELECT count() FROM otel_logs", "TSV").bytes()) == 10_000_000
    path = ask(database, home)
    assert path.read_text().count("\n") == 25_000
    assert reached(home, path) == {"github.com": 50_000, "own1.test": 25_000}
    assert "own1.test" in str(home.json("propose", "--from", path)["settings"])
