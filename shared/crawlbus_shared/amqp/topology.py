"""Names and declares a task's exchange and queues.

The names and arguments are a stored format: a broker refuses to declare a queue again with other arguments.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from crawlbus_shared.amqp.connection import Connection
from crawlbus_shared.amqp.queue_check import verify_queues
from crawlbus_shared.errors import ListEntryError

DEFAULT_QUEUE = "default"

_DURABLE = {
    "x-queue-type": "quorum",
    # Every restart of a consumer counts as a delivery, and no way to say "unlimited" works on both 3.10 and 4.
    "x-delivery-limit": 1_000_000_000,
    # Limits are left to the operator's policy. A queue at its limit must refuse, and not drop the oldest.
    "x-overflow": "reject-publish",
}
# Two consumers at once would each see only part of a URL's history, or crawl the same hosts twice.
_ONE_CONSUMER = _DURABLE | {"x-single-active-consumer": True}


def check_queue_name(key: str, name: str) -> None:
    if not re.fullmatch(r"[\w.-]+", name) or len(name.encode()) > 100:
        problem = f"'{name}' cannot name a queue; use up to 100 letters, digits, dots and hyphens"
        raise ListEntryError(key, problem, name)


@dataclass(frozen=True)
class Topology:
    task: str

    @property
    def exchange(self) -> str:
        return f"crawlbus.{self.task}.documents"

    @property
    def urls(self) -> str:
        return f"crawlbus.{self.task}.urls"

    @property
    def dead_letters(self) -> str:
        return f"crawlbus.{self.task}.dead-letters"

    def documents(self, name: str = DEFAULT_QUEUE) -> str:
        """Returns a report queue's name. A task's name has no colon, so two tasks' queues cannot collide."""
        return self.exchange if name == DEFAULT_QUEUE else f"{self.exchange}:{name}"

    @staticmethod
    def reader_lock(queue: str) -> str:
        return f"{queue}#reader"

    @staticmethod
    def reader_marker(queue: str) -> str:
        return f"{queue}#read"

    @staticmethod
    def sender_marker(queue: str, sender: str) -> str:
        return f"{queue}#sent-{sender}"

    @staticmethod
    def resend_marker(queue: str) -> str:
        return f"{queue}#resend"

    async def declare(self, connection: Connection, report_queues: Iterable[str]) -> None:
        await connection.declare_exchange(self.exchange)
        for queue in map(self.documents, report_queues):
            await connection.declare_queue(queue, _ONE_CONSUMER)
            await connection.bind(queue, self.exchange)
        await connection.declare_queue(self.urls, _ONE_CONSUMER)
        await connection.declare_queue(self.dead_letters, _DURABLE)

    async def verify(self, connection: Connection, report_queues: Iterable[str]) -> None:
        """Verifies the declared queues before their first use. It takes a second for a new queue."""
        queues = [*map(self.documents, report_queues), self.urls, self.dead_letters]
        await verify_queues(connection, queues, lock=f"crawlbus.{self.task}#proving")
