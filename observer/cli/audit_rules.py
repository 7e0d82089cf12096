"""`observer audit-rules`."""

import os
import platform

import click

from collectors.audit.rules import KEY, MACHINES, rules
from observer.terminal import show

FILE = "/etc/audit/rules.d/observer.rules"
PREFACE = f"""\
# Audit rules that make the kernel record what bubblewrap refuses: writes outside
# the allowed paths, masked files, write-denied files and direct network calls.
# They match only failed calls of one user, and log no exec. Each record does
# carry the start of its process's command line, which observer does not keep.
#
# Cost: about 0.3 microseconds a system call (28% more time for `find`).
# Still unseen: Unix sockets, and anything inside a masked directory.
# A rule `-a task,never` defeats them: look for it with `sudo auditctl -l`.
#
# Install:
#   observer audit-rules | sudo tee {FILE}
#   sudo augenrules --load
# Remove:
#   sudo rm {FILE}
#   sudo augenrules; sudo auditctl -D -k {KEY}"""


@click.command()
@click.option("--uid", type=click.IntRange(0), help="Whose calls to record. The default is you.")
@click.option("--arch", type=click.Choice(list(MACHINES)), help="The default is this machine's.")
def audit_rules(uid: int | None, arch: str | None) -> None:
    """Print audit rules that record bubblewrap's denials.

    observer never loads them itself.

    \b
    Example:
      observer audit-rules | sudo tee /etc/audit/rules.d/observer.rules
    """
    machine = arch or platform.machine()
    if machine not in MACHINES:
        raise click.UsageError(f"there are no rules for {machine}, only for x86_64 and aarch64")
    if uid is None:
        # Under sudo, the rules are still meant for the user who typed the command.
        uid = os.getuid() or int(os.environ.get("SUDO_UID") or 0)
    show([PREFACE, *rules(uid, machine)])
