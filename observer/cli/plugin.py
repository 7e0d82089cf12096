"""`observer plugin`."""

from functools import partial

import click

from observer.agents import registry
from observer.changes import applying, withdrawing
from observer.cli.consent import confirm, show_diff
from observer.cli.options import yes_option
from observer.plugin import installing
from observer.terminal import show, wrap


@click.group()
def plugin() -> None:
    """Have Claude Code tell the agent at once what the sandbox refused.

    \b
    Example:
      observer plugin install
    """


def _ask(yes: bool, question: str, diff: list[str]) -> None:
    show_diff(diff)
    confirm(question, yes)


@plugin.command()
@click.option("--gate", is_flag=True, help="Also ask you before a retry outside the sandbox.")
@yes_option
def install(gate: bool, yes: bool) -> None:
    """Install the plugin for this profile, offline, or bring its files up to date.

    \b
    Example:
      observer plugin install --gate
    """
    applying.require_unconfined()
    draft = installing.draft(gate)
    applying.apply(draft, installing.COMMAND, partial(_ask, yes))
    state = "installed, for new sessions" if draft.changes else "up to date"
    show(wrap(f"The plugin is {state}. `observer plugin uninstall` takes it out."))


@plugin.command()
@yes_option
def uninstall(yes: bool) -> None:
    """Take the plugin out of the settings, delete its files, and keep later edits.

    \b
    Example:
      observer plugin uninstall
    """
    usual, directory = installing.usual_changes(), installing.directory()
    ask = partial(_ask, yes)
    found = withdrawing.withdraw(registry.get(), installing.COMMAND, usual, directory, ask)
    show(["The plugin is uninstalled." if found else "The plugin is not installed."])
