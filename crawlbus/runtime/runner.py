"""Runs a job: opens its parts, runs its pumps until they end or a signal comes, and closes the parts in reverse."""

import asyncio
import contextlib
import inspect
import logging
from collections.abc import AsyncIterator, Coroutine, Iterator, Sequence
from typing import Any

from crawlbus.config.components import type_of
from crawlbus.config.configurator import Binding
from crawlbus.config.layers import dotted
from crawlbus.config.wiring import Half, WiredComponent
from crawlbus.failures import explain_failure
from crawlbus.runtime.counter import ReportCounter
from crawlbus.runtime.job import CRAWLER, Job
from crawlbus.runtime.plugins import translate_plugin_errors, wrap_filter, wrap_plugin
from crawlbus.runtime.signals import GRACE_TIMEOUT, StopHandler
from crawlbus_shared.errors import ConfigError
from crawlbus_shared.pipeline import pump
from crawlbus_shared.workspace import Workspace

log = logging.getLogger(__name__)


class JobRunner:
    def __init__(self, job: Job, stop_handler: StopHandler) -> None:
        self._job, self._stop_handler, self._stop = job, stop_handler, asyncio.Event()
        self._opened: list[Binding] = []

    async def run(self) -> None:
        """Runs the job, and closes its parts however it ends."""
        self._stop_handler.attach(self._begin_stop)
        try:
            await self._until_stopped(self._open(), grace=0)
            if not self._stop.is_set():
                with self._announce_service():
                    await self._until_stopped(self._pump(), grace=GRACE_TIMEOUT)
        except BaseException:
            await self._close(after_failure=True)
            raise
        await self._close(after_failure=False)

    @contextlib.asynccontextmanager
    async def opened(self, only: Sequence[Binding] | None = None) -> AsyncIterator[None]:
        """Holds the job's parts open, or `only` some, for a command that uses them without running the job."""
        try:
            await self._open(only)
            yield
        except BaseException:
            await self._close(after_failure=True)
            raise
        await self._close(after_failure=False)

    @contextlib.contextmanager
    def _announce_service(self) -> Iterator[None]:
        """Holds a second lock beside each that a service has, by which `crawl URL` tells it from a one-off run."""
        job, workspace = self._job, self._job.configurator.service(Workspace)
        has_frontier = job.crawls and job.configurator.config.get(("fetcher", "frontier")) in (None, "sqlite")
        with contextlib.ExitStack() as stack:
            for part, is_held in (("frontier", has_frontier), ("index", job.indexes)):
                if is_held and job.is_service:
                    stack.enter_context(workspace.lock(f"{part}-service"))
            yield

    def _begin_stop(self) -> None:
        self._job.progress.stopping = True
        self._job.progress.waiting["stop"] = "stopping; Ctrl-C again quits at once"
        self._stop.set()

    async def _until_stopped(self, work: Coroutine[Any, Any, None], grace: float) -> None:
        task, stopping = asyncio.create_task(work), asyncio.create_task(self._stop.wait())
        await asyncio.wait([task, stopping], return_when=asyncio.FIRST_COMPLETED)
        stopping.cancel()
        if not task.done():
            await asyncio.wait([task], timeout=grace)
            task.cancel()  # what was not acknowledged comes again in the next run
        with contextlib.suppress(asyncio.CancelledError):
            await task

    async def _open(self, only: Sequence[Binding] | None = None) -> None:
        for binding in self._job.opening_order if only is None else only:
            try:
                await self._call(binding, "open")
            except ConfigError as error:
                raise self._job.configurator.locate_error(binding, error) from None
            self._opened.append(binding)

    async def _close(self, after_failure: bool) -> None:
        """Closes every service and component, and lets no later error hide the first."""
        errors = []
        for binding in reversed(self._opened):
            try:
                await self._call(binding, "close")
            except Exception as error:
                errors.append(error)
        for later in errors[0 if after_failure else 1 :]:
            if failure := explain_failure(later):
                log.warning("While closing: %s", failure)
            else:
                log.error("While closing, a bug in crawlbus showed.", exc_info=later)
        if errors and not after_failure:
            raise errors[0]

    async def _call(self, binding: Binding, name: str) -> None:
        if method := getattr(binding.instance, name, None):
            table = binding.table or ()
            with translate_plugin_errors(
                binding, f"{dotted(table)}, {self._job.configurator.config.origin(table).label}"
            ):
                if inspect.isawaitable(result := method()):
                    await result

    async def _pump(self) -> None:
        async with asyncio.TaskGroup() as group:
            for half in self._job.halves:
                for work in self._pumps_for(half):
                    group.create_task(work)

    def _report_source(self, source: WiredComponent, half: Half) -> Any:
        configurator = self._job.configurator
        index = next((it for it in half.storages if type_of(configurator.config, it.ref) == "index"), None)
        if index is None or type_of(configurator.config, source.ref) != "amqp":
            return wrap_plugin(source)
        from crawlbus.runtime.resending import ResendingSource

        workspace = configurator.service(Workspace)
        return ResendingSource(
            source.binding.instance, index.binding.instance, half.filters, workspace, self._job.progress
        )

    def _pumps_for(self, half: Half) -> Iterator[Coroutine[Any, Any, None]]:
        storages = [wrap_plugin(storage) for storage in half.storages]
        rules = [wrap_filter(rule) for rule in half.filters]
        link_sources = [wrap_plugin(source, yields_links=True) for source in half.link_sources]
        pumped = [self._report_source(source, half) for source in half.report_sources]
        if half.crawls:
            crawler = self._job.configurator.service_binding(CRAWLER).instance
            yield crawler.run(link_sources, rules, storages, self._stop)
        else:
            pumped += link_sources
        # Only the last half, since the same reports may pass through two.
        counters = [ReportCounter(self._job.progress)] if half is self._job.halves[-1] and not self._job.indexes else []
        for source in pumped:
            yield pump(source, rules, storages + counters, self._stop)
