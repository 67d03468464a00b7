"""Decides which waiting search starts next."""

import asyncio
from collections import deque
from collections.abc import Callable


class Places:
    """A semaphore that serves the oldest waiter first, but the newest while `is_congested`.

    A new search is likely to be quick, so it should not wait behind a burst of slow ones.
    """

    def __init__(self, count: int, is_congested: Callable[[], bool]) -> None:
        self._free, self._is_congested = count, is_congested
        self._waiting: deque[asyncio.Future[None]] = deque()

    async def acquire(self) -> None:
        if self._free:
            self._free -= 1
            return
        self._waiting.append(turn := asyncio.get_running_loop().create_future())
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():  # its turn had just come
                self.release()
            raise

    def release(self) -> None:
        while self._waiting:
            turn = self._waiting.pop() if self._is_congested() else self._waiting.popleft()
            if not turn.cancelled():
                turn.set_result(None)
                return
        self._free += 1
