"""Appends encoded reports to a JSON Lines file or stream."""

import gzip
import hashlib
import logging
import os
import re
import secrets
import zlib
from pathlib import Path

from crawlbus_shared.append_file import AppendFile, write_all
from crawlbus_shared.errors import BadMessageError, CrawlbusError, NewerFormatError
from crawlbus_shared.jsonl import lines
from crawlbus_shared.jsonl.repair import repair_gzip, repair_plain
from crawlbus_shared.serialization import decode_report

log = logging.getLogger(__name__)

_GZIP_LEVEL = 3
_FILE_ID = re.compile(rb',"file_id":"(\w+)"}\s*$')


class StreamAppender:
    """Writes to standard output, a pipe or a device. These keep nothing, so each gets a new identity."""

    def __init__(self, path: Path) -> None:
        self.identity = secrets.token_hex(8)
        self._gzipped = path.suffix.lower() == ".gz"
        self._descriptor = os.dup(1) if str(path) == "-" else os.open(path, os.O_WRONLY)

    def is_current(self) -> bool:
        return True

    def append(self, encoded: list[bytes]) -> None:
        write_all(self._descriptor, _join_lines(encoded, self._gzipped))

    def close(self) -> None:
        os.close(self._descriptor)


class FileAppender:
    """Appends all of a batch or none of it. The identity is in the first line, so an emptied file loses it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = AppendFile(path)
        try:
            self._file.lock(wait=False)
            head = self._file.read_at(0, 2)
            self._gzipped = head == lines.GZIP_MAGIC if len(head) == 2 else path.suffix.lower() == ".gz"
            self._check_format()
            self._repair()
            self._size = self._file.size
            self.identity = self._read_identity() if self._size else secrets.token_hex(8)
        except BaseException:
            self.close()
            raise

    def is_current(self) -> bool:
        """Tells whether the path still names this file, and it was not deleted, moved or emptied."""
        try:
            named = self._path.stat()
        except FileNotFoundError:
            return False
        return os.path.samestat(named, os.fstat(self._file.fileno())) and named.st_size >= self._size

    def append(self, encoded: list[bytes]) -> None:
        if not self._file.size:
            encoded = [b'%b,"file_id":"%b"}' % (encoded[0][:-1], self.identity.encode()), *encoded[1:]]
        self._file.append(_join_lines(encoded, self._gzipped))
        self._size = self._file.size

    def close(self) -> None:
        self._file.close()

    def _check_format(self) -> None:
        first = self._first_line()
        if not lines.is_utf8(first):
            raise CrawlbusError(f"Cannot append to {self._path}: it is not UTF-8. Convert it, or name another file.")
        try:
            decode_report(first)
        except BadMessageError:
            pass  # readers skip that line
        except NewerFormatError as error:
            raise NewerFormatError(f"{self._path}:1: {error}") from None

    def _repair(self) -> None:
        try:
            was_partial = repair_gzip(self._file) if self._gzipped else repair_plain(self._file)
        except zlib.error as error:
            raise CrawlbusError(
                f"Cannot append to {self._path}: its gzip data is damaged ({error}). Move it away and run again."
            ) from None
        if was_partial:
            log.warning("%s ended in a write that was cut short. That end is now repaired.", self._path)

    def _read_identity(self) -> str:
        first = self._first_line()
        found = _FILE_ID.search(first)
        return found[1].decode() if found else hashlib.blake2b(first.strip(), digest_size=8).hexdigest()

    def _first_line(self) -> bytes:
        chunks = lines.chunks_of_file(self._file.fileno(), 0, self._file.size)
        try:
            return next(lines.split_lines(lines.content_of(chunks)), [b""])[0]
        except (EOFError, zlib.error):
            return b""


def _join_lines(encoded: list[bytes], gzipped: bool) -> bytes:
    data = b"\n".join([*encoded, b""])
    return gzip.compress(data, _GZIP_LEVEL) if gzipped else data
