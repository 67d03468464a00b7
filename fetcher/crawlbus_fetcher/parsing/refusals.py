"""How a parser gives up on a body."""

from crawlbus_fetcher.parsing.results import Unreadable


class Refusal(Exception):
    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.unreadable = Unreadable(reason, detail)


def too_large(key: str, limit: int) -> Refusal:
    return Refusal("too-large", f"It holds more than {limit:,} bytes (limits.{key}).")
