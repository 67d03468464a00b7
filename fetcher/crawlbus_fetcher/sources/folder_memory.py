"""Which files a folder source has reported, so that a later run can take out those that were deleted."""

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


class FolderMemory:
    """All the reports of one run share a version, which also marks the files that the run has seen."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._turn = threading.Lock()
        self._connection = database.connect(path, _MIGRATIONS)
        with self._transaction():
            self.version = next_version(self._connection.execute("SELECT version FROM runs").fetchone()[0])
            self._connection.execute("UPDATE runs SET version = ?", (self.version,))
            self.known_before: int = self._connection.execute("SELECT count(*) FROM files").fetchone()[0]

    def see(self, urls: Sequence[str]) -> None:
        with self._transaction():
            self._connection.executemany("REPLACE INTO files VALUES (?, ?)", ((url, self.version) for url in urls))

    def keep_all_under(self, prefix: str) -> None:
        with self._transaction():
            self._connection.execute(
                "UPDATE files SET last_seen = ? WHERE substr(url, 1, ?) = ?", (self.version, len(prefix), prefix)
            )

    def unseen(self) -> list[str]:
        with self._transaction():
            rows = self._connection.execute("SELECT url FROM files WHERE last_seen < ?", (self.version,))
            return [url for (url,) in rows]

    def forget_unseen(self) -> None:
        with self._transaction():
            self._connection.execute("DELETE FROM files WHERE last_seen < ?", (self.version,))

    def close(self) -> None:
        with self._turn:
            self._connection.close()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._turn, database.transaction(self._connection, self._path):
            yield
