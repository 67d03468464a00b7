"""Limits the entries for URLs outside the scope, and notes where the scope has widened since links were left out.

A link that gets no entry is still among the `Links` of its page, where a wider scope can find it.
"""

from crawlbus_fetcher.frontier import notes
from crawlbus_fetcher.frontier.transaction import Transaction

MAX_RECORDED = 10_000
EVERY_HOST = "*"
NO_SCOPE = "no scope"  # the one rule of a run without the scope filter
_MAX_HOSTS = 1000
_WIDENED_NOTE, _RULES_NOTE = "widened hosts", "scope rules"


def take_room(tx: Transaction) -> bool:
    """Counts one more URL outside the scope, and returns whether it may have an entry."""
    crawl = tx.crawl
    if crawl.outside_entries >= MAX_RECORDED:
        crawl.has_unrecorded_links = True
        return False
    crawl.outside_entries += 1
    return True


def widened_hosts(tx: Transaction) -> set[str]:
    """Returns the hosts on which links without an entry may have come into scope."""
    return _load_widened(tx) if tx.crawl.has_unrecorded_links else set()


def mark_widened(tx: Transaction, host: str) -> None:
    if tx.crawl.outside_entries:  # even below the limit, since links that were refused a moment ago may reach it
        hosts = _load_widened(tx) | {host}
        notes.save(tx, _WIDENED_NOTE, sorted(hosts) if len(hosts) <= _MAX_HOSTS else [EVERY_HOST])


def postpone(tx: Transaction, name: str) -> bool:
    """Leaves a host's wider scope to its next refresh, unless this round has refreshed it. Returns whether it did."""
    host = tx.host(name)
    if is_left_out := host.refreshed_in < tx.crawl.round:
        host.may_have_widened = True
        tx.save(host)
    return is_left_out


def clear_widened(tx: Transaction, hosts: set[str]) -> None:
    notes.save(tx, _WIDENED_NOTE, sorted(_load_widened(tx) - hosts))


def compare_rules(tx: Transaction, rules: list[str]) -> None:
    """Stores the rules that let URLs in beside the seeds. A new one may widen the scope on any host."""
    if not set(rules).issubset(notes.load(tx, _RULES_NOTE, list[str]) or ()):
        mark_widened(tx, EVERY_HOST)
    notes.save(tx, _RULES_NOTE, rules)


def had_scope(tx: Transaction) -> bool:
    """Tells whether the last run used the scope filter."""
    return notes.load(tx, _RULES_NOTE, list[str]) != [NO_SCOPE]


def _load_widened(tx: Transaction) -> set[str]:
    return notes.load(tx, _WIDENED_NOTE, set[str]) or set()
