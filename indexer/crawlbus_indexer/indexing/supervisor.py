"""Runs the index worker, and starts another when it is killed or runs out of memory."""

import asyncio
import logging
import os
import signal
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress

import msgspec

from crawlbus_indexer.engines.access import ServerAccess
from crawlbus_indexer.indexing.crashes import CrashHistory
from crawlbus_indexer.indexing.worker import OUT_OF_MEMORY, WorkerMessage
from crawlbus_shared.advice import advise
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.progress import Progress
from crawlbus_shared.workspace import Workspace

log = logging.getLogger(__name__)

_MAX_CRASHES = 10  # in a row, with nothing indexed between them
_MAX_LEFT_OUT = 20  # likewise; past that, the machine is at fault and not the pages
_POLL_INTERVAL = 0.25


class Supervisor:
    def __init__(
        self,
        workspace: Workspace,
        engine: str | None,
        access: ServerAccess,
        progress: Progress,
        on_progress: Callable[[], Awaitable[None]],
    ) -> None:
        self._arguments = (str(workspace.data.absolute()), workspace.task, engine or "")
        self._environment = access.environment()
        self._on_progress = on_progress
        self._process: asyncio.subprocess.Process | None = None
        self._progressed = asyncio.Event()
        self._crashes = 0
        self._history = CrashHistory()
        self._committing: list[int] = []
        self._left_out: set[str] = set()  # since the last batch
        self._workspace, self._progress = workspace, progress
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
            cause = "ran out of memory" if status == OUT_OF_MEMORY else f"ended with status {status}"
            self._history.record(self._committing)
            self._committing = []
            self._crashes += 1
            if self._crashes >= _MAX_CRASHES:
                raise CrawlbusError(
                    f"The index worker ended {self._crashes} times in a row, and last {cause}. "
                    "Check that the machine has memory to spare, and run again; what was stored is safe."
                )
            log.warning("The index worker %s; starting another.", cause)

    async def _run_one(self) -> int:
        command = (sys.executable, "-P", "-m", "crawlbus_indexer.indexing.worker", *self._arguments)
        pipe = asyncio.subprocess.PIPE
        # A session of its own is out of reach of Ctrl-C, even while Python starts.
        self._process = process = await asyncio.create_subprocess_exec(
            *command, stdin=pipe, stdout=pipe, env=self._environment, start_new_session=True
        )
        assert process.stdin and process.stdout
        try:
            process.stdin.write(msgspec.json.encode(self._history) + b"\n")
            async for line in process.stdout:
                await self._handle(msgspec.json.decode(line, type=WorkerMessage))
            return await process.wait()
        finally:
            process.stdin.close()
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.kill(process.pid, signal.SIGKILL)  # `process.kill` may reap it before asyncio, which then warns
            await process.wait()

    async def _handle(self, message: WorkerMessage) -> None:
        if message.traceback:
            raise RuntimeError(f"The index worker failed:\n{message.traceback}")
        if message.error:
            raise CrawlbusError(message.error)
        if message.warning:
            log.warning("%s", message.warning)
            return
        if message.committing is not None:
            self._committing = message.committing
            return
        if message.left_out:
            self._report_left_out(message.left_out)
            return
        if message.applied:
            self._crashes, self._history, self._left_out = 0, CrashHistory(), set()
        await self._on_progress()
        self.is_ready = True
        self._progressed.set()

    def _report_left_out(self, url: str) -> None:
        if url in self._left_out:  # by each worker, until one finishes the batch
            return
        self._left_out.add(url)
        if len(self._left_out) <= _MAX_LEFT_OUT:
            self._crashes = 0
        log.warning("Leaving %s out of the index, since it keeps ending the index worker.", url)
        self._progress.failures.append(
            f"{url} is not in the index, since the index worker ran out of memory or was killed on it each time. "
            f"The catalog keeps it. With more memory, {advise('reindex', self._workspace)} brings it in."
        )
