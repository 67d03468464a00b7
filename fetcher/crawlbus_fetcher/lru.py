"""Provides a dictionary of a fixed size, for what is kept about each host or link of a crawl."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import TypeVar

Value = TypeVar("Value")


class LruDict(OrderedDict[Hashable, Value]):
    """Maps keys to values, and evicts the key that was least recently `put` when it is full."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self._size = size

    def put(self, key: Hashable, value: Value) -> Value:
        self[key] = value
        self.move_to_end(key)
        if len(self) > self._size:
            self.popitem(last=False)
        return value
