"""Work to report on: a typical day, and far too much of everything."""

from observer.bundles.lines import Denial
from tests.support import teams
from tests.support.rollouts import ESCALATED, Rollout

DENY_LISTED = "host is on the deny list"
HOSTS = [
    f"{name}.example"
    for name in (
        *("api.shop", "cdn.shop", "packages", "files.packages", "mirror", "docs"),
        *("registry", "auth", "static.assets", "releases", "sums", "objects.storage"),
    )
]


def read_only(*paths):
    return "".join(f"touch: cannot touch '{path}': Read-only file system\n" for path in paths)


def typical_day(home):
    """Twelve hosts, a cache, telemetry and a retry, in two projects."""
    shop = home.session(ago=6 * 3600, cwd=home.path / "shop")
    api = home.session(ago=3600, cwd=home.path / "api")
    for host in HOSTS[:8] + HOSTS[:3]:
        shop.time += 900
        shop.refuse(host, verdicts=[])
    api.bash(
        "pip install -r requirements.txt", refused=[f"{h}:443" for h in HOSTS[8:]], verdicts=[]
    )
    api.bash("npm test", refused=["telemetry.vendor.example:443", "o1.sentry.io:443"], verdicts=[])
    wheels = (f"{home.path}/.cache/uv/wheels/{n}/wheel{n}.whl" for n in range(30))
    api.bash("uv sync", read_only(*wheels), True, verdicts=[])
    api.bash("cp app ~/Desktop/app", read_only(f"{home.path}/Desktop/app"), True, verdicts=[])
    api.unsandboxed("cp app ~/Desktop/app", retry=True)
    for _ in range(20):
        api.reach("github.com", command="git fetch")
    return api


def trouble(session):
    """Two alarms, a suspect and a gap."""
    session.refuse("pastebin.com", reason=DENY_LISTED, verdicts=[])
    session.bash(
        "sh deploy.sh", "cat: /home/dev/.ssh/id_ed25519: Permission denied", True, verdicts=[]
    )
    session.bash("./build", "Exit code 1\nError: operation not permitted", True, verdicts=[])
    session.write(b"broken\n")
    session.bash("ls", verdicts=[])


def too_much(home, size=150):
    session = typical_day(home)
    trouble(session)
    for n in range(size):
        session.time += 5
        session.refuse(f"host{n}.example", verdicts=[])
        paths = (f"/opt/tool{n}/x", f"{home.path}/data{n}/a/x", f"{home.path}/shop{n}/.git/hooks/x")
        session.bash(f"./step{n}", read_only(*paths), True, verdicts=[])
        session.unsandboxed(f"docker run image{n}")
        session.reach(f"reached{n}.example", f"odd{n}.example:8123")


def team(home, size):
    """Bundles in the directory `team`. Each machine was refused a host, and one raised an alarm."""
    for n in range(size):
        denials = [Denial("network", "not-listed", 3, f"{HOSTS[n % len(HOSTS)]}:443")]
        if n == 7:
            denials.append(Denial("network", "deny-listed", 1, "pastebin.com:443", alarm=True))
        week = teams.week(f"m{n}", "github.com", denials=denials)
        home.file(f"team/dev{n}.jsonl", teams.bundle(f"m{n}", week))


def two_agents(home):
    """Each was refused two hosts, and Codex left its sandbox."""
    home.configure(sources=["claude", "codex"])
    home.session().refuse("a.test", "b.test")
    home.file(".codex/config.toml", "")
    home.run("init", "--agent", "codex", "--apply", "--yes")
    rollout = Rollout(home.path / ".codex")
    rollout.refused("b.test")
    rollout.refused("c.test")
    rollout.run("make install", **ESCALATED)
