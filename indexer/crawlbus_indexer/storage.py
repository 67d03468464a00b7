"""Implements the `index` storage: reports go into the catalog, and a worker makes them searchable."""

import asyncio
import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from typing import TypeVar

from crawlbus_indexer.catalog import sites, writer
from crawlbus_indexer.catalog.catalog import Backlog, Catalog
from crawlbus_indexer.catalog.dates import record_dates
from crawlbus_indexer.engines import DEFAULT_ENGINE, check_installed
from crawlbus_indexer.indexing.generations import current_if_readable
from crawlbus_indexer.indexing.supervisor import Supervisor
from crawlbus_indexer.semantic.background import BackgroundEmbedder
from crawlbus_indexer.semantic.embedder import Embedder
from crawlbus_indexer.settings import IndexerSettings
from crawlbus_shared.items import End, Failed, Gone, Page, Unchanged, is_correction
from crawlbus_shared.pipeline import Batch
from crawlbus_shared.progress import Progress, count_received
from crawlbus_shared.workspace import Workspace

Result = TypeVar("Result")

_MAX_LAG_BATCHES = 3
_BACKPRESSURE_TIMEOUT = 60  # a broker takes back a delivery that is held for long
_STOP_TIMEOUT = 2
_CHECKPOINT_BATCHES = 4  # the last alone may hold only reports that the catalog had already


class IndexStorage:
    """Keeps reports in the task's catalog, and makes the pages searchable."""

    accepts = (Page, Gone, Failed, Unchanged, End)
    loss_description = "The catalog lacks pages that were stored in it, as after a restore"

    def __init__(self, workspace: Workspace, settings: IndexerSettings, progress: Progress) -> None:
        self._workspace, self._settings, self._progress = workspace, settings, progress
        self._resources = AsyncExitStack()
        self._storing = asyncio.Lock()
        self._backlog = Backlog(0, 0)
        self._is_interrupted = False
        self._embedder: BackgroundEmbedder | None = None
        self.identity = ""
        self._last_stored: list[tuple[str, int]] = []  # the URL and version of one report from each recent batch

    async def open(self) -> None:
        self._workspace.check_format()
        current = current_if_readable(self._workspace)
        check_installed(self._settings.engine or (current.engine if current else DEFAULT_ENGINE))
        async with AsyncExitStack() as stack:
            stack.enter_context(self._workspace.lock("index"))
            self._catalog = stack.enter_context(Catalog(self._workspace, create=True))
            self._thread = stack.enter_context(ThreadPoolExecutor(1, "catalog"))
            self.identity = self._catalog.identity()
            if (embedder := Embedder(self._workspace, self._settings, self._progress)).is_enabled:
                self._embedder = BackgroundEmbedder(embedder, self._progress)
                stack.push_async_callback(self._embedder.stop)
            await self._update_counts()
            engine, access = self._settings.engine, self._settings.access
            self._worker = Supervisor(self._workspace, engine, access, self._progress, self._update_counts)
            stack.push_async_callback(self._worker.stop)
            self._resources = stack.pop_all()

    async def store(self, batch: Batch) -> None:
        try:
            async with self._storing:
                await self._store(batch)
        except BaseException:
            self._is_interrupted = True
            raise

    @property
    def checkpoint(self) -> str:
        return json.dumps(self._last_stored) if self._last_stored else ""

    async def has_kept(self, checkpoint: str) -> bool:
        """Tells whether the catalog has the last reports before a checkpoint, and so all earlier ones."""
        return await self._in_thread(lambda: self._catalog.has_reports(json.loads(checkpoint or "[]")))

    async def close(self) -> None:
        """Finishes indexing and embedding, unless the run was stopped: then the next run does."""
        async with self._resources:
            await self._worker.wait_until(lambda: self._is_caught_up() or self._is_stopping(), hurry=True)
            with suppress(TimeoutError):
                async with asyncio.timeout(0 if self._is_interrupted else _STOP_TIMEOUT):
                    await self._worker.wait_until(self._is_caught_up, hurry=True)
            if self._embedder:
                await self._embedder.finish(self._is_stopping)
            if self._progress.received["page"] and (duplicates := await self._in_thread(self._catalog.duplicates)):
                self._progress.kept_out["duplicate"] = duplicates

    async def _store(self, batch: Batch) -> None:
        self._worker.check()
        outcomes = [item for item in batch.items if isinstance(item, writer.Outcome)]
        if outcomes:
            self._set_backlog(await self._in_thread(lambda: self._record(outcomes)))
        if changes := [each for each in outcomes if isinstance(each, Page | Gone) and not is_correction(each)]:
            newest = max(changes, key=lambda outcome: outcome.version)
            self._last_stored = [(newest.url, newest.version), *self._last_stored[: _CHECKPOINT_BATCHES - 1]]
        for outcome in outcomes:
            count_received(self._progress, outcome)
        if labels := [label for item in batch.items if isinstance(item, End) for label in item.sites]:
            await self._in_thread(lambda: sites.record_labels(self._catalog, labels))
        if dates := {url: date for item in batch.items if isinstance(item, End) for url, date in item.dates.items()}:
            await self._in_thread(lambda: record_dates(self._catalog, dates))
        if any(isinstance(item, End) for item in batch.items):
            await self._worker.wait_until(lambda: self._is_caught_up() or self._is_stopping(), hurry=True)
        elif self._backlog.batches > _MAX_LAG_BATCHES:
            await self._wait_for_worker()

    def _record(self, outcomes: list[writer.Outcome]) -> Backlog:
        writer.record(self._catalog, outcomes)
        return self._catalog.backlog()

    async def _wait_for_worker(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_BACKPRESSURE_TIMEOUT):
                await self._worker.wait_until(
                    lambda: self._backlog.batches <= _MAX_LAG_BATCHES or self._is_stopping(), hurry=False
                )

    def _is_caught_up(self) -> bool:
        return self._worker.is_ready and not self._backlog.pages

    def _is_stopping(self) -> bool:
        return self._is_interrupted or self._progress.stopping

    async def _update_counts(self) -> None:
        backlog, documents = await self._in_thread(lambda: (self._catalog.backlog(), self._catalog.documents()))
        self._set_backlog(backlog)
        self._progress.documents = documents
        if self._embedder:
            self._embedder.notify()

    def _set_backlog(self, backlog: Backlog) -> None:
        self._backlog = backlog
        self._progress.unindexed = backlog.pages

    async def _in_thread(self, work: Callable[[], Result]) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)
