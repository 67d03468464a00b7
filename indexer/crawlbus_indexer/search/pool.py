"""Answers searches in worker processes, so that a server uses several cores and can stop a search at any moment."""

import asyncio
import logging
import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

import anyio
import anyio.to_process

from crawlbus_indexer.catalog.readers import Groups
from crawlbus_indexer.search.pool_worker import prepare, run_call
from crawlbus_indexer.search.reading import Document
from crawlbus_indexer.search.request import SearchRequest
from crawlbus_indexer.search.results import Results
from crawlbus_indexer.search.service import SearchService
from crawlbus_indexer.settings import SearchSettings
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.settings import SiteBoosts
from crawlbus_shared.workspace import Workspace

T = TypeVar("T")

_SLOW_SECONDS = 1.0
_MAX_SLOW = 3
_MAX_DEFAULT_WORKERS = 8


class SearchTimeoutError(CrawlbusError):
    """Raised when a search passes its deadline. The message is fit for whoever asked."""


class SearchPool:
    """Searches without blocking the event loop, and finds nothing while the task has no index yet.

    Up to `workers` searches start at once. One that turns out to be slow gives its place to the next, and goes on as
    one of a few slow ones. Cancelling a call drops its search.
    """

    def __init__(self, workspace: Workspace, settings: SearchSettings, workers: int | None, timeout: float) -> None:
        workers = workers or min(os.cpu_count() or 1, _MAX_DEFAULT_WORKERS)
        # Workers get the boosts themselves, and not the configuration that they are read from.
        settings = replace(settings, site_boosts=SiteBoosts(partial(dict, settings.site_boosts.read())))
        self._run_call, self._timeout = partial(run_call, workspace, settings), timeout
        self._quick, self._slow = asyncio.Semaphore(workers), asyncio.Semaphore(_MAX_SLOW)
        self._probe = asyncio.Semaphore(1)
        self._processes = anyio.CapacityLimiter(workers + _MAX_SLOW + 1)
        os.environ["PYTHONSAFEPATH"] = "1"  # workers must not import from the current folder

    async def search(self, request: SearchRequest) -> Results:
        found = await self._call(partial(SearchService.search, request=request), self._quick)
        return found or Results(request.query, 0, False, None, [])

    async def read(self, url: str, groups: Groups) -> Document | None:
        return await self._call(partial(SearchService.read, url=url, groups=groups), self._quick)

    async def check(self) -> None:
        """Raises an error unless a search can be answered. It does not wait behind other searches."""
        await self._call(partial(SearchService.search, request=SearchRequest("health", limit=0)), self._probe)

    async def _call(self, call: Callable[[SearchService], T], places: asyncio.Semaphore) -> T | None:
        try:
            async with asyncio.timeout(self._timeout):
                await places.acquire()
                job = asyncio.ensure_future(self._in_worker(call))
                await self._wait_briefly(job, places)
                try:
                    if job.done() or places is self._probe:
                        return await job
                    if must_restart := self._slow.locked():
                        job.cancel()
                    async with self._slow:
                        return await (self._in_worker(call) if must_restart else job)
                finally:
                    job.cancel()
        except TimeoutError:
            raise SearchTimeoutError(
                f"The search took over {self._timeout:g} seconds, and was stopped. Try again with a simpler query."
            ) from None

    async def _wait_briefly(self, job: asyncio.Future[T], places: asyncio.Semaphore) -> None:
        """Waits until a job is done or slow, and frees its place.

        A cancelled job gets this time too: typing abandons many quick searches, and a new worker costs more than they.
        """
        waiting = asyncio.ensure_future(asyncio.wait([job], timeout=_SLOW_SECONDS))
        waiting.add_done_callback(lambda _: places.release())
        try:
            await asyncio.shield(waiting)
        except asyncio.CancelledError:
            waiting.add_done_callback(lambda _: job.cancel() or job.cancelled() or job.exception())
            raise

    async def _in_worker(self, call: Callable[[SearchService], T]) -> T | None:
        try:
            # anyio would leave a process behind if it were cancelled while starting one.
            await asyncio.shield(anyio.to_process.run_sync(prepare, limiter=self._processes))
            answer = await anyio.to_process.run_sync(self._run_call, call, cancellable=True, limiter=self._processes)
        except anyio.BrokenWorkerProcess:
            raise CrawlbusError("A search process ended early. Check that the machine has memory to spare.") from None
        for record in answer.records:
            logging.getLogger(record.name).handle(record)
        return answer.value
