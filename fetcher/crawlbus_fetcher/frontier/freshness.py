"""Decides how far a refresh may trust a stored copy: its sitemap's date, and its Last-Modified.

A maintenance notice replaces a page without moving its `lastmod`, and is usually newer than the page that returns.
"""

import re

from crawlbus_fetcher.frontier.models import Entry, StoredCopy, entry_key
from crawlbus_fetcher.frontier.similarity import Change, is_rewritten, wording_digest
from crawlbus_fetcher.frontier.transaction import Transaction
from crawlbus_shared.items import Page

MAX_UNVERIFIED_SECONDS = 30 * 86400
_MAX_NOTICE_LENGTH = 600  # characters
# A page that matches by chance costs one request on each refresh.
_NOTICE = re.compile(
    r"maintenance|unavailable|not available|offline|back (?:soon|shortly)|right back|try again|went wrong"
    r"|under construction|access denied|error occurred|database (?:error|connection)|(?:sign|log) ?in to"
    r"|wartung|mantenimiento|manutenzione|manutenção|onderhoud|обслуживан|メンテナンス|维护|維護|점검"
)


def is_fresh_by_sitemap(entry: Entry, copy: StoredCopy, now: float) -> bool:
    """Tells whether a sitemap's date shows that the copy is still right, so that no request is needed."""
    return (
        entry.lastmod is not None
        and entry.listed_in == entry.round
        and entry.dated_digest == copy.digest
        and not copy.is_doubtful
        and max(entry.lastmod, now - MAX_UNVERIFIED_SECONDS) <= copy.verified_at
    )


def record_lastmod(tx: Transaction, entry: Entry, lastmod: float) -> None:
    if entry.lastmod not in (None, lastmod):  # a changed date counts, even one that is before our last visit
        entry.dated_digest = None
    entry.lastmod, entry.listed_in = lastmod, tx.crawl.round


def record_verified(entry: Entry, copy: StoredCopy) -> None:
    """Ties the sitemap's date to the first content that the server gives under it."""
    if not copy.is_doubtful and (entry.dated_digest is None or entry.lastmod is None):
        entry.dated_digest = copy.digest


def mark_doubtful_if_shrunk(change: Change) -> None:
    """Marks a copy as doubtful if it replaces a page with a much shorter text, or is still like a doubtful one."""
    if is_rewritten(change):
        change.new.is_doubtful = 2 * change.new.words < change.old.words
    else:
        change.new.is_doubtful = change.old.is_doubtful


def mark_doubtful_if_notice(copy: StoredCopy, page: Page) -> None:
    """Marks a copy as doubtful if it is short and worded like a notice, which needs no other copy to compare with."""
    if len(page.text) <= _MAX_NOTICE_LENGTH and _NOTICE.search(f"{page.title} {page.text}".lower()):
        copy.is_doubtful = True


def mark_doubtful_if_repeated(tx: Transaction, entry: Entry, copy: StoredCopy) -> None:
    """Marks two copies as doubtful if a host gives the same wording for one URL after another."""
    host = tx.host(entry.host)
    previous_url, previous_digest = host.last_page
    host.last_page = entry.url, wording_digest(copy)
    tx.save(host)
    if previous_digest != host.last_page[1] or previous_url == entry.url:
        return
    copy.is_doubtful = True
    if (previous := tx.get(Entry, entry_key(previous_url))) and previous.latest and previous.latest.copy:
        previous.latest.copy.is_doubtful, previous.dated_digest = True, None
        tx.save(previous)
