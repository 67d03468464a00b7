"""The `urls` source: seeds from the configuration or the command line."""

from dataclasses import dataclass
from typing import Annotated

from crawlbus_fetcher.sources.typed_urls import is_file_name, quote_for_message, to_seed, unwrap
from crawlbus_shared.errors import SettingError
from crawlbus_shared.items import Link
from crawlbus_shared.pipeline import Batch
from crawlbus_shared.settings import setting


@dataclass
class UrlList:
    """Seeds, listed in place."""

    urls: Annotated[list[str], setting("The seeds; the scheme may be left out.")]

    produces = (Link,)

    def __post_init__(self) -> None:
        self._unread = [Link(url) for url in dict.fromkeys(_parse_seed(unwrap(text)) for text in self.urls)]

    async def read(self) -> Batch | None:
        links, self._unread = self._unread, []
        return Batch(links) if links else None


def _parse_seed(text: str) -> str:
    """Return the normalised URL, or raise an error that says what the text seems to be instead."""
    if text.endswith(".toml") and "://" not in text:
        raise SettingError("urls", f"{quote_for_message(text)} looks like a configuration; name it with -c {text}")
    if is_file_name(text):
        raise SettingError(
            "urls", f"{quote_for_message(text)} looks like a file; to read URLs from it, use --urls {text}"
        )
    if url := to_seed(text):
        return url
    if text.startswith(("/", ".", "~", "file:")):
        remedy = "read a list of URLs with --urls FILE, or a folder of pages with the `folder` source"
        raise SettingError("urls", f"{quote_for_message(text)} is a path, not a web address; {remedy}")
    raise SettingError(
        "urls", f"{quote_for_message(text)} is not a web address; write it like https://example.org/docs/"
    )
