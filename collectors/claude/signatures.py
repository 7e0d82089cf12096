"""Error texts that a sandbox causes. Each entry has a real sample, which a test holds it to."""

from msgspec import Struct

from collectors.causes import Cause
from collectors.records import Kind

ERROR = (
    r"(?P<error>(?i:read-only file system|permission denied|operation not permitted"
    r"|no such file or directory|device or resource busy))"
)
HOST = r"(?P<host>[\w.-]+|\[?[0-9a-fA-F:]+\]?)"
NO_DNS = "no direct DNS in the sandbox"
NO_ROUTE = "no direct network in the sandbox"
NO_SOCKET = "Unix sockets are blocked"
NO_START = "the sandbox failed to start"
# Every signature holds one of these, so that most output is passed over in one quick search.
NEEDLES = (
    "ead-only file system",
    "ermission denied",
    "peration not permitted",
    "o such file or directory",
    "evice or resource busy",
    "etwork is unreachable",
    "Could not resolve host",
    "emporary failure in name resolution",
    "Failed to connect to ",
    "connect E",
    "getaddrinfo EAI_AGAIN",
    ": lookup ",
    "bwrap: ",
    "apply-seccomp: ",
    "OSStatus",
    "dynamic_store.rs",
    "Network request outside of sandbox",
)


class FileSignature(Struct, frozen=True):
    """An error with a path. The file policy decides whether the sandbox was the cause."""

    pattern: str
    sample: str


class Signature(Struct, frozen=True):
    """An error that tells its cause by itself."""

    kind: Kind
    cause: Cause
    operation: str
    reason: str
    pattern: str
    sample: str
    target: str | None = None


FILE_SIGNATURES = [
    FileSignature(
        rf"\[Errno \d+\] {ERROR}: b?['\"](?:[^'\"]+' -> ')?(?P<path>[^'\"]+)['\"]",
        "OSError: [Errno 30] Read-only file system: '/opt/out.txt'",
    ),
    FileSignature(
        rf"\bE[A-Z]+: {ERROR}, (?P<verb>\w+) '(?:[^']+' -> ')?(?P<path>[^']+)'",
        "Error: EROFS: read-only file system, open '/opt/out.txt'",
    ),
    FileSignature(
        rf"^(?P<program>zsh|\(eval\)|\S+\.z?sh)(?::\w+)*: {ERROR}: (?P<path>.+)",
        "zsh:1: read-only file system: /opt/out.txt",
    ),
    FileSignature(
        r"^(?P<program>\S*\b(?:ba|da)?sh): (?:eval: )?(?:line \d+: |\d+: )?"
        rf"(?:cd: |(?P<verb>cannot \w+) )?(?P<path>[^:]+): {ERROR}",
        "/bin/bash: line 1: /opt/out.txt: Read-only file system",
    ),
    # coreutils, git, and Rust's tools, which quote the path.
    FileSignature(
        r"^(?:(?P<program>[\w./+-]+):)?(?P<verb>.*)(?<= )['‘\"`](?P<path>[^'’\"`]+)['’\"`]"
        rf"(?P<purpose>[\w ]*): {ERROR}",
        "touch: cannot touch '/opt/out.txt': Read-only file system",
    ),
    # Go, BSD tools and git, which do not.
    FileSignature(
        r"^(?:(?P<program>[\w./+-]+):)?(?P<verb>.*?)(?<![^ ])(?P<path>(?:~|\.{1,2})?/[^:]*)"
        rf": (?:[\w ]+: )?{ERROR}",
        "go: creating work dir: mkdir /opt/out.txt: read-only file system",
    ),
    FileSignature(
        rf"^(?P<program>[\w./+-]+):(?P<verb>[\w ]*) (?P<path>[\w.@+-][\w./@+-]*): {ERROR}",
        "error: could not lock config file .git/config: Read-only file system",
    ),
    FileSignature(
        r"(?:\[Errno 30\] |message: \"|^\s*|Error: )(?P<error>Read-only file system)"
        r"(?: \(os error 30\)|\"|(?<=\] Read-only file system)$)",
        'Os { code: 30, kind: ReadOnlyFilesystem, message: "Read-only file system" }',
    ),
]

SIGNATURES = [
    Signature(
        "setup",
        "start-failure",
        "sandbox-start",
        NO_START,
        r"^(?P<program>bwrap|apply-seccomp|sandbox-exec): (?!execvp)",
        "bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted",
    ),
    Signature(
        "network",
        "no-route",
        "connect",
        NO_ROUTE,
        rf"^(?P<program>ssh): connect to host {HOST} port (?P<port>\d+): "
        r"(?:Network is unreachable|Operation not permitted)",
        "ssh: connect to host a.test port 22: Network is unreachable",
    ),
    Signature(
        "network",
        "no-route",
        "connect",
        NO_ROUTE,
        rf"(?:^(?P<program>curl).*)?Failed to connect to {HOST} port (?P<port>\d+)"
        r"(?: after \d{1,2} ms)?: (?:Could(?:n't| not) connect|Network is unr|Operation not perm)",
        "curl: (7) Failed to connect to a.test port 80 after 0 ms: Couldn't connect to server",
    ),
    Signature(
        "network",
        "no-route",
        "connect",
        NO_ROUTE,
        rf"dial (?:tcp|udp)\d? {HOST}:(?P<port>\d+): connect: (?:network is unr|operation not)",
        "dial tcp 192.0.2.1:443: connect: network is unreachable",
    ),
    Signature(
        "network",
        "no-route",
        "connect",
        NO_ROUTE,
        rf"connect (?:ENETUNREACH|EPERM) {HOST}:(?P<port>\d+)",
        "Error: connect ENETUNREACH 192.0.2.1:443 - Local (0.0.0.0:0)",
    ),
    Signature(
        "network",
        "listening",
        "network-bind",
        "listening on a port is blocked",
        r"listen EPERM: operation not permitted [^/]|listen tcp\d? \S+: bind: operation not perm",
        "Error: listen EPERM: operation not permitted 0.0.0.0:3000",
    ),
    Signature(
        "network",
        "no-dns",
        "resolve",
        NO_DNS,
        rf"(?:^(?P<program>ssh|curl).*)?Could not resolve host(?:name)?:? {HOST}",
        "ssh: Could not resolve hostname a.test: Temporary failure in name resolution",
    ),
    Signature(
        "network",
        "no-dns",
        "resolve",
        NO_DNS,
        rf"(?:getaddrinfo EAI_AGAIN|dial tcp\d?: lookup) {HOST}",
        "Error: getaddrinfo EAI_AGAIN a.test",
    ),
    Signature(
        "network",
        "no-dns",
        "resolve",
        NO_DNS,
        r"(?:\[Errno -3\]|:) Temporary failure in name resolution",
        "socket.gaierror: [Errno -3] Temporary failure in name resolution",
    ),
    Signature(
        "network",
        "no-route",
        "connect",
        NO_ROUTE,
        r"(?:\[Errno 101\]|:|message:) \"?Network is unreachable",
        "OSError: [Errno 101] Network is unreachable",
    ),
    Signature(
        "network",
        "not-approved",
        "network-prompt",
        "the client asked about this host",
        rf"^Network request outside of sandbox: Host: {HOST}",
        "Network request outside of sandbox\nHost: a.test",
    ),
    Signature(
        "socket",
        "socket",
        "connect",
        NO_SOCKET,
        r"(?:dial|listen) unix (?P<path>\S+): (?:socket|connect|bind): operation not permitted",
        "dial unix /var/run/docker.sock: socket: operation not permitted",
    ),
    Signature(
        "socket",
        "socket",
        "connect",
        NO_SOCKET,
        r"(?:connect EPERM|listen EPERM: operation not permitted) (?P<path>/\S+)",
        "Error: connect EPERM /run/app.sock - Local (undefined:undefined)",
    ),
    Signature(
        "socket",
        "socket",
        "socket",
        NO_SOCKET,
        r"(?:(?P<program>socat)\[\d+\] E )?"
        r"(?:socket\(1, \d+, \d+\)|(?i:unix)[\w -]{0,20}socket[^:]{0,80}"
        r"|_socket\.socket\.__init__.*): (?:\[Errno 1\] )?Operation not permitted",
        "2027/01/02 06:38:33 socat[4] E socket(1, 1, 0): Operation not permitted",
    ),
    Signature(
        "mach",
        "service",
        "mach-lookup",
        "the system's trust service is blocked",
        r"x509: OSStatus -26276",
        "tls: failed to verify certificate: x509: OSStatus -26276",
        "com.apple.trustd.agent",
    ),
    Signature(
        "mach",
        "service",
        "mach-lookup",
        "the system's configuration service is blocked",
        r"panicked at .*system-configuration.*dynamic_store\.rs",
        "thread 'main' panicked at system-configuration-0.6.1/src/dynamic_store.rs:154:1:",
        "com.apple.SystemConfiguration.configd",
    ),
    Signature(
        "other",
        "apple-events",
        "appleevent-send",
        "Apple Events are blocked",
        r"NSOSStatusErrorDomain Code=-(?:600|10822)\b",
        'Error Domain=NSOSStatusErrorDomain Code=-600 "procNotFound"',
    ),
]

# Errors that are spread over several lines, as a hint, the break, and what replaces it.
JOINS = [
    ("Caused by:", r"\n\s*Caused by:\s+", ": "),
    ("outside of sandbox", r"(?<=outside of sandbox)\n\s*", ": "),
    ("_socket.socket", r"(?<=_socket\.socket\.__init__)[^\n]*\n(?:[ ~^]+\n)?PermissionError", ""),
]
