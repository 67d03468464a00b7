"""Provides the Python API for searching a task's index."""

import os
from pathlib import Path
from typing import Self

from crawlbus_indexer.search.reading import Document
from crawlbus_indexer.search.request import MAX_LIMIT, SearchRequest
from crawlbus_indexer.search.results import Hit, Results
from crawlbus_indexer.search.service import SearchService
from crawlbus_indexer.settings import SearchSettings
from crawlbus_shared.workspace import Workspace

__all__ = ["MAX_LIMIT", "Document", "Hit", "Index", "Results", "open_index"]


class Index:
    """Searches an open index. Threads may share it, and each search sees the pages that were indexed before it."""

    def __init__(self, workspace: Workspace, settings: SearchSettings | None = None) -> None:
        self._service = SearchService(workspace, settings or SearchSettings())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._service.close()

    def search(
        self, query: str, limit: int = 10, offset: int = 0, *, match: str = "auto", all_versions: bool = False
    ) -> Results:
        """Returns up to `limit` hits, after skipping `offset`. Any text is a valid query.

        With `match="all"` every word must match, even in a question, and there are no partial matches.
        With `all_versions`, each version of a page is a hit of its own.
        """
        return self._service.search(SearchRequest(query, limit, offset, match=match, all_versions=all_versions))

    def read(self, url: str) -> Document | None:
        """Returns the stored text of an indexed page, or None. A URL with a section's anchor gives that section."""
        return self._service.read(url)


def open_index(
    data: str | os.PathLike[str] = "crawlbus-data",
    task: str = "default",
    *,
    synonyms: list[list[str]] | None = None,
    weights: dict[str, float] | None = None,
) -> Index:
    """Opens the index of a task in a data folder. The keyword arguments are the keys of `[search]`."""
    return Index(Workspace(Path(data), task), SearchSettings(synonyms or [], weights or {}))
