"""Appends to a file durably, and rolls a failed write back. JSON Lines files, logs and WARC files all use it."""

import fcntl
import io
import os
import stat
from contextlib import suppress
from pathlib import Path

from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.files import make_folder, sync_path

_BLOCK_BYTES = 64 * 1024


def write_all(descriptor: int, content: bytes) -> None:
    """Writes all of the content, without a buffer whose lock a blocked thread could hold at exit."""
    unwritten = memoryview(content)
    while unwritten:
        unwritten = unwritten[os.write(descriptor, unwritten) :]


class AppendFile(io.FileIO):
    """A file that grows by whole batches. It may also be a device, such as /dev/stdout, which has no size."""

    def __init__(self, path: Path) -> None:
        make_folder(path.parent)
        super().__init__(path, "a+")
        self.path = path
        self._is_regular = stat.S_ISREG(os.fstat(self.fileno()).st_mode)  # not so /dev/stdout
        if self._is_regular:
            sync_path(path.parent)

    @property
    def size(self) -> int:
        return os.fstat(self.fileno()).st_size if self._is_regular else 0

    def read_at(self, offset: int, size: int) -> bytes:
        return os.pread(self.fileno(), size, offset) if self._is_regular else b""

    def last_line_start(self) -> int:
        """Returns the offset after the last line break. It equals `size` unless the last line is unfinished."""
        end = self.size
        while end:
            start = max(0, end - _BLOCK_BYTES)
            block = self.read_at(start, end - start)
            if (found := max(block.rfind(b"\n"), block.rfind(b"\r"))) >= 0:
                return start + found + 1
            end = start
        return 0

    def append(self, content: bytes) -> None:
        """Writes the content and syncs it to disk. If that fails, no part of it stays in the file."""
        before = self.size
        try:
            write_all(self.fileno(), content)
            if self._is_regular:
                os.fsync(self.fileno())
        except OSError:
            with suppress(OSError):  # if this fails too, the next writer repairs the end
                self.truncate(before)
            raise

    def lock(self, *, wait: bool) -> None:
        """Keeps other writers out until the file is closed."""
        try:
            fcntl.flock(self, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            raise CrawlbusError(
                f"Another process is writing {self.path}. Wait for it, stop it, or name another file."
            ) from None
