"""What goes into a parser, and what comes out."""

from typing import TypeAlias

from msgspec import Struct

from crawlbus_shared.items import Page


class Body(Struct):
    url: str
    content: bytes  # with any Content-Encoding undone
    content_type: str | None = None  # the whole header
    robots_tags: list[str] = []  # the X-Robots-Tag headers
    language: str | None = None  # the Content-Language header
    refresh: str | None = None  # the Refresh header
    may_be_sitemap: bool = False  # true for seeds and for URLs that were named as sitemaps
    link: str | None = None  # the Link headers


class Document(Struct, tag=True):
    page: Page  # with version 0, and with no links when the page says nofollow
    noindex: str | None = None  # a sentence that names the directive


class Refresh(Struct, tag=True):
    """A page that does nothing but send its reader on."""

    target: str


class Listed(Struct):
    url: str
    lastmod: float | None = None  # Unix time; the end of the day for a date without a time


class Sitemap(Struct, tag=True):
    pages: list[Listed] = []
    sitemaps: list[Listed] = []


class Unreadable(Struct, tag=True):
    reason: str  # "unsupported", "too-large", or "failed" when the file is broken or its parser hung or crashed
    detail: str


Parsed: TypeAlias = Document | Refresh | Sitemap | Unreadable
