"""Stores the dates of pages that arrive after the pages themselves."""

from collections.abc import Mapping

from crawlbus_indexer.catalog.catalog import Catalog
from crawlbus_indexer.catalog.models import catalog_url, key_of

MAX_TIME = 253402300799  # the end of the year 9999


def record_dates(catalog: Catalog, dates: Mapping[str, int]) -> None:
    """Gives these dates to the pages that have none."""
    rows = [(date, key_of(catalog_url(url))) for url, date in dates.items() if 0 < date <= MAX_TIME]
    with catalog.writing() as db:
        db.executemany("UPDATE pages SET modified = ? WHERE key = ? AND modified IS NULL", rows)
