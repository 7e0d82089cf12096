"""Find the paths and addresses that a text is about."""

from functools import lru_cache

from collectors.caching import pattern
from collectors.endpoints import endpoint
from collectors.inference.errors import Report
from collectors.inference.run import Run
from collectors.redact import redact_host

MOST = 12
URL = r"\b(?!unix:|file:)[a-z][a-z+]{1,15}://\S*"
NAME = r"""[^\s'"`‘’“”«»:,;()<>\[\]{}|=]"""
QUOTED = r"""[^\s'"`‘’“”:][^'"`‘’“”:]{0,400}"""
# Within a whole path, these belong to a name: "it's", "12:30", and a backtick in other quotes.
WHOLE = r"""/(?:[^'"`‘’“”:]|['’:](?=\w)|`(?![\s:,.]|$)){0,400}+"""
PATH = (
    rf"""(?<!\w)['"`‘“](?P<quoted>(?<!`){WHOLE}|{QUOTED})['"`’”](?!\w)"""
    # Only a capital after a space tells "Application Support/x" from two words.
    rf"|(?<![\w.~/$*}}-])(?P<bare>(?:[\w.@~$+-]{{1,100}})?/{NAME}+"
    rf"(?: [A-Z]\w+/{NAME}*)*|\.[a-zA-Z]{NAME}+)"
)
# Where the error was raised, and the program that says so.
SOURCES = (
    r"""^\s*File ".*|^\s+(?:at|from) \S+(?: \S+){0,3}$|^\s*#\d+ .*|^/\S+:(?= .*[:/])"""
    r"|(?<!\S)(?:in|at) \S+ (?:on )?line \d+|(?<![^\s(\['\"])[^\s(\['\"]+[:(]\d+(?=[:,)\]]|$| \+0x)"
    r"""|\(file "[^"]*" line \d+\)|(?<=: )/\S+(?=: line \d)"""
)
WHOLE_FIELD = r"(?:^|: )(/[^:'\"]+): $"
SENTENCE = r" (?:failed|for|is|to|in|at|error|\(|/)"
FIELD = r"(?:^|[ (])([^\s:'\"`’()]+)(?:: (?:[A-Za-z ]{1,30}: )?| \(|\): [A-Za-z ]{1,30}: )$"
NEVER_TARGETS = ("/dev/null", "/dev/std", "/bin/", "/usr/bin/", "/proc/self")
SCRIPT = r"\.(?:py|[cm]?js|ts|rb|pl|php|sh|jar|lua|R|tcl|java|exs?)$"

HOST = (
    r"(?:localhost|\d{1,3}(?:\.\d{1,3}){3}|\[[\da-f:]{2,40}\]|::1"
    r"|(?:[a-z\d-]{1,63}\.){1,8}[a-z]{2,20})"
)
ADDRESS = (
    rf"(?i)(?<![\w.-])(?<![^/]/)(?P<host>{HOST})(?![\w(-]|\.\w)"
    r"""(?:(?:['")]{0,2}(?: \([\d.:a-f]+\))?,? (?:on )?port[ =:]+|:|['"], ?"""
    r"""|\)\|[\d.]+\|:)(?P<port>\d{1,5})\b)?"""
)
NAMED_HOST = (
    r"""(?i)(?:resolve host(?:name| address)?:?|host name|connect to host"""
    r"""|EAI_AGAIN|ENOTFOUND|: lookup"""
    r"""|UnknownHostException:) ['"‘]?(?P<host>[\w.-]+)(?: port (?P<port>\d+))?"""
)
# Names of files and of code look like hosts.
NOT_A_HOST = (
    r"(?i).*\.(?:py|[cm]?js|tsx?|rb|pl|pm|php|sh|java|kt|go|rs|c|cc|cpp|h"
    r"|cs|lua|tcl|exs?|erl|swift|r"
    r"|json|ya?ml|toml|txt|log|xml|lock|sock|conf|sql|db|html|gz|zip|jar"
    r"|git|connect|request|new|socket"
    r"|\w*(?:error|exception))$|(?:java|javax|sun|system|urllib3?|socket"
    r"|sock|self|net|http|os|requests)\."
)
LOOPBACK = r"localhost|.*\.localhost|127\.[\d.]+|0\.0\.0\.0|\[::1?\]"


def paths_in(line: str) -> list[str]:
    """As written, the last first: of a source and a destination, the error is about the second."""
    if "://" in line:
        line = pattern(URL).sub(" ", line).replace("unix://", " ").replace("file://", " ")
    line = pattern(SOURCES).sub(" ", line)
    found = []
    for match in pattern(PATH).finditer(line):
        quoted = match["quoted"]
        if quoted and (" /" in quoted or (" " in quoted and "/" not in quoted)):
            found += [inner["bare"] for inner in pattern(PATH).finditer(quoted) if inner["bare"]]
        else:
            found.append(quoted or match["bare"].rstrip(".?!") or ".")
    return [path for path in found[::-1] if path not in ("I/O", "i/o", "from/to")][:MOST]


def paths_of(report: Report, run: Run) -> list[str]:
    """Those in the error's own line. A plain name counts only right beside the error's words."""
    lead = report.line[: report.start]
    whole = pattern(WHOLE_FIELD).search(lead)
    if whole and not pattern(SENTENCE).search(whole[1]) and not whole[1].startswith("/bin/"):
        return [whole[1]]
    found = [path for path in paths_in(report.line) if _is_path(path, report, run)]
    before = pattern(FIELD).search(lead)
    after = pattern(r"(?::| @ \w+ -) (\S+)(?: \(Errno\S+)?$").match(report.line, report.end)
    names = (field[1] for field in (before, after) if field)
    found = found or [name for name in names if run.names(name) or _has_extension(name)]
    return found or _leading_path(report, run)


def _leading_path(report: Report, run: Run) -> list[str]:
    """Haskell puts the file where others put the program: `/a/b: openFd: ...`."""
    found = pattern(r"(/[^\s:]+): \w+: ").match(report.line)
    if not found or report.program in run.programs or "/bin/" in found[1]:
        return []
    return [found[1]] if _may_be_target(found[1]) else []


def _is_path(text: str, report: Report, run: Run) -> bool:
    if "/" in text or text.startswith(".") or run.names(text) or _has_extension(text):
        return True
    return report.line.endswith(f"'{text}'") or report.line[: report.start - 3].endswith(text)


def _has_extension(name: str) -> bool:
    return bool(pattern(r"[\w@+.-]+\.[a-z\d]{1,8}").fullmatch(name))


def paths_near(report: Report) -> list[str]:
    found = (path for line in report.near for path in paths_in(line))
    return [path for path in found if path.startswith(("/", "~/")) and _may_be_target(path)]


@lru_cache(maxsize=4)
def paths_typed(command: str) -> list[str]:
    """Those in a command that can lead out of its directory, less the ones that it only enters."""
    # A string that a script joins to another is only the end of a path.
    text = pattern(r"""\bcd \S+|(?:\+ ?|[)}] ?\.{0,2} ?)["']/\S*""").sub(" ", command[:4000])
    text = pattern(r"\$\{HOME\}|\$ENV\{HOME\}").sub("~", pattern(URL).sub(" ", text))
    found = pattern(rf"(?:(?<![\w.~/$*}}<)-])|(?<= -\w))(?:~|\$HOME|\.\.)?/\w?{NAME}+").findall(
        text
    )
    return [path for path in found[::-1] if _may_be_target(path)][:MOST]


def _may_be_target(path: str) -> bool:
    return not path.startswith(NEVER_TARGETS) and not pattern(SCRIPT).search(path)


def address_in(text: str) -> str | None:
    """The first, with the first port that the text gives."""
    named = pattern(NAMED_HOST).search(text)
    found = [named] if named else []
    found += (
        m for m in pattern(ADDRESS).finditer(text) if not pattern(NOT_A_HOST).match(m["host"])
    )
    if not found:
        return None
    port = next((match["port"] for match in found if match["port"]), None)
    return endpoint(redact_host(found[0]["host"]), port)


def address_of(report: Report, run: Run) -> str | None:
    """Away from the error's own line, only what has a port or a scheme is surely an address."""
    if found := address_in(report.line):
        return found
    for line in report.near:
        found = address_in(line)
        if (
            found
            and (":" in found or f"://{found}" in line)
            and not line.lstrip().startswith("at ")
        ):
            return found
    return address_typed((run.command or "")[:4000])


@lru_cache(maxsize=4)
def address_typed(command: str) -> str | None:
    for match in pattern(ADDRESS).finditer(command):
        lead = command[: match.start()]
        placed = lead.endswith(("://", "@", "-h ", "host ", "host=", "'", '"')) or match["port"]
        if is_loopback(match["host"]) or (placed and not pattern(NOT_A_HOST).match(match["host"])):
            return endpoint(redact_host(match["host"]), match["port"])
    return None


def is_loopback(host: str) -> bool:
    return bool(pattern(LOOPBACK).fullmatch(host))
