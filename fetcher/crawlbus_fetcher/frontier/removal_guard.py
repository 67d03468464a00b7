"""Holds back reports that remove or replace pages, so that a site's outage cannot empty the index.

The first page behind a login wall looks like any other edit. So changed pages wait along with removals until their
host is done. Then `removal_review` looks at them together.
"""

import zlib

from crawlbus_fetcher.frontier import freshness, similarity
from crawlbus_fetcher.frontier.models import Cause, Entry, FrontierConfig, Host, State, StoredCopy
from crawlbus_fetcher.frontier.similarity import Change
from crawlbus_fetcher.frontier.transaction import Transaction
from crawlbus_shared import __version__
from crawlbus_shared.items import Failed, Gone, Page, Unchanged
from crawlbus_shared.serialization import decode_report, encode_report

_MIN_PAGES, _MIN_SHARE = 20, 0.2
_MIN_FEW_PAGES, _MIN_FEW_SHARE = 5, 0.5


def is_mass_removal(lost: int, pages: int) -> bool:
    return (lost >= _MIN_PAGES and lost > _MIN_SHARE * pages) or (
        lost >= _MIN_FEW_PAGES and lost > _MIN_FEW_SHARE * pages
    )


def hold(tx: Transaction, config: FrontierConfig, entry: Entry, report: Page | Gone | Failed | Unchanged) -> bool:
    """Holds the report if it would remove or replace a page. Returns whether it did."""
    old, new, host = entry.copy, entry.pending, tx.host(entry.host)
    if new is None or isinstance(report, Unchanged):
        return False
    if isinstance(report, Page) and new.copy is not None:
        _describe(tx, entry, new.copy, report)
    if old is None and new.copy is not None:
        count_loss(tx, entry, is_lost=False)
    if config.allow_removals and host.fed_losses:
        host.fed_losses = host.fed_removals = 0
        tx.save(host)
    if old is None or config.allow_removals or new.cause is Cause.UPGRADE or pages_before(tx, host) < _MIN_FEW_PAGES:
        return False
    if new.copy is not None and not new.is_redirect_or_sign_in and new.copy.digest == old.digest:
        return False
    new.report = zlib.compress(encode_report(report), 1)
    entry.state, entry.decided = State.HELD, True
    host.needs_review = True
    tx.save(entry)
    tx.save(host)
    return True


def _describe(tx: Transaction, entry: Entry, copy: StoredCopy, page: Page) -> None:
    """Completes the record of a fetched page, and compares it with its old copy."""
    assert entry.pending is not None
    similarity.describe(copy, page)
    copy.release = __version__
    if (old := entry.copy) is not None:
        entry.pending.dropped = b"" if old.digest == copy.digest else similarity.dropped_words(old, page)
        freshness.mark_doubtful_if_shrunk(Change(old, copy, entry.pending.dropped))
    freshness.mark_doubtful_if_notice(copy, page)
    freshness.mark_doubtful_if_repeated(tx, entry, copy)


def report_of(entry: Entry) -> Page | Gone | Failed:
    """Returns the report of a decided entry: the one that was held, or else one built from its outcome."""
    assert entry.pending is not None
    if entry.pending.report is None:
        return entry.pending.as_report(entry)
    report = decode_report(zlib.decompress(entry.pending.report))
    assert isinstance(report, Page | Gone | Failed)
    return report


def change_of(entry: Entry) -> Change | None:
    """Returns how a held page has changed, or None for a removal.

    A temporary redirect or a sign-in page keeps the old copy, but counts as a removal, since many mean a login wall.
    """
    old, new = entry.copy, entry.pending
    assert old is not None and new is not None
    return None if new.copy is None or new.is_redirect_or_sign_in else Change(old, new.copy, new.dropped)


def pages_before(tx: Transaction, host: Host) -> int:
    """Returns how many pages the host had before this round, with those that feeds have removed since its refresh."""
    return host.copies - (host.new_copies if host.copies_round == tx.crawl.round else 0) + host.fed_removals


def is_fed(tx: Transaction, host: Host) -> bool:
    """Tells whether this round fetches only single URLs of the host."""
    return host.refreshed_in < tx.crawl.round


def count_loss(tx: Transaction, entry: Entry, is_lost: bool) -> None:
    """Adds a fed page to its host's losses since the last full refresh, or takes it out when it is back."""
    host = tx.host(entry.host)
    if not is_fed(tx, host) or is_lost == (entry.lost_after == host.refreshed_in):
        return
    assert entry.pending is not None
    step, is_removal = 1 if is_lost else -1, entry.copy is None or entry.pending.copy is None
    entry.lost_after = host.refreshed_in if is_lost else None
    host.fed_losses, host.fed_removals = max(0, host.fed_losses + step), max(0, host.fed_removals + step * is_removal)
    tx.save(host)
