"""`observer trace`."""

import click

from observer.trace import tracing


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def trace(command: tuple[str, ...]) -> int:
    """Run a command once, and say what the sandbox refused. Have the agent run this.

    Exits as the command does. On Linux it needs strace. The answer comes last, on stderr, so
    shorten a long output with `2>&1 | tail -n 60`.

    \b
    Example:
      observer trace -- npm ci
    """
    return tracing.run(command)
