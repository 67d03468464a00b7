"""Limits the entries for URLs outside the scope, and notes where the scope has widened since links were left out.

A link that gets no entry is still among the `Links` of its page, where a wider scope can find it. Runs on one task may
have different flags, so a run's flags count for a seeded host only once a run with the same flags has refreshed it.
"""

from collections.abc import Collection
from typing import Any

from crawlbus_fetcher.frontier import notes
from crawlbus_fetcher.frontier.models import CrawlState, Host, Note, host_key, note_key
from crawlbus_fetcher.frontier.transaction import Transaction

MAX_RECORDED = 10_000
NO_SCOPE = "no scope"  # the one rule of a run without the scope filter
SCOPE_NOTE = "scope flags"  # those of the last run
_RULES_NOTE, _EXCLUDES_NOTE = "scope rules", "excludes"


def take_room(tx: Transaction) -> bool:
    """Counts one more URL outside the scope, and returns whether it may have an entry."""
    crawl = tx.crawl
    if crawl.outside_entries >= MAX_RECORDED:
        crawl.has_unrecorded_links = True
        return False
    crawl.outside_entries += 1
    return True


def store_rules(tx: Transaction, rules: list[str]) -> None:
    """Stores a run's `FilterChain.scope_rules`, and gives them a new version if they differ from the last run's."""
    if rules != (notes.load(tx, _RULES_NOTE, list[str]) or []):
        notes.save(tx, _RULES_NOTE, rules)
        tx.crawl.rules_version = tx.next_serial() if rules else 0
        if rules:
            mark_widened(tx)  # they may let in hosts that have no record


def excludes_of(tx: Transaction, host: str) -> list[str]:
    """Returns the `exclude` patterns of the last run that refreshed the host."""
    return notes.load(tx, f"{_EXCLUDES_NOTE} {host}", list[str]) or []


def adopt_rules(tx: Transaction, names: Collection[str]) -> None:
    """Makes the stored rules and `exclude` patterns count for hosts that are being refreshed."""
    excludes = (notes.load(tx, SCOPE_NOTE, dict[str, Any]) or {}).get("exclude", [])
    tx.get_all(Note, (note_key(f"{_EXCLUDES_NOTE} {name}") for name in names))
    for name in names:
        if excludes_of(tx, name) != excludes:
            notes.save(tx, f"{_EXCLUDES_NOTE} {name}", excludes)
    if version := tx.crawl.rules_version:
        tx.get_all(Host, map(host_key, names))
        for host in map(tx.host, names):
            if host.rules_version != version:
                host.rules_version = version
                mark_widened(tx, host)


def has_other_rules(crawl: CrawlState, host: Host) -> bool:
    """Tells whether a host has seeds, and was not refreshed under the stored rules."""
    return host.seeded and host.rules_version != crawl.rules_version


def had_scope(tx: Transaction) -> bool:
    """Tells whether the last run used the scope filter."""
    return notes.load(tx, _RULES_NOTE, list[str]) != [NO_SCOPE]


def mark_widened(tx: Transaction, host: Host | None = None) -> None:
    """Notes that links without an entry may have come into scope."""
    crawl = tx.crawl
    if crawl.outside_entries:  # even below the limit, since links that were refused a moment ago may reach it
        crawl.widened_at = tx.next_serial()
    if host:
        host.widened_at = crawl.widened_at
        tx.save(host)


def must_check_links(crawl: CrawlState) -> bool:
    return crawl.has_unrecorded_links and crawl.widened_at > crawl.links_checked_at


def mark_links_checked(tx: Transaction, widened_at: int) -> None:
    tx.crawl.links_checked_at = widened_at
