"""Runs the search service for a long-lived server."""

import asyncio
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from crawlbus_indexer.catalog.catalog import has_catalog
from crawlbus_indexer.search.request import SearchRequest
from crawlbus_indexer.search.results import Results
from crawlbus_indexer.search.service import SearchService
from crawlbus_indexer.settings import SearchSettings
from crawlbus_shared.workspace import Workspace


class LiveIndex:
    """Searches without blocking the event loop, and finds nothing while the task has no index yet."""

    def __init__(self, workspace: Workspace, settings: SearchSettings) -> None:
        self._workspace, self._settings = workspace, settings
        self._service: SearchService | None = None
        # The service answers one search at a time. Those that wait here take no thread from other requests.
        self._thread = ThreadPoolExecutor(1, "search")

    async def search(
        self,
        query: str,
        limit: int,
        offset: int = 0,
        filters: Mapping[str, str] | None = None,
        match: str = "auto",
        all_versions: bool = False,
    ) -> Results:
        request = SearchRequest(query, limit, offset, filters or {}, match, all_versions)
        return await asyncio.wrap_future(self._thread.submit(self._search, request))

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        if self._service:
            self._service.close()

    def _search(self, request: SearchRequest) -> Results:
        if not has_catalog(self._workspace):
            return Results(request.query, 0, False, None, [])
        self._service = self._service or SearchService(self._workspace, self._settings)
        return self._service.search(request)
