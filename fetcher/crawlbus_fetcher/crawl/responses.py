"""Reads an answer: what it means for the URL, what to report, and which links it leads to."""

import re
import time
from dataclasses import dataclass

from msgspec import structs

from crawlbus_fetcher.crawl.sitemaps import SitemapDiscovery
from crawlbus_fetcher.downloader.response import Download
from crawlbus_fetcher.filters.chain import FilterChain
from crawlbus_fetcher.filters.scope import same_site
from crawlbus_fetcher.frontier.models import Copy, Entry, Links, Outcome, Policy
from crawlbus_fetcher.frontier.results import Result
from crawlbus_fetcher.hosts import Hosts
from crawlbus_fetcher.parsers.base import Body, Document, Parsed, Refresh, Sitemap, Unreadable
from crawlbus_fetcher.parsers.pool import ParserPool
from crawlbus_fetcher.settings import Limits
from crawlbus_shared.items import Outlink, Page, Unchanged, content_digest
from crawlbus_shared.pipeline import Drop
from crawlbus_shared.urls import normalize

_PERMANENT = frozenset({301, 308})
_NO_CONTENT = frozenset({204, 205})
_RANGE_FROM_START = re.compile(r"bytes[ =]0-(\d{1,18})/(\d{1,18})", re.I)
_ADVICE = {
    401: "; give credentials for this host under [hosts]",
    403: "; the server refuses this crawler or wants credentials",
    407: "; the proxy wants credentials",
}


def conclude(lease: Entry, policy: Policy, reason: str, detail: str, target: str | None = None) -> Result:
    """The result of a request that gave no page. A failure keeps the old copy."""
    copy = lease.copy if reason == "failed" else None
    outcome = Outcome(reason, detail, lease.version, time.time(), copy, target, policy.audience)
    return Result(outcome, None if lease.sitemap else outcome.as_report(lease))


def unchanged(lease: Entry, verified_at: float | None) -> Result:
    """`verified_at` is None when a sitemap spared the request."""
    assert lease.outcome is not None and lease.copy is not None
    outcome = lease.outcome
    if verified_at is not None:
        outcome = structs.replace(
            outcome, tried_at=verified_at, copy=structs.replace(lease.copy, verified_at=verified_at)
        )
    return Result(outcome, Unchanged(url=lease.url, version=lease.version, via=lease.via, depth=lease.depth))


@dataclass
class Reader:
    policy: Policy
    limits: Limits
    hosts: Hosts
    parsers: ParserPool
    screen: FilterChain
    discovery: SitemapDiscovery

    async def read(self, lease: Entry, download: Download, asked_at: float) -> Result:
        status = download.status
        if status in _NO_CONTENT:
            return conclude(lease, self.policy, "unsupported", f"the server answered {status}, which means no content")
        if status == 206 and not _is_whole(download):
            return conclude(lease, self.policy, "failed", "the server answered 206, with only a part of the body")
        if 200 <= status < 300:
            return await self._content(lease, download, await self.parsers.parse(_body(lease, download)), asked_at)
        if status in (404, 410):
            return conclude(lease, self.policy, "not-found", f"the server answered {status}")
        if not download.is_redirect:
            return conclude(lease, self.policy, "failed", f"the server answered {status}{_ADVICE.get(status, '')}")
        if (target := normalize(download.location, lease.url) if download.location else None) is None:
            return conclude(lease, self.policy, "failed", f"the server answered {status} with no usable Location")
        return await self._redirect(lease, target, status in _PERMANENT, download)

    async def _content(self, lease: Entry, download: Download, parsed: Parsed, asked_at: float) -> Result:
        match parsed:
            case Sitemap():
                await self.discovery.take_in(lease, parsed)
                result = conclude(lease, self.policy, "unsupported", f"it is a sitemap of {_size_of(parsed)} URLs")
                result.outcome.is_sitemap = True
                return result
            case Unreadable():
                return conclude(lease, self.policy, parsed.reason, parsed.detail)
            case Document() if not lease.sitemap and _only_sets_a_cookie(lease, download, parsed.page):
                return await self._redirect(lease, lease.url, False, download)
            case Document() if not lease.sitemap:
                return await self._document(lease, download, parsed, asked_at)
            case Refresh() if not lease.sitemap:
                return await self._redirect(lease, parsed.target, True, download)
        return conclude(lease, self.policy, "unsupported", "it is not a sitemap")

    async def _document(self, lease: Entry, download: Download, document: Document, asked_at: float) -> Result:
        page = document.page
        page.version, page.via, page.depth = lease.version, lease.via, lease.depth
        if self.hosts.has_synonyms:
            page.links = [Outlink(self.hosts.resolve(link.url), link.text) for link in page.links]
            page.canonical = page.canonical and self.hosts.resolve(page.canonical)
        targets = list(dict.fromkeys([link.url for link in page.links]))
        if page.canonical and page.canonical != lease.url and page.links and page.canonical not in targets:
            targets.append(page.canonical)
        verdict = Drop(document.noindex, "noindex") if document.noindex else self.screen.page(page)
        if isinstance(verdict, Drop):
            result = conclude(lease, self.policy, verdict.reason, verdict.detail)
        else:
            fields = download.fields
            copy = Copy(content_digest(verdict), asked_at, fields.get("etag"), fields.get("last-modified"))
            outcome = Outcome("indexed", "", lease.version, asked_at, copy, audience=self.policy.audience)
            result = Result(outcome, verdict)
        result.links = Links.pack(lease.url, targets)
        result.offers = await self.screen.links(targets, lease.url, lease.depth + 1)
        result.gives_scope = True if lease.seed else None
        return result

    async def _redirect(self, lease: Entry, target: str, permanent: bool, download: Download) -> Result:
        """The target waits its turn in the frontier, so scope, robots.txt and politeness apply to each hop."""
        target, trail = self.hosts.resolve(target), [*lease.trail, lease.url]
        # A request that ran beside this one may have brought the cookie, so a way back is tried once in any case.
        bounced = download.set_cookie or (download.has_cookies and trail.count(target) == 1)
        if target in trail and not bounced:
            return conclude(lease, self.policy, "failed", f"it redirects in a loop, back to {target}")
        if len(trail) > self.limits.redirects:
            return conclude(
                lease, self.policy, "failed", f"{trail[0]} redirects more than {self.limits.redirects} times"
            )
        result = conclude(lease, self.policy, "redirect", f"it redirects to {target}", target)
        if lease.sitemap:
            await self.discovery.follow(lease, [target])
            return result
        keeps_copy = lease.copy is not None and not permanent and not self.policy.allow_removals
        if keeps_copy:
            result.outcome.copy, result.outcome.detail = lease.copy, f"it redirects to {target} for now"
            result.report = result.outcome.as_report(lease)
        if lease.seed and not keeps_copy and same_site(lease.url, target):
            offer = self.screen.seed(target)
            offer.via, result.gives_scope = lease.url, False
        else:
            (offer,) = await self.screen.offers([target], lease.url, lease.depth, redirected=True)
        offer.trail, offer.bounced = trail, bounced
        result.offers, result.links = [offer], Links.pack(lease.url, [offer.url])
        return result


def _body(lease: Entry, download: Download) -> Body:
    fields = download.fields
    return Body(
        lease.url,
        download.body,
        download.content_type,
        download.headers.get_list("x-robots-tag") if "x-robots-tag" in fields else [],
        fields.get("content-language"),
        fields.get("refresh"),
        may_be_sitemap=lease.seed or lease.sitemap,
        link=fields.get("link"),
    )


def _is_whole(download: Download) -> bool:
    """No range is ever asked for, but some caches answer with one that covers everything."""
    covered = _RANGE_FROM_START.fullmatch(download.fields.get("content-range", ""))
    return covered is not None and int(covered[1]) + 1 == int(covered[2])


def _only_sets_a_cookie(lease: Entry, download: Download, page: Page) -> bool:
    """Such a page reloads itself, by a meta tag or a script, so it is asked for once more."""
    return download.set_cookie and not (page.text or page.links) and lease.url not in lease.trail


def _size_of(sitemap: Sitemap) -> int:
    return len(sitemap.pages) + len(sitemap.sitemaps)
