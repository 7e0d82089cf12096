"""Tell whether auditd still writes to audit.log. If not, a quiet log proves nothing."""

import re
import time

from collectors.audit import machine
from collectors.audit.logfiles import Log, Stamp
from collectors.files import BLOCK
from collectors.records import Span, Unobservable

# A record this fresh shows a live daemon that we cannot see, as from inside a container.
QUIET = 900
# auditd logs its start and writes its pid file within this of each other.
STARTING = 60
STARTED = re.compile(rb"type=DAEMON_START [^\n]* pid=([1-9]\d{0,8})\b")
START = "start it: sudo service auditd start"
NAME_THE_LOG = "set audit_log in config.toml to auditd's log_file"


def silence(logs: list[Log], window: Span, now: float) -> Unobservable | None:
    log = next((log for log in reversed(logs) if log.first or log.last), None)
    if log is None:
        remedy = f"start auditd (sudo service auditd start), or {NAME_THE_LOG}"
        return Unobservable(f"{logs[-1].path} holds no audit records", remedy)
    last = _last(log)
    if last.time >= window.end:
        return None
    since = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(last.time))
    if last.type in (b"DAEMON_END", b"DAEMON_ABORT"):
        return Unobservable(f"auditd stopped at {since}", START)
    if now - last.time < QUIET or _started_by_a_live_auditd(log):
        return None
    started = machine.running_auditd_started()
    if started is None:
        return Unobservable(f"auditd is not running, and has logged nothing since {since}", START)
    if started > last.time + STARTING:
        return Unobservable(f"auditd does not write to {logs[-1].path}", NAME_THE_LOG)
    return None


def _last(log: Log) -> Stamp:
    found = log.last or log.first
    assert found is not None
    if log.packing:
        return Stamp(b"", max(found.time, log.modified), 0)
    return found


def _started_by_a_live_auditd(log: Log) -> bool:
    """An auditd in the foreground or in another mount namespace has no pid file that we see."""
    end = b"" if log.packing else log.read(log.size - BLOCK, BLOCK)
    pids = STARTED.findall(log.head + end)
    return bool(pids) and machine.is_auditd(int(pids[-1]))
