"""Runs blocking reads in a thread, a bounded distance ahead of the event loop."""

import asyncio
import threading
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from typing import Generic, TypeVar

_LINGER_SECONDS = 0.05  # for a batch to fill, since each costs its storages a commit

Element = TypeVar("Element")


class ReadAhead(Generic[Element]):
    """Buffers a generator from a daemon thread, which is never joined, so that an idle pipe cannot delay a stop."""

    def __init__(
        self, elements: Generator[Element], capacity: int, weigh: Callable[[Element], int] = lambda _: 1
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._changed = asyncio.Event()
        self._not_full = threading.Condition()
        self._ready: list[Element] = []
        self._weight, self._capacity = 0, capacity
        self._ended = self._closed = False
        self._error: Exception | None = None
        threading.Thread(target=self._fill, args=(elements, weigh), daemon=True).start()

    async def wait(self) -> None:
        """Wait for an element or the end. If the generator failed, raise its error once the buffer is empty."""
        await self._wait_until(lambda: bool(self._ready))
        if self._error and not self._ready:
            raise self._error

    async def take(self) -> list[Element]:
        """Return the buffered elements, or an empty list at the end. Cancelling it loses nothing."""
        await self.wait()
        with suppress(TimeoutError):
            async with asyncio.timeout(_LINGER_SECONDS):
                await self._wait_until(lambda: self._weight >= self._capacity)
        with self._not_full:
            taken, self._ready, self._weight = self._ready, [], 0
            self._not_full.notify()
        return taken

    def close(self) -> None:
        with self._not_full:
            self._closed = True
            self._not_full.notify()

    async def _wait_until(self, condition: Callable[[], bool]) -> None:
        while not (condition() or self._ended):
            await self._changed.wait()
            self._changed.clear()

    def _fill(self, elements: Generator[Element], weigh: Callable[[Element], int]) -> None:
        try:
            with closing(elements):
                for element in elements:
                    if not self._put(element, weigh(element)):
                        break
        except Exception as error:  # wait() raises it in the event loop
            self._error = error
        with self._not_full:
            self._ended = True
            self._notify_loop()

    def _put(self, element: Element, weight: int) -> bool:
        with self._not_full:
            self._ready.append(element)
            self._weight += weight
            if len(self._ready) == 1 or self._weight >= self._capacity:
                self._notify_loop()
            while self._weight >= self._capacity and not self._closed:
                self._not_full.wait()
            return not self._closed

    def _notify_loop(self) -> None:
        if not (self._closed or self._loop.is_closed()):
            self._loop.call_soon_threadsafe(self._changed.set)
