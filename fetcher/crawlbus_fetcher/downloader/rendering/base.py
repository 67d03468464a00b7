"""Defines what a tab and its user exchange, with no need for Playwright."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TypeAlias

from msgspec import Struct

from crawlbus_fetcher.downloader.base import Request
from crawlbus_fetcher.downloader.response import Download


@dataclass(frozen=True)
class BrowserRequest:
    """A request that a page makes. Each hop of a redirect is one."""

    url: str  # absolute, with no fragment
    method: str
    headers: dict[str, str] = field(repr=False)  # by lower-case name
    body: bytes = field(repr=False)
    is_navigation: bool  # it replaces the tab's page
    is_asset: bool  # a script or a style sheet, as opposed to data
    route: str = ""  # the fragment of a navigation, with its "#"
    redirects: int = 0  # how many led to it

    def for_downloader(self, max_bytes: int, allow_private: bool, anonymous: bool = False) -> Request:
        return Request(
            self.url,
            lambda _: max_bytes,
            allow_private,
            method=self.method,
            headers=self.headers,
            body=self.body,
            error_bodies=True,
            anonymous=anonymous,
        )


# Answers a page's request. None refuses it.
Loader: TypeAlias = Callable[[BrowserRequest], Awaitable[Download | None]]


class Snapshot(Struct):
    """A page as it is drawn at one moment."""

    html: str  # with shadow roots in place, absolute links, and no scripts
    text_hash: int  # of the text alone
    is_settled: bool  # nothing that the page waits for is likely to change it
    is_idle: bool  # it waits for nothing at all, and does not even poll


class TabError(Exception):
    """Raised when a tab or the whole browser has crashed."""
