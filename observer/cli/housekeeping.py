"""`observer config`, `observer purge` and `observer completion`."""

import json
import os
from collections.abc import Iterator
from typing import Any

import click
import msgspec
from click.shell_completion import get_completion_class

from observer import config as configuration
from observer import locations
from observer import purge as purging
from observer.agents import registry
from observer.cli.consent import confirm, require_unconfined
from observer.cli.options import json_option, show_json, yes_option
from observer.ingest import sources
from observer.setup import caches
from observer.terminal import printable, show, wrap


@click.command()
@json_option
def config(as_json: bool) -> None:
    """Show the effective configuration, as TOML, and where files live.

    \b
    Example:
      observer config
    """
    settings = configuration.load()
    values = msgspec.to_builtins(settings)
    values["sources"] = [source.name for source in sources.select(settings, ())[0]]
    values["audit_log"] = str(sources.audit_log(settings))
    places = {
        "config": locations.config_file(),
        "state": locations.state_dir(),
    }
    for agent in registry.every():
        places |= agent.paths()
    if as_json:
        show_json({"config": values, "paths": {name: str(path) for name, path in places.items()}})
        return
    show(
        printable(f"# {name}: {path}{'' if path.exists() else ' (not there)'}")
        for name, path in places.items()
    )
    show(map(printable, _toml(values)))


def _toml(values: dict[str, Any]) -> Iterator[str]:
    for key, value in values.items():
        if value is None:
            yield f"# {key} is not set"
        elif key != "ignore":
            yield f"{key} = {json.dumps(value, ensure_ascii=False)}"
    for rule in values.get("ignore", ()):
        yield from ("", "[[ignore]]", *_toml(rule))


@click.command()
@click.option("--cache", is_flag=True, help="Only empty the cache of sandboxed commands.")
@yes_option
def purge(cache: bool, yes: bool) -> None:
    """Delete all that observer stored. Settings, their backups and config.toml stay.

    \b
    Example:
      observer purge --yes
    """
    require_unconfined()
    if cache:
        _empty_cache(yes)
        return
    if not (paths := purging.stored()):
        show(["Nothing is stored."])
        return
    purging.require_idle()
    show(printable(f"  {locations.abbreviate(path)}") for path in paths)
    show(
        wrap(
            "History that the client has deleted cannot be read again, and `observer undo` forgets"
            " its changes."
        )
    )
    confirm("Delete these?", yes)
    purging.delete()
    show(["Deleted."])


def _empty_cache(yes: bool) -> None:
    directory = caches.directory(registry.get())
    if not os.path.lexists(directory):
        show(["There is no cache."])
        return
    confirm(f"Empty {locations.abbreviate(directory)}?", yes)
    purging.empty_cache(directory)
    show(["Emptied."])


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes observer's commands and options in a shell.

    \b
    Example:
      eval "$(observer completion zsh)"
    """
    completer = get_completion_class(shell)
    assert completer is not None
    show([completer(context.find_root().command, {}, "observer", "_OBSERVER_COMPLETE").source()])
