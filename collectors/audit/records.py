"""Find audit records in the lines of audit.log, dmesg, syslog and journalctl."""

import re
from functools import lru_cache

from msgspec import Struct

Fields = dict[str, str]
TYPE_NUMBERS = {
    "1107": "USER_AVC",
    "1200": "DAEMON_START",
    "1201": "DAEMON_END",
    "1300": "SYSCALL",
    "1302": "PATH",
    "1306": "SOCKADDR",
    "1307": "CWD",
    "1320": "EOE",
    "1326": "SECCOMP",
    "1327": "PROCTITLE",
    "1337": "OPENAT2",
    "1400": "AVC",
    "1423": "LANDLOCK_ACCESS",
    "1424": "LANDLOCK_DOMAIN",
    "1503": "APPARMOR_DENIED",
    "1701": "ANOM_ABEND",
}
HEADER = re.compile(
    r"(?:type=(?P<type>[\w\[\]]{1,40}) (?:msg=)?)?audit\((?P<id>\d{1,12}\.\d{1,6}:\d{1,12})\): +"
    r"(?:type=(?P<inner>\d+) )?"
)
# `journalctl` prints rows of the audit transport with the type's name and no serial.
JOURNAL_TEXT = re.compile(r" audit(?:\[\d+\])?: ([A-Z][A-Z_\d]+)(?: |$)")
# Both take each word from its start: a bare `(\w+)=` is quadratic on long hex values.
FIELD = re.compile(r' ?([^ =]*)=?("[^"]*"|[^ ]*)')
# A record from user space has its fields inside msg='...'.
QUOTED_FIELD = re.compile(r"""(?<![^ '])([\w-]+)=("[^"]*"|(?!')[^ ']*)""")
# The commonest records are long, and only these of their fields are of use.
USED = {
    "SYSCALL": "arch|syscall|exit|a[012]|items|ppid|pid|uid|fsuid|comm|exe",
    "PATH": "item|name|nametype|rdev",
}
USED_FIELD = {kind: re.compile(rf' ({names})=("[^"]*"|[^ ]*)') for kind, names in USED.items()}
SUPPRESSED = re.compile(r"(?:audit\w*|printk): (\d+) (?:callbacks|messages) suppressed|audit_lost=")


class Record(Struct, frozen=True, gc=False):
    """`event` is `time:serial`, which all the records of one event share."""

    type: str
    event: str
    body: str

    def fields(self) -> Fields:
        """Raw values: `text` decodes one."""
        if used := USED_FIELD.get(self.type):
            return dict(used.findall(" " + self.body))
        return dict((QUOTED_FIELD if "'" in self.body else FIELD).findall(self.body))


@lru_cache(maxsize=256)
def type_name(word: str) -> str:
    number = word.removeprefix("UNKNOWN[").removesuffix("]").removeprefix("AUDIT")
    return TYPE_NUMBERS.get(number, word)


def parse_line(line: str) -> Record | None:
    """Read a line that carries its own `audit(time:serial)`."""
    at = line.find("audit(")
    match = at >= 0 and HEADER.search(line, max(at - 52, 0))
    if not match:
        return None
    word, event, inner = match.groups()
    return Record(type_name(word or inner or ""), event, body_of(line[match.end() :]))


def body_of(text: str) -> str:
    """What follows byte 0x1d was added by auditd, and is not reliable."""
    return text.partition("\x1d")[0].rstrip("\r")


def text(value: str | None) -> str | None:
    """A quoted value is literal, and a bare one is hex."""
    if not value or value == "(null)":
        return None
    if value[0] == '"':
        return value[1:-1]
    try:
        return bytes.fromhex(value).decode(errors="replace")
    except ValueError:
        return value


def number(value: str | None, base: int = 10) -> int | None:
    try:
        found = int(value or "", base)
    except ValueError:
        return None
    return found if abs(found) < 1 << 63 else None


def time_of(event: str) -> float:
    return float(event.partition(":")[0])
