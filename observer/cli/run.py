"""`observer run`."""

import click

from observer.agents.registry import launch


@click.command(context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def run(command: tuple[str, ...]) -> None:
    """Run the client unchanged, and capture the hosts that it reaches.

    \b
    Example:
      observer run -- claude --continue
      observer run -- codex exec "run the tests"
    """
    launch(command)
