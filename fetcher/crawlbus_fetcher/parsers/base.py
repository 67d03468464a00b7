"""Defines the input and the results of the parsers, and how they travel to and from a worker process."""

import struct
from typing import Literal, TypeAlias

import msgspec
from msgspec import Struct

from crawlbus_fetcher.fields import ExtraField
from crawlbus_fetcher.settings import Limits
from crawlbus_shared.items import Page

FRAME_LENGTH = struct.Struct("<Q")
_encoder = msgspec.msgpack.Encoder()


class Body(Struct):
    """A response body, with the headers that matter for parsing."""

    url: str
    content: bytes  # with any Content-Encoding undone
    content_type: str | None = None  # the whole header
    robots_tags: list[str] = []  # the X-Robots-Tag headers
    language: str | None = None  # the Content-Language header
    refresh: str | None = None  # the Refresh header
    may_be_sitemap: bool = False  # true for seeds and for URLs that were named as sitemaps
    link: str | None = None  # the Link headers
    disposition: str | None = None  # the Content-Disposition header
    last_modified: str | None = None  # the Last-Modified header
    date: str | None = None  # the Date header


class Job(Struct):
    """A body to parse, with the settings of its site."""

    body: Body
    limits: Limits
    agent: str  # the crawler's name in robots directives
    fields: dict[str, ExtraField] = {}
    content: str | None = None  # a CSS selector
    ignore: str | None = None  # a CSS selector
    disregard: tuple[str, ...] = ()  # such as "noindex" and "nofollow"
    ocr: bool = False


class Forge(Struct, frozen=True):
    """The software of a code forge, and the path that it is served under."""

    software: Literal["gitea", "gitlab", "github"]
    root: str = ""  # with no slash at its end


class Document(Struct, tag=True):
    """A parsed page."""

    page: Page  # with version 0, and with no links when the page says nofollow
    noindex: str | None = None  # a sentence that names the directive
    unfollowed: list[str] = []  # the targets of the links of a page that says nofollow
    is_sign_in: bool = False  # it asks the visitor to sign in, in place of content
    forge: Forge | None = None  # that made the page
    says_noindex: bool = False  # also if that is disregarded


class Refresh(Struct, tag=True):
    """A page that only redirects, by a meta tag or a Refresh header."""

    target: str


class SitemapEntry(Struct):
    url: str
    lastmod: float | None = None  # Unix time; the end of the day for a date without a time


class Sitemap(Struct, tag=True):
    """The URLs that a sitemap or a feed lists."""

    pages: list[SitemapEntry] = []
    sitemaps: list[SitemapEntry] = []


class Unreadable(Struct, tag=True):
    """The reason why a body could not be parsed."""

    reason: str  # "unsupported", "too-large", or "failed" when the file is broken or its parser hung or crashed
    detail: str
    traceback: str = ""  # for the debug log


Parsed: TypeAlias = Document | Refresh | Sitemap | Unreadable


class ParseError(Exception):
    """Raised by a parser for a body that it cannot read. It becomes an `Unreadable`."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


def too_large(key: str, limit: int) -> ParseError:
    """Make the error for a body that passes the limit with this key."""
    return ParseError("too-large", f"It holds more than {limit:,} bytes (limits.{key}).")


def encode_frame(message: object) -> bytearray:
    """Encode a message for the pipe between the pool and a worker: its length, and then MessagePack."""
    buffer = bytearray(FRAME_LENGTH.size)
    _encoder.encode_into(message, buffer, FRAME_LENGTH.size)
    FRAME_LENGTH.pack_into(buffer, 0, len(buffer) - FRAME_LENGTH.size)
    return buffer
