"""Stacks the layers that download a page, in the same way for a crawl and for a single URL."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from crawlbus_fetcher.downloader.base import Downloader, IsNamed
from crawlbus_fetcher.downloader.http import HttpDownloader
from crawlbus_fetcher.downloader.rendering.browser import Browser
from crawlbus_fetcher.downloader.rendering.layer import RenderingDownloader
from crawlbus_fetcher.frontier.frontier import Frontier


@dataclass
class Downloaders:
    """Holds the top of the stack, and the layer below rendering."""

    plain: Downloader  # gives responses as the server sent them, as robots.txt needs
    pages: Downloader  # also draws a request that says `is_page`, if its site's `render` asks for that
    closers: list[Callable[[], Awaitable[None]]] = field(default_factory=list)

    async def close(self) -> None:
        """Ends what the layers have started. They start it again when it is needed."""
        for close in self.closers:
            await close()


def build_downloaders(http: HttpDownloader, is_named: IsNamed, frontier: Frontier | None = None) -> Downloaders:
    """Builds the stack. A sign-in that fails is recorded in `frontier`, which fails the round."""
    stack, browser = Downloaders(http, http), Browser()
    if any(table.signs_in for table in http.sites.hosts.tables.values()):
        from crawlbus_fetcher.downloader.auth.layer import SigningIn

        stack.plain = signing_in = SigningIn(http, http.sites, is_named, frontier, browser)
        stack.closers.append(signing_in.close)
    stack.pages = rendering = RenderingDownloader(stack.plain, http.sites, is_named, browser)
    stack.closers.append(rendering.close)
    return stack
