"""Holds back reports that remove or replace pages, so that a site's outage cannot empty the index.

The first page behind a login wall looks like any other edit. So on a host with at least MIN_PAGES pages, changed
pages wait along with removals until the host is done. Then `removal_review` looks at them together.
"""

import re
import zlib
from typing import TypeAlias
from urllib.parse import quote, unquote

from msgspec import structs

from crawlbus_fetcher.frontier.models import (
    Entry,
    FrontierConfig,
    Host,
    State,
    StoredCopy,
)
from crawlbus_fetcher.frontier.transaction import Transaction
from crawlbus_shared.items import Failed, Gone, Page, Unchanged, content_digest
from crawlbus_shared.serialization import decode_report, encode_report
from crawlbus_shared.urls import host_of

MIN_PAGES = 20
MIN_SHARE = 0.2

_MAX_FUZZY_LENGTH = 2000  # characters
_TIME_OR_ID = re.compile(r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?|\b(?=[A-Za-z-]*\d)[A-Za-z\d-]{16,}")
_PREFILTER = re.compile(r"\d(?::\d|[A-Za-z\d-]{7}|(?<=[A-Za-z\d-]{9}))")  # a quicker test for _TIME_OR_ID

Fingerprints: TypeAlias = tuple[str, ...]  # pages that share one are the same page; a removal has none


def hold(tx: Transaction, config: FrontierConfig, entry: Entry, report: Page | Gone | Failed | Unchanged) -> bool:
    """Holds the report if it would remove or replace a page. Returns whether it did."""
    old, new = entry.copy, entry.pending
    if isinstance(report, Page) and new is not None and new.copy is not None:
        new.copy.fuzzy_digest = fuzzy_digest(report)
    if old is None or new is None or config.allow_removals or isinstance(report, Unchanged):
        return False
    host = tx.host(entry.host)
    if old.digest in new_fingerprints(entry) or pages_before(tx, host) < MIN_PAGES:
        return False
    new.report = zlib.compress(encode_report(report), 1)
    entry.state, entry.decided = State.HELD, True
    host.needs_review = True
    tx.save(entry)
    tx.save(host)
    return True


def report_of(entry: Entry) -> Page | Gone | Failed:
    """Returns the report of a decided entry: the one that was held, or else one built from its outcome."""
    assert entry.pending is not None
    if entry.pending.report is None:
        return entry.pending.as_report(entry)
    report = decode_report(zlib.decompress(entry.pending.report))
    assert isinstance(report, Page | Gone | Failed)
    return report


def fingerprints_of(copy: StoredCopy) -> Fingerprints:
    return copy.digest, f"like {copy.fuzzy_digest or copy.digest}"


def new_fingerprints(entry: Entry) -> Fingerprints:
    """Returns the fingerprints of the pending content, or none for a removal.

    A temporary redirect keeps the old copy, but counts as a removal, since many at once mean a login wall.
    """
    new = entry.pending
    return () if new is None or new.copy is None or new.target is not None else fingerprints_of(new.copy)


def pages_before(tx: Transaction, host: Host) -> int:
    """Returns how many of the host's pages were stored before this round."""
    return host.copies - (host.new_copies if host.copies_round == tx.crawl.round else 0)


def fuzzy_digest(page: Page) -> str | None:
    """Hashes a short page without its own path, times and IDs, which vary among copies of one error page.

    Returns None if the page is long or has no such parts.
    """
    if len(page.title) + len(page.text) > _MAX_FUZZY_LENGTH:
        return None
    path = page.url.partition(host_of(page.url))[2]
    spellings = (quote(path, safe=""), path, unquote(path)) if len(path) > 1 else ()

    def blank(text: str) -> str:
        for spelling in spellings:
            text = text.replace(spelling, "/")
        return _TIME_OR_ID.sub("", text) if _PREFILTER.search(text) else text

    title, text = blank(page.title), blank(page.text)
    if (title, text) == (page.title, page.text):
        return None
    return content_digest(structs.replace(page, title=title, text=text))
