"""`fetcher.exclude`, for URLs that do not pass through a crawl's filters."""

import re

from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_shared.settings import Origins


def exclusion(url: str, settings: FetcherSettings, origins: Origins) -> str | None:
    """The sentence that refuses the URL, if a pattern matches."""
    for place, pattern in enumerate(settings.exclude):
        if re.search(pattern, url):
            return f"it matches the exclude pattern '{pattern}' ({origins.of(f'fetcher.exclude.{place}')})"
    return None
