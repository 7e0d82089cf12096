"""Find the sockets and addresses that the sandbox refused. Most take several calls to show."""

import ipaddress
import re
from collections.abc import Iterator

from collectors.endpoints import endpoint, split_endpoint
from collectors.traced import Refused
from observer.trace.calls import Call, Process
from observer.trace.files import Harmless

CALLS = ("socket", "bind", "connect", "getsockopt", "sendto", "sendmsg")
LOCALHOST = "localhost"
DNS_PORT = 53
MAX_CONNECTING = 4096

ADDRESS = re.compile(r'sin6?_port=htons\((\d+)\).*?"([\da-f.:]+)"')
# Before it reads one of these files, glibc asks nscd twice, on a socket of this type.
NSCD_SOCKET = "AF_UNIX, SOCK_STREAM|SOCK_CLOEXEC|SOCK_NONBLOCK"
NSCD_TRIES = 2
NAME_FILES = re.compile(
    r'"/etc/(?:(?:nsswitch|host|resolv|gai)\.conf|passwd|group|hosts|services|netgroup)"'
)


class Network:
    """`cut_off` is whether the sandbox has a network of its own."""

    def __init__(self, cut_off: bool) -> None:
        self._cut_off = cut_off
        self._sockets: dict[int, list[Refused]] = {}
        self._connecting: dict[str, tuple[str, int]] = {}
        self._served: set[int] = set()

    def judge(self, call: Call, process: Process) -> Iterator[Refused | Harmless]:
        if call.name == "socket" and call.error == "EPERM" and "AF_UNIX" in call.arguments:
            yield from self._unix_socket(call, process)
        elif waiting := self._sockets.pop(call.pid, None):
            yield from [Harmless.NAME_CACHE] if NAME_FILES.search(call.arguments) else waiting
        if self._cut_off and call.name in CALLS and (refused := self._internet(call, process)):
            yield refused

    def flush(self) -> Iterator[Refused]:
        while self._sockets:
            yield from self._sockets.popitem()[1]

    def stands(self, refused: Refused) -> bool:
        """A client that waits for the command's own server is refused until that is up."""
        if refused.kind != "network":
            return True
        host, port = split_endpoint(refused.target or f"{LOCALHOST}:{DNS_PORT}")
        return host != LOCALHOST or port not in self._served

    def _unix_socket(self, call: Call, process: Process) -> Iterator[Refused]:
        """The socket is refused before it has an address, so only the next call tells its use."""
        refused = Refused("socket", "socket", call.name, None, process.program)
        waiting = self._sockets.get(call.pid, [])
        if not call.arguments.startswith(NSCD_SOCKET) or len(waiting) == NSCD_TRIES:
            yield refused
        else:
            self._sockets[call.pid] = [*waiting, refused]

    def _internet(self, call: Call, process: Process) -> Refused | None:
        socket = call.arguments.partition(",")[0]
        if call.name == "getsockopt":
            address = self._connecting.pop(socket, None) if "SO_ERROR" in call.arguments else None
            error = re.search(r"\[(E\w+)\]", call.arguments)
            return address and self._verdict("connect", address, error and error[1], process)
        found = ADDRESS.search(call.arguments)
        if not found:
            return None
        address = found[2], int(found[1])
        if call.name == "bind":
            if not call.error:
                self._served.add(address[1])
            return None
        if call.error == "EINPROGRESS":
            self._connecting[socket] = address
            if len(self._connecting) > MAX_CONNECTING:
                del self._connecting[next(iter(self._connecting))]
        return self._verdict(call.name, address, call.error, process)

    def _verdict(
        self, operation: str, address: tuple[str, int], error: str | None, process: Process
    ) -> Refused | None:
        host, port = address
        local = _is_local(host)
        # A datagram to a resolver on the machine's loopback is sent, and nothing answers.
        if port == DNS_PORT and (local or error == "ENETUNREACH"):
            return Refused("network", "no-dns", operation, None, process.program)
        # The C library connects to port 0 only to sort addresses.
        if error == "ENETUNREACH" and port:
            return Refused("network", "no-route", operation, endpoint(host, port), process.program)
        if error == "ECONNREFUSED" and local:
            target = endpoint(LOCALHOST, port)
            return Refused("network", "local-service", operation, target, process.program)
        return None


def _is_local(host: str) -> bool:
    address = ipaddress.ip_address(host.removeprefix("::ffff:") if "." in host else host)
    return address.is_loopback or address.is_unspecified
