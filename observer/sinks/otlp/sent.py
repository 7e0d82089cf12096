"""Remember what the endpoint has of each period, and send only what differs."""

import time
from collections.abc import Iterable, Iterator

import msgspec

from collectors.records import Batch, Cursor
from observer.otlp import records
from observer.otlp.records import Record
from observer.sinks.otlp.courier import Courier
from observer.store.store import Ledger

REMEMBERED = 20_000
# After a crash, what went out in this many seconds goes out again.
SAVE_INTERVAL = 2


class Sent:
    """A period's cursor. Its state has each record's uid, and its stamp what the store had then.

    A period that is not `whole` has been pruned, so a record that is missing may still be true.
    """

    def __init__(self, ledger: Ledger, name: str, whole: bool) -> None:
        self._ledger, self._name, self._whole = ledger, name, whole
        self._uids = msgspec.json.decode(ledger.cursor(name) or b"{}", type=dict[str, str])

    def update(
        self, found: Iterable[Record], stamp: str, courier: Courier, is_over: bool = True
    ) -> None:
        """Records that are too many to remember wait until the period `is_over`, to go once."""
        revision, saved_at, reached = courier.next_revision(), time.monotonic(), ""
        try:
            for batch in records.batches(self._changes(found, is_over)):
                courier.deliver(batch, revision)
                for record in batch:
                    self._note(record)
                if time.monotonic() > saved_at + SAVE_INTERVAL:
                    self._save("")
                    saved_at = time.monotonic()
            reached = stamp
        finally:
            self._save(reached)

    def _changes(self, found: Iterable[Record], is_over: bool) -> Iterator[Record]:
        missing, room = set(self._uids), REMEMBERED - len(self._uids)
        for record in found:
            missing.discard(record.id)
            known = self._uids.get(record.id)
            room -= known is None
            if known != record.uid and (known or room >= 0 or is_over):
                yield record
        if self._whole:
            yield from (records.withdrawal(id, time.time()) for id in missing)

    def _note(self, record: Record) -> None:
        if record.name == "observer.withdrawn":
            del self._uids[record.id]
        elif record.id in self._uids or len(self._uids) < REMEMBERED:
            self._uids[record.id] = record.uid

    def _save(self, stamp: str) -> None:
        cursor = Cursor(self._name, stamp, msgspec.json.encode(self._uids))
        self._ledger.commit(Batch(cursors=[cursor]))
