"""The one writer of a JSON Lines file."""

import contextlib
import fcntl
import gzip
import hashlib
import logging
import os
import re
import secrets
import zlib
from pathlib import Path

from crawlbus_shared.errors import BadMessageError, CrawlbusError, NewerFormatError
from crawlbus_shared.files import make_folder, sync_path
from crawlbus_shared.jsonl import lines
from crawlbus_shared.jsonl.repair import repair_gzip, repair_plain
from crawlbus_shared.serialization import decode_report

log = logging.getLogger(__name__)

_GZIP_LEVEL = 3
_FILE_ID = re.compile(rb',"file_id":"(\w+)"}\s*$')


class StreamAppender:
    """Writes to standard output, a pipe or a device. None of them remembers, so each has a new identity."""

    def __init__(self, path: Path) -> None:
        self.identity = secrets.token_hex(8)
        self._zipped = path.suffix.lower() == ".gz"
        self._descriptor = os.dup(1) if str(path) == "-" else os.open(path, os.O_WRONLY)

    def is_current(self) -> bool:
        return True

    def append(self, encoded: list[bytes]) -> None:
        _write(self._descriptor, encoded, self._zipped)

    def close(self) -> None:
        os.close(self._descriptor)


class FileAppender:
    """Appends all of a batch or none of it. The file's identity is kept in its first line, and so dies with that."""

    def __init__(self, path: Path) -> None:
        self._path = path
        make_folder(path.parent)
        self._descriptor = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o666)
        try:
            self._lock()
            head = os.pread(self._descriptor, 2, 0)
            self._zipped = head == lines.GZIP_MAGIC if len(head) == 2 else path.suffix.lower() == ".gz"
            self._check_format()
            self._repair()
            sync_path(path.parent)
            self._size = os.fstat(self._descriptor).st_size
            self.identity = self._read_identity() if self._size else secrets.token_hex(8)
        except BaseException:
            self.close()
            raise

    def is_current(self) -> bool:
        """False once the file was deleted, moved away or emptied."""
        try:
            named = self._path.stat()
        except FileNotFoundError:
            return False
        return os.path.samestat(named, os.fstat(self._descriptor)) and named.st_size >= self._size

    def append(self, encoded: list[bytes]) -> None:
        before = os.fstat(self._descriptor).st_size
        if not before:
            encoded = [b'%b,"file_id":"%b"}' % (encoded[0][:-1], self.identity.encode()), *encoded[1:]]
        try:
            _write(self._descriptor, encoded, self._zipped)
            os.fsync(self._descriptor)
        except OSError:
            with contextlib.suppress(OSError):  # then the next writer repairs it
                os.ftruncate(self._descriptor, before)
            raise
        self._size = os.fstat(self._descriptor).st_size

    def close(self) -> None:
        os.close(self._descriptor)

    def _lock(self) -> None:
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise CrawlbusError(
                f"Another process is writing {self._path}. Wait for it, stop it, or name another file."
            ) from None

    def _check_format(self) -> None:
        first = self._first_line()
        if lines.wide_encoding(first):
            raise CrawlbusError(f"Cannot append to {self._path}: it is not UTF-8. Convert it, or name another file.")
        try:
            decode_report(first)
        except BadMessageError:
            pass  # readers skip that line
        except NewerFormatError as error:
            raise NewerFormatError(f"{self._path}:1: {error}") from None

    def _repair(self) -> None:
        try:
            with open(self._descriptor, "ab", closefd=False) as file:
                was_torn = repair_gzip(file) if self._zipped else repair_plain(file)
        except zlib.error as error:
            raise CrawlbusError(
                f"Cannot append to {self._path}: its gzip data is damaged ({error}). Move it away and run again."
            ) from None
        if was_torn:
            log.warning("%s ended in a write that was cut short. That end is now repaired.", self._path)

    def _read_identity(self) -> str:
        first = self._first_line()
        found = _FILE_ID.search(first)
        return found[1].decode() if found else hashlib.blake2b(first.strip(), digest_size=8).hexdigest()

    def _first_line(self) -> bytes:
        chunks = lines.chunks_of_file(self._descriptor, 0, os.fstat(self._descriptor).st_size)
        try:
            return next(lines.split_lines(lines.content_of(chunks)), [b""])[0]
        except (EOFError, zlib.error):
            return b""


def _write(descriptor: int, encoded: list[bytes], zipped: bool) -> None:
    data = b"\n".join([*encoded, b""])
    rest = memoryview(gzip.compress(data, _GZIP_LEVEL) if zipped else data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]
