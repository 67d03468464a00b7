"""Measures how long each host has left requests without a sign of life."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from crawlbus_fetcher.downloader.response import DownloadError


@dataclass(slots=True)
class _Wait:
    since: float  # the last sign of life, or else the first request that got none
    requests: int = 0  # in flight

    def restart(self) -> None:
        self.since = time.monotonic()


class SilenceTracker:
    """Follows the requests in flight. A silence goes on through timeouts and retries, until the host sends data."""

    def __init__(self) -> None:
        self._waits: dict[str, _Wait] = {}

    @contextmanager
    def request(self, host: str) -> Iterator[Callable[[], None]]:
        """Follows one request, and gives it a function to call whenever data arrives."""
        if (wait := self._waits.get(host)) is None:
            wait = self._waits[host] = _Wait(time.monotonic())
        wait.requests += 1
        is_answered = True
        try:
            yield wait.restart
        except DownloadError as error:
            is_answered = error.kind not in ("unreachable", "interrupted")
            raise
        finally:
            wait.requests -= 1
            if is_answered:
                wait.restart()
                self.forget(host)

    def forget(self, host: str) -> None:
        """Ends a host's silence, unless a request is in flight."""
        if (wait := self._waits.get(host)) and not wait.requests:
            del self._waits[host]

    def silent_for(self, min_seconds: float) -> dict[str, float]:
        """Returns the hosts that have been silent for at least this long, with the seconds of each."""
        now = time.monotonic()
        return {host: now - wait.since for host, wait in self._waits.items() if now - wait.since >= min_seconds}
