"""Machines that export, and bundles that no machine made."""

from datetime import UTC, datetime, timedelta

from observer.bundles.lines import Day, Header, encode
from tests.support.home import Home
from tests.support.work import days_of_work


def machine(home, name):
    """Another machine beside the test's own."""
    return Home(home.path.with_name(name))


def reaching(*hosts):
    return [f"User allowed: {host if ':' in host else f'{host}:443'}" for host in hosts]


def export(source, path, *arguments, status=0, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    done = source.run("export", "--output", path, *arguments, **options)
    assert done.returncode == status, done.stderr
    return path


def member(home, name, *hosts, days=4):
    """A machine with days of captured work, whose bundle goes into the directory `team`."""
    source = machine(home, name)
    days_of_work(source.session(), reaching(*hosts), days, commands=2)
    export(source, home.path / "team" / f"{name}.jsonl")
    return source


def day(name, ago, *hosts, commands=10, unseen=0, count=1, **fields):
    usual = {
        "commands": {"sandboxed": commands, "captured": commands - unseen},
        "coverage": {"cli/default": {"commands": commands, "unseen": unseen}},
        "hosts": {"unlisted": {host if ":" in host else f"{host}:443": count for host in hosts}},
        "denials": [],
    }
    when = datetime.now(UTC).date() - timedelta(ago)
    return Day(when, name, "claude", "p", **usual | fields)


def week(name, *hosts, **options):
    return [day(name, ago, *hosts, **options) for ago in range(6, 0, -1)]


def bundle(name, lines, **fields):
    now = datetime.now(UTC)
    usual = {"version": 1, "exported": now, "start": now - timedelta(30), "end": now}
    usual |= {"sources": {"claude": "observed"}, "profiles": {"claude": "p"}}
    return b"".join(encode([Header(machine=name, **usual | fields), *lines]))


def send(home, name, lines, **fields):
    return home.file(f"team/{name}.jsonl", bundle(name, lines, **fields))


def entries(proposal, group):
    return [item["entry"] for item in proposal[group]]


def reached(answer):
    return {row["host"]: row["reached"] for row in answer["hosts"] if row["reached"]}
