"""Stores a single fetcher's frontier in an SQLite file or in memory. The column `lane` holds a record's queue."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from crawlbus_fetcher.frontier.backends.base import DamagedFrontierError, Write
from crawlbus_shared import database

_MIGRATIONS = [
    """
    CREATE TABLE records (key TEXT NOT NULL UNIQUE, lane TEXT, rank REAL NOT NULL, value BLOB NOT NULL);
    CREATE INDEX records_by_lane ON records (lane, rank) WHERE lane IS NOT NULL
    """
]
_KEYS_PER_QUERY = 500


class SqliteStore:
    shared = False

    def __init__(self, path: Path | None) -> None:
        self._path = path
        with self._explain_damage():
            self._connection = database.connect(path, _MIGRATIONS)
        self._durable: bool | None = None
        with self._explain_damage(), database.translate_errors(path):
            self._connection.execute("PRAGMA cache_size = -16000")
            self._connection.execute("PRAGMA wal_autocheckpoint = 8000")  # each checkpoint waits for the disk

    @contextmanager
    def transaction(
        self, *, write: bool = True, durable: bool = False, expected: Sequence[str] = ()
    ) -> Iterator["_Transaction"]:
        if durable != self._durable:
            # A power cut may undo the last unsynced commits, but never a part of one: those URLs are fetched again.
            self._connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self._durable = durable
        with self._explain_damage(), database.transaction(self._connection, self._path, write=write):
            yield _Transaction(self._connection, expected)

    def clear(self) -> None:
        with self.transaction(durable=True):
            self._connection.execute("DELETE FROM records")

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def _explain_damage(self) -> Iterator[None]:
        try:
            yield
        except database.DamagedDatabaseError as error:
            raise DamagedFrontierError.about(self._path, error.__cause__) from error


class _Transaction:
    def __init__(self, connection: sqlite3.Connection, expected: Sequence[str]) -> None:
        self._connection = connection
        self.now = time.time()
        self._expected = dict.fromkeys(expected) | self._select(expected)

    def get(self, keys: Sequence[str]) -> dict[str, bytes]:
        found = {key: value for key in keys if (value := self._expected.get(key)) is not None}
        if others := [key for key in keys if key not in self._expected]:
            found |= self._select(others)
        return found

    def _select(self, keys: Sequence[str]) -> dict[str, bytes]:
        found: dict[str, bytes] = {}
        for start in range(0, len(keys), _KEYS_PER_QUERY):
            some = keys[start : start + _KEYS_PER_QUERY]
            query = f"SELECT key, value FROM records WHERE key IN ({','.join('?' * len(some))})"
            found.update(self._connection.execute(query, some))
        return found

    def scan(self, queue: str, above: float, up_to: float, limit: int) -> list[tuple[str, bytes]]:
        return self._connection.execute(
            "SELECT key, value FROM records WHERE lane = ? AND rank > ? AND rank <= ? ORDER BY rank LIMIT ?",
            (queue, above, up_to, limit),
        ).fetchall()

    def read_ahead(self, limits: dict[str, int]) -> None:
        pass

    def commit(self, writes: Sequence[Write]) -> None:
        self._connection.executemany(
            "INSERT INTO records (key, value, lane, rank) VALUES (?, ?, ?, ?) ON CONFLICT (key) "
            "DO UPDATE SET value = excluded.value, lane = excluded.lane, rank = excluded.rank",
            [write[:4] for write in writes],
        )
