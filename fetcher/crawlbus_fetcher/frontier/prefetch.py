"""The keys that the frequent rules will read, so that a store can fetch them all at once.

These are hints: a key that is left out costs another query, and nothing else.
"""

from collections.abc import Callable, Iterable, Sequence

from crawlbus_fetcher.frontier import enqueue, results
from crawlbus_fetcher.frontier import leases as leasing
from crawlbus_fetcher.frontier.enqueue import Offer
from crawlbus_fetcher.frontier.models import Entry, Policy, directory_key, entry_key, host_key
from crawlbus_shared.urls import host_of


def _of_leases(leases: Iterable[Entry]) -> list[str]:
    return [key for lease in leases for key in (lease.key, host_key(lease.host))]


def _of_offers(offers: Sequence[Offer]) -> list[str]:
    return [key for offer in offers for key in (entry_key(offer.url, offer.sitemap), host_key(host_of(offer.url)))]


def _of_record(policy: Policy, leased: Entry, result: results.Result) -> list[str]:
    return _of_leases([leased]) + _of_offers(result.offers)


KEYS_READ_BY: dict[Callable[..., object], Callable[..., list[str]]] = {
    enqueue.admit: lambda policy, offers: _of_offers(offers),
    enqueue.known_scope: lambda hosts, prefixes: [*map(host_key, hosts), *map(directory_key, prefixes)],
    leasing.release: lambda leased, rest: [host_key(leased.host)],
    leasing.renew: lambda policy, leases: _of_leases(leases),
    leasing.retry: lambda leased, *_: _of_leases([leased]),
    results.record: _of_record,
    results.settle: _of_leases,
}
