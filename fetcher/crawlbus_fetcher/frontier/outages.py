"""Describes the hosts and sites that could not be fetched, which the pages of the others would hide."""

from collections.abc import Iterable

from crawlbus_fetcher.frontier import site_notes
from crawlbus_fetcher.frontier.models import REFUSALS, Entry, Host, entry_key, host_queue
from crawlbus_fetcher.frontier.removal_guard import is_mass_removal
from crawlbus_fetcher.frontier.transaction import Transaction

_MAX_OUTAGES = 10
_MAX_SCANNED = 100  # entries of a host, in search of a cause


def is_down(host: Host) -> bool:
    """Tells whether a host has finished with all of its URLs failed, or as many as would trip the removal guard."""
    if not (failed := host.counts.get("failed", 0)) or host.unfinished or not (host.seeded or host.copies):
        return False
    return failed == _tried(host) or is_mass_removal(failed, _tried(host))


def describe(tx: Transaction, hosts: Iterable[Host]) -> list[str]:
    """Returns a sentence for each of these hosts that is down, and for each site elsewhere whose seed has failed."""
    if tx.crawl.seed_failure or not tx.crawl.counts.get("failed"):
        return []
    down = {host.name: host for host in hosts if is_down(host)}
    lines = [_describe_host(tx, host) for host in list(down.values())[:_MAX_OUTAGES]]
    total = len(down)
    for site in site_notes.load(tx).sites:
        for seed in tx.get_all(Entry, map(entry_key, site.seeds)):
            if seed.category == "failed" and seed.host not in down:
                lines.append(f"The seed of the site '{site.name}' failed{_cause(seed)}.")
                total += 1
    more = total - _MAX_OUTAGES
    return lines[:_MAX_OUTAGES] + [f"The same goes for {more:,} more."] * (more > 0)


def _tried(host: Host) -> int:
    return sum(count for category, count in host.counts.items() if category not in REFUSALS | {"sitemap"})


def _describe_host(tx: Transaction, host: Host) -> str:
    entries = tx.scan(Entry, host_queue("fetched", host.name), _MAX_SCANNED)
    cause = next((_cause(entry) for entry in entries if entry.category == "failed"), "")
    failed, tried = host.counts["failed"], _tried(host)
    share = "every URL" if failed == tried else f"{failed:,} of its {tried:,} URLs"
    return f"{host.name} failed for {share}{cause}." + " Its old pages stay indexed." * bool(host.copies)


def _cause(entry: Entry) -> str:
    return f" ({entry.url}: {entry.outcome.detail.rstrip('.')})" if entry.outcome else ""
