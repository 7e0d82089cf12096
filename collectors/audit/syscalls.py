"""Name system calls, and decode the socket addresses that they were given."""

import ipaddress
from functools import lru_cache

from collectors.endpoints import endpoint

ARCHITECTURES = {"c000003e": "x86_64", "c00000b7": "arm64", "40000003": "i386", "40000028": "arm"}
OPENING = ("open", "openat", "openat2", "creat")
REMOVING = ("unlink", "unlinkat", "rmdir", "rename", "renameat", "renameat2")
CHANGING = (
    *REMOVING,
    *("mkdir", "mkdirat", "mknod", "mknodat", "link", "linkat", "symlink", "symlinkat"),
    *("truncate", "chmod", "fchmodat", "chown", "lchown", "fchownat", "utime", "utimes"),
    *("utimensat", "setxattr", "lsetxattr", "removexattr", "lremovexattr"),
)
SENDING = ("connect", "sendto", "sendmsg", "sendmmsg")
AF_UNIX, AF_INET, AF_INET6 = 1, 2, 10


@lru_cache(maxsize=8)
def table(architecture: str) -> dict[str, int]:
    import system_calls

    return dict(system_calls.syscalls().load_arch_table(architecture))


@lru_cache(maxsize=1024)
def name_of(architecture: str | None, number: str | None) -> str:
    known = ARCHITECTURES.get(architecture or "")
    numbers = table(known) if known else {}
    return next((name for name in numbers if str(numbers[name]) == number), f"syscall-{number}")


def socket_address(value: str) -> str | None:
    try:
        raw = bytes.fromhex(value)
        family, port = int.from_bytes(raw[:2], "little"), int.from_bytes(raw[2:4], "big")
        if family == AF_UNIX:
            name = raw[2:].rstrip(b"\0").decode(errors="replace")
            return "@" + name[1:] if name.startswith("\0") else name.partition("\0")[0]
        if family == AF_INET:
            return endpoint(str(ipaddress.IPv4Address(raw[4:8])), port)
        if family == AF_INET6:
            return endpoint(str(ipaddress.IPv6Address(raw[8:24])), port)
    except ValueError:
        pass
    return None
