"""Answers search requests for the command, the Python API and the web front end."""

import threading

from crawlbus_indexer.catalog.catalog import Catalog
from crawlbus_indexer.catalog.readers import Groups
from crawlbus_indexer.indexing import generations
from crawlbus_indexer.indexing.errors import DamagedIndexError
from crawlbus_indexer.indexing.generations import Generation
from crawlbus_indexer.search.masking import mask_results
from crawlbus_indexer.search.reading import Document, read_document
from crawlbus_indexer.search.request import SearchRequest
from crawlbus_indexer.search.results import Results
from crawlbus_indexer.search.searcher import Searcher
from crawlbus_indexer.settings import SearchSettings
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.workspace import Workspace


class SearchService:
    """Searches a task's current index, and follows it through commits and rebuilds. Threads may share it."""

    def __init__(self, workspace: Workspace, settings: SearchSettings) -> None:
        self._workspace, self._settings = workspace, settings
        Catalog(workspace).close()  # fails early when the task has no index
        self._searcher: Searcher | None = None
        self._lock = threading.Lock()
        self._is_closed = False

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._drop_searcher()

    def search(self, request: SearchRequest) -> Results:
        with self._lock:
            if self._is_closed:
                raise ValueError("the index is closed")
            return mask_results(self._search(request))

    def read(self, url: str, groups: Groups = None) -> Document | None:
        if self._is_closed:
            raise ValueError("the index is closed")
        with Catalog(self._workspace) as catalog:
            return read_document(catalog, url, groups)

    def _search(self, request: SearchRequest) -> Results:
        while generation := generations.current_generation(self._workspace):
            try:
                with generation.translate_errors(self._workspace):
                    return self._searcher_for(generation).search(request)
            except CrawlbusError:
                self._drop_searcher()
                if generation == generations.current_generation(self._workspace):  # or a rebuild has just replaced it
                    raise
        self._drop_searcher()
        with Catalog(self._workspace) as catalog:
            if catalog.documents() and not generations.current_generation(self._workspace):
                raise DamagedIndexError(self._workspace, "its manifest is missing")
        return Results(request.query, 0, False, None, [])  # the first run is only now making it

    def _searcher_for(self, generation: Generation) -> Searcher:
        if self._searcher is None or self._searcher.generation != generation:
            self._drop_searcher()
            self._searcher = Searcher(self._workspace, generation, self._settings)
        return self._searcher

    def _drop_searcher(self) -> None:
        searcher, self._searcher = self._searcher, None
        if searcher:
            searcher.close()
