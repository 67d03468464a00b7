"""Lets an indexer behind a broker ask the fetcher for every page again, which the fetcher cannot know it needs."""

import hashlib
import logging
from collections.abc import Sequence
from contextlib import suppress

from crawlbus_indexer.storage import IndexStorage
from crawlbus_shared.amqp.reports import AmqpSource
from crawlbus_shared.files import write_atomically
from crawlbus_shared.pipeline import Batch, NamedFilter
from crawlbus_shared.progress import Progress
from crawlbus_shared.workspace import Workspace

log = logging.getLogger(__name__)

_FILE = "checkpoint"


def mark_restored(workspace: Workspace) -> None:
    """Makes the next run ask for a resend, even if the catalog is empty."""
    write_atomically(workspace.folder / _FILE, b"restored\n")


class ResendingSource:
    """Wraps the queue of an index, and asks for a resend if the catalog has lost pages or the filters have changed.

    The catalog's last checkpoint is kept in a file beside it, which restoring the catalog does not turn back.
    """

    def __init__(
        self,
        queue: AmqpSource,
        index: IndexStorage,
        filters: Sequence[NamedFilter],
        workspace: Workspace,
        progress: Progress,
    ) -> None:
        self._progress = progress
        self._queue, self._index, self._path = queue, index, workspace.folder / _FILE
        self._filters = hashlib.sha256(repr([named.identity for named in filters]).encode()).hexdigest()[:12]
        self._saved: str | None = None

    async def read(self) -> Batch | None:
        if self._saved is None:
            await self._check()
        return await self._queue.read()

    async def acknowledge(self) -> None:
        if self._index.checkpoint not in ("", self._saved):
            self._save(self._index.checkpoint)
        await self._queue.acknowledge()

    async def _check(self) -> None:
        filters, checkpoint = "", ""
        with suppress(FileNotFoundError):
            filters, _, checkpoint = self._path.read_text(errors="replace").partition("\n")
        if not filters:  # the folder is new, restored, or from an earlier release
            is_current = not self._progress.documents
        else:
            is_current = filters == self._filters and await self._has_kept(checkpoint)
        if not is_current:
            await self._queue.request_resend()
            log.warning(
                "The catalog or its filters have changed since the last run, so the next refresh sends every page."
            )
        self._save(checkpoint if is_current else "")

    async def _has_kept(self, checkpoint: str) -> bool:
        try:
            return await self._index.has_kept(checkpoint)
        except ValueError:  # the file is damaged
            return False

    def _save(self, checkpoint: str) -> None:
        write_atomically(self._path, f"{self._filters}\n{checkpoint}".encode())
        self._saved = checkpoint
