"""Stores a shared frontier in Redis. Transactions take turns by a lock; `redis.lua` has the server's side."""

import math
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from crawlbus_fetcher.frontier.backends.base import DataLossError, LockLostError, StoreUnavailableError, Write
from crawlbus_fetcher.frontier.backends.redis_connection import SCRIPT_NAME, RedisConnection
from crawlbus_fetcher.redis_url import RedisAddress
from crawlbus_shared.errors import CrawlbusError, NewerFormatError

FORMAT = 1

# How long a silent holder stalls the others. A client that lost its lock asks for longer, so that it gets through.
_MIN_LOCK_MS, _MAX_LOCK_MS = 2000, 8000
_LOCK_POLL_INTERVAL = 0.25  # nobody announces that a lock has expired


class RedisStore:
    shared = True

    def __init__(self, url: str, task: str) -> None:
        self._address, self._task = RedisAddress.parse(url), task
        self._connection = RedisConnection(self._address)
        self._prefix, self._client = f"crawlbus:{task}:", secrets.token_hex(8)
        self._lock_ms = _MIN_LOCK_MS
        self._transactions = 0
        self._open_token: str | None = None  # of a transaction that may still hold the lock
        self._receipt = -1  # this client's commits, or -1 while the server does not know the client
        self._revision = 0

    def check(self) -> list[str]:
        with self.transaction(write=False):
            return self._connection.warnings()

    @contextmanager
    def transaction(
        self, *, write: bool = True, durable: bool = False, expected: Sequence[str] = ()
    ) -> Iterator["_Transaction"]:
        """Opens a transaction. Whether it survives a power cut is up to the server's `appendfsync`."""
        self._abandon()
        if write:
            self._transactions += 1
            self._open_token = f"{self._client}.{self._transactions}"
        try:
            yield self._begin(expected)
        finally:
            if self._connection.is_up:
                with suppress(StoreUnavailableError):
                    self._abandon()

    def was_committed(self) -> bool:
        receipt = int(self._connection.execute(self._step("abandon", self._client)))
        self._open_token = None
        landed, self._receipt = receipt > self._receipt, max(receipt, self._receipt)
        return landed

    def clear(self) -> None:
        self._connection.execute(self._step("clear"))
        self._receipt, self._revision = -1, 0

    def close(self) -> None:
        if self._connection.is_up and self._receipt >= 0 and self._open_token is None:
            with suppress(StoreUnavailableError, CrawlbusError):
                self._connection.execute(self._step("leave", self._client))
        self._connection.close()

    def read(self, step: str, *arguments: object) -> Any:
        return self._check_lock(self._connection.execute(self._step(step, self._lock_ms, *arguments)))

    def commit(self, writes: Sequence[Write]) -> None:
        flat = [part for w in writes for part in (w.key, w.value, w.queue or "", w.rank, w.former_queue or "")]
        revision = self._connection.execute(self._step("commit", self._client, self._receipt + 1, *flat))
        self._revision = self._check_lock(revision)
        self._receipt += 1
        self._open_token, self._lock_ms = None, _MIN_LOCK_MS

    def _begin(self, keys: Sequence[str]) -> "_Transaction":
        begin = self._step("begin", self._lock_ms, self._client, FORMAT, *keys)
        answer = self._connection.execute(begin)
        while answer is None:
            # Sent together, so that the server hands the lock on in the order of waiting, with no round trip between.
            answer = self._connection.execute(("BLPOP", f"{self._prefix}turn", _LOCK_POLL_INTERVAL), begin)
        self._check_format(answer[0])
        _, revision, receipt, (seconds, microseconds), values = answer
        if self._open_token:
            self._check_history(int(revision), int(receipt))
        return _Transaction(self, int(seconds) + int(microseconds) / 1e6, dict(zip(keys, values, strict=True)))

    def _check_format(self, found: bytes) -> None:
        what = f"The frontier of task '{self._task}' in {self._address}"
        if not found.isdigit() or int(found) < FORMAT:
            raise CrawlbusError(f"{what} has an unknown format. Use another --task or another database.")
        if int(found) > FORMAT:
            raise NewerFormatError.about(what, int(found), FORMAT)

    def _check_history(self, revision: int, receipt: int) -> None:
        # The revision alone would not do: other clients may have raised it again since.
        has_lost_data = revision < self._revision or receipt < self._receipt
        self._revision, self._receipt = revision, max(receipt, 0)
        if has_lost_data:
            raise DataLossError(f"{self._address} has lost some or all of the progress of task '{self._task}'.")

    def _abandon(self) -> None:
        if self._open_token:
            self._connection.execute(self._step("abandon", self._client))
            self._open_token = None

    def _check_lock(self, answer: Any) -> Any:
        if answer is None:
            self._open_token, self._lock_ms = None, min(2 * self._lock_ms, _MAX_LOCK_MS)
            raise LockLostError(f"A transaction on {self._address} took so long that another went ahead.")
        return answer

    def _step(self, name: str, *arguments: object) -> tuple[object, ...]:
        return "EVALSHA", SCRIPT_NAME, 1, self._prefix, name, self._open_token or "", *arguments


class _Transaction:
    def __init__(self, store: RedisStore, now: float, values: dict[str, bytes | None]) -> None:
        self.now = now
        self._store, self._values = store, values
        self._prefetched: dict[str, tuple[int, list[tuple[str, bytes]]]] = {}  # by queue: the limit, and what was found

    def get(self, keys: Sequence[str]) -> dict[str, bytes]:
        if missing := [key for key in keys if key not in self._values]:
            self._values.update(zip(missing, self._store.read("get", *missing), strict=True))
        return {key: value for key in keys if (value := self._values[key]) is not None}

    def scan(self, queue: str, above: float, up_to: float, limit: int) -> list[tuple[str, bytes]]:
        if queue in self._prefetched and (above, up_to) == (-math.inf, math.inf):
            asked, found = self._prefetched[queue]
            if limit <= asked or len(found) < asked:
                return found[:limit]
        return _pairs(*self._store.read("scan", queue, above, up_to, limit)[0])

    def read_ahead(self, limits: dict[str, int]) -> None:
        if scans := [part for queue, limit in limits.items() for part in (queue, -math.inf, math.inf, limit)]:
            for (queue, limit), found in zip(limits.items(), self._store.read("scan", *scans), strict=True):
                self._prefetched[queue] = limit, _pairs(*found)

    def commit(self, writes: Sequence[Write]) -> None:
        self._store.commit(writes)


def _pairs(keys: list[bytes], values: list[bytes | None]) -> list[tuple[str, bytes]]:
    return [(key.decode(), value) for key, value in zip(keys, values, strict=True) if value is not None]
