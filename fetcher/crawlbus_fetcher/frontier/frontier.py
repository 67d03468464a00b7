"""Gives the crawler asynchronous access to the frontier's store."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from msgspec import Struct

from crawlbus_fetcher.frontier import leases, rounds
from crawlbus_fetcher.frontier.backends.base import (
    DataLossError,
    LockLostError,
    SharedStore,
    Store,
    StoreTransaction,
    StoreUnavailableError,
)
from crawlbus_fetcher.frontier.backends.sqlite import SqliteStore
from crawlbus_fetcher.frontier.models import CRAWL_KEY, Entry, FrontierConfig, Host
from crawlbus_fetcher.frontier.prefetch import KEYS_READ_BY
from crawlbus_fetcher.frontier.transaction import Transaction
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.progress import Progress
from crawlbus_shared.workspace import Workspace

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

_BATCH_SIZE = 250
_GATHERING_TURNS = 3  # of the event loop, which httpcore takes to finish a response that has arrived
_MIN_RETRY_DELAY, _MAX_RETRY_DELAY = 0.1, 2.0
_OPEN_TIMEOUT = 10  # a server that never answered is more likely misnamed than restarting


def sqlite_path(workspace: Workspace) -> Path:
    return workspace.folder / "frontier.sqlite"


def open_store(workspace: Workspace, settings: FetcherSettings) -> Store:
    if settings.frontier in ("memory", "sqlite"):
        return SqliteStore(None if settings.frontier == "memory" else sqlite_path(workspace))
    from crawlbus_fetcher.frontier.backends.redis import RedisStore

    return RedisStore(settings.frontier, workspace.task)


class PendingCall(Struct, frozen=True):
    """Holds an operation that waits for the next transaction."""

    operation: Callable[..., Any]
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    durable: bool
    future: "asyncio.Future[Any]"

    def apply(self, tx: Transaction) -> Any:
        return self.operation(tx, *self.arguments, **self.keywords)


def _begin(store: Store, calls: Sequence[PendingCall]) -> AbstractContextManager[StoreTransaction]:
    """Opens a store transaction that prefetches the keys which these calls will read."""
    expected = {CRAWL_KEY}
    for call in calls:
        if call.operation in KEYS_READ_BY and not call.keywords:
            expected.update(KEYS_READ_BY[call.operation](*call.arguments))
    return store.transaction(durable=any(call.durable for call in calls), expected=[*expected])


class Frontier:
    """Applies operations to the store. All that are waiting share one transaction, so a busy crawl pays less."""

    def __init__(self, workspace: Workspace, settings: FetcherSettings, progress: Progress) -> None:
        self._workspace, self._settings, self._progress = workspace, settings, progress
        self._resources = ExitStack()
        self._calls: list[PendingCall] = []
        self._shared_runner: SharedStoreRunner | None = None
        self._worker: asyncio.Task[None] | None = None
        self.linger = 0.0  # seconds for which a transaction waits for more operations to share it

    async def open(self) -> None:
        with ExitStack() as resources:
            if self._settings.frontier == "sqlite":
                resources.enter_context(self._workspace.lock("frontier"))
            self._store = self.connect()
            resources.callback(self._store.close)
            if self._store.shared:
                self._shared_runner = SharedStoreRunner(self._store, self._progress)
                await self._shared_runner.open()
            self._resources = resources.pop_all()

    def open_on(self, store: Store) -> None:
        """Works on an unshared store that the caller has opened, in place of the task's own."""
        self._store = store

    def connect(self) -> Store:
        """Opens a connection to the store, which the caller closes."""
        return open_store(self._workspace, self._settings)

    async def close(self) -> None:
        if self._worker is not None:
            self._worker.cancel()
            await asyncio.wait([self._worker])
        self._resources.close()

    @property
    def shared(self) -> bool:
        return self._store.shared

    @property
    def data_losses(self) -> int:
        """Counts how often the store has come back without commits that this fetcher saw."""
        return self._shared_runner.data_losses if self._shared_runner else 0

    async def apply(self, operation: Callable[Concatenate[Transaction, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Calls `operation(tx, *args, **kwargs)`, and returns its value once the transaction is committed."""
        return await self._submit(operation, args, kwargs, durable=False)

    async def apply_durably(
        self, operation: Callable[Concatenate[Transaction, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Works like `apply`, but survives a power cut. Use it for what crawling cannot find again, such as seeds."""
        return await self._submit(operation, args, kwargs, durable=True)

    async def recover(self, config: FrontierConfig) -> None:
        """Takes back the leases of an earlier run at once, where no other fetcher can be holding them."""
        if not self.shared:
            while await self.apply(leases.expire, config, math.inf):
                pass
            await self.apply(rounds.clear_claims)

    async def hosts(self) -> AsyncIterator[Host]:
        above = -math.inf
        while found := await self.apply(rounds.next_hosts, above):
            above, hosts = found
            for host in hosts:
                yield host

    async def scan(self, queue: str) -> AsyncIterator[list[Entry]]:
        """Yields the entries of a queue whose ranks all differ, in batches."""
        above = -math.inf
        while entries := await self.apply(Transaction.scan, Entry, queue, _BATCH_SIZE, above):
            above = entries[-1].position()[1]
            yield entries

    async def update_each(self, queue: str, change: Callable[[Transaction, Entry], None]) -> None:
        """Applies a change to every entry of a queue that is ranked by serial, in short transactions."""

        def change_some(tx: Transaction, above: float) -> float | None:
            entries = tx.scan(Entry, queue, _BATCH_SIZE, above)
            for entry in entries:
                change(tx, entry)
            return entries[-1].serial if len(entries) == _BATCH_SIZE else None

        above: float | None = -math.inf
        while above is not None:
            above = await self.apply(change_some, above)

    def _submit(
        self, operation: Callable[..., T], arguments: tuple[Any, ...], keywords: dict[str, Any], durable: bool
    ) -> asyncio.Future[T]:
        call = PendingCall(operation, arguments, keywords, durable, asyncio.get_running_loop().create_future())
        self._calls.append(call)
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._run_calls())
        return call.future

    async def _run_calls(self) -> None:
        await asyncio.sleep(self.linger)
        for _ in range(_GATHERING_TURNS):
            await asyncio.sleep(0)
        while calls := [call for call in self._calls if not call.future.cancelled()]:
            self._calls = []
            try:
                # SQLite runs on the loop: in a thread, each of its many short statements would queue for the GIL.
                values = await self._shared_runner.transact(calls) if self._shared_runner else self._transact(calls)
            except Exception as error:  # raised again in every caller
                for call in calls:
                    if not call.future.done():
                        call.future.set_exception(error)
            else:
                for call, value in zip(calls, values, strict=True):
                    if not call.future.done():
                        call.future.set_result(value)

    def _transact(self, calls: list[PendingCall]) -> list[Any]:
        with _begin(self._store, calls) as store_tx:
            tx = Transaction(store_tx)
            values = [call.apply(tx) for call in calls]
            tx.commit()
        return values


class SharedStoreRunner:
    """Runs each transaction on a shared store exactly once, retrying through network failures."""

    def __init__(self, store: Store, progress: Progress) -> None:
        self._store, self._progress = cast(SharedStore, store), progress
        self._in_doubt: list[Any] | None = None  # the return values of a transaction whose commit failed
        self.data_losses = 0

    async def open(self) -> None:
        for warning in await self._retry(self._store.check, time.monotonic() + _OPEN_TIMEOUT):
            log.warning("%s", warning)

    async def transact(self, calls: Sequence[PendingCall]) -> list[Any]:
        self._in_doubt = None
        return await self._retry(lambda: self._attempt(calls))

    def _attempt(self, calls: Sequence[PendingCall]) -> list[Any]:
        if self._in_doubt is not None and self._store.was_committed():
            return self._in_doubt
        self._in_doubt = None
        with _begin(self._store, calls) as store_tx:
            tx = Transaction(store_tx)
            values = self._in_doubt = [call.apply(tx) for call in calls]
            tx.commit()
        return values

    async def _retry(self, attempt: Callable[[], list[Any]], deadline: float | None = None) -> list[Any]:
        delay = _MIN_RETRY_DELAY
        while True:
            try:
                values = await asyncio.to_thread(attempt)
            except LockLostError as error:
                log.debug("%s", error)
            except DataLossError as error:
                log.warning("%s What is missing is crawled again, from the seeds of the running fetchers.", error)
                self.data_losses += 1
            except StoreUnavailableError as error:
                if deadline is not None and time.monotonic() > deadline:
                    raise CrawlbusError(str(error)) from None
                if "frontier" not in self._progress.waiting:
                    log.warning("%s Trying again.", error)
                self._progress.waiting["frontier"] = str(error)
                await asyncio.sleep(delay)
                delay = min(2 * delay, _MAX_RETRY_DELAY)
            else:
                if self._progress.waiting.pop("frontier", None):
                    log.info("The frontier answers again.")
                return values
