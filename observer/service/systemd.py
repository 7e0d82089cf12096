"""The systemd user unit."""

import subprocess
from pathlib import Path
from string import Template

from platformdirs.unix import Unix

from observer import config
from observer.errors import FAILED, Refusal
from observer.service.manager import Manager, daemon_command, daemon_environment

UNIT = "observer.service"
SYSTEMCTL = ("systemctl", "--user")
INACTIVE = (3, 4)
# To look a name up, glibc asks the kernel for the addresses of this machine.
NETWORKED = "AF_UNIX AF_INET AF_INET6 AF_NETLINK"


def quote(word: str) -> str:
    """One word of a unit file, in which nothing is a specifier, an escape or a new line."""
    word = word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
    spelled = (
        c if c.isprintable() else "".join(f"\\x{b:02x}" for b in c.encode(errors="surrogateescape"))
        for c in word
    )
    return f'"{"".join(spelled)}"'


class Systemd(Manager):
    def __init__(self, dry_run: bool) -> None:
        super().__init__(dry_run)
        self.path = Unix().user_config_path / "systemd" / "user" / UNIT

    def definition(self) -> str:
        command = daemon_command()
        if any(c in "\"'\\" or not c.isprintable() for c in command[0]):
            raise Refusal(f"systemd cannot run a program whose path is {command[0]!r}", FAILED)
        return Template(Path(__file__).with_name(UNIT).read_text()).substitute(
            # The colon turns off the expansion of variables.
            command=":" + " ".join(map(quote, command)),
            families=NETWORKED if config.load().otlp_endpoint else "AF_UNIX",
            environment=" ".join(
                quote(f"{name}={value}") for name, value in daemon_environment().items()
            ),
        )

    def start(self, changed: bool) -> None:
        self.call(*SYSTEMCTL, "daemon-reload")
        self.call(*SYSTEMCTL, "enable", UNIT)
        self.call(*SYSTEMCTL, "restart" if changed else "start", UNIT)

    def stop(self) -> None:
        if self.path.exists() or self.dry_run:
            self.call(*SYSTEMCTL, "disable", "--now", UNIT)

    def forget(self) -> None:
        self.call(*SYSTEMCTL, "daemon-reload", tolerated=(1,))

    def restart(self) -> None:
        self.call(*SYSTEMCTL, "restart", UNIT)

    def state(self) -> tuple[bool, str]:
        done = self.call(*SYSTEMCTL, "is-active", UNIT, tolerated=INACTIVE)
        return done.returncode == 0, done.stdout.strip()

    def explain(self, done: subprocess.CompletedProcess[str]) -> str:
        if "connect to" in done.stderr:
            return f"{super().explain(done)}. With no `systemd --user`, run `observer daemon`."
        return f"{super().explain(done)}. See `journalctl --user -u observer`."
