"""Parses URLs that a user typed as an argument or into a form."""

from crawlbus_fetcher.sources.file_urls import normalize_file_url
from crawlbus_shared.errors import ConfigError
from crawlbus_shared.urls import normalize_typed


def parse_typed_url(text: str) -> str:
    if url := normalize_typed(text):
        return url
    if text.startswith("file:///"):  # a page of the folder source
        return text.partition("#")[0]
    shown = text.rpartition("@")[2]  # what stands before an @ may be a password
    raise ConfigError(f"'{shown}' is not a web address; write it like https://example.org/docs/")


def candidate_urls(text: str) -> list[str]:
    """Returns the URLs that the text may mean, the likeliest first. Without a scheme there are two."""
    url = parse_typed_url(text)
    if url.startswith("file:"):  # another program's report may have the typed spelling
        return list(dict.fromkeys([normalize_file_url(url), url]))
    if "://" in text:
        return [url]
    scheme, _, rest = url.partition(":")
    return [url, f"{'http' if scheme == 'https' else 'https'}:{rest}"]
