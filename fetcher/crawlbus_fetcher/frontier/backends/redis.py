"""The frontier that several fetchers share. Transactions take turns by a lock; `redis.lua` has the server's side."""

import math
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from crawlbus_fetcher.frontier.backends.base import OvertakenError, RewoundError, StoreUnavailableError, Write
from crawlbus_fetcher.frontier.backends.redis_connection import SCRIPT_NAME, RedisLink
from crawlbus_fetcher.frontier.backends.redis_url import RedisAddress
from crawlbus_shared.errors import CrawlbusError, NewerFormatError

FORMAT = 1

# How long a silent holder stalls the others. A client that was overtaken asks for longer, so that it gets through.
_LEAST_LOCK_MS, _MOST_LOCK_MS = 2000, 8000
_TURN_SECONDS = 0.25  # nobody announces that a lock has expired


class RedisStore:
    shared = True

    def __init__(self, url: str, task: str) -> None:
        self._address, self._task = RedisAddress.parse(url), task
        self._link = RedisLink(self._address)
        self._prefix, self._client = f"crawlbus:{task}:", secrets.token_hex(8)
        self._lock_ms = _LEAST_LOCK_MS
        self._transactions = 0
        self._open_token: str | None = None  # of a transaction that may still hold the lock
        self._receipt = -1  # this client's commits, or -1 while the server does not know the client
        self._revision = 0

    def check(self) -> list[str]:
        with self.transaction(write=False):
            return self._link.warnings()

    @contextmanager
    def transaction(
        self, *, write: bool = True, durable: bool = False, expected: Sequence[str] = ()
    ) -> Iterator["_Transaction"]:
        """What outlasts a power cut is up to the server's `appendfsync`."""
        self._abandon()
        if write:
            self._transactions += 1
            self._open_token = f"{self._client}.{self._transactions}"
        try:
            yield self._begin(expected)
        finally:
            if self._link.is_up:
                with suppress(StoreUnavailableError):
                    self._abandon()

    def has_landed(self) -> bool:
        receipt = int(self._link.ask(self._step("abandon", self._client)))
        self._open_token = None
        landed, self._receipt = receipt > self._receipt, max(receipt, self._receipt)
        return landed

    def clear(self) -> None:
        self._link.ask(self._step("clear"))
        self._receipt, self._revision = -1, 0

    def close(self) -> None:
        if self._link.is_up and self._receipt >= 0 and self._open_token is None:
            with suppress(StoreUnavailableError, CrawlbusError):
                self._link.ask(self._step("leave", self._client))
        self._link.close()

    def read(self, step: str, *arguments: object) -> Any:
        return self._unless_overtaken(self._link.ask(self._step(step, self._lock_ms, *arguments)))

    def commit(self, writes: Sequence[Write]) -> None:
        flat = [part for w in writes for part in (w.key, w.value, w.lane or "", w.rank, w.former_lane or "")]
        revision = self._link.ask(self._step("commit", self._client, self._receipt + 1, *flat))
        self._revision = self._unless_overtaken(revision)
        self._receipt += 1
        self._open_token, self._lock_ms = None, _LEAST_LOCK_MS

    def _begin(self, keys: Sequence[str]) -> "_Transaction":
        begin = self._step("begin", self._lock_ms, self._client, FORMAT, *keys)
        answer = self._link.ask(begin)
        while answer is None:
            # Sent together, so that the server hands the lock on in the order of waiting, with no round trip between.
            answer = self._link.ask(("BLPOP", f"{self._prefix}turn", _TURN_SECONDS), begin)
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
        rewound = revision < self._revision or receipt < self._receipt
        self._revision, self._receipt = revision, max(receipt, 0)
        if rewound:
            raise RewoundError(f"{self._address} has lost some or all of the progress of task '{self._task}'.")

    def _abandon(self) -> None:
        if self._open_token:
            self._link.ask(self._step("abandon", self._client))
            self._open_token = None

    def _unless_overtaken(self, answer: Any) -> Any:
        if answer is None:
            self._open_token, self._lock_ms = None, min(2 * self._lock_ms, _MOST_LOCK_MS)
            raise OvertakenError(f"A transaction on {self._address} took so long that another went ahead.")
        return answer

    def _step(self, name: str, *arguments: object) -> tuple[object, ...]:
        return "EVALSHA", SCRIPT_NAME, 1, self._prefix, name, self._open_token or "", *arguments


class _Transaction:
    def __init__(self, store: RedisStore, now: float, values: dict[str, bytes | None]) -> None:
        self.now = now
        self._store, self._values = store, values
        self._heads: dict[str, tuple[int, list[tuple[str, bytes]]]] = {}  # by lane: the limit, and what was found

    def get(self, keys: Sequence[str]) -> dict[str, bytes]:
        if missing := [key for key in keys if key not in self._values]:
            self._values.update(zip(missing, self._store.read("get", *missing), strict=True))
        return {key: value for key in keys if (value := self._values[key]) is not None}

    def scan(self, lane: str, above: float, up_to: float, limit: int) -> list[tuple[str, bytes]]:
        if lane in self._heads and (above, up_to) == (-math.inf, math.inf):
            asked, found = self._heads[lane]
            if limit <= asked or len(found) < asked:
                return found[:limit]
        return _pairs(*self._store.read("scan", lane, above, up_to, limit)[0])

    def read_ahead(self, limits: dict[str, int]) -> None:
        if scans := [part for lane, limit in limits.items() for part in (lane, -math.inf, math.inf, limit)]:
            for (lane, limit), found in zip(limits.items(), self._store.read("scan", *scans), strict=True):
                self._heads[lane] = limit, _pairs(*found)

    def commit(self, writes: Sequence[Write]) -> None:
        self._store.commit(writes)


def _pairs(keys: list[bytes], values: list[bytes | None]) -> list[tuple[str, bytes]]:
    return [(key.decode(), value) for key, value in zip(keys, values, strict=True) if value is not None]
