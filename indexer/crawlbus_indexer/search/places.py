"""Decides which waiting search starts next."""

import asyncio
from collections import deque
from collections.abc import Callable

_MAX_OVERTAKES = 7  # in a row, or a steady stream of new searches would starve the oldest


class Places:
    """A semaphore that serves the oldest waiter first, but mostly the newest while `is_congested`.

    A new search is likely to be quick, so it should not wait behind a burst of slow ones.
    """

    def __init__(self, count: int, is_congested: Callable[[], bool]) -> None:
        self._free, self._is_congested = count, is_congested
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._overtakes = 0

    @property
    def has_waiters(self) -> bool:
        return not all(turn.cancelled() for turn in self._waiting)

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
        is_newest_first = self._is_congested() and self._overtakes < _MAX_OVERTAKES
        while self._waiting:
            turn = self._waiting.pop() if is_newest_first else self._waiting.popleft()
            if not turn.cancelled():
                self._overtakes = self._overtakes + 1 if is_newest_first else 0
                turn.set_result(None)
                return
        self._free += 1
