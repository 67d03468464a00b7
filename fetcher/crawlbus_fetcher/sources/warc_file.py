"""Reads the complete records of a WARC file. warcio alone returns a truncated record as if it were complete."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from crawlbus_shared.errors import ConfigError

PARTIAL_BODY = "the archive holds only a part of the body"

_CHUNK_BYTES = 1024 * 1024
_INTERIM_HEADS = re.compile(rb"(?:HTTP/\S+ 1(?!01)\d\d\b(?s:.*?)\n\r?\n(?=HTTP/))*+")  # such as 103 Early Hints
_END_OF_HEAD = re.compile(rb"\n\r?\n")


class Capture(NamedTuple):
    """Holds a response as it was archived, with its body still encoded."""

    status: str
    headers: list[tuple[str, str]]
    payload: bytes | None  # None when it is too large
    defect: str | None = None  # why it is known to be incomplete


class Record(NamedTuple):
    fields: Any  # warcio's StatusAndHeaders
    http: Any  # the same, or None
    payload: bytes | None  # None when it is too large
    is_head_cut: bool

    def field(self, name: str) -> str:
        return str(self.fields.get_header(name) or "")

    def capture(self) -> Capture:
        defect = None
        if self.field("WARC-Segment-Number"):
            defect = "the archive holds it in several segments, which crawlbus does not join"
        elif self.field("WARC-Truncated"):
            defect = PARTIAL_BODY
        if self.http is None:
            return Capture("200", [("Content-Type", self.field("Content-Type"))], self.payload, defect)
        return Capture(self.http.get_statuscode(), self.http.headers, self.payload, defect)


class BrokenWarcError(Exception):
    """The file is truncated (`is_at_end`), or damaged before its end."""

    def __init__(self, is_at_end: bool) -> None:
        self.is_at_end = is_at_end


class _UncompressedFile:
    """Reads a plain or gzipped file. Damage reads as the end of the file and sets a flag."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("rb")
        self._stream = gzip.GzipFile(fileobj=self._file) if self._file.peek(2).startswith(b"\x1f\x8b") else self._file
        self.is_truncated = self.is_damaged = False

    def read(self, size: int) -> bytes:
        try:
            return b"" if self.is_truncated or self.is_damaged else self._stream.read1(size)
        except EOFError:
            self.is_truncated = True
        except (zlib.error, gzip.BadGzipFile):
            self.is_damaged = True
        return b""

    def error(self) -> BrokenWarcError:
        has_more = any(chunk.strip(b"\0") for chunk in iter(lambda: self.read(_CHUNK_BYTES), b""))
        return BrokenWarcError(is_at_end=not (has_more or self.is_damaged))

    def close(self) -> None:
        self._file.close()


def check_signature(path: Path) -> None:
    try:
        content = _UncompressedFile(path)
        start = content.read(64).lstrip()
        content.close()
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if not start.startswith(b"WARC/"):
        raise ConfigError(f"{path} is not a WARC file. Name a .warc or .warc.gz file, or a folder of them.")


def read_records(path: Path, max_bytes: int) -> Iterator[Record]:
    """Yield the complete records, then raise BrokenWarcError if anything else follows."""
    from warcio.archiveiterator import WARCIterator
    from warcio.exceptions import ArchiveLoadFailed

    content = _UncompressedFile(path)
    try:
        # Left to parse the HTTP headers, it would take a record that ends before them for the end of the file.
        records = WARCIterator(content, no_record_parse=True)
        for record in records:
            if not record.length and record.rec_headers.get_header("Content-Length") != "0":
                raise content.error()
            block = io.BytesIO(start := record.raw_stream.read(max_bytes))
            while record.raw_stream.read(_CHUNK_BYTES):
                pass
            if record.raw_stream.limit:
                raise content.error()
            target = record.rec_headers.get_header("WARC-Target-URI") or ""
            if record.rec_type in ("response", "revisit") and (interim := _INTERIM_HEADS.match(start)):
                block.seek(interim.end())
            has_whole_head = _END_OF_HEAD.search(start, block.tell())
            http = records.loader.load_http_headers(record.rec_type, target, block, record.length)
            payload = block.read() if record.length <= max_bytes else None
            yield Record(record.rec_headers, http, payload, is_head_cut=http is not None and not has_whole_head)
        if content.is_truncated or content.is_damaged:
            raise content.error()
    except ArchiveLoadFailed:
        raise content.error() from None
    finally:
        content.close()
