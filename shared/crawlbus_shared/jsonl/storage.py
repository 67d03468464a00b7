"""The `jsonl` storage."""

import errno
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from crawlbus_shared.errors import DISK_FULL_ERRNOS, DISK_FULL_REMEDY, CrawlbusError
from crawlbus_shared.items import REPORT_TYPES
from crawlbus_shared.jsonl.appender import FileAppender, StreamAppender
from crawlbus_shared.jsonl.background import run_in_daemon_thread
from crawlbus_shared.pipeline import Batch
from crawlbus_shared.serialization import encode_report
from crawlbus_shared.settings import setting

_REMEDIES = dict.fromkeys(DISK_FULL_ERRNOS, DISK_FULL_REMEDY) | {errno.EPIPE: "The program that read it has ended."}


class JsonlStorage:
    """Appends reports to a JSON Lines file."""

    accepts = REPORT_TYPES

    def __init__(
        self, path: Annotated[Path, setting("The file to append to, gzipped if it ends in .gz; - is standard output.")]
    ) -> None:
        self._path = path
        self._appender: FileAppender | StreamAppender | None = None
        self._lock = threading.Lock()
        self.identity = ""

    async def open(self) -> None:
        await run_in_daemon_thread(lambda: self._append([]))

    async def store(self, batch: Batch) -> None:
        encoded = [encode_report(item) for item in batch.items if isinstance(item, REPORT_TYPES)]
        await run_in_daemon_thread(lambda: self._append(encoded))

    async def close(self) -> None:
        if self._lock.acquire(timeout=1):  # a cancelled write may hang on a full pipe
            try:
                self._close_appender()
            finally:
                self._lock.release()

    def _append(self, encoded: list[bytes]) -> None:
        with self._lock, self._translate_errors():
            if self._appender is None or not self._appender.is_current():
                self._close_appender()
                self._appender = StreamAppender(self._path) if self._is_stream() else FileAppender(self._path)
                self.identity = f"jsonl:{self._appender.identity}"
            if encoded:
                self._appender.append(encoded)

    def _is_stream(self) -> bool:
        return str(self._path) == "-" or self._path.is_fifo() or self._path.is_char_device()

    def _close_appender(self) -> None:
        if self._appender:
            self._appender.close()
            self._appender = None

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            name = "standard output" if str(self._path) == "-" else self._path
            remedy = _REMEDIES.get(error.errno or 0, "Mend that, or name another file.")
            raise CrawlbusError(f"Cannot write to {name}: {error.strerror}. {remedy}") from None
