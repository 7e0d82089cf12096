"""`export --format otlp`: OTLP/JSON, one request a line."""

from collections.abc import Iterator
from itertools import chain

from msgspec import structs

from observer.ingest.snapshot import Snapshot
from observer.otlp import extra, records
from observer.window import Window


def lines(snapshot: Snapshot, window: Window, with_commands: bool) -> Iterator[bytes]:
    """The snapshot is of the window `from_midnight`."""
    wire, revision = extra.wire(), window.elapsed.end
    # In this order, a file that is cut short has verdicts and no day, which a query can tell.
    found = chain(
        records.events(structs.replace(snapshot, span=window.span), with_commands),
        records.summaries(snapshot, window, with_commands),
    )
    for batch in records.batches(found):
        yield wire.as_json(batch, revision) + b"\n"
