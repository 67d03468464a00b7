"""Provides a set of a fixed size, for filters that see every link of a crawl."""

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
