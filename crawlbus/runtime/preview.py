"""Works out what a crawl job would remove and add, from the frontier and the catalog. It changes neither."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from itertools import chain

from crawlbus.config.components import type_of
from crawlbus.config.configurator import Binding
from crawlbus.output import count, show_message
from crawlbus.runtime.job import Job, read_urls
from crawlbus.runtime.plugins import mask_secrets
from crawlbus.runtime.runner import JobRunner
from crawlbus.runtime.signals import StopHandler
from crawlbus_fetcher.crawl.preview import Forecast, Preview
from crawlbus_fetcher.filters.scope import Scope
from crawlbus_fetcher.frontier.frontier import Frontier
from crawlbus_fetcher.frontier.removal_guard import is_mass_removal
from crawlbus_fetcher.frontier.status import open_scratch
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_indexer.catalog import stored_pages
from crawlbus_indexer.catalog.catalog import Catalog, has_catalog
from crawlbus_indexer.catalog.removals import removal_test
from crawlbus_shared.errors import ConfigError, CrawlbusError
from crawlbus_shared.items import Page
from crawlbus_shared.page_filters import Size
from crawlbus_shared.passwords import mask_page_text
from crawlbus_shared.pipeline import Drop, apply_filters
from crawlbus_shared.urls import host_of
from crawlbus_shared.workspace import Workspace

_QUICK_URLS = 50_000  # a few seconds' work


@dataclass
class Plan:
    """Lists what a crawl would change, by URL."""

    remove: list[Forecast] = field(default_factory=list)
    add: list[Forecast] = field(default_factory=list)
    kept: int = 0
    warnings: list[str] = field(default_factory=list)


def preview_job(job: Job) -> Plan:
    """Returns all that the job would remove and add."""
    with mask_secrets(job.configurator.bindings):
        return asyncio.run(_Planner(job).plan())


def preview_url(job: Job, url: str, via: str | None) -> Forecast | None:
    """Returns what the job would do to a URL that `via` links to, or None if it has no page and would get none."""
    with mask_secrets(job.configurator.bindings):
        return asyncio.run(_Planner(job).forecast(url, via))


class _Planner:
    """Adds the page filters, which need the catalog, to the fetcher's preview."""

    def __init__(self, job: Job) -> None:
        self._job, self._half, self._configurator = job, job.halves[0], job.configurator
        self._workspace = job.configurator.service(Workspace)
        self._settings = job.configurator.service(FetcherSettings)
        self._page_filters = [named for named in self._half.filters if Page in named.takes]
        self._catalog: Catalog | None = None
        self._filtered: set[str] = set()
        self._seeds: list[str] = []
        self._unchecked: list[str] = []

    async def plan(self) -> Plan:
        plan, later, unknown, opened = Plan(), 0, 0, Counter[str]()
        is_service = self._job.is_service
        async with self._open() as preview:
            async for forecast in self._forecasts(preview):
                if forecast.action == "keep" and (site := preview.site_changes.loses_readers(forecast.url)):
                    opened[site] += 1
                if not (is_service or preview.refreshes(forecast.url)):
                    later += forecast.action == "remove"
                    plan.kept += forecast.action in ("keep", "remove")
                elif forecast.action in ("remove", "add"):
                    (plan.add if forecast.action == "add" else plan.remove).append(forecast)
                else:
                    plan.kept += forecast.action == "keep"
                    unknown += forecast.action == "retry"
        for changes in (plan.add, plan.remove):
            changes.sort(key=lambda forecast: forecast.url)
        if unknown:
            self._unchecked.append(f"{count(unknown, 'page')} that a filter dropped, since those are not stored")
        plan.warnings = [f"Not checked: {what}." for what in self._unchecked]
        for site, pages in sorted(opened.items()):
            plan.warnings.append(f"{count(pages, 'page')} of the site '{site}' would stay, and be open to all readers.")
        if later:
            plan.warnings.append(
                f"This run would not refresh every host. One that does, with the same settings, would remove "
                f"{count(later, 'more page')}."
            )
        plan.warnings += self._guard_warnings(plan, preview)
        return plan

    async def forecast(self, url: str, via: str | None) -> Forecast | None:
        async with self._open() as preview:
            forecast = await preview.of_url(url, via, self._seeds)
            return forecast and self._filter(forecast)

    async def _forecasts(self, preview: Preview) -> AsyncIterator[Forecast]:
        """Yields the forecasts for all URLs but those that the user has removed."""
        is_kept_out = removal_test(self._catalog) if self._catalog else lambda url: False
        frontier = self._configurator.service(Frontier)
        if (urls := await frontier.apply(lambda tx: sum(tx.crawl.counts.values()))) > _QUICK_URLS:
            show_message(f"Checking {urls:,} URLs, which takes a while.")
        passes = 1 if self._settings.frontier == "sqlite" else 2
        async for forecast in preview.of_all(self._seeds, passes):
            if not is_kept_out(forecast.url):
                yield self._filter(forecast)

    @asynccontextmanager
    async def _open(self) -> AsyncIterator[Preview]:
        frontier, workspace = self._configurator.service(Frontier), self._workspace
        async with AsyncExitStack() as stack:
            frontier.open_on(stack.enter_context(open_scratch(workspace, self._settings)))
            has_begun = await frontier.apply(lambda tx: tx.crawl.round)
            if has_catalog(workspace):
                self._catalog = stack.enter_context(Catalog(workspace))
                self._filtered = stored_pages.filtered_urls(self._catalog)
            if not has_begun and self._catalog and self._catalog.documents():
                raise CrawlbusError(
                    f"Task '{workspace.task}' has an index here, but no crawl progress to compare with. "
                    "Run this where the fetcher runs, or name its Redis with --frontier."
                )
            await self._read_seeds()
            if not (has_begun or self._seeds or self._half.has_sites):
                raise ConfigError(f"Task '{workspace.task}' has no crawl in {workspace.data}, and there is no seed.")
            await stack.enter_async_context(JobRunner(self._job, StopHandler(False)).opened(self._filter_bindings()))
            self._note_unchecked_filters()
            yield Preview(frontier, self._configurator.service(Scope), self._half.filters)

    async def _read_seeds(self) -> None:
        """Reads the lists of seeds. Any other source might make requests, or use its items up."""
        for source in self._half.sources:
            is_list = type_of(self._configurator.config, source.ref) in ("urls", "url-file")
            if is_list and (source.ref.origin.is_argument or str(source.binding.settings.get("path")) != "-"):
                self._seeds += await read_urls([source])
            else:
                self._unchecked.append(f"what the {source.ref} would bring")

    def _filter_bindings(self) -> list[Binding]:
        """Returns the user's filters and services that the preview runs, in dependency order."""

        def behind(binding: Binding) -> Iterator[int]:
            return chain([id(binding)], *map(behind, binding.services))

        bindings, filters = self._configurator.bindings, {id(named.filter) for named in self._half.filters}
        needed = {found for binding in bindings if id(binding.instance) in filters for found in behind(binding)}
        return [binding for binding in bindings if id(binding) in needed and not binding.is_built_in]

    def _note_unchecked_filters(self) -> None:
        for named in self._page_filters:
            if self._catalog is None:
                self._unchecked.append(f"the {named.label}, since the pages are not stored here")
            elif isinstance(named.filter, Size):
                self._unchecked.append(f"the {named.label}, since a page's size is not stored")

    def _filter(self, forecast: Forecast) -> Forecast:
        """Applies the page filters to a page that the fetcher's rules let through."""
        if forecast.action == "keep" and self._catalog:
            filters = [named for named in self._page_filters if not isinstance(named.filter, Size)]
            if forecast.url in self._filtered:  # by the indexer, behind a broker
                forecast = replace(forecast, action="retry", detail="a filter dropped it")
            elif filters and (page := stored_pages.read_page(self._catalog, forecast.url)):
                verdict = apply_filters(page, filters)
                if isinstance(verdict, Drop):
                    forecast = replace(forecast, action="remove", detail=verdict.detail)
        if forecast.action == "retry" and not self._page_filters:
            forecast = replace(forecast, action="add")
        return replace(forecast, detail=mask_page_text(forecast.detail)) if forecast.detail else forecast

    def _guard_warnings(self, plan: Plan, preview: Preview) -> Iterator[str]:
        for host, lost in Counter(host_of(forecast.url) for forecast in plan.remove).items():
            if is_mass_removal(lost, pages := preview.pages_by_host[host]) and not self._settings.allow_removals:
                yield (
                    f"That is {lost:,} of the {pages:,} pages of {host}, so the removal guard would keep them until "
                    "a crawl is given --allow-removals."
                )
