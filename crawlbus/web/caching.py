"""Answers that are costly to gather, shared among all clients."""

import asyncio
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from starlette.concurrency import run_in_threadpool

T = TypeVar("T")

_SHORTEST_SECONDS = 1.0
_REST_PER_CPU_SECOND = 10  # so that watching a large crawl takes no more than a tenth of a core


class Cached(Generic[T]):
    def __init__(self, gather: Callable[[], T]) -> None:
        self._gather, self._turn, self._good_until = gather, asyncio.Lock(), 0.0

    async def get(self) -> T:
        async with self._turn:
            if time.monotonic() >= self._good_until:
                await run_in_threadpool(self._renew)
            return self._value

    def forget(self) -> None:
        self._good_until = 0

    def _renew(self) -> None:
        started = time.thread_time()
        self._value = self._gather()
        cost = time.thread_time() - started
        self._good_until = time.monotonic() + max(_SHORTEST_SECONDS, _REST_PER_CPU_SECOND * cost)
