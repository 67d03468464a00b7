"""Judges whether a response may be what a visitor gets who is not signed in."""

import asyncio
import re
from enum import IntEnum
from typing import NamedTuple
from urllib.parse import unquote

from crawlbus_fetcher.downloader.auth.forms import Form, FormPage
from crawlbus_fetcher.downloader.base import Request
from crawlbus_fetcher.downloader.response import Download
from crawlbus_fetcher.filters.dead_ends import looks_like_sign_in
from crawlbus_fetcher.parsers.base import Body, Document, Job
from crawlbus_fetcher.parsers.html.sign_in import SIGN_IN_WORDS
from crawlbus_fetcher.parsers.registry import parse
from crawlbus_fetcher.sites import SiteSettings
from crawlbus_shared.urls import absolute, host_of, path_of

MAX_PAGE_BYTES = 2 * 1024 * 1024  # of a sign-in page

_MAX_FORWARDING_BYTES = 32 * 1024
_MAX_FORMS = 20
_PASSWORD_FIELD = re.compile(rb"""type\s*=\s*["']?password""", re.I)
_TITLE = re.compile(rb"<title[^>]*>([^<]{0,300})", re.I)
_SIGN_IN = re.compile(rf"{SIGN_IN_WORDS}|authentication", re.I)
_FORWARDING = re.compile(rb"refresh|\blocation\b|ubmit\(\)|SAMLRequest", re.I)


class Suspicion(IntEnum):
    NONE = 0
    WEAK = 1  # a response that has ordinary causes too, such as 403, 404 or a temporary redirect
    STRONG = 2  # a demand to sign in


class Answer(NamedTuple):
    """What a URL gave."""

    url: str
    status: int
    suspicion: Suspicion


def html_limit(content_type: str | None) -> int:
    return MAX_PAGE_BYTES if "html" in (content_type or "html").lower() else 0


class Walls:
    """Knows how one host turns visitors away, and learns more of it from each sign-in."""

    def __init__(self, site: SiteSettings) -> None:
        self._site, self._login = site, site.access.login_url
        self._places: set[str] = set()  # the URLs that showed or took a form, without their queries
        self._providers: set[str] = set()  # other hosts that did
        self._forms: set[tuple[str, ...]] = set()
        self._login_link = _link_pattern(self._login) if self._login else None

    def learn(self, host: str, form: Form) -> None:
        """Remembers a form that the sign-in to `host` went through."""
        self.learn_place(host, form.page.url)
        if form.passwords and len(self._forms) < _MAX_FORMS:
            self._forms.add(_signature(form))

    def learn_place(self, host: str, url: str) -> None:
        """Remembers a URL at which the sign-in to `host` showed a form."""
        self._providers |= {host_of(url)} - {host}
        is_told_by_query = "?" in url and url == self._login  # as doku.php?do=login is
        is_home = host_of(url) == host and path_of(url) == "/"  # to which much else redirects
        if not (is_told_by_query or is_home) and len(self._places) < _MAX_FORMS:
            self._places.add(url.partition("?")[0])

    async def judge(self, request: Request, download: Download) -> Answer:
        return Answer(request.url, download.status, await self._suspicion(request.url, download))

    async def asks_again(self, page: FormPage) -> bool:
        """Tells whether a page shows a form that the sign-in has filled in, or is any sign-in page."""
        return self._has_known_form(page) or await self.is_sign_in_page(page.url, page.download)

    async def is_sign_in_page(self, url: str, download: Download) -> bool:
        body = Body(url, download.body, download.content_type, download.headers.get_list("x-robots-tag"))
        parsed = await asyncio.to_thread(parse, Job(body, self._site.limits, "", ignore=self._site.ignore))
        return isinstance(parsed, Document) and parsed.is_sign_in

    async def _suspicion(self, url: str, download: Download) -> Suspicion:
        if download.status == 401:
            return Suspicion.STRONG
        if download.is_redirect:
            if self._leads_to_sign_in(url, absolute(download.location or "", url)):
                return Suspicion.STRONG
            return Suspicion.NONE if download.status in (301, 308) else Suspicion.WEAK
        is_page = 0 < len(download.body) <= html_limit(download.content_type)
        if is_page and (suspicion := await self._read_page(url, download)):
            return suspicion
        return Suspicion.WEAK if download.status in (403, 404, 419, 440) else Suspicion.NONE

    async def _read_page(self, url: str, download: Download) -> Suspicion:
        """Parses only the few pages whose bytes give a reason to."""
        body, title = download.body, _TITLE.search(download.body)
        has_password = bool(_PASSWORD_FIELD.search(body))
        is_titled = title and _SIGN_IN.search(title[1].decode(errors="replace"))
        if (has_password or is_titled) and await self.is_sign_in_page(url, download):
            return Suspicion.STRONG
        if has_password or (len(body) <= _MAX_FORWARDING_BYTES and _FORWARDING.search(body)):
            page = await asyncio.to_thread(FormPage, url, download)
            form = page.self_posting_form
            if self._leads_to_sign_in(url, form.action if form else page.redirect):
                return Suspicion.STRONG
            if form or self._has_known_form(page):
                return Suspicion.WEAK
        return Suspicion.WEAK if self._login_link and self._login_link.search(body) else Suspicion.NONE

    def _has_known_form(self, page: FormPage) -> bool:
        return any(_signature(form) in self._forms for form in page.forms if form.passwords)

    def _leads_to_sign_in(self, url: str, target: str | None) -> bool:
        if target is None:
            return False
        place = target.partition("?")[0]
        if place in self._places or host_of(target) in self._providers:
            return place != url.partition("?")[0] or looks_like_sign_in(target)
        return looks_like_sign_in(target) and not looks_like_sign_in(url)


def _signature(form: Form) -> tuple[str, ...]:
    return tuple(field.get("name", "") for field in (*form.texts, *form.passwords))


def _link_pattern(login: str) -> re.Pattern[bytes] | None:
    """Matches a link to the sign-in, which a site shows only to visitors who are not signed in."""
    parts = [*path_of(login).split("/"), *re.split("[=&]", login.partition("?")[2])]
    names = [unquote(part) for part in parts if _SIGN_IN.search(part)]
    return re.compile(rb"""[/=]%s/?["'?&]""" % re.escape(names[-1].encode())) if names else None
