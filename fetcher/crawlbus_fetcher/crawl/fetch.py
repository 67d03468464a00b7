"""One lease, from the checks before its request to its result."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TypeAlias

from crawlbus_fetcher.crawl.responses import Reader, conclude, unchanged
from crawlbus_fetcher.crawl.sitemaps import SitemapDiscovery
from crawlbus_fetcher.downloader.http import Http
from crawlbus_fetcher.downloader.response import Download, DownloadError
from crawlbus_fetcher.filters.chain import FilterChain
from crawlbus_fetcher.filters.scope import Scope
from crawlbus_fetcher.frontier.enqueue import refusal_outcome
from crawlbus_fetcher.frontier.leases import HostDelay
from crawlbus_fetcher.frontier.models import Copy, Entry, Outcome, Policy
from crawlbus_fetcher.frontier.politeness import MAX_RETRY_AFTER, OVERLOADED, Politeness, backoff
from crawlbus_fetcher.frontier.results import Result
from crawlbus_fetcher.parsers.mime import size_limit
from crawlbus_fetcher.robots.cache import HostAllowed, HostBlocked, RobotsCache
from crawlbus_fetcher.robots.parser import RobotsRules
from crawlbus_fetcher.settings import FetcherSettings, Limits
from crawlbus_shared.pipeline import Drop
from crawlbus_shared.settings import Origins
from crawlbus_shared.urls import absolute, normalize

_PASSING = frozenset({408, 425, 429, *range(500, 600)}) - {501, 505}
_LONGEST_WAIT_IN_SLOT = 2.0
_MOST_RESPELLINGS = 2

# Called when a request has ended, with what the host is owed and the size of the body.
OnResponse: TypeAlias = Callable[[HostDelay, int], Awaitable[None]]


@dataclass(frozen=True)
class Retry:
    seconds: float
    counts: bool = True  # as one of the URL's tries
    rest: HostDelay = HostDelay()  # noqa: RUF009


@dataclass
class Visitor:
    settings: FetcherSettings
    limits: Limits
    policy: Policy
    politeness: Politeness
    http: Http
    scope: Scope
    screen: FilterChain
    gate: RobotsCache
    discovery: SitemapDiscovery
    reader: Reader
    keep_responses: bool
    origins: Origins = field(default_factory=Origins)

    async def visit(self, lease: Entry, on_response: OnResponse) -> Result | Retry:
        if decided := await self._without_request(lease):
            return decided
        await self.scope.prepare([lease.url])
        named = self.scope.is_named(lease.host)
        robots = await self.gate.enter(lease.url, named)
        if isinstance(robots, HostBlocked):
            if robots.retry_in is None:
                return conclude(lease, self.policy, "failed", robots.cause)
            return Retry(0, counts=False, rest=HostDelay(robots.retry_in, False, trouble=robots.cause))
        if later := await self._after_robots(lease, robots):
            return later
        if not robots.rules.allows(lease.url):
            return self._refuse(lease, Drop("robots.txt disallows it", "robots"))
        if copy := self._trusted_copy(lease):
            is_dated = lease.lastmod is not None and lease.listed_in == lease.round
            if is_dated and (lease.lastmod or 0) <= copy.verified_at:
                return unchanged(lease, None)
        return await self._request(lease, robots.rules, named, on_response)

    async def _without_request(self, lease: Entry) -> Result | None:
        if lease.sitemap:
            passed_over = lease.outcome or Outcome("depth", "sitemaps are not read at depth 0")
            return None if self.discovery.enabled else Result(passed_over)
        if drop := await self.screen.refusal_of(lease):
            return self._refuse(lease, drop)
        if not self.policy.too_deep(lease.depth):
            return None
        if lease.outcome is not None and lease.copy is not None:
            return Result(lease.outcome)  # a shallower run leaves deeper pages as they are
        return self._refuse(lease, Drop(self.policy.depth_detail(lease.depth), "depth"))

    def _refuse(self, lease: Entry, drop: Drop) -> Result:
        outcome, before = refusal_outcome(lease, drop, self.policy, time.time()), lease.outcome
        if before and (before.reason, before.detail, before.audience) == (drop.reason, drop.detail, outcome.audience):
            return Result(before)
        return Result(outcome, None if lease.sitemap else outcome.as_report(lease))

    async def _after_robots(self, lease: Entry, robots: HostAllowed) -> Retry | None:
        """Looks for sitemaps, and pauses, since the request for robots.txt was one like any other."""
        if robots.fetched_here:
            await self.discovery.from_robots(lease, robots.rules)
        if robots.waited is None:
            return None
        rest = self._rest(lease, robots.waited, robots.rules.crawl_delay)
        if not rest.seconds:
            return None
        # Once the cache is full, the rules may be pushed out of it before the URL's next turn.
        if robots.fetched_here and (rest.seconds <= _LONGEST_WAIT_IN_SLOT or self.gate.is_full):
            await asyncio.sleep(rest.seconds)
            return None
        return Retry(0, counts=False, rest=rest)

    def _trusted_copy(self, lease: Entry) -> Copy | None:
        """The copy that this run's storages are known to hold."""
        before = lease.outcome
        return before.copy if before and (before.reason, before.audience) == ("indexed", self.policy.audience) else None

    async def _request(self, lease: Entry, rules: RobotsRules, named: bool, on_response: OnResponse) -> Result | Retry:
        conditions, asked_at = _conditions(self._trusted_copy(lease)), time.time()
        try:
            download, rest = await self._download(lease, rules, named, conditions)
        except DownloadError as error:
            # The time until a failure says nothing of the server's load.
            await on_response(self._rest(lease, 0, rules.crawl_delay), 0)
            return self._after_error(lease, error, asked_at)
        may_retry = download.status in _PASSING and self._has_tries_left(lease)
        await on_response(self._heed(lease, download, rest, may_retry), len(download.body))
        if may_retry:
            return Retry(backoff(lease.attempts))
        if download.status == 304 and conditions:
            result = unchanged(lease, asked_at)
        else:
            result = await self.reader.read(lease, download, asked_at)
        if lease.seed and result.outcome.reason == "indexed":
            await self.discovery.beside_seed(lease)
        if result.report is not None:
            result.report.status, result.report.fetched_at = download.status, asked_at
            if self.keep_responses and download.status != 304:
                result.report.response = download.to_response()
        return result

    async def _download(
        self, lease: Entry, rules: RobotsRules, named: bool, conditions: dict[str, str]
    ) -> tuple[Download, HostDelay]:
        """A server may insist on its own spelling of a URL, or on a session in it. The frontier knows only ours."""
        asked = [lease.url]
        while True:
            started = time.monotonic()
            download = await self.http.get(
                asked[-1], limit=lambda kind: self._size_limit(lease, kind), allow_private=named, headers=conditions
            )
            rest = self._rest(lease, time.monotonic() - started, rules.crawl_delay)
            may_go_on = download.is_redirect and len(asked) <= min(_MOST_RESPELLINGS, self.limits.redirects)
            target = absolute(download.location or "", asked[-1]) if may_go_on else None
            is_loop = target in asked and not (lease.sitemap and download.set_cookie)  # a page is queued again instead
            if target is None or is_loop or normalize(target) != lease.url or not rules.allows(target):
                return download, rest
            asked.append(target)
            await asyncio.sleep(rest.seconds)

    def _after_error(self, lease: Entry, error: DownloadError, asked_at: float) -> Result | Retry:
        if error.kind == "unreachable":
            self.gate.note_silence(lease.url)
        if error.kind in ("unreachable", "interrupted") and self._has_tries_left(lease):
            return Retry(backoff(lease.attempts))
        if error.kind == "too-large":
            key = "limits.page_bytes" if error.limit == self.limits.page_bytes else "limits.document_bytes"
            rule = f"{key}, {self.origins.of(key)}".removesuffix(", default")
            result = conclude(lease, self.policy, "too-large", f"{error.detail} ({rule})")
        else:
            result = conclude(lease, self.policy, "failed", error.detail)
        if result.report is not None:
            result.report.fetched_at = asked_at
        return result

    def _heed(self, lease: Entry, download: Download, rest: HostDelay, will_retry: bool) -> HostDelay:
        """Lengthens the host's rest if the answer asks for that."""
        asked = download.retry_after or 0
        if download.status not in OVERLOADED and not (asked and download.status in _PASSING):
            self.gate.note_answer(lease.url)
            return rest
        if lease.sitemap and not asked:
            return rest
        self.gate.note_overload(lease.url, download.status, asked)
        if asked > MAX_RETRY_AFTER:
            return rest
        seconds = max(rest.seconds, asked, backoff(lease.attempts if will_retry else 0))
        return HostDelay(seconds, rest.one_at_a_time, overloaded=True, trouble=f"it answered {download.status}")

    def _rest(self, lease: Entry, response_seconds: float, crawl_delay: float | None) -> HostDelay:
        return HostDelay(self.politeness.delay(lease.host, response_seconds, crawl_delay), bool(crawl_delay))

    def _has_tries_left(self, lease: Entry) -> bool:
        is_guess = lease.sitemap and lease.via is None
        return lease.attempts < self.settings.retries and not is_guess

    def _size_limit(self, lease: Entry, content_type: str | None) -> int:
        limit = size_limit(content_type, lease.url, self.limits, lease.seed or lease.sitemap)
        return limit or (self.limits.document_bytes if self.keep_responses else 0)


def _conditions(copy: Copy | None) -> dict[str, str]:
    validators = {"If-None-Match": copy.etag, "If-Modified-Since": copy.last_modified} if copy else {}
    return {name: value for name, value in validators.items() if value and value.isascii() and value.isprintable()}
