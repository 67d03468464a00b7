"""Runs the index worker, and starts another when it is killed."""

import asyncio
import logging
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress

import msgspec

from crawlbus_indexer.indexing.worker import WorkerMessage
from crawlbus_indexer.settings import IndexerSettings
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.workspace import Workspace

log = logging.getLogger(__name__)

_MAX_CRASHES = 10  # in a row, with nothing indexed between them
_POLL_INTERVAL = 0.25


class Supervisor:
    def __init__(
        self, workspace: Workspace, settings: IndexerSettings, on_progress: Callable[[], Awaitable[None]]
    ) -> None:
        self._arguments = (str(workspace.data.absolute()), workspace.task, settings.engine or "")
        self._environment = settings.access.environment()
        self._on_progress = on_progress
        self._process: asyncio.subprocess.Process | None = None
        self._progressed = asyncio.Event()
        self._crashes = 0
        self.is_ready = False
        self._running = asyncio.create_task(self._run())

    def check(self) -> None:
        """Raises the error that ended the worker for good, if there is one."""
        if self._running.done():
            self._running.result()

    async def wait_until(self, condition: Callable[[], bool], *, hurry: bool) -> None:
        """Waits for a condition. With `hurry`, it asks the worker to commit without waiting for a full batch."""
        while not condition():
            self.check()
            self._progressed.clear()
            if hurry and self._process and self._process.stdin and not self._process.stdin.is_closing():
                self._process.stdin.write(b"\n")
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_INTERVAL):
                    await self._progressed.wait()

    async def stop(self) -> None:
        self._running.cancel()
        await asyncio.gather(self._running, return_exceptions=True)

    async def _run(self) -> None:
        while True:
            status = await self._run_one()
            self._crashes += 1
            if self._crashes >= _MAX_CRASHES:
                raise CrawlbusError(
                    f"The index worker ended {self._crashes} times in a row, last with status {status}. "
                    "Check that the machine has memory to spare, and run again; what was stored is safe."
                )
            log.warning("The index worker ended with status %d; starting another.", status)

    async def _run_one(self) -> int:
        command = (sys.executable, "-P", "-m", "crawlbus_indexer.indexing.worker", *self._arguments)
        pipe = asyncio.subprocess.PIPE
        # A session of its own is out of reach of Ctrl-C, even while Python starts.
        self._process = process = await asyncio.create_subprocess_exec(
            *command, stdin=pipe, stdout=pipe, env=self._environment, start_new_session=True
        )
        assert process.stdin and process.stdout
        try:
            async for line in process.stdout:
                await self._handle(msgspec.json.decode(line, type=WorkerMessage))
            return await process.wait()
        finally:
            process.stdin.close()
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()

    async def _handle(self, message: WorkerMessage) -> None:
        if message.traceback:
            raise RuntimeError(f"The index worker failed:\n{message.traceback}")
        if message.error:
            raise CrawlbusError(message.error)
        if message.warning:
            log.warning("%s", message.warning)
            return
        if message.applied:
            self._crashes = 0
        await self._on_progress()
        self.is_ready = True
        self._progressed.set()
