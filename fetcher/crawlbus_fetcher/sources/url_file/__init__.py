"""The `url-file` source, and the formats of URL lists that it reads."""

from crawlbus_fetcher.sources.url_file.entries import Entry, UnreadableListError
from crawlbus_fetcher.sources.url_file.formats import read_entries
from crawlbus_fetcher.sources.url_file.source import UrlFile

__all__ = ["Entry", "UnreadableListError", "UrlFile", "read_entries"]
