"""Opens versioned SQLite files, and translates their errors into messages with a remedy."""

import fcntl
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TypeVar

from crawlbus_shared.errors import DISK_FULL_REMEDY, CrawlbusError, NewerFormatError

C = TypeVar("C", bound=sqlite3.Connection)

_BUSY_TIMEOUT = 30
_NO_ROOM_FOR_SHARED_MEMORY = (sqlite3.SQLITE_IOERR_SHMOPEN, sqlite3.SQLITE_IOERR_SHMSIZE)
_MIN_SQLITE = (3, 35)  # for RETURNING


class DamagedDatabaseError(CrawlbusError):
    """Raised for a file that SQLite cannot read."""


class _ReadOnlyConnection(sqlite3.Connection):
    """Reads a database on a full disk. A write transaction raises `cause`."""

    cause: sqlite3.OperationalError


def connect(path: Path | None, migrations: Sequence[str]) -> sqlite3.Connection:
    """Opens a database, in memory when there is no path. Script N of `migrations` leads from format N to N + 1."""
    with translate_errors(path):
        try:
            return _open(sqlite3.Connection, str(path or ":memory:"), path, migrations)
        except sqlite3.OperationalError as error:
            if path is None or error.sqlite_errorcode not in _NO_ROOM_FOR_SHARED_MEMORY:
                raise
            # Even a reader needs 32 kB of disk for the -shm file, unless SQLite may keep its contents in memory.
            uri = f"{path.absolute().as_uri()}?mode=ro&readonly_shm=1"
            try:
                connection = _open(_ReadOnlyConnection, uri, path, migrations)
            except sqlite3.OperationalError:
                raise error from None
            connection.cause = error
            return connection


def _open(kind: type[C], name: str, path: Path | None, migrations: Sequence[str]) -> C:
    is_uri = kind is _ReadOnlyConnection
    connection = kind(name, timeout=_BUSY_TIMEOUT, isolation_level=None, check_same_thread=False, uri=is_uri)
    try:
        _migrate(connection, path, migrations)
    except BaseException:
        connection.close()
        raise
    return connection


def _migrate(connection: sqlite3.Connection, path: Path | None, migrations: Sequence[str]) -> None:
    while (found := _read_format(connection)) < len(migrations):
        connection.execute("PRAGMA journal_mode = WAL")
        try:
            connection.executescript(f"BEGIN IMMEDIATE; {migrations[found]}; PRAGMA user_version = {found + 1}; COMMIT")
        except sqlite3.OperationalError:
            connection.rollback()
            if _read_format(connection) == found:  # otherwise another process was quicker
                raise
    if found > len(migrations):
        raise NewerFormatError.about(path, found, len(migrations))


def _read_format(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


@contextmanager
def transaction(connection: sqlite3.Connection, path: Path | None, *, write: bool = True) -> Iterator[None]:
    """Commits the block's statements together, or rolls them back on any exception."""
    with translate_errors(path):
        if write and isinstance(connection, _ReadOnlyConnection):
            raise connection.cause
        connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        try:
            with _exclude_checkpoints(path) if write and path else nullcontext():
                yield
                connection.commit()
        except BaseException:
            connection.rollback()
            raise


@contextmanager
def _exclude_checkpoints(path: Path) -> Iterator[None]:
    """Keeps other writers waiting until this commit's checkpoint is over, which SQLite's own lock does not.

    Up to SQLite 3.51.2, a write during another connection's checkpoint can lose commits.
    """
    with path.with_suffix(".write.lock").open("ab", buffering=0) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@contextmanager
def translate_errors(path: Path | None) -> Iterator[None]:
    """Raises CrawlbusError for a full disk, damage, permissions, a lock or an old SQLite. Other errors are bugs."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        code, kind = getattr(error, "sqlite_errorcode", 0) & 0xFF, CrawlbusError
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            remedy = DISK_FULL_REMEDY
        elif code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            kind, remedy = DamagedDatabaseError, "Restore it from a backup, or move it away and crawl again."
        elif code in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM):
            remedy = "Check the permissions and the free space of its folder."
        elif code == sqlite3.SQLITE_BUSY:
            remedy = "Another process holds it; run again when that is done."
        elif isinstance(error, sqlite3.OperationalError) and sqlite3.sqlite_version_info < _MIN_SQLITE:
            # Not checked on opening, since fetching and searching work with an older one.
            remedy = (
                f"This Python has SQLite {sqlite3.sqlite_version}, and indexing needs 3.35 or later. "
                "Install crawlbus with a Python that brings its own, such as one from uv or conda-forge."
            )
        else:
            raise
        raise kind(f"Cannot use {path or 'the database in memory'}: {error}. {remedy}") from error
