"""Tells a damaged index from trouble with the disk, and both from our own bugs."""

import errno
import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from crawlbus_indexer.engines.protocol import CorruptIndexError
from crawlbus_shared.advice import advise
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.passwords import mask_passwords
from crawlbus_shared.workspace import Workspace

_DISK_ERRORS = (
    errno.ENOSPC,
    errno.EDQUOT,
    errno.EFBIG,
    errno.EIO,
    errno.EROFS,
    errno.EACCES,
    errno.EPERM,
    errno.EMFILE,
)
_SQLITE_DISK_ERRORS = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN)
_DAMAGE = (CorruptIndexError, FileNotFoundError, NotADirectoryError, IsADirectoryError)


class DamagedIndexError(CrawlbusError):
    """Tells the user that the index cannot be read, and that the catalog can restore it."""

    def __init__(self, workspace: Workspace, cause: str) -> None:
        self.problem = f"The index of task '{workspace.task}' in {workspace.data} is damaged ({cause})."
        reindex = advise("reindex", workspace)
        super().__init__(f"{self.problem} Run {reindex} to rebuild it; no page is fetched again.")


@contextmanager
def translate_errors(workspace: Workspace, check_files: Callable[[], None] | None = None) -> Iterator[None]:
    """Turns damage and disk errors into messages for the user, and lets every other error through.

    A damaged file can make a library raise anything, even a TypeError or a Rust panic. So an unexpected error counts
    as damage only if `check_files` then finds some.
    """
    try:
        yield
    except (CrawlbusError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:
        cause = mask_passwords(str(error)).partition("\n")[0] or type(error).__name__
        if _is_disk_error(error):
            raise CrawlbusError(
                f"Cannot use the index in {workspace.folder}: {cause}. "
                "Check the free space and the permissions of that folder, and run again; what was stored is safe."
            ) from error
        if _sqlite_code(error) == sqlite3.SQLITE_BUSY:
            raise CrawlbusError(
                f"Another process holds the index in {workspace.folder}; run again when that is done."
            ) from error
        if isinstance(error, _DAMAGE) or _sqlite_code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise DamagedIndexError(workspace, cause) from error
        if check_files:
            with translate_errors(workspace):
                check_files()
        raise


def _sqlite_code(error: BaseException) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _is_disk_error(error: BaseException) -> bool:
    if isinstance(error, CorruptIndexError) and error.__cause__:
        return _is_disk_error(error.__cause__)
    if isinstance(error, ValueError):
        # Tantivy raises ValueError for everything, with Rust's spelling of the error number inside.
        number = re.search(r"(?:\(os error|Os \{ code:) (\d+)", str(error))
        return number is not None and int(number[1]) in _DISK_ERRORS
    return (isinstance(error, OSError) and error.errno in _DISK_ERRORS) or _sqlite_code(error) in _SQLITE_DISK_ERRORS
