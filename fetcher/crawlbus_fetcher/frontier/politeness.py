"""How long to leave a host alone."""

from crawlbus_fetcher.hosts import Hosts
from crawlbus_fetcher.settings import FetcherSettings

_LEAST_DEFAULT_DELAY = 0.25
_LONGEST_BACKOFF = 60

OVERLOADED = frozenset({429, 503})
MAX_RETRY_AFTER = 600  # a host that asks for more is left for the next run


def backoff(failures: int) -> float:
    return float(min(2 ** min(failures, 10), _LONGEST_BACKOFF))


class Politeness:
    def __init__(self, settings: FetcherSettings, hosts: Hosts) -> None:
        self._settings, self._hosts = settings, hosts

    def slots(self, host: str) -> int:
        return self._hosts.get(host).per_host or self._settings.per_host

    def delay(self, host: str, response_seconds: float, crawl_delay: float | None) -> float:
        delay = self._hosts.get(host).delay
        if delay is None:
            delay = self._settings.delay
        if delay is None:
            delay = max(2 * response_seconds, _LEAST_DEFAULT_DELAY)
        return max(delay, crawl_delay or 0)
