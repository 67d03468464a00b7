"""Recognises messages that were stored, but come again because their acknowledgement was too late."""

from collections import Counter
from collections.abc import Iterable

from crawlbus_shared.amqp.connection import Delivery


class StoredMessages:
    """Remembers such messages, so that a batch slower than the broker's `consumer_timeout` is stored only once."""

    def __init__(self) -> None:
        self._bodies: Counter[bytes] = Counter()

    def add(self, bodies: Iterable[bytes]) -> None:
        self._bodies.update(bodies)

    def take(self, delivery: Delivery) -> bool:
        """Tells whether the delivery is one of them, and forgets it if so."""
        if not delivery.is_repeat:  # the broker sends what it took back before anything new
            self._bodies.clear()
        if not self._bodies or not self._bodies[delivery.body]:
            return False
        self._bodies[delivery.body] -= 1
        return True
