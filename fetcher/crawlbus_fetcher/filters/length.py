"""Implements the `length` filter."""

from dataclasses import dataclass
from typing import Annotated

from crawlbus_shared.items import Link
from crawlbus_shared.pipeline import Drop
from crawlbus_shared.settings import setting


@dataclass
class Length:
    """Drops URLs that are too long."""

    max: Annotated[int, setting("The most characters in a URL.", ge=1)] = 2048

    def __call__(self, link: Link) -> Link | Drop:
        if len(link.url) > self.max:
            return Drop(f"the URL has {len(link.url):,} characters, and the limit is {self.max:,}")
        return link
