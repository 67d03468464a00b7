"""Buffers deliveries until they are read."""

import contextlib
import os
import tempfile
from collections import deque
from typing import IO

from crawlbus_shared.amqp.connection import Delivery

MAX_MEMORY_BYTES = 32 * 1024 * 1024


class DeliveryBuffer:
    """A queue that overflows to a temporary file, since the broker limits deliveries by number, not size."""

    def __init__(self) -> None:
        self._entries: deque[tuple[int, bool, bytes | slice]] = deque()  # a slice is a body's place in the file
        self._in_memory = 0
        self._file: IO[bytes] | None = None
        self._on_disk = 0

    def __len__(self) -> int:
        return len(self._entries)

    def put(self, delivery: Delivery) -> None:
        if self._in_memory + len(delivery.body) > MAX_MEMORY_BYTES:
            with contextlib.suppress(OSError):  # if the disk is full, it stays in memory
                self._entries.append((delivery.tag, delivery.is_repeat, self._write_to_disk(delivery.body)))
                return
        self._entries.append((delivery.tag, delivery.is_repeat, delivery.body))
        self._in_memory += len(delivery.body)

    def take(self) -> Delivery:
        tag, is_repeat, body = self._entries.popleft()
        if isinstance(body, slice):
            return Delivery(tag, self._read_from_disk(body), is_repeat=is_repeat)
        self._in_memory -= len(body)
        return Delivery(tag, body, is_repeat=is_repeat)

    def clear(self) -> None:
        self._entries.clear()
        self._in_memory = self._on_disk = 0
        if self._file:
            self._file.close()
            self._file = None

    def _write_to_disk(self, body: bytes) -> slice:
        self._file = self._file or tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        start = self._file.seek(0, os.SEEK_END)
        if self._file.write(body) < len(body):
            raise OSError("the disk is full")
        self._on_disk += 1
        return slice(start, start + len(body))

    def _read_from_disk(self, place: slice) -> bytes:
        assert self._file
        body = os.pread(self._file.fileno(), place.stop - place.start, place.start)
        self._on_disk -= 1
        if not self._on_disk:
            self._file.truncate(0)
        return body
