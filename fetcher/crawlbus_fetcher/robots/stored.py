"""Keeps each server's last robots.txt rules in the frontier, so that `why` can apply them with no request."""

from crawlbus_fetcher.frontier import notes
from crawlbus_fetcher.frontier.transaction import Transaction
from crawlbus_fetcher.robots.parser import RobotsRules
from crawlbus_shared.urls import origin_of


def save_rules(tx: Transaction, origin: str, rules: RobotsRules) -> None:
    if (lines := rules.to_lines()) != (notes.load(tx, f"robots {origin}", bytes) or b""):
        notes.save(tx, f"robots {origin}", lines)


def is_disallowed(tx: Transaction, url: str) -> bool:
    lines = notes.load(tx, f"robots {origin_of(url)}", bytes) or b""
    return not RobotsRules(b"User-agent: *\n" + lines, "*").allows(url)
