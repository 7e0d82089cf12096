"""The audit rules that make the kernel record what bubblewrap refuses."""

from collectors.audit import syscalls

KEY = "observer"
MACHINES = {"x86_64": "x86_64", "aarch64": "arm64", "arm64": "arm64"}
FILTERS = [
    ("EROFS", (*syscalls.OPENING, *syscalls.CHANGING)),
    ("EACCES", (*syscalls.OPENING, *syscalls.CHANGING)),
    ("EBUSY", syscalls.REMOVING),
    ("ENETUNREACH", syscalls.SENDING),
]


def rules(uid: int, machine: str) -> list[str]:
    """One rule an error. Calls that the architecture lacks are left out: auditctl refuses them."""
    known = syscalls.table(MACHINES[machine])
    return [
        f"-a always,exit -F arch=b64 -S {','.join(name for name in calls if name in known)}"
        f" -F exit=-{error} -F uid={uid} -k {KEY}"
        for error, calls in FILTERS
    ]
