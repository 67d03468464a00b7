"""Answers searches in worker processes, so that a server uses several cores and can stop a search at any moment."""

import asyncio
import logging
import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import TypeVar

import anyio
import anyio.to_process

from crawlbus_indexer.catalog.readers import Groups
from crawlbus_indexer.search.places import Places
from crawlbus_indexer.search.pool_worker import prepare, run_call
from crawlbus_indexer.search.reading import Document
from crawlbus_indexer.search.request import SearchRequest
from crawlbus_indexer.search.results import Results
from crawlbus_indexer.search.service import SearchService
from crawlbus_indexer.settings import SearchSettings
from crawlbus_shared.cores import usable_cores
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.settings import SiteBoosts
from crawlbus_shared.workspace import Workspace

T = TypeVar("T")

_QUICK_SECONDS, _RESTART_SECONDS = 0.25, 1.0
_MAX_SLOW = 3
_MAX_DEFAULT_WORKERS = 8


class SearchTimeoutError(CrawlbusError):
    """Raised when a search passes its deadline. The message is fit for whoever asked."""


class SearchPool:
    """Searches without blocking the event loop, and finds nothing while the task has no index yet.

    Up to `workers` searches start at once. One that turns out to be slow gives its place to the next, and goes on as
    one of a few slow ones. If there are too many, it keeps its place until another search wants it. Then it is stopped,
    and starts again in its turn. Cancelling a call drops its search.
    """

    def __init__(self, workspace: Workspace, settings: SearchSettings, workers: int | None, timeout: float) -> None:
        workers = workers or min(usable_cores(), _MAX_DEFAULT_WORKERS)
        # Workers get the boosts themselves, and not the configuration that they are read from.
        settings = replace(settings, site_boosts=SiteBoosts(partial(dict, settings.site_boosts.read())))
        self._run_call, self._timeout = partial(run_call, workspace, settings), timeout
        self._slow = asyncio.Semaphore(_MAX_SLOW)
        self._quick, self._probe = Places(workers, self._slow.locked), Places(1, self._slow.locked)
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

    async def _call(self, call: Callable[[SearchService], T], places: Places) -> T | None:
        try:
            async with asyncio.timeout(self._timeout):
                await places.acquire()
                work = asyncio.ensure_future(self._run(call, places))
                work.add_done_callback(lambda _: work.cancelled() or work.exception())  # nobody may be left to ask
                try:
                    return await asyncio.shield(work)
                except asyncio.CancelledError:
                    # Typing abandons many quick searches, and a new worker costs more than they.
                    asyncio.get_running_loop().call_later(_QUICK_SECONDS, work.cancel)
                    raise
        except TimeoutError:
            raise SearchTimeoutError(
                f"The search took over {self._timeout:g} seconds, and was stopped. Try again with a simpler query."
            ) from None
        except anyio.BrokenWorkerProcess:
            raise CrawlbusError("A search process ended early. Check that the machine has memory to spare.") from None

    async def _run(self, call: Callable[[SearchService], T], places: Places) -> T | None:
        """Runs a call that holds one of the places, and frees that once the call is done or slow."""
        with ExitStack() as stack:
            try:
                await self._prepare_worker()  # first, so that the start of a process does not make a search slow
                job = asyncio.ensure_future(self._in_worker(call))
                stack.callback(job.cancel)
                await asyncio.wait([job], timeout=None if places is self._probe else _QUICK_SECONDS)
                if not job.done() and self._slow.locked():
                    await asyncio.wait([job], timeout=_RESTART_SECONDS - _QUICK_SECONDS)
                while not job.done() and self._slow.locked() and not places.has_waiters:
                    await asyncio.wait([job], timeout=_QUICK_SECONDS)
            finally:
                places.release()
            if job.done():
                return job.result()
            if not self._slow.locked():
                async with self._slow:
                    return await job
        async with self._slow:
            await self._prepare_worker()
            return await self._in_worker(call)

    async def _prepare_worker(self) -> None:
        # anyio would leave a process behind if it were cancelled while starting one.
        await asyncio.shield(anyio.to_process.run_sync(prepare, limiter=self._processes))

    async def _in_worker(self, call: Callable[[SearchService], T]) -> T | None:
        answer = await anyio.to_process.run_sync(self._run_call, call, cancellable=True, limiter=self._processes)
        for record in answer.records:
            logging.getLogger(record.name).handle(record)
        return answer.value
