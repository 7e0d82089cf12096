"""The real daemon, sending to a receiver on loopback."""

import json
import ssl
import subprocess
import threading
import time
from collections import Counter
from contextlib import closing
from email.utils import formatdate

import pytest

from collectors.records import Origin
from observer import config
from observer.otlp.records import Record
from observer.sinks.delivery import Bookmark, Place
from observer.sinks.otlp import endpoint, sent
from observer.sinks.otlp.courier import Courier
from observer.sinks.otlp.state import State
from observer.store import database, pruning
from observer.window import DAY
from tests.observer import test_daemon
from tests.observer.test_alerts import live, sandbox, stop
from tests.observer.test_daemon import PATIENCE
from tests.support import otlp
from tests.support.home import wait_for
from tests.support.kernel import Event, apparmor, append
from tests.support.needs import need_tool
from tests.support.otlp import HANG, HANG_UP, PROTOBUF, Receiver, counts, current

daemon = test_daemon.daemon
TOKEN = "swordfish-not-a-real-token"


def configure(home, receiver, **keys):
    home.configure(sources=["claude"], otlp_endpoint=receiver.url, **keys)


@pytest.fixture
def receiver(home):
    found = Receiver()
    sandbox(home)
    configure(home, found)
    yield found
    found.close()


def start(daemon, receiver):
    daemon.start()
    wait_for(lambda: current(receiver.taken, "source"), PATIENCE)


def arrives(receiver, target, count=1, verdict="denied"):
    wait_for(lambda: counts(receiver.taken)[verdict, f"{target}:443"] == count, PATIENCE)


def standing(home):
    return home.json("status")["sinks"][0]


def once(target, answer):
    """Gives that answer to the first request with a record of the target."""
    answers = [answer]

    def decide(records):
        if answers and any(record.get("server.address") == target for record in records):
            return answers.pop()
        return None

    return decide


def test_new_work_is_sent_once_across_restarts_and_history_is_not(home, daemon, receiver):
    home.session(ago=20).refuse("before.test")
    start(daemon, receiver)
    session = live(home)
    call = session.refuse("a.test")
    arrives(receiver, "a.test")
    wait_for(lambda: current(receiver.taken, "day"), PATIENCE)
    stop(daemon)
    live(home).reach("down.test")
    daemon.start()
    arrives(receiver, "down.test", verdict="allowed")
    verdicts = [record for record in receiver.taken if record["name"] == "observer.verdict"]
    assert [record["server.address"] for record in verdicts] == ["a.test", "down.test"]
    assert (verdicts[0]["session.id"], verdicts[0]["tool_use_id"]) == (session.id, call)
    request = receiver.requests[0]
    assert request["path"] == "/v1/logs"
    assert request["headers"]["Content-Type"] == PROTOBUF["Content-Type"]
    assert (standing(home)["state"], standing(home)["dropped"]) == ("ok", 0)


def test_the_time_while_it_was_off_is_not_sent(home, daemon, receiver):
    start(daemon, receiver)
    stop(daemon)
    home.configure(sources=["claude"])
    daemon.start()
    home.session(ago=1).refuse("off.test")
    wait_for(lambda: "off.test:443" in daemon.stored())
    stop(daemon)
    configure(home, receiver)
    daemon.start()
    live(home).refuse("on.test")
    arrives(receiver, "on.test")
    assert list(counts(receiver.taken)) == [("denied", "on.test:443")]


def test_a_sum_that_grows_and_a_refusal_seen_twice_count_as_in_an_export(home, daemon, receiver):
    start(daemon, receiver)
    session = live(home)
    call = session.call("make")
    session.log(f"[INFO] [Stall] tool_dispatch_start tool=Bash toolUseId={call} x=1")

    def verdict(text, times=1):
        for _ in range(times):
            session.log(f"[ERROR] console.error: [SandboxDebug] {text}")

    verdict("User allowed: sum.test:443", 2)
    verdict("No matching config rule, denying: twice.test:443")
    arrives(receiver, "sum.test", 2, "allowed")
    arrives(receiver, "twice.test")
    stop(daemon)
    daemon.start()
    verdict("User allowed: sum.test:443", 3)
    session.result(call, failed=True, refused=["twice.test:443"])
    arrives(receiver, "sum.test", 5, "allowed")
    expected = Counter({("allowed", "sum.test:443"): 5, ("denied", "twice.test:443"): 1})
    exported = otlp.parse(home.run("export", "--format", "otlp").stdout)
    assert counts(receiver.taken) == counts(exported) == expected
    assert counts(receiver.taken + exported) == expected
    wait_for(lambda: '"sum.test:443":5' in str(current(receiver.taken, "day")), PATIENCE)


def test_a_kernels_denial_is_sent_and_the_background_is_not(home, daemon, receiver):
    log = home.file("audit.log", Event(apparmor("/etc/old", comm="cupsd")).log)
    home.configure(sources=["claude", "auditd"], audit_log=log, otlp_endpoint=receiver.url)
    start(daemon, receiver)
    append(log, "".join(Event(apparmor("/etc/hosts", comm=name)).log for name in ("cupsd", "git")))
    (record,) = wait_for(lambda: current(receiver.taken, "verdict"), PATIENCE)
    assert (record["process.executable.name"], record["file.path"]) == ("git", "/etc/hosts")


def test_days_of_downtime_are_made_up_and_pruning_takes_nothing_back(home, daemon, receiver):
    start(daemon, receiver)
    stop(daemon)
    with closing(database.open_writable(home.state)) as store:
        Bookmark(store, "otlp").save(Place(time.time() - 5 * DAY, None), b"{}")
    for days in (7, 4, 2):
        home.session(ago=days * DAY).reach(f"h{days}.test")
    daemon.start()
    wait_for(lambda: len(current(receiver.taken, "day")) == 2, PATIENCE)
    stop(daemon)
    with closing(database.open_writable(home.state)) as store:
        pruning.prune(store, ("claude",), 3, 1024)
    daemon.start()
    live(home).reach("now.test")
    wait_for(lambda: "now.test" in str(current(receiver.taken, "day")), PATIENCE)
    assert "h4.test:443" not in daemon.stored() and len(current(receiver.taken, "day")) == 3
    expected = {("allowed", f"{name}.test:443"): 1 for name in ("h4", "h2", "now")}
    assert counts(receiver.taken) == expected


def test_a_day_with_too_many_hosts_is_a_gap(home, daemon, receiver):
    start(daemon, receiver)
    session = live(home)
    hosts = [[f"h{n}-{i}.test:443" for i in range(20)] for n in range(251)]
    session.write(b"".join(session.result_line(names[0], refused=names) for names in hosts))
    wait_for(lambda: current(receiver.taken, "gap"), PATIENCE)
    wait_for(lambda: counts(receiver.taken).total() == 5020, PATIENCE)


def test_records_past_the_memory_wait_and_go_once(home, receiver, monkeypatch):
    monkeypatch.setattr(sent, "REMEMBERED", 3)
    found = [Record("observer.verdict", str(number), 1, "") for number in range(5)]
    with closing(database.open_writable(home.state)) as store:
        courier = Courier(config.load(), store, State(), lambda: None, threading.Event())
        for is_over, total in ((False, 3), (False, 3), (True, 5)):
            period = sent.Sent(store.ledger("otlp", Origin()), "0 events", whole=True)
            period.update(found, "stamp", courier, is_over)
            assert [record["observer.id"] for record in receiver.taken] == list("01234")[:total]


def test_an_outage_holds_up_no_ingest_and_a_kill_loses_nothing(home, daemon, receiver):
    configure(home, receiver, tool_timeout=600)
    start(daemon, receiver)
    receiver.answer = lambda records: HANG
    live(home).refuse("a.test")
    wait_for(lambda: receiver.with_target("a.test:443"), PATIENCE)
    live(home).refuse("b.test")
    wait_for(lambda: "b.test:443" in daemon.stored())
    daemon.kill()
    receiver.answer = lambda records: HANG_UP
    daemon.start()
    wait_for(lambda: standing(home)["state"] == "held", PATIENCE)
    receiver.answer = lambda records: None
    arrives(receiver, "a.test")
    arrives(receiver, "b.test")
    tries = [r for request in receiver.requests for r in request["records"]]
    assert len({r["log.record.uid"] for r in tries if r.get("server.address") == "a.test"}) == 1


def test_a_retry_waits_as_long_as_the_endpoint_asks(home, daemon, receiver):
    start(daemon, receiver)
    receiver.answer = once("a.test", (429, {"Retry-After": "3"}, b""))
    live(home).refuse("a.test")
    arrives(receiver, "a.test")
    first, second = receiver.with_target("a.test:443")
    assert second["time"] - first["time"] >= 3


@pytest.mark.parametrize("answer", [(400, {}, b""), otlp.partial_success(1, "too old")])
def test_what_is_turned_down_is_not_sent_again_and_is_told(home, daemon, receiver, answer):
    start(daemon, receiver)
    receiver.answer = once("a.test", answer)
    live(home).refuse("a.test")
    (gap,) = wait_for(lambda: current(receiver.taken, "gap"), PATIENCE)
    stop(daemon)
    daemon.start()
    live(home).refuse("b.test")
    arrives(receiver, "b.test")
    assert len(receiver.with_target("a.test:443")) == 1 and gap["observer.cause"] == "lost"
    assert standing(home)["dropped"] == daemon.records("otlp records dropped")[0]["count"] == 1
    assert "1 dropped" in home.run("status").stdout


def test_a_request_that_is_too_large_is_split(home, daemon, receiver):
    start(daemon, receiver)
    receiver.answer = lambda records: (413, {}, b"") if len(records) > 3 else None
    live(home).refuse(*(f"h{number}.test" for number in range(15)))
    wait_for(lambda: counts(receiver.taken).total() == 15, PATIENCE)
    assert standing(home)["dropped"] == 0


def test_a_blind_source_is_a_gap_until_it_is_read_again(home, daemon, receiver):
    start(daemon, receiver)
    projects = home.claude / "projects"
    projects.rmdir()
    projects.write_text("")
    (gap,) = wait_for(lambda: current(receiver.taken, "gap"), PATIENCE)
    assert gap["observer.source"] == "claude"
    assert [r["observer.state"] for r in current(receiver.taken, "source")] == ["unobservable"]
    projects.unlink()
    projects.mkdir()
    wait_for(lambda: not current(receiver.taken, "gap"), PATIENCE)
    assert [r["observer.state"] for r in current(receiver.taken, "source")] == ["observed"]


def test_a_token_goes_only_to_the_endpoint(home, daemon, receiver):
    elsewhere = Receiver()
    headers = home.file("safe/headers", f"# for the team\nAuthorization: Bearer {TOKEN}\n")
    configure(home, receiver, otlp_headers_file=headers)
    answers = [otlp.partial_success(1, TOKEN), (307, {"Location": elsewhere.url}, b"")]
    receiver.answer = lambda records: answers.pop() if answers else None
    daemon.start()
    wait_for(lambda: current(receiver.taken, "gap"), PATIENCE)
    elsewhere.close()
    assert {r["headers"]["Authorization"] for r in receiver.requests} == {f"Bearer {TOKEN}"}
    shown = home.run("status").stdout + home.run("config").stdout + daemon.log.read_text()
    assert not elsewhere.requests and TOKEN not in shown + repr(home.stored_bytes())


@pytest.mark.parametrize(
    ("protected", "named"), [(["~/safe"], "config.toml"), (["~/config.toml"], "headers")]
)
def test_nothing_goes_where_the_sandbox_may_have_chosen(home, daemon, receiver, protected, named):
    configure(home, receiver, otlp_headers_file=home.file("safe/headers", "X-Team: a"))
    sandbox(home, protected=protected)
    daemon.start()
    live(home).refuse("a.test")
    wait_for(lambda: named in standing(home)["reason"], PATIENCE)
    assert standing(home)["state"] == "held" and not receiver.requests
    sandbox(home)
    arrives(receiver, "a.test")


def test_an_endpoint_that_was_taken_out_of_the_config_gets_nothing(home, daemon, receiver):
    sandbox(home, protected=[])
    daemon.start()
    wait_for(lambda: daemon.records("otlp records wait"), PATIENCE)
    home.configure(sources=["claude"])
    sandbox(home)
    wait_for(lambda: "restart" in daemon.records("otlp records wait")[-1]["reason"], PATIENCE)
    assert not receiver.requests


def test_a_fault_of_its_own_shows_in_the_status(home, daemon, receiver):
    key = home.file("state/machine-key", "cut")
    daemon.start()
    wait_for(lambda: "machine-key" in standing(home)["reason"], PATIENCE)
    key.unlink()
    wait_for(lambda: receiver.taken and standing(home)["state"] == "ok", PATIENCE)


def post(receiver, **keys):
    return endpoint.post(config.Config(otlp_endpoint=receiver.url, **keys), b"")


@pytest.mark.parametrize(
    ("answer", "outcome", "rejected"),
    [
        *(((status, {}, b""), "retry", 0) for status in (429, 502, 503, 504, 302, 308)),
        *(((status, {}, b""), "refused", 0) for status in (400, 401, 403, 404, 408, 500, 501)),
        ((413, {}, b""), "too-large", 0),
        (HANG_UP, "retry", 0),
        ((200, {"Content-Type": "text/html; charset=utf-8"}, b"<p>Log in"), "retry", 0),
        ((204, {}, b""), "taken", 0),
        ((200, {}, b"\xffOK"), "taken", 0),
        (otlp.partial_success(0, "a warning"), "taken", 0),
        (otlp.partial_success(2, ""), "taken", 2),
        ((200, {"Content-Type": "application/json"}, b'{"partialSuccess":{"rejectedLogRecords":"3"}}'), "taken", 3),
    ],
)  # fmt: skip
def test_each_answer_has_the_outcome_that_the_protocol_gives(receiver, answer, outcome, rejected):
    receiver.answer = lambda records: answer
    found = post(receiver)
    assert (found.outcome, found.rejected) == (outcome, rejected)


def test_retry_after_is_seconds_or_a_date_and_has_a_limit():
    values = ["7", "", "soon", "-1", "nan", "9" * 400, formatdate(1, usegmt=True)]
    assert list(map(endpoint.retry_after, values)) == [7, 0, 0, 0, 0, 3600, 0]
    assert 90 < endpoint.retry_after(formatdate(time.time() + 100, usegmt=True)) <= 100


@pytest.mark.parametrize(
    ("content", "sent"),
    [
        (f"\ufeffX-Key: {TOKEN}\r\n", True),
        (f"\n x-key={TOKEN} ", True),
        *((text, False) for text in (TOKEN, "", f"X-Key: {TOKEN}\0", f"X-Key: {TOKEN}é")),
    ],
)
def test_a_bad_headers_file_sends_nothing_and_is_not_quoted(home, receiver, content, sent):
    found = post(receiver, otlp_headers_file=str(home.file("headers", content)))
    assert [request["headers"]["X-Key"] for request in receiver.requests] == [TOKEN] * sent
    assert found.outcome == ("taken" if sent else "retry") and TOKEN not in found.reason


def test_a_certificate_is_checked(home):
    need_tool("openssl")
    key, certificate = home.path / "key.pem", home.path / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    argv = [*request.split(), "-keyout", key, "-out", certificate]
    subprocess.run(argv, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    receiver = Receiver(context)
    unknown, known = post(receiver), post(receiver, otlp_ca_file=str(certificate))
    receiver.close()
    assert (unknown.outcome, known.outcome) == (
        "retry",
        "taken",
    ) and "CERTIFICATE" in unknown.reason


@pytest.mark.parametrize(
    "keys",
    [
        *(
            {"otlp_endpoint": url}
            for url in ("", "a.test:1", "grpc://a.test", "http://a.test:99999")
        ),
        {"otlp_endpoint": f"https://me:{TOKEN}@a.test"},
        {"otlp_endpoint": f"https://a.test/?key={TOKEN}"},
        {"otlp_headers_file": f"Authorization: {TOKEN}"},
    ],
)
def test_a_bad_setting_is_named_and_not_quoted(home, keys):
    home.configure(**keys)
    done = home.run("config")
    assert done.returncode == 4 and next(iter(keys)) in done.stderr and TOKEN not in done.stderr


def test_the_service_may_use_the_network_only_for_the_sink(home, receiver):
    arguments = ("service", "install", "--dry-run", "--manager", "systemd")
    assert "AF_INET AF_INET6" in home.run(*arguments).stdout
    home.configure()
    assert "RestrictAddressFamilies=AF_UNIX\n" in home.run(*arguments).stdout


def test_status_shows_held_alerts(home, daemon):
    sandbox(home, protected=[])
    home.configure(sources=["claude"], alert_command=["/bin/true"])
    assert standing(home)["state"] == "not started"
    daemon.start()
    live(home).refuse("a.denied.test")
    wait_for(lambda: standing(home)["waiting"] == 1, PATIENCE)
    assert standing(home)["state"] == "held" and "config.toml" in home.run("status").stdout
    sandbox(home)
    wait_for(lambda: standing(home)["state"] == "ok", PATIENCE)
    assert '"waiting": 0' in json.dumps(standing(home))
