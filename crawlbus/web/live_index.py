"""The index as a long-lived server needs it: it may not exist yet, and it may be deleted and made anew."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from crawlbus_indexer.overview import catalog_identity
from crawlbus_indexer.search import Index, Results
from crawlbus_indexer.settings import SearchSettings
from crawlbus_shared.workspace import Workspace


class LiveIndex:
    def __init__(self, workspace: Workspace, settings: SearchSettings) -> None:
        self._workspace, self._settings = workspace, settings
        self._index: Index | None = None
        self._identity: str | None = None
        # An index answers one search at a time. Those that wait here take no thread from other requests.
        self._thread = ThreadPoolExecutor(1, "search")

    async def search(self, query: str, limit: int, offset: int = 0) -> Results:
        return await asyncio.wrap_future(self._thread.submit(self._search, query, limit, offset))

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        self._drop()

    def _search(self, query: str, limit: int, offset: int) -> Results:
        if (identity := catalog_identity(self._workspace)) != self._identity:
            self._drop()
            self._index = Index(self._workspace, self._settings) if identity else None
            self._identity = identity
        return self._index.search(query, limit, offset) if self._index else Results(query, 0, False, None, [])

    def _drop(self) -> None:
        index, self._index, self._identity = self._index, None, None
        if index:
            index.close()
