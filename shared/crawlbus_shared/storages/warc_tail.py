"""Finds where the complete records of a WARC file end, which warcio cannot tell after a crash."""

import re
import zlib

from crawlbus_shared.append_file import AppendFile
from crawlbus_shared.errors import CrawlbusError

_CHUNK_BYTES = 64 * 1024
_GZIP = zlib.MAX_WBITS | 16
_LENGTH = re.compile(rb"\r\nContent-Length: (\d+)\r\n")
_BLANK_LINE = b"\r\n\r\n"


def is_compressed(file: AppendFile) -> bool:
    return file.read_at(0, 1) == b"\x1f" if file.size else file.path.suffix.lower() == ".gz"


def read_head(file: AppendFile) -> bytes:
    """Returns the file's first bytes, decompressed."""
    start = file.read_at(0, 2048)
    try:
        return zlib.decompressobj(_GZIP).decompress(start) if is_compressed(file) else start
    except zlib.error:
        return start


def end_of_complete_records(file: AppendFile, offset: int) -> int:
    """Returns the end of the last complete record, scanning from the record at `offset`.

    Damage that is not at the end raises an error, since good records may follow it.
    """
    find_end = _end_of_member if is_compressed(file) else _end_of_record
    size = file.size
    while offset < size and (end := find_end(file, offset)):
        offset = end
    return offset


def _end_of_member(file: AppendFile, start: int) -> int | None:
    member, offset = zlib.decompressobj(_GZIP), start
    while chunk := file.read_at(offset, _CHUNK_BYTES):
        before = member.copy()
        try:
            member.decompress(chunk)
        except zlib.error:
            try:
                before.decompress(written := chunk.rstrip(b"\0"))
            except zlib.error:
                written = b""
            return _require_only_zeros(file, start, offset + len(written))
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
        return _require_only_zeros(file, start, start)
    if not blank_line or not (length := _LENGTH.search(fields + blank_line)):
        return _require_only_zeros(file, start, start + len(fields.rstrip(b"\0")))
    end = start + len(fields) + int(length[1]) + 2 * len(_BLANK_LINE)
    trailer = file.read_at(end - len(_BLANK_LINE), len(_BLANK_LINE))
    if trailer == _BLANK_LINE:
        return end
    return _require_only_zeros(file, start, end - len(_BLANK_LINE) + len(trailer.rstrip(b"\0")))


def _require_only_zeros(file: AppendFile, record: int, offset: int) -> int | None:
    """Raises unless only zeros follow `offset`, which is how a power cut leaves an unfinished write."""
    while chunk := file.read_at(offset, _CHUNK_BYTES):
        if chunk.strip(b"\0"):
            raise CrawlbusError(f"{file.path} is damaged after byte {record}. Move it away, or use another path.")
        offset += len(chunk)
    return None
