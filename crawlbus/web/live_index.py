"""The index as a long-lived server needs it: it need not exist yet, and it does not hold up the event loop."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from crawlbus_indexer.catalog.catalog import has_catalog
from crawlbus_indexer.search.index import Index, Results
from crawlbus_indexer.settings import SearchSettings
from crawlbus_shared.workspace import Workspace


class LiveIndex:
    def __init__(self, workspace: Workspace, settings: SearchSettings) -> None:
        self._workspace, self._settings = workspace, settings
        self._index: Index | None = None
        # An index answers one search at a time. Those that wait here take no thread from other requests.
        self._thread = ThreadPoolExecutor(1, "search")

    async def search(self, query: str, limit: int, offset: int = 0) -> Results:
        return await asyncio.wrap_future(self._thread.submit(self._search, query, limit, offset))

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        if self._index:
            self._index.close()

    def _search(self, query: str, limit: int, offset: int) -> Results:
        if not has_catalog(self._workspace):
            return Results(query, 0, False, None, [])
        self._index = self._index or Index(self._workspace, self._settings)
        return self._index.search(query, limit, offset)
