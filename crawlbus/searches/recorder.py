"""Counts a server's searches, and writes them to the log in the background, so that no search waits for the disk."""

import asyncio
import logging
import unicodedata
from collections import Counter
from contextlib import suppress

from crawlbus.output import one_line
from crawlbus.searches.store import Outcome, Search, add_searches, forget_old_searches, today
from crawlbus_indexer.search.results import Results
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.passwords import mask_passwords
from crawlbus_shared.workspace import Workspace

log = logging.getLogger(__name__)

_FORGET_INTERVAL = 3600
_MAX_PENDING = 20_000  # reached only while the log cannot be written


class SearchRecorder:
    def __init__(self, workspace: Workspace, is_enabled: bool) -> None:
        self._workspace, self._is_enabled = workspace, is_enabled
        self._pending, self._has_work, self._lock = Counter[Search](), asyncio.Event(), asyncio.Lock()
        self._is_stopping = False
        self.problem: str | None = None  # why the last write failed

    def count(self, query: str, results: Results) -> None:
        if self._is_enabled and (query := _normalize(query)):
            if len(self._pending) < _MAX_PENDING:
                self._pending[Search(today(), query, _outcome_of(results))] += 1
            self._has_work.set()

    async def run(self) -> None:
        """Writes until `stop`. Old searches are forgotten also while nobody searches, or the log is switched off."""
        while not self._is_stopping:
            self._has_work.clear()
            await self.flush()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._has_work.wait(), _FORGET_INTERVAL)
        await self.flush()

    def stop(self) -> None:
        self._is_stopping = True
        self._has_work.set()

    async def flush(self) -> None:
        """Writes the pending counts. After a failure, they are kept for the next attempt."""
        async with self._lock:
            counts, self._pending = self._pending, Counter()
            try:
                if counts:
                    await asyncio.to_thread(add_searches, self._workspace, counts)
                else:
                    await asyncio.to_thread(forget_old_searches, self._workspace)
            except (CrawlbusError, OSError) as error:
                self._pending.update(counts)
                if self.problem != (problem := f"The search log cannot be written. {error}"):
                    log.warning("%s", problem)
                self.problem = problem
            else:
                self.problem = None


def _normalize(query: str) -> str:
    text = one_line(mask_passwords(query)).encode(errors="replace").decode()
    return " ".join(unicodedata.normalize("NFC", text).lower().split())


def _outcome_of(results: Results) -> Outcome:
    if not results.total:
        return "no_hits"
    return "partial" if results.partial and not results.question else "hits"
