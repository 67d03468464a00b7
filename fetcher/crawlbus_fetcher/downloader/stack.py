"""Stacks the layers that download a page, in the same way for a crawl and for a single URL."""

from dataclasses import dataclass

from crawlbus_fetcher.downloader.base import Downloader, IsNamed
from crawlbus_fetcher.downloader.http import HttpDownloader


@dataclass
class Downloaders:
    """Holds the top of the stack, and the layer below rendering."""

    plain: Downloader  # gives responses as the server sent them, as robots.txt needs
    pages: Downloader  # also draws a request that says `is_page`, if its site's `render` asks for that

    async def close(self) -> None:
        """Ends what the layers have started. They start it again when it is needed."""


def build_downloaders(http: HttpDownloader, is_named: IsNamed) -> Downloaders:
    """Builds the stack."""
    return Downloaders(http, http)
