"""The service through which the crawler reaches its store."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from msgspec import Struct

from crawlbus_fetcher.frontier import leases, rounds
from crawlbus_fetcher.frontier.backends.base import Store, Transaction
from crawlbus_fetcher.frontier.backends.sqlite import SqliteStore
from crawlbus_fetcher.frontier.models import CRAWL_KEY, Entry, Host, Policy
from crawlbus_fetcher.frontier.prefetch import KEYS_READ_BY
from crawlbus_fetcher.frontier.transaction import Ledger
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_shared.progress import Progress
from crawlbus_shared.workspace import Workspace

if TYPE_CHECKING:
    from crawlbus_fetcher.frontier.remote import Remote

P = ParamSpec("P")
T = TypeVar("T")

_ENTRIES_AT_ONCE = 250


def file_of(workspace: Workspace) -> Path:
    return workspace.folder / "frontier.sqlite"


def open_store(workspace: Workspace, settings: FetcherSettings) -> Store:
    if settings.frontier in ("memory", "sqlite"):
        return SqliteStore(None if settings.frontier == "memory" else file_of(workspace))
    from crawlbus_fetcher.frontier.backends.redis import RedisStore

    return RedisStore(settings.frontier, workspace.task)


class Call(Struct, frozen=True):
    rule: Callable[..., Any]
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    durable: bool
    answer: "asyncio.Future[Any]"

    def apply(self, ledger: Ledger) -> Any:
        return self.rule(ledger, *self.arguments, **self.keywords)


def transaction_for(store: Store, calls: Sequence[Call]) -> AbstractContextManager[Transaction]:
    expected = {CRAWL_KEY}
    for call in calls:
        if call.rule in KEYS_READ_BY and not call.keywords:
            expected.update(KEYS_READ_BY[call.rule](*call.arguments))
    return store.transaction(durable=any(call.durable for call in calls), expected=[*expected])


class Frontier:
    """Applies rules. All that are waiting share one transaction, so the busier the crawl, the less each costs."""

    def __init__(self, workspace: Workspace, settings: FetcherSettings, progress: Progress) -> None:
        self._workspace, self._settings, self._progress = workspace, settings, progress
        self._resources = ExitStack()
        self._calls: list[Call] = []
        self._remote: Remote | None = None
        self._worker: asyncio.Task[None] | None = None

    async def open(self) -> None:
        with ExitStack() as resources:
            if self._settings.frontier == "sqlite":
                resources.enter_context(self._workspace.lock("frontier"))
            self._store = open_store(self._workspace, self._settings)
            resources.callback(self._store.close)
            if self._store.shared:
                from crawlbus_fetcher.frontier.remote import Remote

                self._remote = Remote(self._store, self._progress)
                await self._remote.open()
            self._resources = resources.pop_all()

    async def close(self) -> None:
        if self._worker is not None:
            self._worker.cancel()
            await asyncio.wait([self._worker])
        self._resources.close()

    @property
    def shared(self) -> bool:
        return self._store.shared

    @property
    def rewinds(self) -> int:
        """How often the store has come back without commits that this fetcher saw."""
        return self._remote.rewinds if self._remote else 0

    async def apply(self, rule: Callable[Concatenate[Ledger, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        answer: T = await self._submit(rule, args, kwargs, durable=False)
        return answer

    async def apply_durably(self, rule: Callable[Concatenate[Ledger, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """For what cannot be found again by crawling, such as seeds that their source is about to forget."""
        answer: T = await self._submit(rule, args, kwargs, durable=True)
        return answer

    async def recover(self, policy: Policy) -> None:
        """Takes back the leases of an earlier run at once, where no other fetcher can be holding them."""
        if not self.shared:
            while await self.apply(leases.expire, policy, math.inf):
                pass
            await self.apply(rounds.take_over)

    async def hosts(self) -> AsyncIterator[Host]:
        above = -math.inf
        while found := await self.apply(rounds.some_hosts, above):
            above, hosts = found
            for host in hosts:
                yield host

    async def scan(self, lane: str) -> AsyncIterator[list[Entry]]:
        above = -math.inf
        while entries := await self.apply(Ledger.scan, Entry, lane, _ENTRIES_AT_ONCE, above):
            above = entries[-1].serial
            yield entries

    async def sweep(self, lane: str, change: Callable[[Ledger, Entry], None]) -> None:
        """Applies a change to every entry of a lane that is ranked by serial, in short transactions."""

        def change_some(ledger: Ledger, above: float) -> float | None:
            entries = ledger.scan(Entry, lane, _ENTRIES_AT_ONCE, above)
            for entry in entries:
                change(ledger, entry)
            return entries[-1].serial if len(entries) == _ENTRIES_AT_ONCE else None

        above: float | None = -math.inf
        while above is not None:
            above = await self.apply(change_some, above)

    def _submit(
        self, rule: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any], durable: bool
    ) -> "asyncio.Future[Any]":
        call = Call(rule, arguments, keywords, durable, asyncio.get_running_loop().create_future())
        self._calls.append(call)
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return call.answer

    async def _work(self) -> None:
        while calls := [call for call in self._calls if not call.answer.cancelled()]:
            self._calls = []
            try:
                # SQLite runs on the loop: in a thread, each of its many short statements would queue for the GIL.
                answers = await self._remote.transact(calls) if self._remote else self._transact(calls)
            except Exception as error:
                for call in calls:
                    if not call.answer.done():
                        call.answer.set_exception(error)
            else:
                for call, answer in zip(calls, answers, strict=True):
                    if not call.answer.done():
                        call.answer.set_result(answer)

    def _transact(self, calls: list[Call]) -> list[Any]:
        with transaction_for(self._store, calls) as transaction:
            ledger = Ledger(transaction)
            answers = [call.apply(ledger) for call in calls]
            ledger.commit()
        return answers
