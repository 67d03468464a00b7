"""The whole records of a WARC file. warcio alone hands out a torn record as if nothing were missing."""

import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from crawlbus_shared.errors import ConfigError

_CHUNK = 1024 * 1024


class Record(NamedTuple):
    fields: Any  # warcio's StatusAndHeaders
    http: Any  # the same, or None
    payload: bytes | None  # None when it is too large

    def field(self, name: str) -> str:
        return str(self.fields.get_header(name) or "")


class BrokenWarcError(Exception):
    def __init__(self, is_at_end: bool) -> None:
        self.is_at_end = is_at_end


class _Content:
    """The file without its gzip, however that is divided into members. Damage reads as the end, and is noted."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("rb")
        self._stream = gzip.GzipFile(fileobj=self._file) if self._file.peek(2).startswith(b"\x1f\x8b") else self._file
        self.is_torn = self.is_damaged = False

    def read(self, size: int) -> bytes:
        try:
            return b"" if self.is_torn or self.is_damaged else self._stream.read1(size)
        except EOFError:
            self.is_torn = True
        except (zlib.error, gzip.BadGzipFile):
            self.is_damaged = True
        return b""

    def failure(self) -> BrokenWarcError:
        has_more = any(chunk.strip(b"\0") for chunk in iter(lambda: self.read(_CHUNK), b""))
        return BrokenWarcError(is_at_end=not (has_more or self.is_damaged))

    def close(self) -> None:
        self._file.close()


def check_start(path: Path) -> None:
    try:
        content = _Content(path)
        start = content.read(64).lstrip()
        content.close()
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if not start.startswith(b"WARC/"):
        raise ConfigError(f"{path} is not a WARC file. Name a .warc or .warc.gz file, or a folder of them.")


def read_records(path: Path, most_bytes: int) -> Iterator[Record]:
    """Raises BrokenWarcError after the last whole record, if anything follows that."""
    from warcio.archiveiterator import WARCIterator
    from warcio.exceptions import ArchiveLoadFailed

    content = _Content(path)
    try:
        # Left to parse the HTTP headers, it would take a record that ends before them for the end of the file.
        records = WARCIterator(content, no_record_parse=True)
        for record in records:
            if not record.length and record.rec_headers.get_header("Content-Length") != "0":
                raise content.failure()
            block = io.BytesIO(record.raw_stream.read(most_bytes))
            while record.raw_stream.read(_CHUNK):
                pass
            if record.raw_stream.limit:
                raise content.failure()
            target = record.rec_headers.get_header("WARC-Target-URI") or ""
            http = records.loader.load_http_headers(record.rec_type, target, block, record.length)
            yield Record(record.rec_headers, http, block.read() if record.length <= most_bytes else None)
        if content.is_torn or content.is_damaged:
            raise content.failure()
    except ArchiveLoadFailed:
        raise content.failure() from None
    finally:
        content.close()
