"""Seeded properties of the whole pipeline."""

import io
import json
import shutil
import time

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from collectors import files
from collectors.claude.source import Claude
from collectors.records import Span
from observer.agents import registry
from observer.agents.claude import files as settings_files
from observer.agents.claude import stages
from observer.agents.drafts import reverted
from observer.changes import history
from observer.store import database
from tests.support.kernel import Event, apparmor, failed_write, seatbelt, tag
from tests.support.stores import ingest, read_saved

quick = settings(
    max_examples=25,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
hosts = st.builds(
    "{}.test:{}".format,
    st.sampled_from(["a", "b.a", "C", "git"]),
    st.sampled_from([22, 80, 443, 8443]),
)


def varied_transcript(home):
    session = home.session()
    session.refuse("a.test", "b.test")
    background = session.background("./fetch é")
    session.bash("touch /x", "touch: cannot touch '/x': Read-only file system", True)
    session.unsandboxed("touch /x", retry=True)
    session.notify(background, "; the sandbox blocked 1 site")
    return session


def contents(store):
    tables = ("sightings", "commands", "gaps")
    return {
        table: sorted(
            (row[table == "sightings" :] for row in store.db.execute(f"SELECT * FROM {table}")),
            key=repr,
        )
        for table in tables
    }


def test_any_split_of_a_transcript_gives_the_same_store_and_reading_again_changes_nothing(home):
    session = varied_transcript(home)
    data, source = session.path.read_bytes(), Claude(home.claude, home.state)

    def stored_after(cuts):
        store = database.open_throwaway()
        session.path.write_bytes(b"")
        for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True):
            session.write(data[start:end])
            assert ingest(store, Span(time.time() - 900, time.time()), [source]) == {"claude": None}
        return store

    whole = stored_after([])
    expected = contents(whole)
    whole.db.execute("DELETE FROM cursors")
    ingest(whole, Span(time.time() - 900, time.time()), [source])
    assert contents(whole) == expected and len(expected["sightings"]) == 4

    @quick
    @given(st.lists(st.integers(0, len(data)), max_size=6).map(sorted))
    def check(cuts):
        assert contents(stored_after(cuts)) == expected

    check()


def interleaved_audit_log():
    events = [Event(failed_write(f"/opt/{n}")).log.splitlines(True) for n in range(4)]
    return (
        "".join(line for lines in zip(*events, strict=True) for line in lines)
        + Event(apparmor("/a")).log
    )


def compact(second, process, pid, what, sender="kernel[0:1a] (Sandbox)"):
    return f"2027-01-02 03:{second // 60:02}:{second % 60:02}.000 E  {sender} {what.format(f'Sandbox: {process}({pid}) deny(1)')}\n"


SAMPLES = {
    "audit.log": interleaved_audit_log(),
    "export": "".join(Event(failed_write(f"/opt/{n}")).export for n in range(3)),
    "ndjson": "".join(seatbelt(f"Sandbox: git(7) deny(1) mach-lookup é{n}") for n in range(3)),
    "json": json.dumps(
        [json.loads(seatbelt("Sandbox: git(7) deny(1) mach-lookup a"))] * 2, indent=2
    ),
    "compact": compact(1, "cat", 7, "{} file-read-data /a\n" + tag("cat /a")) * 2,
}


@quick
@given(st.sampled_from(list(SAMPLES)), st.integers(1, 400))
def test_any_block_size_gives_the_same_sightings(home, monkeypatch, name, size):
    def read():
        return [
            s for batch in read_saved(home.file("sample", SAMPLES[name])) for s in batch.sightings
        ]

    monkeypatch.setattr(files, "BLOCK", 1 << 20)
    expected = read()
    monkeypatch.setattr(files, "BLOCK", size)
    assert read() == expected != []


@quick
@given(st.binary(max_size=200).map(lambda data: data.replace(b"\0", b"\n")), st.integers(1, 9))
def test_blocks_account_for_every_byte(monkeypatch, data, size):
    monkeypatch.setattr(files, "BLOCK", size)
    monkeypatch.setattr(files, "MAX_LINE", 20)
    found = list(files.blocks(io.BytesIO(data)))
    kept = [line for line in io.BytesIO(data) if len(line) <= 20]
    assert (sum(block.size for block in found), b"".join(block.data for block in found)) == (
        len(data),
        b"".join(kept),
    )


@quick
@given(st.lists(st.lists(hosts, min_size=1, max_size=4), min_size=1, max_size=3))
def test_replaying_a_proposal_blocks_none_of_its_hosts(home, capsys, work):
    from observer.cli.main import run

    shutil.rmtree(home.state, ignore_errors=True)
    shutil.rmtree(home.claude)
    for names in work:
        home.session().reach(*names)
    run(["propose", "--json"])
    proposal = json.loads(capsys.readouterr().out)
    run(["replay", str(home.file("stage2.json", json.dumps(proposal["settings"]))), "--json"])
    blocked = {found["target"] for found in json.loads(capsys.readouterr().out)["blocked"]}
    assert blocked <= {item["entry"] for item in proposal["review"]}


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2),
    max_leaves=4,
)
network = st.fixed_dictionaries(
    {},
    optional={
        "strictAllowlist": st.booleans(),
        "allowedDomains": st.lists(hosts, max_size=2),
        "deniedDomains": st.just(["ix.io"]) | st.just([]),
    },
)
sandbox = st.fixed_dictionaries(
    {}, optional={"enabled": st.booleans(), "network": network, "filesystem": st.just({})}
)
documents = st.fixed_dictionaries(
    {}, optional={"x": values, "sandbox": sandbox, "permissions": st.just({"deny": []})}
)


@quick
@given(documents, st.sampled_from([None, 2, "\t"]), st.lists(hosts, max_size=3))
def test_apply_then_undo_is_the_identity(home, data, indent, entries):
    original = home.settings(json.dumps(data, indent=indent)).read_bytes()
    drafts = []
    for stage in (
        lambda file: stages.stage_one(file, True),
        lambda file: stages.stage_two(file, entries),
    ):
        drafts.append(stage(settings_files.load(home.settings_file, "user")))
        history.apply(drafts[-1], "test")
    assert reverted(drafts[1].data, drafts[0].changes + drafts[1].changes) == data
    for _ in drafts:
        history.undo(history.plan_undo(registry.get()))
    assert home.settings_file.read_bytes() == original
