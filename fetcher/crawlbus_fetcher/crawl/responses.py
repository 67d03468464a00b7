"""Interprets a response: what its status means for the URL, what to report, and which links to queue."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from msgspec import structs

from crawlbus_fetcher.crawl.session_ids import SessionIds
from crawlbus_fetcher.crawl.sitemaps import SitemapDiscovery
from crawlbus_fetcher.crawl.soft_404 import Soft404Detector
from crawlbus_fetcher.crawl.stats import SIGN_IN_REMEDY
from crawlbus_fetcher.downloader.response import Download, DownloadError
from crawlbus_fetcher.filters.chain import FilterChain
from crawlbus_fetcher.filters.dead_ends import looks_like_sign_in
from crawlbus_fetcher.filters.scope import same_site
from crawlbus_fetcher.frontier.enqueue import cause_of, directory_of
from crawlbus_fetcher.frontier.models import Cause, Entry, FrontierConfig, Links, Outcome, StoredCopy
from crawlbus_fetcher.frontier.results import Result
from crawlbus_fetcher.parsers.base import Body, Document, Refresh, Sitemap, Unreadable
from crawlbus_fetcher.parsers.mime import size_limit
from crawlbus_fetcher.parsers.pool import ParserPool
from crawlbus_shared.items import Outlink, Page, Unchanged, content_digest, explain_unread
from crawlbus_shared.pipeline import Drop
from crawlbus_shared.urls import normalize, route_of

RETRYABLE = frozenset({408, 425, 429, *range(500, 600)}) - {501, 505}
_PERMANENT_REDIRECTS = frozenset({301, 308})
_NO_CONTENT = frozenset({204, 205})
_MAX_SIGN_IN_WORDS = 60
_RANGE_FROM_START = re.compile(r"bytes[ =]0-(\d{1,18})/(\d{1,18})", re.I)
_ADVICE = {
    401: "; give credentials for this host under [hosts]",
    403: "; the server refuses this crawler or wants credentials",
    407: "; the proxy wants credentials",
}


class Redirect(NamedTuple):
    """A response that points to another URL."""

    target: str
    is_permanent: bool

    def keeps_copy(self, allow_removals: bool) -> bool:
        """Tells whether the stored page stays. A temporary redirect often leads to a login or maintenance page."""
        return not self.is_permanent and not allow_removals

    def explain(self, keeps_copy: bool) -> str:
        return f"it redirects to {self.target}{' for now' if keeps_copy else ''}"


def interpret_status(url: str, download: Download) -> Redirect | Unreadable | None:
    """Says what the HTTP status of a live or saved response means. None means that the body is to be parsed."""
    status = download.status
    if status in _NO_CONTENT:
        return Unreadable("unsupported", f"the server answered {status}, which means no content")
    if status == 206 and not _covers_whole_body(download):
        return Unreadable("failed", "the server answered 206, with only a part of the body")
    if 200 <= status < 300:
        return None
    if status in (404, 410):
        return Unreadable("not-found", f"the server answered {status}")
    if not download.is_redirect:
        return Unreadable("failed", f"the server answered {status}{_ADVICE.get(status, '')}")
    if (target := normalize(download.location, url) if download.location else None) is None:
        return Unreadable("failed", f"the server answered {status} with no usable Location")
    if "#" not in target and target != url.partition("#")[0]:
        target += route_of(url)  # as in a browser
    return Redirect(target, status in _PERMANENT_REDIRECTS)


def body_of(url: str, download: Download, may_be_sitemap: bool = False) -> Body:
    """Collects what a parser needs from a response."""
    fields = download.fields
    return Body(
        url,
        download.body,
        download.content_type,
        download.headers.get_list("x-robots-tag") if "x-robots-tag" in fields else [],
        fields.get("content-language"),
        fields.get("refresh"),
        may_be_sitemap=may_be_sitemap,
        link=fields.get("link"),
        last_modified=fields.get("last-modified"),
        date=fields.get("date"),
        disposition=fields.get("content-disposition"),
    )


def explain_loop(target: str) -> str:
    return f"it redirects in a loop, back to {target}"


def no_page_result(lease: Entry, config: FrontierConfig, reason: str, detail: str, target: str | None = None) -> Result:
    """Builds the result of a request that gave no page. A failure keeps the stored copy."""
    copy = lease.copy if reason == "failed" else None
    outcome = Outcome(reason, detail, lease.version, time.time(), copy, target, config.hashes.for_url(lease.url))
    return Result(outcome, None if lease.sitemap else outcome.as_report(lease))


def unchanged_result(lease: Entry, verified_at: float | None) -> Result:
    """Builds the result for a page that has not changed. `verified_at` is None if only a sitemap says so."""
    assert lease.outcome is not None and lease.copy is not None
    outcome = lease.outcome
    if verified_at is not None:
        outcome = structs.replace(
            outcome, tried_at=verified_at, copy=structs.replace(lease.copy, verified_at=verified_at)
        )
    return Result(outcome, Unchanged(url=lease.url, version=lease.version, via=lease.via, depth=lease.depth))


@dataclass
class ResponseHandler:
    """Turns the live response for a lease into its result."""

    config: FrontierConfig
    parsers: ParserPool
    filters: FilterChain
    discovery: SitemapDiscovery
    session_ids: SessionIds
    soft_404s: Soft404Detector
    keep_responses: bool  # a storage wants the raw responses
    on_document: Callable[[Download, Document], None] | None = None  # sees also those that are then kept out

    def max_bytes(self, lease: Entry, content_type: str | None) -> int:
        """Returns the size limit for a body of this type, or 0 if it need not be downloaded."""
        limits = self.config.sites.for_url(lease.url).limits
        limit = size_limit(content_type, lease.url, limits, lease.seed or lease.sitemap)
        return limit or (limits.document_bytes if self.keep_responses else 0)

    async def handle(self, lease: Entry, download: Download, requested_at: float, was_conditional: bool) -> Result:
        """Builds the result of a response that will not be retried."""
        if download.status == 304 and was_conditional:
            result = unchanged_result(lease, requested_at)
        else:
            result = await self._interpret(lease, download, requested_at)
            result.outcome.is_denied = download.status in (401, 403)
        if lease.seed and result.outcome.reason == "indexed":
            await self.discovery.from_seed(lease)
        if result.report is not None:
            result.report.status, result.report.fetched_at = download.status, requested_at
            if self.keep_responses and download.status != 304:
                result.report.response = download.to_response()
        return result

    def handle_error(self, lease: Entry, error: DownloadError, requested_at: float) -> Result:
        """Builds the result of a failed download that will not be retried."""
        if error.kind == "too-large":
            sites = self.config.sites
            is_page = error.limit == sites.for_url(lease.url).limits.page_bytes
            key = "limits.page_bytes" if is_page else "limits.document_bytes"
            setting = f"{key}, {sites.origins.of(key)}".removesuffix(", default")
            result = no_page_result(lease, self.config, "too-large", f"{error.detail} ({setting})")
        else:
            result = no_page_result(lease, self.config, "failed", error.detail)
        if result.report is not None:
            result.report.fetched_at = requested_at
        return result

    async def handle_session_id(self, lease: Entry) -> Result | None:
        """Builds the result for a URL with a known session ID, which counts as a redirect to the URL without it."""
        if lease.sitemap or (target := await self.session_ids.strip(lease.url)) == lease.url:
            return None
        detail = f"it holds a session ID, so it is crawled as {target}"
        result = no_page_result(lease, self.config, "redirect", detail, target)
        if lease.copy is not None:
            result.outcome.cause = Cause.UPGRADE  # the page only moves, which is no loss for the removal guard
        if lease.seed:
            candidate = self.filters.check_seed(target)
            candidate.via = lease.url
        else:
            (candidate,) = await self.filters.check_links([target], lease.url, lease.depth, redirected=True)
        # The target may have redirected here before the ID was known. On another try, that redirect is followed.
        candidate.redirect_chain = [*lease.redirect_chain, lease.url]
        candidate.cookie_retry = target in lease.redirect_chain
        result.candidates, result.links = [candidate], Links.pack(lease.url, [candidate.url])
        return result

    async def _interpret(self, lease: Entry, download: Download, requested_at: float) -> Result:
        # Before parsing, since another fetcher may change the sites meanwhile, and the page must then be sent again.
        settings_hash = self.config.hashes.for_url(lease.url)
        content = interpret_status(lease.url, download) or await self.parsers.parse(
            body_of(lease.url, download, may_be_sitemap=lease.seed or lease.sitemap)
        )
        if self.on_document and isinstance(content, Document):
            self.on_document(download, content)
        match content:
            case Redirect():
                return await self._redirect(lease, content, download)
            case Unreadable():
                return no_page_result(lease, self.config, content.reason, content.detail)
            case Sitemap():
                listed = await self.discovery.enqueue_listed(lease, content)
                size = len(content.pages) + len(content.sitemaps)
                result = no_page_result(lease, self.config, "unsupported", f"it is a sitemap of {size} URLs")
                result.outcome.is_sitemap, result.links = True, Links.pack(lease.url, listed)
                return result
            case Document() if not lease.sitemap and _only_sets_a_cookie(lease, download, content.page):
                return await self._redirect(lease, Redirect(lease.url, is_permanent=False), download)
            case Document() if not lease.sitemap and _is_sign_in(lease, content):
                return self._sign_in(lease, content)
            case Document() if not lease.sitemap and await self.soft_404s.is_missing(lease, content.page):
                detail = f"the server answered {download.status}, but with its page for URLs that do not exist"
                return no_page_result(lease, self.config, "not-found", detail)
            case Document() if not lease.sitemap:
                return await self._document(lease, download, content, requested_at, settings_hash)
            case Refresh() if not lease.sitemap:
                return await self._redirect(lease, Redirect(content.target, is_permanent=True), download)
        return no_page_result(lease, self.config, "unsupported", "it is not a sitemap")

    async def _document(
        self, lease: Entry, download: Download, document: Document, requested_at: float, settings_hash: str
    ) -> Result:
        page, hosts = document.page, self.config.sites.hosts
        page.version, page.via, page.depth = lease.version, lease.via, lease.depth
        if hosts.has_synonyms:
            page.links = [Outlink(hosts.resolve(link.url), link.text) for link in page.links]
            page.canonical = page.canonical and hosts.resolve(page.canonical)
        if route_of(lease.url) and not route_of(page.canonical or ""):
            page.canonical = None  # it is the shell's, which all routes share
        await self.session_ids.clean(page)
        targets = list(dict.fromkeys([link.url for link in page.links]))
        if page.canonical and page.canonical != lease.url and page.links and page.canonical not in targets:
            targets.append(page.canonical)
        if document.forge:
            await self.filters.learn_forge(lease.url, document.forge, targets)
        if download.needs_scripts:
            page.unread.append(f"the content that needs JavaScript ({download.needs_scripts})")
        verdict = Drop(document.noindex, "noindex") if document.noindex else self.filters.check_page(page)
        if isinstance(verdict, Drop):
            result = no_page_result(lease, self.config, verdict.reason, verdict.detail)
            result.outcome.cause = cause_of(lease, verdict)
        elif download.is_empty_shell or (download.needs_scripts and lease.copy and lease.copy.is_drawn):
            result = no_page_result(lease, self.config, "failed", f"it needs JavaScript; {download.needs_scripts}")
        else:
            fields = download.fields
            copy = StoredCopy(content_digest(verdict), requested_at, fields.get("etag"), fields.get("last-modified"))
            copy.says_noindex, copy.is_drawn = document.says_noindex, download.drawing_seconds is not None
            outcome = Outcome(
                "indexed", explain_unread(verdict), lease.version, requested_at, copy, settings_hash=settings_hash
            )
            result = Result(outcome, verdict)
        result.links = Links.pack(lease.url, targets or list(dict.fromkeys(map(hosts.resolve, document.unfollowed))))
        result.links.is_nofollow = bool(document.unfollowed)
        if lease.seed and not lease.defines_scope:
            result.candidates = await self.filters.check_seed_links(targets, lease.url, lease.depth + 1)
            await self.discovery.read_again(lease)
        else:
            result.candidates = await self.filters.check_new_links(targets, lease.url, lease.depth + 1)
        result.defines_scope = True if lease.seed else None
        return result

    def _sign_in(self, lease: Entry, document: Document) -> Result:
        """Builds the result for a sign-in page. Like a 401 it keeps the stored copy, and its links are not followed."""
        is_stored_form = lease.copy is not None and lease.copy.digest == content_digest(document.page)
        if is_stored_form or (lease.copy is not None and self.config.allow_removals):
            reason = "unsupported"
        else:  # noindex is how a wiki withdraws a page that has become private
            reason = "noindex" if document.noindex and not lease.seed else "failed"
        result = no_page_result(lease, self.config, reason, f"it is a sign-in page; {SIGN_IN_REMEDY}")
        result.outcome.is_sign_in = True
        if is_stored_form:
            result.outcome.cause = Cause.UPGRADE
        if lease.seed and lease.via and lease.redirect_chain:
            result.defines_scope = False
        return result

    async def _redirect(self, lease: Entry, redirect: Redirect, download: Download) -> Result:
        """Queues the target instead of following it, so that scope, robots.txt and politeness apply to each hop."""
        config, chain = self.config, [*lease.redirect_chain, lease.url]
        target = config.sites.hosts.resolve(redirect.target)
        # A concurrent request may have brought the cookie, so a redirect back is tried once in any case.
        cookie_retry = download.set_cookie or (download.has_cookies and chain.count(target) == 1)
        if target in chain and not cookie_retry:
            return no_page_result(lease, config, "failed", explain_loop(target))
        if len(chain) > (limit := config.sites.for_url(lease.url).limits.redirects):
            return no_page_result(lease, config, "failed", f"{chain[0]} redirects more than {limit} times")
        keeps_copy = lease.copy is not None and redirect.keeps_copy(config.allow_removals)
        result = no_page_result(lease, config, "redirect", redirect._replace(target=target).explain(keeps_copy), target)
        if lease.sitemap:
            await self.discovery.follow(lease, [target])
            return result
        if keeps_copy:
            result.outcome.copy = lease.copy
            result.report = result.outcome.as_report(lease)
        if lease.seed and not keeps_copy and same_site(lease.url, target):
            candidate = self.filters.check_seed(target)
            candidate.via = lease.url
            if _may_be_a_wall(
                lease.url, target, redirect.is_permanent
            ):  # it gets a scope only when it proves to be a page
                candidate.defines_scope = False
            else:
                result.defines_scope = False
        else:
            (candidate,) = await self.filters.check_links([target], lease.url, lease.depth, redirected=True)
            # A signed download or a sign-in has a new target in every refresh. A seed's is needed to judge the round.
            candidate.is_outside &= lease.depth > 0 and lease.outcome is not None and lease.outcome.target != target
        candidate.redirect_chain, candidate.cookie_retry = chain, cookie_retry
        result.candidates, result.links = [candidate], Links.pack(lease.url, [candidate.url])
        return result


def _covers_whole_body(download: Download) -> bool:
    """Tells whether a 206 holds everything. No range is ever requested, but some caches answer with one."""
    covered = _RANGE_FROM_START.fullmatch(download.fields.get("content-range", ""))
    return covered is not None and int(covered[1]) + 1 == int(covered[2])


def _may_be_a_wall(seed: str, target: str, is_permanent: bool) -> bool:
    """Tells whether a seed's redirect looks like one to a sign-in page, or widens the scope only for now."""
    before, after = directory_of(seed), directory_of(target)
    return looks_like_sign_in(target) or (not is_permanent and before != after and before.startswith(after))


def _is_sign_in(lease: Entry, document: Document) -> bool:
    """Detects a sign-in page, also one with no form, if a seed redirects to an address that looks like one."""
    if document.is_sign_in or not (lease.seed and lease.redirect_chain):
        return document.is_sign_in
    is_diverted = looks_like_sign_in(lease.url) and not looks_like_sign_in(lease.redirect_chain[0])
    return is_diverted and len(document.page.text.split()) <= _MAX_SIGN_IN_WORDS


def _only_sets_a_cookie(lease: Entry, download: Download, page: Page) -> bool:
    """Detects an empty page that sets a cookie. Such a page reloads itself, so it is requested once more."""
    return download.set_cookie and not (page.text or page.links) and lease.url not in lease.redirect_chain
