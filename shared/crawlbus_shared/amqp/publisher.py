"""Publishing that returns only when the broker has every message on disk."""

import asyncio
from collections import deque
from collections.abc import Iterable, Sequence

from crawlbus_shared.amqp.broker import Broker
from crawlbus_shared.amqp.connection import Connection, Message
from crawlbus_shared.amqp.errors import UnavailableError
from crawlbus_shared.amqp.reconnect import Line, longer
from crawlbus_shared.progress import Progress

CONFIRM_SECONDS = 30.0
_SLOWEST_BYTES_PER_SECOND = 100_000
_REFUSALS_PER_CONNECTION = 5
_WINDOW_MESSAGES, _WINDOW_BYTES = 1000, 8 * 1024 * 1024


class Publisher:
    """It has a connection of its own, since an alarm blocks the whole of a connection that publishes."""

    def __init__(
        self,
        broker: Broker,
        progress: Progress,
        name: str,
        report_queues: Sequence[str] = (),
        patience: float | None = None,
    ) -> None:
        broker.require_url()
        self._topology, self._report_queues, self._name = broker.topology, report_queues, name
        self.line = Line(broker, progress, name, self._prepare, patience)
        self._turn = asyncio.Lock()
        self._are_queues_proven = False
        self._pause = 0.0  # between tries, while a queue is full

    async def publish(self, messages: Iterable[Message]) -> None:
        """Messages may arrive twice or out of order, but all of one call come before any of the next."""
        pending = deque(messages)
        async with self._turn:
            try:
                while pending:
                    await self.line.run(lambda connection: self._send(connection, pending))
                    if pending:  # a broker goes on refusing a channel after the queue's limit has been taken away
                        await self.line.hang_up()
            except BaseException:
                self.line.drop()  # its late confirmations must not count for the next call
                raise

    async def _prepare(self, connection: Connection) -> None:
        await self._topology.declare(connection, self._report_queues)
        await connection.start_confirming()
        self._are_queues_proven = False

    async def _send(self, connection: Connection, pending: deque[Message]) -> None:
        """Until all are confirmed, or a full queue has refused several times in a row."""
        if not self._are_queues_proven:  # not on connecting, which would hold up the start of a crawl
            await self._topology.prove(connection, self._report_queues)
            self._are_queues_proven = True
        refusals = 0
        while pending and refusals < _REFUSALS_PER_CONNECTION:
            # A full queue is probed with one message, since the queues beside it take a copy of every try.
            if await self._send_window(connection, pending, 1 if self._pause else _WINDOW_MESSAGES):
                self._pause = refusals = 0
                self.line.go_on()
            else:
                self.line.wait_because(
                    f"a queue of {self._name} at {connection.address} is full; start its consumer, or raise its limit"
                )
                self._pause, refusals = longer(self._pause), refusals + 1
                await asyncio.sleep(self._pause)

    async def _send_window(self, connection: Connection, pending: deque[Message], most: int) -> bool:
        """Tells whether the broker took them all. The others go back to the front of `pending`."""
        size = 0
        try:
            while pending and len(connection.unconfirmed) < most and size < _WINDOW_BYTES:
                connection.publish(pending[0])
                size += len(pending.popleft().body)
            await self._await_confirms(connection, CONFIRM_SECONDS + size / _SLOWEST_BYTES_PER_SECOND)
            return not connection.refused
        finally:
            pending.extendleft(reversed([*connection.refused, *connection.unconfirmed.values()]))
            connection.refused.clear()

    async def _await_confirms(self, connection: Connection, seconds: float) -> None:
        while connection.unconfirmed:
            if connection.blocked:  # no deadline: the messages are on their way, and heartbeats watch the connection
                self.line.wait_because(f"an alarm blocks the broker at {connection.address} ({connection.blocked})")
                await connection.wait_until(lambda: not (connection.unconfirmed and connection.blocked), seconds)
            elif not await connection.wait_until(lambda: connection.blocked or not connection.unconfirmed, seconds):
                raise UnavailableError(f"it confirmed nothing for {seconds:.0f} s")
