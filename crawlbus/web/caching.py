"""Caches results that are costly to compute, for all clients."""

import asyncio
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from starlette.concurrency import run_in_threadpool

T = TypeVar("T")

_MIN_TTL = 1.0
_TTL_PER_CPU_SECOND = 10  # so that watching a large crawl takes no more than a tenth of a core


class Cached(Generic[T]):
    """Computes a value in a thread, and keeps it for a time that grows with its cost."""

    def __init__(self, compute: Callable[[], T]) -> None:
        self._compute, self._lock, self._expires_at = compute, asyncio.Lock(), 0.0

    async def get(self) -> T:
        async with self._lock:
            if time.monotonic() >= self._expires_at:
                await run_in_threadpool(self._refresh)
            return self._value

    def invalidate(self) -> None:
        self._expires_at = 0

    def _refresh(self) -> None:
        started = time.thread_time()
        self._value = self._compute()
        cost = time.thread_time() - started
        self._expires_at = time.monotonic() + max(_MIN_TTL, _TTL_PER_CPU_SECOND * cost)
