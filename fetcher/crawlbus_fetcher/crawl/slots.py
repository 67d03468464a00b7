"""Shares the requests in flight among hosts, so that slow ones cannot crowd out the others."""

import resource
import time
from collections import Counter

from crawlbus_fetcher.frontier.leases import SlowHosts

_SLOW_SECONDS = 3
_MAX_SLOW_REQUESTS = 512
_MAX_SLOW_HOSTS = 50_000


class Slots:
    """Counts requests against `concurrency`, once for the slow hosts and once for all the others.

    A host is slow from the moment that a request has taken too long, until a request to it ends in good time.
    """

    def __init__(self, concurrency: int) -> None:
        self._concurrency = concurrency
        self._requests: dict[int, tuple[str, float]] = {}  # host and start, oldest first
        self._per_host: Counter[str] = Counter()
        self._slow: set[str] = set()
        open_files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._max_slow = _MAX_SLOW_REQUESTS if open_files < 0 else min(_MAX_SLOW_REQUESTS, open_files // 4)

    def __contains__(self, key: int) -> bool:
        return key in self._requests

    def take(self, key: int, host: str) -> None:
        self._requests[key] = host, time.monotonic()
        self._per_host[host] += 1

    def release(self, key: int) -> None:
        if key not in self._requests:
            return
        host, started = self._requests.pop(key)
        self._per_host[host] -= 1
        if not self._per_host[host]:
            del self._per_host[host]
        if time.monotonic() - started > _SLOW_SECONDS:
            self._slow.add(host)
        else:
            self._slow.discard(host)

    def free(self) -> tuple[int, SlowHosts]:
        """Returns how many more requests may go to ordinary hosts, and how many to the slow ones."""
        if len(self._slow) > _MAX_SLOW_HOSTS:
            self._slow.clear()
        before = time.monotonic() - _SLOW_SECONDS
        for host, started in self._requests.values():
            if started > before:
                break
            self._slow.add(host)
        slow = sum(self._per_host[host] for host in self._per_host.keys() & self._slow)
        # A host shows itself slow only once it has a request, so their number can pass `concurrency`.
        extra = min(slow, self._max_slow)
        free = max(self._concurrency + extra - len(self._requests), 0)
        return free, SlowHosts(self._slow, max(self._concurrency - slow, 0))
