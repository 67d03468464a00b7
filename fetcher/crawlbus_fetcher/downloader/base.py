"""The interface between the crawl and whatever downloads its pages."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias

from crawlbus_fetcher.downloader.response import Download
from crawlbus_fetcher.downloader.sessions import CookieStore

# Waits until there is room in memory for a body of this many bytes.
Reserve: TypeAlias = Callable[[int], Awaitable[None]]
# Tells whether the user named a URL's host, which allows it a private address.
IsNamed: TypeAlias = Callable[[str], Awaitable[bool]]


@dataclass(frozen=True, slots=True)
class Request:
    """One request for an absolute URL. The headers that are configured for its host outrank `headers`."""

    url: str
    max_bytes: Callable[[str | None], int]  # the body's limit, given a 2xx response's Content-Type; 0 skips the body
    allow_private: bool = False  # whether the host may be at a private address
    truncate: bool = False  # whether a body past its limit is cut there instead of refused
    method: str = "GET"
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    body: bytes = field(default=b"", repr=False)
    reserve: Reserve | None = None  # called for a large body, after its download and before it is loaded
    error_bodies: bool = False  # whether the body of a 4xx or 5xx response is read too
    anonymous: bool = False  # whether the host's credentials, headers and cookies are withheld
    is_page: bool = False  # whether the response may be drawn in a browser
    robots: Callable[[str], bool] | None = None  # tells which URLs of its own origin a drawn page may load
    round: int = 0  # of the crawl; a drawn page reuses no script from an earlier one
    cookies: CookieStore | None = field(default=None, repr=False)  # a session's own, in place of the crawl's
    channel: int = 0  # requests with the same number share a connection of their own, as NTLM needs


class Downloader(Protocol):
    """Turns requests into responses."""

    async def download(self, request: Request) -> Download:
        """Send the request without following redirects. Raise DownloadError if no usable response arrives."""
