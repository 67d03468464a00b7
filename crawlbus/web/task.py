"""Holds the front end's state: the task's settings, its index and cached views of its data."""

import copy
import time
from collections import Counter, deque
from contextlib import suppress
from functools import partial
from typing import Any

from prometheus_client import Histogram

from crawlbus.config.configurator import Configurator
from crawlbus.diagnostics.status import broken_links_in, gather_status
from crawlbus.graph.forest import Forest
from crawlbus.searches.recorder import SearchRecorder
from crawlbus.web.auth import AccessPolicy, RefusedError
from crawlbus.web.caching import Cached
from crawlbus.web.plot import SPANS, Plot, plot_rate
from crawlbus.web.settings import ServeSettings
from crawlbus_fetcher.frontier import status as frontier_status
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_indexer.catalog.catalog import has_catalog
from crawlbus_indexer.catalog.link_graph import LinkGraph, TooManyPagesError, pages_linking_to, read_link_graph
from crawlbus_indexer.catalog.stats import count_pages, recent_fetches, top_failures
from crawlbus_indexer.search.pool import SearchPool
from crawlbus_indexer.settings import SearchSettings
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.workspace import Workspace

_MAX_FAILURE_CAUSES = 10
_MAX_HOLDERS = 200
_MAX_SAMPLES = 50_000
_MAX_SAMPLE_GAP_SECONDS = 20  # what was done during a longer one would be drawn as a spike


class TaskContext:
    def __init__(self, configurator: Configurator, access: AccessPolicy) -> None:
        self._config, self.access = configurator.config, access
        self.settings, self.workspace = configurator.service(ServeSettings), configurator.service(Workspace)
        self.fetcher = configurator.service(FetcherSettings)
        self.has_broker = bool(self._config.get(("broker", "url")))
        self.index = SearchPool(
            self.workspace, configurator.service(SearchSettings), self.settings.workers, self.settings.search_timeout
        )
        self.page_counts = Cached(partial(count_pages, self.workspace), may_lag=True)
        self.searches = SearchRecorder(self.workspace, self.settings.log_searches)
        self.status = Cached(self._gather_status)
        self.plots = {seconds: Cached(partial(self._plot, seconds)) for seconds in SPANS}
        self.broken_links = Cached(self._find_broken_links)
        self.failures = Cached(partial(top_failures, self.workspace, _MAX_FAILURE_CAUSES))
        self.graph = Cached(self._read_graph)
        self.responses, self.urls_added = Counter[str](), 0
        self.search_seconds = Histogram("crawlbus_search_seconds", "How long searches took.", registry=None)
        self._done, self._done_at = 0, 0.0
        self._samples: deque[tuple[float, int]] = deque(maxlen=_MAX_SAMPLES)

    def configurator(self) -> Configurator:
        """Returns a new configurator, since filters keep state and threads cannot share one."""
        return Configurator(copy.deepcopy(self._config))

    def _gather_status(self) -> dict[str, Any]:
        status = gather_status(self.configurator())
        if frontier := status["frontier"]:
            done, now = frontier["done"] + frontier["failed"], time.time()
            if done > self._done and now - self._done_at < _MAX_SAMPLE_GAP_SECONDS:
                self._samples.append((now, done - self._done))
            self._done, self._done_at = done, now
        return status

    def _plot(self, seconds: int) -> Plot:
        """Plots the fetch rate from the catalog or, without one, from this server's samples of the frontier."""
        now = time.time()
        fetches = recent_fetches(self.workspace, now, seconds)
        return plot_rate(list(self._samples) if fetches is None else fetches, seconds, now)

    def _find_broken_links(self) -> tuple[list[dict[str, Any]], bool]:
        """Returns the broken links with the pages that hold them, and whether every page was searched."""
        links = broken_links_in(status := gather_status(self.configurator()))
        urls = [link["url"] for link in links]
        documents = status["index"]["documents"] if status["index"] else 0
        is_complete = documents <= frontier_status.MAX_SEARCHED_PAGES
        holders = pages_linking_to(self.workspace, urls) if urls and status["index"] and is_complete else {}
        with suppress(CrawlbusError):  # a shared frontier may be away
            found = frontier_status.find_referrers(self.workspace, self.fetcher, urls, _MAX_HOLDERS)
            is_complete &= found.is_complete
            for url, referrers in found.by_url.items():
                indexed = dict(holders.setdefault(url, []))
                holders[url] += [(referrer.url, "") for referrer in referrers if referrer.url not in indexed]
        return [link | {"holders": holders.get(link["url"]) or [(link["via"], "")]} for link in links], is_complete

    def _read_graph(self) -> tuple[LinkGraph, Forest]:
        try:
            graph = read_link_graph(self.workspace) if has_catalog(self.workspace) else LinkGraph([], [], [])
        except TooManyPagesError as error:
            raise RefusedError(422, str(error)) from None
        return graph, Forest(graph)
