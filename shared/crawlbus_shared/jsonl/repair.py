"""Makes the end of a file fit to append to, after a crash or a full disk cut a write short."""

import contextlib
import gzip
import json
import os
import shutil
import tempfile
import zlib
from typing import BinaryIO

from crawlbus_shared.jsonl import lines

_REPORT_START = b'{"format":'
_BLOCK_BYTES = 65536


def repair_plain(file: BinaryIO) -> bool:
    """Cuts off a torn last line, and tells whether there was one. Any other last line just gets its newline."""
    descriptor, size = file.fileno(), os.fstat(file.fileno()).st_size
    start = _start_of_last_line(descriptor, size)
    if start == size:
        return False
    if torn := _is_torn(os.pread(descriptor, min(size - start, lines.MAX_LINE_BYTES), start).rstrip(b"\0")):
        file.truncate(start)
    else:
        file.write(b"\n")
    return torn


def _start_of_last_line(descriptor: int, end: int) -> int:
    while end:
        start = max(0, end - _BLOCK_BYTES)
        block = os.pread(descriptor, end - start, start)
        if (found := max(block.rfind(b"\n"), block.rfind(b"\r"))) >= 0:
            return start + found + 1
        end = start
    return 0


def _is_torn(line: bytes) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return _REPORT_START.startswith(line[: len(_REPORT_START)])
    return False


def repair_gzip(file: BinaryIO) -> bool:
    """As `repair_plain`. Raises zlib.error for damage that no crash explains."""
    descriptor, size = file.fileno(), os.fstat(file.fileno()).st_size
    members, last = lines.Gunzip(lines.chunks_of_file(descriptor, 0, size)), b"\n"
    try:
        for content in members:
            last = content[-1:] or last
    except EOFError:
        _rewrite_last_member(file, members.whole_bytes, _end_of_data(descriptor, size))
        return True
    if last != b"\n":
        file.write(gzip.compress(b"\n"))
    return False


def _end_of_data(descriptor: int, end: int) -> int:
    """Where the zeros at the end begin."""
    while end:
        start = max(0, end - _BLOCK_BYTES)
        if data := os.pread(descriptor, end - start, start).rstrip(b"\0"):
            return start + len(data)
        end = start
    return 0


def _rewrite_last_member(file: BinaryIO, start: int, end: int) -> None:
    """Keeps the member's whole lines, since a file that another program zipped is all one member."""
    with tempfile.TemporaryFile() as saved:
        with contextlib.suppress(EOFError, zlib.error):
            for group in lines.split_lines(lines.Gunzip(lines.chunks_of_file(file.fileno(), start, end))):
                saved.write(gzip.compress(b"".join(group)))
        saved.seek(0)
        file.truncate(start)
        shutil.copyfileobj(saved, file)
