"""Keeps the dates that sitemaps give for pages which were sent without one, until the end marker carries them.

A seed is fetched before its sitemap is read, and a date alone is not worth another request.
"""

from collections.abc import Collection, Iterable

from crawlbus_fetcher.frontier import notes
from crawlbus_fetcher.frontier.models import Entry
from crawlbus_fetcher.frontier.transaction import Transaction
from crawlbus_fetcher.parsers.dates import sitemap_change

_NOTE = "late dates"
_MAX_DATES = 1000  # in one end marker; the others wait for a later round


def load(tx: Transaction) -> dict[str, int]:
    return notes.load(tx, _NOTE, dict[str, int]) or {}


def add(tx: Transaction, listed: Iterable[Entry]) -> None:
    """Notes the dates of those of a sitemap's pages that have none so far."""
    undated = [(entry, copy) for entry in listed if entry.latest and (copy := entry.latest.copy) and copy.is_undated]
    if not undated:
        return
    dates = load(tx)
    for entry, copy in undated:
        if len(dates) < _MAX_DATES and (date := sitemap_change(entry.lastmod)):
            dates[entry.url], copy.is_undated = date, False
            tx.save(entry)
    notes.save(tx, _NOTE, dates)


def forget(tx: Transaction, sent: Collection[str]) -> None:
    if sent:
        notes.save(tx, _NOTE, {url: date for url, date in load(tx).items() if url not in sent})
