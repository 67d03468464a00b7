"""Searching a task's index from Python."""

import os
import threading
from pathlib import Path
from typing import Self

from crawlbus_indexer.catalog.catalog import Catalog
from crawlbus_indexer.catalog.models import encodable
from crawlbus_indexer.indexing import generations
from crawlbus_indexer.indexing.generations import DamagedIndexError, Generation
from crawlbus_indexer.search.results import Hit, Results
from crawlbus_indexer.search.searcher import Searcher
from crawlbus_indexer.settings import SearchSettings
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.workspace import Workspace

__all__ = ["Hit", "Index", "Results", "open_index"]

MAX_LIMIT = 10_000


class Index:
    """An open index. Threads may share it, and each search sees the pages that were indexed before it."""

    def __init__(self, workspace: Workspace, settings: SearchSettings | None = None) -> None:
        self._workspace, self._settings = workspace, settings or SearchSettings()
        Catalog(workspace).close()  # says so now, when there is no index
        self._searcher: Searcher | None = None
        self._lock = threading.Lock()
        self._is_closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._drop_searcher()

    def search(self, query: str, limit: int = 10, offset: int = 0) -> Results:
        """Any text is a valid query."""
        if not 0 <= limit <= MAX_LIMIT or offset < 0:
            raise ValueError(f"limit must be from 0 to {MAX_LIMIT:,}, and offset at least 0")
        with self._lock:
            if self._is_closed:
                raise ValueError("the index is closed")
            return self._search(encodable(query), limit, offset)

    def _search(self, query: str, limit: int, offset: int) -> Results:
        while generation := generations.current_generation(self._workspace):
            try:
                with generations.translating_errors(self._workspace):
                    return self._searcher_for(generation).search(query, limit, offset)
            except CrawlbusError:
                self._drop_searcher()
                if generation == generations.current_generation(self._workspace):  # or a rebuild has just replaced it
                    raise
        self._drop_searcher()
        with Catalog(self._workspace) as catalog:
            if catalog.documents() and not generations.current_generation(self._workspace):
                raise DamagedIndexError(self._workspace, "its manifest is missing")
        return Results(query, 0, False, None, [])  # the first run is only now making it

    def _searcher_for(self, generation: Generation) -> Searcher:
        if generation.format < generations.FORMAT:
            raise CrawlbusError("This index was made by an earlier release. Run `crawlbus reindex` to renew it.")
        if self._searcher is None or self._searcher.generation != generation:
            self._drop_searcher()
            self._searcher = Searcher(self._workspace, generation, self._settings)
        return self._searcher

    def _drop_searcher(self) -> None:
        searcher, self._searcher = self._searcher, None
        if searcher:
            searcher.close()


def open_index(
    data: str | os.PathLike[str] = "crawlbus-data",
    task: str = "default",
    *,
    synonyms: list[list[str]] | None = None,
    weights: dict[str, float] | None = None,
) -> Index:
    """Opens the index of a task in a data folder. The keyword arguments are the keys of `[search]`."""
    return Index(Workspace(Path(data), task), SearchSettings(synonyms or [], weights or {}))
