"""Reads and writes Whoosh's ordered hash file, which maps each term of a segment to the offset of its postings.

Whoosh's own writer keeps some 150 bytes for each term and makes ten calls to add one. This one keeps 20.
"""

import os
import pickle
import struct
import sys
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import BinaryIO
from zlib import crc32

_HEADER = b"HSH3\1" + bytes(8)  # hash function 1 is CRC-32
_BUCKETS = 256
_LENGTHS = struct.Struct("!ii")
_SLOT = struct.Struct("!Iq")  # a hash and the place of its entry, which is 0 in an empty slot
_BUCKET = struct.Struct("!qi")  # the place of its slots, and their number
_INT, _OFFSET = struct.Struct("!i"), struct.Struct("!q")


def write_table(path: Path, entries: Iterable[tuple[bytes, bytes]], extras: Mapping[str, object]) -> None:
    """Writes a table of entries, which must come in order."""
    offsets, hashes = array("q"), array("I")
    buckets = [array("q") for _ in range(_BUCKETS)]
    with path.open("wb") as file:
        offset = file.write(_HEADER)
        for number, (key, value) in enumerate(entries):
            hashes.append(code := crc32(key))
            buckets[code % _BUCKETS].append(number)
            offsets.append(offset)
            offset += file.write(_LENGTHS.pack(len(key), len(value)) + key + value)
        file.write(b"".join([_write_bucket(file, numbers, hashes, offsets) for numbers in buckets]))
        size = file.write(pickle.dumps({**extras, "indextype": "q", "indexlen": len(offsets)}, 2))
        if sys.byteorder == "little":
            offsets.byteswap()
        size += file.write(offsets)
        file.write(_INT.pack(size))


def _write_bucket(file: BinaryIO, numbers: "array[int]", hashes: "array[int]", offsets: "array[int]") -> bytes:
    empty, count = bytes(_SLOT.size), 2 * len(numbers)
    slots = [empty] * count
    for number in numbers:
        slot = hashes[number] // _BUCKETS % count
        while slots[slot] is not empty:
            slot = (slot + 1) % count
        slots[slot] = _SLOT.pack(hashes[number], offsets[number])
    bucket = _BUCKET.pack(file.tell(), count)
    file.write(b"".join(slots))
    return bucket


class TermTable:
    def __init__(self, path: Path) -> None:
        self._path, self._file = path, path.open("rb", buffering=0)
        end = os.fstat(self._file.fileno()).st_size - _INT.size
        (extras,) = _INT.unpack(self._read(end, _INT.size))
        size = _BUCKETS * _BUCKET.size
        self._buckets = self._read(end - extras - size, size)
        self._count = sum(slots for _, slots in _BUCKET.iter_unpack(self._buckets)) // 2
        self._offsets_start = end - self._count * _OFFSET.size

    def get(self, key: bytes) -> bytes | None:
        code = crc32(key)
        start, count = _BUCKET.unpack_from(self._buckets, code % _BUCKETS * _BUCKET.size)
        for slot in range(code // _BUCKETS, code // _BUCKETS + count):
            found, offset = _SLOT.unpack(self._read(start + slot % count * _SLOT.size, _SLOT.size))
            if not offset:
                break
            if found == code:
                key_size, value_size = _LENGTHS.unpack(self._read(offset, _LENGTHS.size))
                entry = self._read(offset + _LENGTHS.size, key_size + value_size)
                if entry[:key_size] == key:
                    return entry[key_size:]
        return None

    def has_prefix(self, prefix: bytes) -> bool:
        """Tells whether any key starts with these bytes."""
        number = bisect_left(range(self._count), prefix, key=self._key)
        return number < self._count and self._key(number).startswith(prefix)

    def entries(self) -> Iterator[tuple[bytes, bytes]]:
        with self._path.open("rb") as file:
            file.seek(len(_HEADER))
            for _ in range(self._count):
                key_size, value_size = _LENGTHS.unpack(file.read(_LENGTHS.size))
                yield file.read(key_size), file.read(value_size)

    def close(self) -> None:
        self._file.close()

    def _key(self, number: int) -> bytes:
        (offset,) = _OFFSET.unpack(self._read(self._offsets_start + number * _OFFSET.size, _OFFSET.size))
        key_size, _ = _LENGTHS.unpack(self._read(offset, _LENGTHS.size))
        return self._read(offset + _LENGTHS.size, key_size)

    def _read(self, offset: int, size: int) -> bytes:
        return os.pread(self._file.fileno(), size, offset)
