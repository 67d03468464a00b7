"""Fetches one URL with the parts of a crawl, and records what each rule says and what was read."""

import asyncio
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import structs

from crawlbus_fetcher.crawl.fetch import UrlFetcher
from crawlbus_fetcher.downloader.response import Download
from crawlbus_fetcher.frontier.enqueue import directory_of
from crawlbus_fetcher.frontier.leases import HostDelay
from crawlbus_fetcher.frontier.models import Entry
from crawlbus_fetcher.frontier.results import Result, Retry
from crawlbus_fetcher.parsers.base import Document
from crawlbus_shared.items import Link, Page, next_version
from crawlbus_shared.pipeline import Drop, NamedFilter, apply_filters
from crawlbus_shared.urls import host_of


class Verdict(NamedTuple):
    """What one rule says of a URL or its page."""

    rule: str
    passes: bool
    detail: str = ""


@dataclass
class Hop:
    """One URL on the way to a page, with what came of it."""

    url: str
    result: Result
    verdicts: list[Verdict]
    download: Download | None = None  # set with `document`
    document: Document | None = None  # before the filters, and also if a rule keeps it out

    @property
    def status(self) -> int | None:
        return self.result.report.status if self.result.report else None

    @property
    def page(self) -> Page | None:
        """Returns the page as the filters left it, or as it was read if it is kept out."""
        if isinstance(self.result.report, Page):
            return self.result.report
        return self.document.page if self.document else None


@dataclass
class Inspector:
    """Fetches a URL as a seed, and judges it as a link, since that is how most pages are found."""

    fetcher: UrlFetcher
    filters: Sequence[NamedFilter]
    seeds: set[str]  # of the configuration
    stored_scope: Callable[[Sequence[str]], set[str] | None]  # what the task knows of these URLs, if there is a task
    _delay: float = field(default=0, init=False)

    async def follow(self, url: str) -> list[Hop]:
        """Fetches the URL, and then each redirect that a crawl would follow."""
        self.fetcher.precheck.scope.assume(part for seed in self.seeds for part in _scope_of(seed))
        is_first_seed = not self.seeds and self.stored_scope([url]) is None
        lease, hops = Entry(url, False, 0, 0, seed=True), []
        link = Link(url) if is_first_seed or url in self.seeds else Link(url, url, 1)
        while True:
            hops.append(hop := await self._visit(lease, link))
            if hop.result.outcome.target is None or not hop.result.candidates:
                return hops
            target = hop.result.candidates[0]
            lease = Entry(target.url, False, 0, 0, hop.url, target.seed, redirect_chain=target.redirect_chain)
            lease.redirected = True
            link = Link(target.url) if target.seed and link.via is None else Link(target.url, hop.url, 1, True)

    async def refusals(self, hop: Hop) -> dict[str, Drop]:
        """Returns those of the page's links that the filters drop."""
        urls = [link.url for link in hop.page.links] if hop.page else []
        self.fetcher.precheck.scope.assume(self.stored_scope(urls) or ())
        candidates = await self.fetcher.precheck.filters.check_links(urls, hop.url, 1)
        return {candidate.url: candidate.refusal for candidate in candidates if candidate.refusal}

    async def _visit(self, lease: Entry, link: Link) -> Hop:
        scope, parsed = self.fetcher.precheck.scope, list[tuple[Download, Document]]()
        scope.assume(self.stored_scope([lease.url]) or ())
        await self.fetcher.precheck.filters.prepare([lease.url])
        before = self._judge(link)
        if lease.seed:  # the user named it, so it may have a private address
            scope.assume([lease.host])
        self.fetcher.responses.on_document = lambda download, document: parsed.append((download, deepcopy(document)))
        result = await self._fetch(structs.replace(lease, version=next_version()))
        if link.via is None and result.outcome.target is None:  # a seed that redirects takes its scope along
            scope.assume(_scope_of(lease.url))
        # Only the page tells the filters that its host is a forge.
        verdicts = [new if old.passes else old for old, new in zip(before, self._judge(link), strict=True)]
        hop = Hop(lease.url, result, verdicts, *(parsed[-1] if parsed else ()))
        hop.verdicts += self._judge_response(hop)
        return hop

    async def _fetch(self, lease: Entry) -> Result:
        async def note_delay(delay: HostDelay, size: int | None) -> None:
            self._delay = delay.seconds

        async def reserve(size: int) -> None:
            """One body always has room."""

        while True:
            await asyncio.sleep(self._delay)
            if not isinstance(result := await self.fetcher.fetch(lease, note_delay, reserve), Retry):
                return result
            lease.attempts += result.counts
            self._delay = max(self._delay, result.seconds, result.delay.seconds)

    def _judge(self, link: Link) -> list[Verdict]:
        takers = (named for named in self.filters if Link in named.takes)
        return [_verdict(named, apply_filters(structs.replace(link), [named])) for named in takers]

    def _judge_response(self, hop: Hop) -> list[Verdict]:
        outcome, document, verdicts = hop.result.outcome, hop.document, []
        disregarded = self.fetcher.sites.for_url(hop.url).disregard

        def add(rule: str, refusal: str | None) -> None:
            verdicts.append(Verdict(rule, not refusal, refusal or "it is disregarded" * (rule in disregarded)))

        if outcome.reason == "robots" or hop.status:
            add("robots.txt", None if hop.status else outcome.detail)
        if document:
            add("noindex", document.noindex)
            add("nofollow", "its links are not followed" if document.unfollowed else None)
            page = deepcopy(document.page)
            for named in (named for named in self.filters if Page in named.takes):
                verdicts.append(_verdict(named, result := apply_filters(page, [named])))
                page = page if isinstance(result, Drop) else result
        return verdicts


def _scope_of(seed: str) -> tuple[str, str]:
    return host_of(seed), directory_of(seed)


def _verdict(named: NamedFilter, result: Link | Page | Drop) -> Verdict:
    if isinstance(result, Drop):
        return Verdict(named.label, False, result.detail.removesuffix(f" ({named.label})"))
    return Verdict(named.label, True)
