"""Provides the base class of storages that do blocking I/O."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from crawlbus_shared.errors import DISK_FULL_ERRNOS, DISK_FULL_REMEDY, CrawlbusError
from crawlbus_shared.items import Item
from crawlbus_shared.pipeline import Batch


class BlockingStorage(ABC):
    """Does its work in one thread, which keeps the event loop free and the writes of several pumps apart."""

    @property
    @abstractmethod
    def _location(self) -> object:
        """The path or URL that error messages name."""

    @abstractmethod
    def _open(self, resources: ExitStack) -> None: ...

    @abstractmethod
    def _store(self, items: Sequence[Item]) -> None: ...

    _thread: ThreadPoolExecutor | None = None

    async def open(self) -> None:
        self._thread, self._resources = ThreadPoolExecutor(1, type(self).__name__), ExitStack()
        try:
            await self._run(lambda: self._open(self._resources))
        except BaseException:
            await self.close()
            raise

    async def store(self, batch: Batch) -> None:
        await self._run(lambda: self._store(batch.items))

    async def close(self) -> None:
        if self._thread:
            try:
                await self._run(self._resources.close)
            finally:
                self._thread.shutdown(wait=False)
                self._thread = None

    async def _run(self, work: Callable[[], None]) -> None:
        assert self._thread, "the storage is not open"
        try:
            await asyncio.get_running_loop().run_in_executor(self._thread, work)
        except OSError as error:
            is_full = error.errno in DISK_FULL_ERRNOS
            remedy = DISK_FULL_REMEDY if is_full else "Check the path and its permissions."
            raise CrawlbusError(f"Cannot write to {self._location}: {error.strerror or error}. {remedy}") from error
