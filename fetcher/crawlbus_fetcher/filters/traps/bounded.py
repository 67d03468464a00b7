"""Provides collections of a fixed size, for filters that see every link of a crawl."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import TypeVar

Value = TypeVar("Value")

_ADDRESS_BITS = 26  # 8 MiB
_ADDRESS_MASK = (1 << _ADDRESS_BITS) - 1


class SeenSet:
    """Remembers keys in a Bloom filter. With a million keys, it takes one new key in a thousand for seen."""

    def __init__(self) -> None:
        self._bits = bytearray(1 << (_ADDRESS_BITS - 3))

    def __contains__(self, key: str) -> bool:
        first, second = _addresses(key)
        return bool(self._bits[first >> 3] >> (first & 7) & self._bits[second >> 3] >> (second & 7) & 1)

    def add(self, key: str) -> None:
        for address in _addresses(key):
            self._bits[address >> 3] |= 1 << (address & 7)


def _addresses(key: str) -> tuple[int, int]:
    code = hash(key)
    return code & _ADDRESS_MASK, code >> _ADDRESS_BITS & _ADDRESS_MASK


class Recent(OrderedDict[Hashable, Value]):
    """Maps keys to values, and evicts the least recently written key when it is full."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self._size = size

    def put(self, key: Hashable, value: Value) -> None:
        self[key] = value
        self.move_to_end(key)
        if len(self) > self._size:
            self.popitem(last=False)
