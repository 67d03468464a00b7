"""Runs blocking reads in a thread, a bounded distance ahead of the event loop."""

import asyncio
import threading
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from typing import Generic, TypeVar

_LINGER_SECONDS = 0.05  # for a batch to fill, since each costs its storages a commit

Element = TypeVar("Element")


class ReadAhead(Generic[Element]):
    """The thread is a daemon and is never joined, so that a silent pipe cannot hold up a stop."""

    def __init__(
        self, elements: Generator[Element], capacity: int, weigh: Callable[[Element], int] = lambda _: 1
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._news = asyncio.Event()
        self._room = threading.Condition()
        self._ready: list[Element] = []
        self._weight, self._capacity = 0, capacity
        self._ended = self._closed = False
        self._error: Exception | None = None
        threading.Thread(target=self._fill, args=(elements, weigh), daemon=True).start()

    async def wait(self) -> None:
        """Returns when there is something to take, or the end. Raises what the generator raised, in its turn."""
        await self._until(lambda: bool(self._ready))
        if self._error and not self._ready:
            raise self._error

    async def take(self) -> list[Element]:
        """All that is ready, which is nothing only at the end. Cancelling it loses nothing."""
        await self.wait()
        with suppress(TimeoutError):
            async with asyncio.timeout(_LINGER_SECONDS):
                await self._until(lambda: self._weight >= self._capacity)
        with self._room:
            taken, self._ready, self._weight = self._ready, [], 0
            self._room.notify()
        return taken

    def close(self) -> None:
        with self._room:
            self._closed = True
            self._room.notify()

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not (condition() or self._ended):
            await self._news.wait()
            self._news.clear()

    def _fill(self, elements: Generator[Element], weigh: Callable[[Element], int]) -> None:
        try:
            with closing(elements):
                for element in elements:
                    if not self._put(element, weigh(element)):
                        break
        except Exception as error:
            self._error = error
        with self._room:
            self._ended = True
            self._wake()

    def _put(self, element: Element, weight: int) -> bool:
        with self._room:
            self._ready.append(element)
            self._weight += weight
            if len(self._ready) == 1 or self._weight >= self._capacity:
                self._wake()
            while self._weight >= self._capacity and not self._closed:
                self._room.wait()
            return not self._closed

    def _wake(self) -> None:
        if not (self._closed or self._loop.is_closed()):
            self._loop.call_soon_threadsafe(self._news.set)
