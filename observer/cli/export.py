"""`observer export`."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import click
from msgspec import structs

from observer import errors
from observer.bundles.lines import encode
from observer.cli.options import (
    answer,
    history_options,
    request_of,
    since_init,
    source_option,
    warn_of,
)
from observer.export import bundle
from observer.ingest.snapshot import Snapshot
from observer.terminal import discard, warn
from observer.window import Window


@click.command()
@history_options
@source_option
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, readable=False, allow_dash=True),
    default="-",
    help="Write it to this file, which only you can read.",
)
@click.option("--commands", is_flag=True, help="Add a redacted command to each host and denial.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["bundle", "otlp"]),
    default="bundle",
    help="A bundle (the default), or OpenTelemetry log records.",
)
def export(output: str, commands: bool, form: str, **options: Any) -> int:
    """Write a bundle of hosts and denials for your team to merge.

    It has no command text, user name, project name or home path. The window is the time since
    `init`, or else 7d. Exits 2 when a source was blind, which the bundle then says too.

    \b
    Example:
      observer export --window 30d --output laptop.jsonl
    """
    inputs = [name for name in options["files"] if name != "-"]
    if output != "-" and os.path.exists(output) and any(map(Path(output).samefile, inputs)):
        raise click.UsageError("--output would overwrite a file given with --from")
    render = _otlp() if form == "otlp" else _bundle
    request = request_of(options, since_init)
    window = request.window

    def write(snapshot: Snapshot) -> int:
        _write(output, render(snapshot, window, commands))
        warn_of(snapshot.shortcomings)
        return errors.UNOBSERVABLE if snapshot.blind else errors.OK

    return answer(structs.replace(request, window=bundle.from_midnight(window)), write)


def _bundle(snapshot: Snapshot, window: Window, with_commands: bool) -> Iterator[bytes]:
    return encode(bundle.lines(snapshot, window, with_commands))


def _otlp() -> Callable[[Snapshot, Window, bool], Iterator[bytes]]:
    """Without the extra, it refuses before anything is read."""
    from observer.otlp import export, extra

    extra.wire()
    return export.lines


def _write(output: str, chunks: Iterable[bytes]) -> None:
    if output == "-":
        try:
            sys.stdout.buffer.writelines(chunks)
        except BrokenPipeError:
            discard(sys.stdout)
    elif os.path.exists(output) and not os.path.isfile(output):
        # A rename would put a file in the place of a pipe or a device.
        with open(output, "wb") as stream:
            stream.writelines(chunks)
    else:
        _replace(Path(os.path.realpath(output)), chunks)
        warn(f"wrote {output}")


def _replace(path: Path, chunks: Iterable[bytes]) -> None:
    """The file is whole or as it was, and private even if the one before it was not."""
    temporary = path.with_name(f".observer-export-{os.urandom(4).hex()}")
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(temporary, "xb", opener=partial(os.open, mode=0o600)) as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, path)
    except OSError as error:
        raise errors.Refusal(f"{path} was not written: {error.strerror}") from error
    finally:
        with suppress(OSError):
            temporary.unlink()
