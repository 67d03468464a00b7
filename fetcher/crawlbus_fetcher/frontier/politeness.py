"""Computes the delays between requests to a host."""

from crawlbus_fetcher.frontier.leases import HostDelay
from crawlbus_fetcher.sites import SiteSettings

_MIN_DEFAULT_DELAY = 0.25
_MAX_BACKOFF = 60

OVERLOADED = frozenset({429, 503})
MAX_RETRY_AFTER = 600  # a host that asks for more is left for the next run


def backoff(failures: int) -> float:
    """Returns the seconds to wait after this many failures in a row."""
    return float(min(2 ** min(failures, 10), _MAX_BACKOFF))


def host_delay(site: SiteSettings, response_seconds: float, crawl_delay: float | None) -> HostDelay:
    """Returns the delay after a request: the configured or adaptive one, and at least robots.txt's Crawl-delay."""
    seconds = max(2 * response_seconds, _MIN_DEFAULT_DELAY) if site.delay is None else site.delay
    return HostDelay(max(seconds, crawl_delay or 0), one_at_a_time=bool(crawl_delay))
