"""`observer daemon`."""

import sys

import click

from observer import config


@click.command()
@click.option("--log-denials", is_flag=True, help="Log each denial as one structured record.")
def daemon(log_denials: bool) -> int:
    """Keep the store current, in the foreground. `observer service` runs it for you.

    \b
    Example:
      observer daemon --log-denials
    """
    # structlog would load rich, for tracebacks that we never print, and keep 5 MB for good.
    sys.modules["rich"] = None  # type: ignore[assignment]
    from observer.daemon.main import serve

    settings = config.load()
    return serve(settings, log_denials or settings.log_denials)
