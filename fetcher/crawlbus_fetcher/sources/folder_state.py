"""Records which files a folder source has reported, so that a later run can remove those that were deleted."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from crawlbus_shared import database
from crawlbus_shared.items import next_version

_MIGRATIONS = (
    """
    CREATE TABLE files (url TEXT PRIMARY KEY, last_seen INTEGER NOT NULL);
    CREATE TABLE runs (version INTEGER NOT NULL);
    INSERT INTO runs VALUES (0)
    """,
)


class FolderState:
    """The files seen in each run. A run is identified by the version that all of its reports share."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._connection = database.connect(path, _MIGRATIONS)
        with self._transaction():
            self.version = next_version(self._connection.execute("SELECT version FROM runs").fetchone()[0])
            self._connection.execute("UPDATE runs SET version = ?", (self.version,))
            self.known_before: int = self._connection.execute("SELECT count(*) FROM files").fetchone()[0]

    def mark_seen(self, urls: Sequence[str]) -> None:
        with self._transaction():
            self._connection.executemany("REPLACE INTO files VALUES (?, ?)", ((url, self.version) for url in urls))

    def mark_prefix_seen(self, prefix: str) -> list[str]:
        """Marks the known files under a URL, and returns theirs."""
        query = "UPDATE files SET last_seen = ? WHERE substr(url, 1, ?) = ? RETURNING url"
        with self._transaction():
            return [url for (url,) in self._connection.execute(query, (self.version, len(prefix), prefix))]

    def unseen_urls(self) -> list[str]:
        with self._transaction():
            rows = self._connection.execute("SELECT url FROM files WHERE last_seen < ?", (self.version,))
            return [url for (url,) in rows]

    def delete_unseen(self) -> None:
        with self._transaction():
            self._connection.execute("DELETE FROM files WHERE last_seen < ?", (self.version,))

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._lock, database.transaction(self._connection, self._path):
            yield
