"""Notices that a storage has lost pages which the frontier counts as stored, as a restored catalog has.

A storage that can tell has a `checkpoint`, a string for what it holds now, which is kept with each acknowledged batch.
Its `async has_kept(checkpoint)` says whether it still holds all of that, and is first called with "".
"""

from collections.abc import Sequence
from typing import Any

from crawlbus_fetcher.frontier import notes, rounds
from crawlbus_fetcher.frontier.frontier import Frontier
from crawlbus_fetcher.frontier.transaction import Transaction
from crawlbus_shared.pipeline import Storage


class Checkpoints:
    """Keeps and checks the checkpoints of a run's storages."""

    def __init__(self, frontier: Frontier, storages: Sequence[Storage]) -> None:
        self._frontier = frontier
        able: list[Any] = [storage for storage in storages if hasattr(type(storage), "has_kept")]
        # Fetchers that share a frontier may each have a catalog. For a single one, a new catalog is a loss.
        self._storages = {
            f"checkpoint {storage.identity if frontier.shared else type(storage).__name__}": storage for storage in able
        }

    def save(self, tx: Transaction) -> None:
        for name, storage in self._storages.items():
            if storage.checkpoint:
                notes.save(tx, name, storage.checkpoint)

    async def check(self, before_refresh: bool = False) -> list[str]:
        """Starts a new generation if a storage has lost pages. Returns a sentence for each storage that has."""
        losses = []
        for name, storage in self._storages.items():
            checkpoint = await self._frontier.apply(notes.load, name, str) or ""
            if before_refresh and checkpoint and hasattr(storage, "accept_resend_requests"):
                await storage.accept_resend_requests(checkpoint)
            if not await storage.has_kept(checkpoint):
                await self._frontier.apply_durably(_start_generation, name, checkpoint)
                losses.append(storage.loss_description)
        return losses


def _start_generation(tx: Transaction, name: str, checkpoint: str) -> None:
    if notes.load(tx, name, str) == checkpoint:  # otherwise another fetcher was quicker
        notes.save(tx, name, "")
        tx.crawl.generation += 1
        rounds.restart(tx)
