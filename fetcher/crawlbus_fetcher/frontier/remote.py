"""Runs transactions on a shared store, each exactly once, however the network behaves."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from typing import Any, cast

from crawlbus_fetcher.frontier.backends.base import (
    OvertakenError,
    RewoundError,
    SharedStore,
    Store,
    StoreUnavailableError,
)
from crawlbus_fetcher.frontier.frontier import Call, transaction_for
from crawlbus_fetcher.frontier.transaction import Ledger
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.progress import Progress

log = logging.getLogger(__name__)

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 2.0
_OPENING_SECONDS = 10  # a server that never answered is more likely misnamed than restarting


class Remote:
    def __init__(self, store: Store, progress: Progress) -> None:
        self._store, self._progress = cast(SharedStore, store), progress
        self._in_doubt: list[Any] | None = None  # the answers of a transaction whose commit failed
        self.rewinds = 0

    async def open(self) -> None:
        for warning in await self._patiently(self._store.check, time.monotonic() + _OPENING_SECONDS):
            log.warning("%s", warning)

    async def transact(self, calls: Sequence[Call]) -> list[Any]:
        self._in_doubt = None
        return await self._patiently(lambda: self._try(calls))

    def _try(self, calls: Sequence[Call]) -> list[Any]:
        if self._in_doubt is not None and self._store.has_landed():
            return self._in_doubt
        self._in_doubt = None
        with transaction_for(self._store, calls) as transaction:
            ledger = Ledger(transaction)
            answers = self._in_doubt = [call.apply(ledger) for call in calls]
            ledger.commit()
        return answers

    async def _patiently(self, attempt: Callable[[], list[Any]], deadline: float | None = None) -> list[Any]:
        pause = _FIRST_PAUSE
        while True:
            try:
                answers = await asyncio.to_thread(attempt)
            except OvertakenError as error:
                log.debug("%s", error)
            except RewoundError as error:
                log.warning("%s What is missing is crawled again, from the seeds of the running fetchers.", error)
                self.rewinds += 1
            except StoreUnavailableError as error:
                if deadline is not None and time.monotonic() > deadline:
                    raise CrawlbusError(str(error)) from None
                if "frontier" not in self._progress.waiting:
                    log.warning("%s Trying again.", error)
                self._progress.waiting["frontier"] = str(error)
                await asyncio.sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE)
            else:
                if self._progress.waiting.pop("frontier", None):
                    log.info("The frontier answers again.")
                return answers
