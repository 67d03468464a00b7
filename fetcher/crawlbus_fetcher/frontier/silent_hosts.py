"""Stores which hosts have stopped answering, so that other processes can show them."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from crawlbus_fetcher.frontier import notes, rounds
from crawlbus_fetcher.frontier.transaction import Transaction

_NOTE = "silent hosts"
_TTL = 10  # a fetcher renews its entries, so those of one that was killed run out


class _Silence(Struct, array_like=True):
    since: float
    expires: float


def with_work_left(tx: Transaction, names: Iterable[str]) -> set[str]:
    """Returns those of the hosts that have URLs to fetch."""
    hosts = rounds.get_hosts(tx, names)
    return {host.name for host in hosts if host.counts.keys() & {"queued", "waiting", "leased"}}


def publish(tx: Transaction, silent: Mapping[str, float], ended: Iterable[str]) -> None:
    """Records for how many seconds these hosts have been silent, and drops those whose silence has ended."""
    known = _load(tx)
    for host in ended:
        known.pop(host, None)
    known |= {host: _Silence(tx.now - seconds, tx.now + _TTL) for host, seconds in silent.items()}
    notes.save(tx, _NOTE, known)


def read(tx: Transaction) -> dict[str, float]:
    """Returns the silent hosts, with the seconds since each was last heard from."""
    known = _load(tx)
    awaited = with_work_left(tx, known)
    return {host: tx.now - silence.since for host, silence in known.items() if host in awaited}


def _load(tx: Transaction) -> dict[str, _Silence]:
    stored = notes.load(tx, _NOTE, dict[str, _Silence]) or {}
    return {host: silence for host, silence in stored.items() if silence.expires > tx.now}
