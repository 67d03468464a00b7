"""Finds where the whole records of a WARC file end, which warcio cannot tell after a crash."""

import re
import zlib

from crawlbus_shared.append_file import AppendFile
from crawlbus_shared.errors import CrawlbusError

_CHUNK = 64 * 1024
_GZIP = zlib.MAX_WBITS | 16
_LENGTH = re.compile(rb"\r\nContent-Length: (\d+)\r\n")
_BLANK_LINE = b"\r\n\r\n"


def is_compressed(file: AppendFile) -> bool:
    return file.read_at(0, 1) == b"\x1f" if file.size else file.path.suffix.lower() == ".gz"


def start_of(file: AppendFile) -> bytes:
    """The first bytes, decompressed."""
    start = file.read_at(0, 2048)
    try:
        return zlib.decompressobj(_GZIP).decompress(start) if is_compressed(file) else start
    except zlib.error:
        return start


def end_of_whole_records(file: AppendFile, offset: int) -> int:
    """Walks from the record at `offset`. Refuses damage that is not at the end, since good records may follow it."""
    find_end = _end_of_member if is_compressed(file) else _end_of_record
    size = file.size
    while offset < size and (end := find_end(file, offset)):
        offset = end
    return offset


def _end_of_member(file: AppendFile, start: int) -> int | None:
    member, offset = zlib.decompressobj(_GZIP), start
    while chunk := file.read_at(offset, _CHUNK):
        before = member.copy()
        try:
            member.decompress(chunk)
        except zlib.error:
            try:
                before.decompress(written := chunk.rstrip(b"\0"))
            except zlib.error:
                written = b""
            return _expect_torn(file, start, offset + len(written))
        offset += len(chunk)
        if member.eof:
            return offset - len(member.unused_data)
    return None


def _end_of_record(file: AppendFile, start: int) -> int | None:
    head = b""
    while _BLANK_LINE not in head and b"\0" not in head and (chunk := file.read_at(start + len(head), 4096)):
        head += chunk
    fields, blank_line, _ = head.partition(_BLANK_LINE)
    if not b"WARC/".startswith(head[:5].rstrip(b"\0")):
        return _expect_torn(file, start, start)
    if not blank_line or not (length := _LENGTH.search(fields + blank_line)):
        return _expect_torn(file, start, start + len(fields.rstrip(b"\0")))
    end = start + len(fields) + int(length[1]) + 2 * len(_BLANK_LINE)
    trailer = file.read_at(end - len(_BLANK_LINE), len(_BLANK_LINE))
    if trailer == _BLANK_LINE:
        return end
    return _expect_torn(file, start, end - len(_BLANK_LINE) + len(trailer.rstrip(b"\0")))


def _expect_torn(file: AppendFile, record: int, offset: int) -> int | None:
    """After a power cut, what had not been written is missing or reads as zeros."""
    while chunk := file.read_at(offset, _CHUNK):
        if chunk.strip(b"\0"):
            raise CrawlbusError(f"{file.path} is damaged after byte {record}. Move it away, or use another path.")
        offset += len(chunk)
    return None
