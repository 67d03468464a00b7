"""Predicts the keys that frequent operations will read, so that a store can fetch them in one query.

These are only hints: a key that is left out costs another query.
"""

from collections.abc import Callable, Iterable, Sequence

from crawlbus_fetcher.frontier import enqueue, leases, results
from crawlbus_fetcher.frontier.enqueue import Candidate
from crawlbus_fetcher.frontier.models import Entry, FrontierConfig, directory_key, entry_key, host_key
from crawlbus_shared.urls import host_of


def _lease_keys(entries: Iterable[Entry]) -> list[str]:
    return [key for lease in entries for key in (lease.key, host_key(lease.host))]


def _candidate_keys(candidates: Sequence[Candidate]) -> list[str]:
    return [
        key
        for candidate in candidates
        for key in (entry_key(candidate.url, candidate.sitemap), host_key(host_of(candidate.url)))
    ]


def _result_keys(config: FrontierConfig, leased: Entry, result: results.Result) -> list[str]:
    return _lease_keys([leased]) + _candidate_keys(result.candidates)


KEYS_READ_BY: dict[Callable[..., object], Callable[..., list[str]]] = {
    enqueue.add_candidates: lambda config, candidates: _candidate_keys(candidates),
    enqueue.known_scope: lambda hosts, prefixes: [*map(host_key, hosts), *map(directory_key, prefixes)],
    leases.release: lambda leased, delay: [host_key(leased.host)],
    leases.renew: lambda config, entries: _lease_keys(entries),
    leases.retry: lambda leased, *_: _lease_keys([leased]),
    results.record: _result_keys,
    results.acknowledge: _lease_keys,
}
