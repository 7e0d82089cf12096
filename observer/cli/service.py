"""`observer service`."""

import sys
from collections.abc import Callable
from typing import Any

import click

from observer import config, errors, locations
from observer.cli.consent import require_unconfined
from observer.service.launchd import Launchd
from observer.service.manager import Manager
from observer.service.systemd import Systemd
from observer.terminal import show, wrap

MANAGERS: dict[str, Callable[[bool], Manager]] = {"systemd": Systemd, "launchd": Launchd}


@click.group()
def service() -> None:
    """Run the daemon as a launchd agent or a systemd user unit. None of this needs root.

    \b
    Example:
      observer service install
    """


def action(function: Callable[[Manager], int | None]) -> click.Command:
    @service.command(function.__name__, help=function.__doc__)
    @click.option("--dry-run", is_flag=True, help="Show what would be done.")
    @click.option(
        "--manager", type=click.Choice(list(MANAGERS)), help="The default is this system's."
    )
    def command(dry_run: bool, manager: Any) -> int | None:
        if not dry_run:
            require_unconfined()
        return function(
            MANAGERS[manager or ("launchd" if sys.platform == "darwin" else "systemd")](dry_run)
        )

    return command


def _say(manager: Manager, text: str) -> None:
    if not manager.dry_run:
        show(wrap(text))


@action
def install(manager: Manager) -> None:
    """Install and start the service, or bring it up to date.

    \b
    Example:
      observer service install --dry-run
    """
    # A daemon with a bad config would only fail and be started again.
    config.load()
    manager.install()
    _say(
        manager,
        f"Installed {locations.abbreviate(manager.path)}. `observer status` shows how it does.",
    )


@action
def status(manager: Manager) -> int:
    """Say whether the service is installed and running. Exits 1 if not.

    \b
    Example:
      observer service status
    """
    running, word = manager.state() if manager.path.exists() else (False, "not installed")
    _say(manager, f"{locations.abbreviate(manager.path)}: {word}")
    return errors.OK if running or manager.dry_run else errors.FAILED


@action
def restart(manager: Manager) -> None:
    """Restart the service, as after an upgrade or a change to config.toml.

    \b
    Example:
      observer service restart
    """
    if not manager.path.exists() and not manager.dry_run:
        raise errors.Refusal("it is not installed: run `observer service install`", errors.FAILED)
    manager.restart()
    _say(manager, "Restarted.")


@action
def uninstall(manager: Manager) -> None:
    """Stop and remove the service. What it stored is kept.

    \b
    Example:
      observer service uninstall
    """
    manager.uninstall()
    _say(
        manager, f"Uninstalled. The data is still in {locations.abbreviate(locations.state_dir())}."
    )
