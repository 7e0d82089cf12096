"""`observer daemon`."""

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
    from observer.daemon.main import serve

    settings = config.load()
    return serve(settings, log_denials or settings.log_denials)
