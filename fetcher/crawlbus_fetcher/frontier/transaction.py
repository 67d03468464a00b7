"""Reads and saves the frontier's records within one store transaction."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import TypeVar, cast, get_args

from msgspec import DecodeError, msgpack

from crawlbus_fetcher.frontier.backends.base import DamagedFrontierError, StoreTransaction, Write
from crawlbus_fetcher.frontier.models import CRAWL_KEY, CrawlState, Entry, Host, HostName, Position, Record, host_key

R = TypeVar("R", bound=Record)

_encode = msgpack.Encoder().encode
_decoders = {kind: msgpack.Decoder(kind) for kind in get_args(Record)}


class Transaction:
    """Caches records and keeps the counts in step with them. Writes wait for `commit`, but reads see them."""

    def __init__(self, store_tx: StoreTransaction) -> None:
        self.now = store_tx.now
        self._store_tx = store_tx
        self._records: dict[str, Record | None] = {}
        self._stored: dict[str, tuple[bytes, str | None]] = {}  # value and queue, as the store has them
        self._counted: dict[str, tuple[str, bool]] = {}  # an entry's category, and whether it has a copy
        self._saved: dict[str, Position] = {}
        self._saved_in: defaultdict[str | None, set[str]] = defaultdict(set)
        self._saved_from: Counter[str | None] = Counter()

    @cached_property
    def crawl(self) -> CrawlState:
        """Returns the crawl's state, which `commit` saves by itself."""
        return self.get(CrawlState, CRAWL_KEY) or CrawlState()

    def get(self, kind: type[R], key: str) -> R | None:
        if key not in self._records:
            self.get_all(kind, [key])
        return cast("R | None", self._records[key])

    def get_all(self, kind: type[R], keys: Iterable[str]) -> list[R]:
        keys = list(keys)
        if missing := [key for key in keys if key not in self._records]:
            found = self._store_tx.get(missing)
            self._records.update(dict.fromkeys(missing))
            for key, value in found.items():
                self._load(kind, key, value)
        return [cast(R, record) for key in keys if (record := self._records[key]) is not None]

    def scan(self, kind: type[R], queue: str, limit: int, above: float = -math.inf, up_to: float = math.inf) -> list[R]:
        """Returns a queue's records with `above < rank <= up_to`, lowest rank first."""
        found: list[tuple[float, str]] = []
        for key, value in self._store_tx.scan(queue, above, up_to, limit + self._saved_from[queue]):
            if key not in self._saved:
                record = self._records.get(key) or self._load(kind, key, value)
                found.append((record.position()[1], key))
        found += [(rank, key) for key in self._saved_in[queue] if above < (rank := self._saved[key][1]) <= up_to]
        return [cast(R, self._records[key]) for _, key in sorted(found)[:limit]]

    def read_ahead(self, limits: dict[str, int]) -> None:
        """Announces scans from the start of these queues, which a store may then fetch together."""
        self._store_tx.read_ahead({queue: limit + self._saved_from[queue] for queue, limit in limits.items()})

    def host(self, name: str) -> Host:
        """Returns a host's record, and creates it if it is new."""
        if (host := self.get(Host, host_key(name))) is None:
            host = Host(name, refreshed_in=self.crawl.round)
            self.save(host)
            self.save(HostName(name, self.next_serial()))
        return host

    def next_serial(self) -> int:
        self.crawl.serial += 1
        return self.crawl.serial

    def save(self, record: Record) -> None:
        key = record.key
        if key in self._saved:
            self._saved_in[self._saved[key][0]].discard(key)
        elif key in self._stored:
            self._saved_from[self._stored[key][1]] += 1
        self._records[key] = record
        self._saved[key] = position = record.position()
        self._saved_in[position[0]].add(key)
        if isinstance(record, Entry):
            self._count(key, record)

    def commit(self) -> None:
        if "crawl" in self.__dict__:
            self.save(self.crawl)
        writes = []
        for key, (queue, rank) in self._saved.items():
            value = _encode(self._records[key])
            former_value, former_queue = self._stored.get(key, (None, None))
            if value != former_value:
                writes.append(Write(key, value, queue, rank, former_queue))
        if writes:
            self._store_tx.commit(writes)

    def _load(self, kind: type[R], key: str, value: bytes) -> R:
        try:
            record: R = _decoders[kind].decode(value)
        except (DecodeError, UnicodeDecodeError) as error:
            raise DamagedFrontierError.about("The frontier", f"a record cannot be read ({error})") from error
        self._records[key] = record
        self._stored[key] = value, record.position()[0]
        if isinstance(record, Entry):
            self._counted[key] = record.category, record.copy is not None
        return record

    def _count(self, key: str, entry: Entry) -> None:
        before, had_copy = self._counted.get(key, (None, False))
        after, has_copy = self._counted[key] = entry.category, entry.copy is not None
        if (before, had_copy) == (after, has_copy):
            return
        host = self.host(entry.host)
        for counts in (host.counts, self.crawl.counts):
            counts[after] = counts.get(after, 0) + 1
            if before is not None:
                counts[before] -= 1
                if not counts[before]:
                    del counts[before]
        host.copies += has_copy - had_copy
        if has_copy and not had_copy:
            if host.copies_round != self.crawl.round:
                host.copies_round, host.new_copies = self.crawl.round, 0
            host.new_copies += 1
        self.save(host)
