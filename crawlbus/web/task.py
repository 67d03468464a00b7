"""The task that the pages are about: its settings, and what they read of it."""

import copy
import time
from collections import Counter, deque
from functools import partial
from typing import Any

from prometheus_client import Histogram

from crawlbus.config.configurator import Configurator
from crawlbus.diagnostics.status import broken_links_in, gather_status
from crawlbus.graph.forest import Forest
from crawlbus.web.auth import Gate
from crawlbus.web.caching import Cached
from crawlbus.web.live_index import LiveIndex
from crawlbus.web.plot import SPANS, Plot, plot_rate
from crawlbus.web.settings import ServeSettings
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_indexer.catalog.catalog import has_catalog
from crawlbus_indexer.catalog.link_graph import LinkGraph, pages_linking_to, read_link_graph
from crawlbus_indexer.catalog.stats import read_facets, recent_fetches, top_failures
from crawlbus_indexer.settings import SearchSettings
from crawlbus_shared.workspace import Workspace

_MOST_CAUSES = 10
_MOST_SAMPLES = 50_000
_LONGEST_GAP_SECONDS = 20  # what was done during a longer one would be drawn as a spike


class Task:
    def __init__(self, configurator: Configurator, gate: Gate) -> None:
        self._config, self.gate = configurator.config, gate
        self.settings, self.workspace = configurator.service(ServeSettings), configurator.service(Workspace)
        self.fetcher = configurator.service(FetcherSettings)
        self.has_broker = bool(self._config.get(("broker", "url")))
        self.index = LiveIndex(self.workspace, configurator.service(SearchSettings))
        self.facets = Cached(partial(read_facets, self.workspace))
        self.status = Cached(self._gather_status)
        self.plots = {seconds: Cached(partial(self._plot, seconds)) for seconds in SPANS}
        self.broken_links = Cached(self._find_broken_links)
        self.failures = Cached(partial(top_failures, self.workspace, _MOST_CAUSES))
        self.shape = Cached(self._read_shape)
        self.responses, self.urls_added = Counter[str](), 0
        self.search_seconds = Histogram("crawlbus_search_seconds", "How long searches took.", registry=None)
        self._done, self._done_at = 0, 0.0
        self._samples: deque[tuple[float, int]] = deque(maxlen=_MOST_SAMPLES)

    def configurator(self) -> Configurator:
        """A new one for each use: filters remember what they saw, and threads cannot share one."""
        return Configurator(copy.deepcopy(self._config))

    def _gather_status(self) -> dict[str, Any]:
        status = gather_status(self.configurator())
        if frontier := status["frontier"]:
            done, now = frontier["done"] + frontier["failed"], time.time()
            if done > self._done and now - self._done_at < _LONGEST_GAP_SECONDS:
                self._samples.append((now, done - self._done))
            self._done, self._done_at = done, now
        return status

    def _plot(self, seconds: int) -> Plot:
        """The catalog has the history. Where there is only a frontier, there is what was seen of it from here."""
        now = time.time()
        fetches = recent_fetches(self.workspace, now, seconds)
        return plot_rate(list(self._samples) if fetches is None else fetches, seconds, now)

    def _find_broken_links(self) -> list[dict[str, Any]]:
        links = broken_links_in(gather_status(self.configurator()))
        urls = [link["url"] for link in links]
        holders = pages_linking_to(self.workspace, urls) if urls and has_catalog(self.workspace) else {}
        return [link | {"holders": holders.get(link["url"]) or [(link["via"], "")]} for link in links]

    def _read_shape(self) -> tuple[LinkGraph, Forest]:
        graph = read_link_graph(self.workspace) if has_catalog(self.workspace) else LinkGraph([], [], [])
        return graph, Forest(graph)
