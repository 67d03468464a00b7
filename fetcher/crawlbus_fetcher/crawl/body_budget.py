"""Limits the memory that downloaded bodies take together."""

import asyncio

_MAX_BYTES = 64 * 1024 * 1024


class BodyBudget:
    """Lets bodies into memory in their order of arrival.

    It cannot deadlock, because a body asks once for its whole size, and one that is larger than the budget goes alone.
    """

    def __init__(self, max_bytes: int = _MAX_BYTES) -> None:
        self._max_bytes = max_bytes
        self._sizes: dict[int, int] = {}
        self._turn = asyncio.Lock()
        self._released = asyncio.Event()

    async def reserve(self, key: int, size: int) -> None:
        """Waits until there is room for a body, which replaces any earlier one with this key."""
        self.release(key)
        async with self._turn:
            while self._sizes and sum(self._sizes.values()) + size > self._max_bytes:
                self._released.clear()
                await self._released.wait()
            self._sizes[key] = size

    def release(self, key: int) -> None:
        if self._sizes.pop(key, None) is not None:
            self._released.set()
