"""Caches results that are costly to compute, for all clients."""

import asyncio
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from starlette.concurrency import run_in_threadpool

T = TypeVar("T")

_MIN_TTL = 1.0
_TTL_PER_CPU_SECOND = 10  # so that watching a large crawl takes no more than a tenth of a core
_MIN_COST_TO_LAG = 0.2  # CPU seconds; a quicker result is worth the wait
_MAX_LAG = 600


class Cached(Generic[T]):
    """Computes a value in a thread, and keeps it for a time that grows with its cost.

    With `may_lag`, callers get a costly value for some minutes longer, while the next one is computed.
    """

    def __init__(self, compute: Callable[[], T], *, may_lag: bool = False) -> None:
        self._compute, self._may_lag, self._lock = compute, may_lag, asyncio.Lock()
        self._expires_at = self._usable_until = 0.0
        self._renewal: asyncio.Task[None] | None = None

    async def get(self) -> T:
        if (now := time.monotonic()) >= self._usable_until:
            await self._renew()
        elif now >= self._expires_at and self._renewal is None:
            self._renewal = asyncio.create_task(self._renew())
            self._renewal.add_done_callback(self._end_renewal)
        return self._value

    def invalidate(self) -> None:
        self._expires_at = self._usable_until = 0

    async def _renew(self) -> None:
        async with self._lock:
            if time.monotonic() >= self._expires_at:
                await run_in_threadpool(self._refresh)

    def _end_renewal(self, renewal: "asyncio.Task[None]") -> None:
        self._renewal = None
        if not renewal.cancelled() and renewal.exception():
            self.invalidate()  # so that the next caller meets the error

    def _refresh(self) -> None:
        started = time.thread_time()
        self._value = self._compute()
        cost = time.thread_time() - started
        self._expires_at = time.monotonic() + max(_MIN_TTL, _TTL_PER_CPU_SECOND * cost)
        self._usable_until = self._expires_at + (_MAX_LAG if self._may_lag and cost >= _MIN_COST_TO_LAG else 0)
