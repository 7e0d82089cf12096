"""Read into a store and out of it, without the command."""

import sqlite3

from collectors import saved
from observer.config import Config
from observer.ingest import sources
from observer.ingest.pipeline import Ingest
from observer.store.records import Records, add_indexes
from observer.store.store import Store


def ingest(store, span, chosen):
    return Ingest(store, Config()).read(span, chosen)


def records_of(store, *names):
    copy = Store(sqlite3.connect(""))
    store.db.backup(copy.db)
    add_indexes(copy)
    return Records(copy, names)


def read_saved(path, window=None):
    known = list(sources.available(Config(audit_log="/nonexistent")).values())
    return [item() if callable(item) else item for _, item in saved.read(str(path), known, window)]
