"""Finds the pages that the index worker gave up on. They belong in the index, but are neither in it nor queued."""

import sqlite3

from crawlbus_indexer.catalog.catalog import Catalog, mark_dirty


def left_out_keys(db: sqlite3.Connection) -> list[int]:
    # SQLite would use the index of shown pages, and read the whole table in random order.
    query = "SELECT key FROM pages NOT INDEXED WHERE shown AND NOT indexed AND key NOT IN (SELECT key FROM dirty)"
    return [key for (key,) in db.execute(query)]


def queue_left_out(catalog: Catalog) -> int:
    """Queues these pages for the index again, and returns their number."""
    with catalog.writing() as db:
        mark_dirty(db, keys := left_out_keys(db))
    return len(keys)
