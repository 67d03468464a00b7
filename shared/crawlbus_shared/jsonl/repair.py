"""Repairs the end of a JSON Lines file after a crash or a full disk cut a write short."""

import contextlib
import gzip
import json
import tempfile
import zlib

from crawlbus_shared.append_file import AppendFile
from crawlbus_shared.jsonl import lines

_REPORT_START = b'{"format":'
_BLOCK_BYTES = 65536


def repair_plain(file: AppendFile) -> bool:
    """Removes a partial last report, and tells whether there was one. Any other last line gets its newline."""
    start, size = file.last_line_start(), file.size
    if start == size:
        return False
    if is_partial := _is_partial_report(file.read_at(start, min(size - start, lines.MAX_LINE_BYTES)).rstrip(b"\0")):
        file.truncate(start)
    else:
        file.append(b"\n")
    return is_partial


def _is_partial_report(line: bytes) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return _REPORT_START.startswith(line[: len(_REPORT_START)])
    return False


def repair_gzip(file: AppendFile) -> bool:
    """Repairs a gzipped file like `repair_plain`. Raises zlib.error for damage that no crash explains."""
    members, last = lines.Gunzip(lines.chunks_of_file(file.fileno(), 0, file.size)), b"\n"
    try:
        for content in members:
            last = content[-1:] or last
    except EOFError:
        _rewrite_last_member(file, members.whole_bytes, _end_of_data(file))
        return True
    if last != b"\n":
        file.append(gzip.compress(b"\n"))
    return False


def _end_of_data(file: AppendFile) -> int:
    """Returns the offset at which the file's trailing zeros begin."""
    end = file.size
    while end:
        start = max(0, end - _BLOCK_BYTES)
        if data := file.read_at(start, end - start).rstrip(b"\0"):
            return start + len(data)
        end = start
    return 0


def _rewrite_last_member(file: AppendFile, start: int, end: int) -> None:
    """Keeps the member's whole lines, since a file that another program zipped is all one member."""
    with tempfile.TemporaryFile() as saved:
        with contextlib.suppress(EOFError, zlib.error):
            for group in lines.split_lines(lines.Gunzip(lines.chunks_of_file(file.fileno(), start, end))):
                saved.write(gzip.compress(b"".join(group)))
        saved.seek(0)
        file.truncate(start)
        while chunk := saved.read(lines.CHUNK_BYTES):
            file.append(chunk)
