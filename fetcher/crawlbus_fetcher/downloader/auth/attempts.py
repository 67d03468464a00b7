"""Makes sure that a wrong password is tried once, however many requests, hosts, rounds and fetchers need it."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from uuid import uuid4

from crawlbus_fetcher.downloader.auth.errors import RefusedError
from crawlbus_fetcher.frontier import sign_ins
from crawlbus_fetcher.frontier.frontier import Frontier
from crawlbus_shared.errors import CrawlbusError

_POLL_INTERVAL = 0.1
_RELEASE_TIMEOUT = 2
_NO_RETRY = "So that the account is not locked, there is no further try until you stop every fetcher and start again"


class Attempts:
    """Takes the tries of each account one at a time, and remembers a refusal for as long as the process runs."""

    def __init__(self, frontier: Frontier | None) -> None:
        self._shared = frontier if frontier and frontier.shared else None
        self._fetcher = uuid4().hex
        self._started = time.monotonic() - time.process_time()  # the process is at least as old as its CPU time
        self._locks = defaultdict[str, asyncio.Lock](asyncio.Lock)
        self._refusals: dict[str, str] = {}
        self._claimed: set[str] = set()
        self._heartbeat: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def turn(self, username: str, server: str) -> AsyncIterator[None]:
        """Waits for the account's turn at the server that checks it. A RefusedError in the block ends all tries."""
        account = f"{username} at {server}"
        async with self._locks[account]:
            if refusal := self._refusals.get(account) or await self._claim(account):
                self._refusals[account] = refusal
                raise RefusedError(refusal)
            try:
                yield
            except RefusedError as error:
                refusal = self._refusals[account] = f"{error.detail}. {_NO_RETRY}"
                if self._shared:
                    await self._shared.apply(sign_ins.refuse, account, self._fetcher, refusal)
                raise RefusedError(refusal) from None
            finally:
                if not refusal:
                    await self._release([account])

    async def close(self) -> None:
        if self._heartbeat:
            self._heartbeat.cancel()
        await self._release(list(self._claimed))

    async def _claim(self, account: str) -> str:
        """Waits until no other fetcher is trying the account. Returns the refusal that one of them met, if any."""
        while self._shared:
            held = await self._shared.apply(sign_ins.claim, account, self._fetcher, time.monotonic() - self._started)
            if held.refusal:
                return held.refusal
            if held.fetcher == self._fetcher:
                self._claimed.add(account)
                self._heartbeat = self._heartbeat or asyncio.create_task(self._extend_claims(self._shared))
                break
            await asyncio.sleep(_POLL_INTERVAL)
        return ""

    async def _extend_claims(self, frontier: Frontier) -> None:
        while True:
            await asyncio.sleep(sign_ins.CLAIM_SECONDS / 4)
            if self._claimed:
                await frontier.apply(sign_ins.extend, list(self._claimed), self._fetcher, sign_ins.CLAIM_SECONDS)

    async def _release(self, accounts: list[str]) -> None:
        self._claimed.difference_update(accounts)
        if self._shared and accounts:
            with suppress(TimeoutError, CrawlbusError):  # claims also expire by themselves
                async with asyncio.timeout(_RELEASE_TIMEOUT):
                    await self._shared.apply(sign_ins.extend, accounts, self._fetcher, 0)
