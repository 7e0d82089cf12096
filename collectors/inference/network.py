"""Judge an error about a connection. The sandbox has a proxy, and no other way out."""

from collectors.caching import pattern
from collectors.denial import Denial
from collectors.endpoints import split_endpoint
from collectors.inference import mentions
from collectors.inference.errors import Report
from collectors.inference.files import PRIVILEGED, Finding
from collectors.inference.run import Run
from collectors.inference.suspicions import Suspicion
from collectors.redact import redact_text

ERRORS = ("unreachable", "no-dns", "refused", "no-connection")
SOCKET_PATH = r"\.(?:sock|socket|pipe|ipc)$|/\.s\.\w+|/S\.[\w.-]+$|/(?:bus|socket|agent\.\d+)$"
CONNECTING = r"sock(?!name)|connect|\bdial\b|\bbind|\blisten|\bunix\b|\btcp|\bd-?bus\b"
LISTENING = r"\bbind|\blisten|tcpserver|serversocket"
# The proxy answered, or what it reached did.
ANSWERED = (
    r"proxy|tunnel|\bssl|\btls|certificate|timed? ?out|authenticat|password"
    r"|(?<!port )\b[45]\d\d [a-z]"
)
# A command that starts a server can reach it, so a refusal there is the server's own.
STARTS_SERVER = r"(?<![&>|])&(?![&>])"
# Nothing listens on the lowest ports, and tests use them for that.
LOWEST_SERVICE = 20
NO_DNS = "no direct DNS in the sandbox"


def is_about_network(report: Report, run: Run) -> bool:
    if report.error != "not-permitted":
        return report.error in ERRORS or (report.error == "denied" and report.says("unix://"))
    if report.says(PRIVILEGED):
        return False
    paths = [path for path in mentions.paths_in(report.line) if "/" in path]
    if any(pattern(SOCKET_PATH).search(path) for path in paths):
        return True
    if paths:
        return bool(pattern(CONNECTING).search(pattern(r"\S*/\S*").sub("", report.line.lower())))
    # A script that is given inline leaves no source in its traceback.
    typed = mentions.paths_typed(run.command or "") if run.platform == "linux" else []
    names_socket = not report.is_prose and any(map(pattern(SOCKET_PATH).search, typed))
    return names_socket or report.says(CONNECTING, 2)


def judge(report: Report, run: Run) -> Finding:
    if report.error == "denied":
        # On Linux this is the socket's own mode, and the sandbox says "not permitted".
        hides_reason = run.platform == "macos" and not report.says("connect: permission denied")
        return _socket(report, run) if hides_reason else None
    if report.error == "not-permitted":
        return _not_permitted(report, run)
    address = mentions.address_of(report, run)
    host = split_endpoint(address or "")[0]
    if report.error in ("refused", "no-connection"):
        return _not_connected(report, run, address)
    if report.says(r"#53\b"):
        return Denial("network", "no-dns", "resolve", None, NO_DNS)
    if mentions.is_loopback(host) or host.endswith(".invalid") or (report.is_prose and not host):
        return None
    if report.error == "no-dns":
        return Denial("network", "no-dns", "resolve", host or None, NO_DNS)
    return _no_route(address)


def _not_permitted(report: Report, run: Run) -> Denial:
    # Linux refuses only Unix sockets in these words.
    if run.platform == "linux" and not mentions.address_in(report.line):
        return _socket(report, run)
    if _socket_path(report.line) or report.says(r"unix", 2):
        return _socket(report, run)
    if report.says(LISTENING, 2):
        return Denial(
            "network", "listening", "network-bind", None, "listening on a port is blocked"
        )
    address = mentions.address_of(report, run)
    if mentions.is_loopback(split_endpoint(address or "")[0]):
        return _local_service(address)
    return _no_route(address)


def _not_connected(report: Report, run: Run, address: str | None) -> Finding:
    if report.says(ANSWERED) or pattern(STARTS_SERVER).search(run.command or ""):
        return None
    if report.is_prose and report.error == "refused" and not address:
        return None
    if path := _socket_path(report.line):
        is_vague = report.error == "no-connection" and not report.says(r"no such|denied|\(2\)", 1)
        # Linux refuses every Unix socket before it looks whether anything listens.
        if is_vague and run.platform == "linux":
            return _socket(report, run, path)
        return Suspicion.CONNECTION if is_vague else None
    # On macOS, loopback is the machine's own, and the sandbox refuses in other words.
    if report.error == "refused" and run.platform == "macos":
        return None
    host, port = split_endpoint(address or "")
    if mentions.is_loopback(host):
        if port is not None and port < LOWEST_SERVICE:
            return None
        return _local_service(address) if run.platform == "linux" else Suspicion.CONNECTION
    if report.error == "refused":
        # Only loopback can refuse: every other address is unreachable.
        return None if address else _local_service(None)
    if address and report.says(r"port \d+(?: after \d{1,2} ms)?: could"):
        return _no_route(address)
    return None if report.says(ANSWERED, 2) else Suspicion.CONNECTION


def _socket_path(line: str) -> str | None:
    return next((path for path in mentions.paths_in(line) if path.startswith("/")), None)


def _socket(report: Report, run: Run, path: str | None = None) -> Denial:
    others = [*mentions.paths_near(report), *mentions.paths_typed(run.command or "")]
    sockets = (run.resolve(other) for other in others if pattern(SOCKET_PATH).search(other))
    path = path or _socket_path(report.line) or next(sockets, None)
    operation = "connect" if path else "socket"
    return Denial(
        "socket", "socket", operation, path and redact_text(path), "Unix sockets are blocked"
    )


def _no_route(address: str | None) -> Denial:
    return Denial("network", "no-route", "connect", address, "no direct network in the sandbox")


def _local_service(address: str | None) -> Denial:
    reason = "the machine's own services are out of the sandbox's reach"
    return Denial("network", "local-service", "connect", address, reason)


def fails_silently(run: Run) -> bool:
    """Whether the command is a quiet probe, such as `curl -s` or `nc -z`, of a local service."""
    command = (run.command or "")[:4000]
    host = split_endpoint(mentions.address_typed(command) or "")[0]
    probes = not run.programs.isdisjoint(("curl", "wget", "nc", "pg_isready"))
    return probes and mentions.is_loopback(host) and not pattern(STARTS_SERVER).search(command)
