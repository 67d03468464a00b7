"""Seeds that are written in the configuration or on the command line."""

from dataclasses import dataclass
from typing import Annotated

from crawlbus_fetcher.sources.seeds import is_file_name, quoted, to_seed, unwrap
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
        self._unread = [Link(url) for url in dict.fromkeys(_checked(unwrap(text)) for text in self.urls)]

    async def read(self) -> Batch | None:
        links, self._unread = self._unread, []
        return Batch(links) if links else None


def _checked(text: str) -> str:
    if text.endswith(".toml") and "://" not in text:
        raise SettingError("urls", f"{quoted(text)} looks like a configuration; name it with -c {text}")
    if is_file_name(text):
        raise SettingError("urls", f"{quoted(text)} looks like a file; to read URLs from it, use --urls {text}")
    if url := to_seed(text):
        return url
    if text.startswith(("/", ".", "~", "file:")):
        remedy = "read a list of URLs with --urls FILE, or a folder of pages with the `folder` source"
        raise SettingError("urls", f"{quoted(text)} is a path, not a web address; {remedy}")
    raise SettingError("urls", f"{quoted(text)} is not a web address; write it like https://example.org/docs/")
