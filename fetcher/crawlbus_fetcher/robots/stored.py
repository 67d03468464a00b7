"""Keeps each server's last robots.txt rules in the frontier, so that `why` and `plan` need no request."""

from crawlbus_fetcher.frontier import notes
from crawlbus_fetcher.frontier.transaction import Transaction
from crawlbus_fetcher.robots.parser import RobotsRules
from crawlbus_shared.urls import origin_of


def save_rules(tx: Transaction, origin: str, rules: RobotsRules) -> None:
    if (lines := rules.to_lines()) != (notes.load(tx, f"robots {origin}", bytes) or b""):
        notes.save(tx, f"robots {origin}", lines)


def load_rules(tx: Transaction, origin: str) -> RobotsRules:
    return RobotsRules(b"User-agent: *\n" + (notes.load(tx, f"robots {origin}", bytes) or b""), "*")


def is_disallowed(tx: Transaction, url: str) -> bool:
    return not load_rules(tx, origin_of(url)).allows(url)
