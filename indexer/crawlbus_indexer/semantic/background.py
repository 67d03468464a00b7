"""Embeds pages in a thread while a run stores them, so that searching by words never waits for the model."""

import asyncio
import logging
import threading
from collections.abc import Callable

from crawlbus_indexer.semantic.embedder import Embedder
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.progress import Progress

log = logging.getLogger(__name__)

_POLL_INTERVAL = 0.1
_BATCH_DELAY = 1  # between two looks at the catalog, each of which reads the stamp of every page


class BackgroundEmbedder:
    def __init__(self, embedder: Embedder, progress: Progress) -> None:
        self._embedder, self._progress = embedder, progress
        self._changed, self._finishing, self._stopped = threading.Event(), threading.Event(), threading.Event()
        self._is_working = False
        self._bug: Exception | None = None
        # A daemon, because a download cannot be interrupted.
        self._thread = threading.Thread(target=self._run, name="embedder", daemon=True)
        self._changed.set()
        self._thread.start()

    def notify(self) -> None:
        """Says that the catalog has changed."""
        self._changed.set()

    async def finish(self, should_stop: Callable[[], bool]) -> None:
        """Waits until every page is embedded, or until `should_stop` says so."""
        self._finishing.set()
        self._changed.set()
        while self._thread.is_alive() and not should_stop():
            await asyncio.sleep(_POLL_INTERVAL)
        if self._bug:
            raise self._bug

    async def stop(self) -> None:
        self._stopped.set()
        await self.finish(lambda: not self._is_working)

    def _run(self) -> None:
        try:
            with self._embedder as embedder:
                self._is_working = True
                while self._changed.wait() and not self._stopped.is_set():
                    self._changed.clear()
                    is_last = self._finishing.is_set()
                    embedder.catch_up(self._stopped.is_set)
                    if is_last:
                        return
                    self._finishing.wait(_BATCH_DELAY)
        except CrawlbusError as error:
            log.warning("%s", error)  # at once, since a service may run for weeks
            self._progress.failures.append(str(error))
        except Exception as error:
            log.error("Embedding has stopped, because of a bug in crawlbus: %r", error)
            self._bug = error
