"""Write kernel evidence: audit records, journal exports and rows of the unified log."""

import base64
import itertools
import json
import os
import subprocess
import time
from datetime import UTC, datetime

# Above any pid that a kernel gives out, so that no test looks at a real process.
NO_PID = 5_000_000
SERIALS = itertools.count(1)
TYPES = {"SYSCALL": 1300, "PATH": 1302, "CWD": 1307, "PROCTITLE": 1327, "AVC": 1400}


def failed_write(path, cwd="/home/dev/project", code=-30, comm="touch", pid=NO_PID, **fields):
    fields = {"syscall": 257, "a0": "ffffff9c", "ppid": NO_PID, "uid": os.getuid()} | fields
    role, arch = fields.pop("role", "CREATE"), fields.pop("arch", "c000003e")
    call = " ".join(f"{name}={value}" for name, value in fields.items())
    return [
        (
            "SYSCALL",
            f'arch={arch} success=no exit={code} {call} a2=241 items=1 pid={pid} comm="{comm}"',
        ),
        ("CWD", f'cwd="{cwd}"'),
        ("PATH", f"item=0 name={path.encode().hex().upper()} nametype={role}"),
        ("PROCTITLE", f"proctitle={b'touch ARGV-SECRET'.hex().upper()}"),
    ]


def apparmor(name, comm="git", profile="agent", uid=None):
    uid = os.getuid() if uid is None else uid
    fields = f'profile="{profile}" name="{name}" pid={NO_PID} comm="{comm}" denied_mask="r"'
    return [("AVC", f'apparmor="DENIED" operation="open" {fields} fsuid={uid}')]


class Event:
    def __init__(self, records, at=None):
        self.records, self.time, self.serial = records, round(at or time.time(), 3), next(SERIALS)

    @property
    def log(self):
        stamp = f"msg=audit({self.time:.3f}:{self.serial}):"
        return "".join(f"type={kind} {stamp} {body}\n" for kind, body in self.records)

    @property
    def export(self):
        micros = round(self.time * 1000) * 1000
        return "".join(
            journal_entry(self.time, f"{kind} {body}", "audit")[:-1]
            + f"_AUDIT_ID={self.serial}\n_SOURCE_REALTIME_TIMESTAMP={micros}\n\n"
            for kind, body in self.records
        )

    @property
    def kernel_lines(self):
        stamp = f"audit({self.time:.3f}:{self.serial}):"
        return [f"audit: type={TYPES[kind]} {stamp} {body}" for kind, body in self.records]


def journal_entry(at, message, transport="kernel"):
    micros = int(at * 1e6) + 1000
    return (
        f"__REALTIME_TIMESTAMP={micros}\n__MONOTONIC_TIMESTAMP={micros % 10**13}\n"
        f"_BOOT_ID={'ab' * 16}\n_TRANSPORT={transport}\nMESSAGE={message}\n\n"
    )


def build_journal(path, export):
    path.parent.mkdir(exist_ok=True)
    argv = ["/lib/systemd/systemd-journal-remote", "--split-mode=none", "-o", path, "-"]
    subprocess.run(argv, input=export.encode(), check=True, capture_output=True)
    return path


def append(path, text):
    with open(path, "a") as file:
        file.write(text)


def tag(payload):
    return f"CMD64_{base64.b64encode(payload.encode()).decode()}_END__k3j9x0q2m_SBX"


def seatbelt(message, at=None, **fields):
    at = at or time.time() - 60
    row = {
        "eventType": "logEvent",
        "eventMessage": message,
        "timestamp": datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%d %H:%M:%S.%f%z"),
        "machTimestamp": next(SERIALS),
        "processID": 0,
        "processImagePath": "/kernel",
    }
    return json.dumps(row | fields) + "\n"


STAND_IN_LOG = """
import json, pathlib, sys, time
here = pathlib.Path(__file__).parent
with open(here / "log.calls", "a") as calls:
    print(json.dumps(sys.argv[1:]), file=calls)
print('Filtering the log data using "sender == "Sandbox""', flush=True)
if sys.argv[1] == "stream":
    with open(here / "log.stream") as rows:
        while True:
            sys.stdout.write(rows.read())
            time.sleep(0.02)
start, end = (sys.argv[sys.argv.index(name) + 1][:19] for name in ("--start", "--end"))
for line in open(here / "log.rows"):
    if start <= json.loads(line)["timestamp"][:19] <= end:
        print(line, end="", flush=True)
{ending}
"""


def stand_in_log(home, rows="", ending="""print('{"count":1,"finished":1}')""", **config):
    """An executable that answers as /usr/bin/log does."""
    home.file("log.rows", rows)
    home.file("log.stream", "")
    path = home.program("log", STAND_IN_LOG.format(ending=ending))
    home.configure(**{"sources": ["claude", "unified-log"], "log_command": path} | config)


def logins(start, count=1, step=0.01):
    """Lines of audit.log that are no denials."""
    body = "pid=1 uid=0 auid=0 ses=1 msg='op=PAM:session_close acct=root res=success'"
    return "".join(Event([("USER_END", body)], start + n * step).log for n in range(count))
