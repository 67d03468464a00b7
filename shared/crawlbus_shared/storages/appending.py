"""A file that only grows, and by whole batches."""

import fcntl
import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.files import make_folder, sync_path


class AppendFile(io.FileIO):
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

    def append(self, content: bytes) -> None:
        """Returns when the content is on the disk. If it fails, no part of it stays."""
        before, unwritten = self.size, memoryview(content)
        try:
            while unwritten:
                unwritten = unwritten[os.write(self.fileno(), unwritten) :]
            if self._is_regular:
                os.fsync(self.fileno())
        except OSError:
            with suppress(OSError):
                self.truncate(before)
            raise

    @contextmanager
    def locked(self, *, wait: bool) -> Iterator[None]:
        try:
            fcntl.flock(self, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            raise CrawlbusError(f"Another process is writing {self.path}. Stop it, or use another path.") from None
        try:
            yield
        finally:
            fcntl.flock(self, fcntl.LOCK_UN)
