"""The keys that the frequent rules will read, so that a store can fetch them all at once.

These are hints: a key that is left out costs another query, and nothing else.
"""

from collections.abc import Callable, Iterable, Sequence

from crawlbus_fetcher.frontier import admission, leasing, outcomes
from crawlbus_fetcher.frontier.admission import Offer
from crawlbus_fetcher.frontier.policy import Policy
from crawlbus_fetcher.frontier.records import Entry, directory_key, entry_key, host_key
from crawlbus_shared.urls import host_of


def _of_leases(leases: Iterable[Entry]) -> list[str]:
    return [key for lease in leases for key in (lease.key, host_key(lease.host))]


def _of_offers(offers: Sequence[Offer]) -> list[str]:
    return [key for offer in offers for key in (entry_key(offer.url, offer.sitemap), host_key(host_of(offer.url)))]


def _of_record(policy: Policy, leased: Entry, result: outcomes.Result) -> list[str]:
    return _of_leases([leased]) + _of_offers(result.offers)


KEYS_READ_BY: dict[Callable[..., object], Callable[..., list[str]]] = {
    admission.admit: lambda policy, offers: _of_offers(offers),
    admission.known_scope: lambda hosts, prefixes: [*map(host_key, hosts), *map(directory_key, prefixes)],
    leasing.release: lambda leased, rest: [host_key(leased.host)],
    leasing.renew: lambda policy, leases: _of_leases(leases),
    leasing.retry: lambda leased, *_: _of_leases([leased]),
    outcomes.record: _of_record,
    outcomes.settle: _of_leases,
}
