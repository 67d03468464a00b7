"""Warns of new seeds that `crawlbus remove` keeps out of the index."""

from contextlib import suppress

from crawlbus.config.configurator import Configurator
from crawlbus.output import count
from crawlbus_fetcher.hosts import Hosts
from crawlbus_indexer.catalog.removals import explain_removals
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.workspace import Workspace

_MAX_NAMED = 20


def describe_removed(configurator: Configurator, urls: list[str]) -> list[str]:
    """Returns a sentence for each of the first few URLs that stay out, and one for the rest."""
    with suppress(CrawlbusError):  # this machine need not hold the secrets of [hosts]
        urls = list(map(configurator.service(Hosts).resolve, urls))
    removed = explain_removals(configurator.service(Workspace), urls)
    sentences = [f"{url} stays out of the index. It was {cause}." for url, cause in removed.items()]
    if len(sentences) > _MAX_NAMED:
        sentences[_MAX_NAMED:] = [f"The same holds for {count(len(sentences) - _MAX_NAMED, 'other URL')}."]
    return sentences
