"""Lets the fetchers that share a frontier try a password one at a time, and learn that it was refused."""

from msgspec import Struct

from crawlbus_fetcher.frontier import notes
from crawlbus_fetcher.frontier.transaction import Transaction

CLAIM_SECONDS = 20


class Claim(Struct):
    """Says which fetcher is trying an account's password, or has found it wrong. It holds no secret."""

    fetcher: str
    expires: float
    refusal: str = ""
    refused_at: float = 0


def claim(tx: Transaction, account: str, fetcher: str, running_for: float) -> Claim:
    """Gives the fetcher its turn, or returns the claim that stands in its way.

    A refusal holds for the fetchers that were running at the time, and for all while its own fetcher runs. One that
    starts later may have been given the right password.
    """
    held = notes.load(tx, _name(account), Claim)
    if held and (held.expires > tx.now or held.refused_at > tx.now - running_for):
        return held
    return _save(tx, account, Claim(fetcher, 0), CLAIM_SECONDS)


def refuse(tx: Transaction, account: str, fetcher: str, refusal: str) -> None:
    _save(tx, account, Claim(fetcher, 0, refusal, tx.now), CLAIM_SECONDS)


def extend(tx: Transaction, accounts: list[str], fetcher: str, seconds: float) -> None:
    """Makes the fetcher's own claims last this much longer. With 0 it gives them up."""
    for account in accounts:
        if (held := notes.load(tx, _name(account), Claim)) and held.fetcher == fetcher:
            _save(tx, account, held, seconds)


def _save(tx: Transaction, account: str, held: Claim, seconds: float) -> Claim:
    held.expires = tx.now + seconds
    notes.save(tx, _name(account), held)
    return held


def add_failure(tx: Transaction, failure: str) -> None:
    """Fails the round, whichever fetcher ends it."""
    if failure not in tx.crawl.guard_failures:
        tx.crawl.guard_failures = [*tx.crawl.guard_failures, failure]


def _name(account: str) -> str:
    return f"sign-in {account}"
