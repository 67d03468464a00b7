"""The `urls` source: seeds from the configuration or the command line."""

from dataclasses import dataclass
from typing import Annotated

from crawlbus_fetcher.typed_urls import is_file_name, quote_for_message, to_seed, unwrap
from crawlbus_shared.errors import ListEntryError
from crawlbus_shared.items import Link
from crawlbus_shared.pipeline import Batch
from crawlbus_shared.settings import setting


@dataclass
class UrlList:
    """Seeds, listed in place."""

    urls: Annotated[list[str], setting("The seeds; the scheme may be left out.")]

    produces = (Link,)

    def __post_init__(self) -> None:
        self._unread = [Link(url) for url in dict.fromkeys(_parse_seed(entry) for entry in self.urls)]

    async def read(self) -> Batch | None:
        links, self._unread = self._unread, []
        return Batch(links) if links else None


def _parse_seed(entry: str) -> str:
    """Return the normalised URL, or raise an error that says what the entry seems to be instead."""
    text = unwrap(entry)
    if text.endswith(".toml") and "://" not in text:
        problem = f"looks like a configuration; name it with -c {text}"
    elif is_file_name(text):
        problem = f"looks like a file; to read URLs from it, use --urls {text}"
    elif url := to_seed(text):
        return url
    elif text.startswith(("/", ".", "~", "file:")):
        remedy = "read a list of URLs with --urls FILE, or a folder of pages with the `folder` source"
        problem = f"is a path, not a web address; {remedy}"
    else:
        problem = "is not a web address; write it like https://example.org/docs/"
    raise ListEntryError("urls", f"{quote_for_message(text)} {problem}", entry)
