"""Internal: code that both the fetcher and the indexer use. The public API is in `crawlbus`."""

__version__ = "0.1.0"

PACKAGES = ("crawlbus", "crawlbus_fetcher", "crawlbus_indexer", "crawlbus_shared")
