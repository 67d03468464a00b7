"""Publishes messages, and waits until the broker confirms that they are on disk."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Sequence

from crawlbus_shared.amqp.broker import Broker
from crawlbus_shared.amqp.connection import Connection, Message
from crawlbus_shared.amqp.errors import UnavailableError
from crawlbus_shared.amqp.reconnect import Reconnector, Result, next_backoff
from crawlbus_shared.progress import Progress

CONFIRM_TIMEOUT = 30.0
_MIN_BYTES_PER_SECOND = 100_000
_MAX_REFUSALS_PER_CONNECTION = 5
_WINDOW_MESSAGES, _WINDOW_BYTES = 1000, 8 * 1024 * 1024


class Publisher:
    """Publishes on a connection of its own, since a broker's alarm blocks any connection that publishes."""

    def __init__(
        self,
        broker: Broker,
        progress: Progress,
        name: str,
        report_queues: Sequence[str] = (),
        timeout: float | None = None,
    ) -> None:
        broker.require_url()
        self._topology, self._report_queues, self._name = broker.topology, report_queues, name
        self.reconnector = Reconnector(broker, progress, name, self._prepare, timeout)
        self._lock = asyncio.Lock()
        self._are_queues_verified = False
        self._backoff = 0.0  # between tries, while a queue is full

    async def publish(self, messages: Iterable[Message]) -> None:
        """Publishes messages until all are confirmed.

        Messages may arrive twice or out of order, but all of one call come before any of the next.
        """
        pending = deque(messages)
        async with self._lock:
            try:
                while pending:
                    await self.reconnector.run(lambda connection: self._send(connection, pending))
                    if pending:  # a broker goes on refusing a channel after the queue's limit has been taken away
                        await self.reconnector.disconnect()
            except BaseException:
                self.reconnector.abort()  # its late confirmations must not count for the next call
                raise

    async def run(self, work: Callable[[Connection], Awaitable[Result]]) -> Result:
        """Does other work on this connection, once the queues are ready and nothing is being published."""

        async def verify_and_work(connection: Connection) -> Result:
            await self._verify_queues(connection)
            return await work(connection)

        async with self._lock:
            result = await self.reconnector.run(verify_and_work)
        self.reconnector.report_recovery()
        return result

    async def _verify_queues(self, connection: Connection) -> None:
        if not self._are_queues_verified:  # not on connecting, which would hold up the start of a crawl
            await self._topology.verify(connection, self._report_queues)
            self._are_queues_verified = True

    async def _prepare(self, connection: Connection) -> None:
        await self._topology.declare(connection, self._report_queues)
        await connection.enable_confirms()
        self._are_queues_verified = False

    async def _send(self, connection: Connection, pending: deque[Message]) -> None:
        """Sends until all messages are confirmed, or a full queue has refused several times in a row."""
        await self._verify_queues(connection)
        refusals = 0
        while pending and refusals < _MAX_REFUSALS_PER_CONNECTION:
            # A full queue is probed with one message, since the queues beside it take a copy of every try.
            if await self._send_window(connection, pending, 1 if self._backoff else _WINDOW_MESSAGES):
                self._backoff = refusals = 0
                self.reconnector.report_recovery()
            else:
                self.reconnector.report_waiting(
                    f"a queue of {self._name} at {connection.address} is full; start its consumer, or raise its limit"
                )
                self._backoff, refusals = next_backoff(self._backoff), refusals + 1
                await asyncio.sleep(self._backoff)

    async def _send_window(self, connection: Connection, pending: deque[Message], limit: int) -> bool:
        """Sends up to `limit` messages, and tells whether all were accepted. The rest return to `pending`."""
        size = 0
        try:
            while pending and len(connection.unconfirmed) < limit and size < _WINDOW_BYTES:
                connection.publish(pending[0])
                size += len(pending.popleft().body)
            await self._await_confirms(connection, CONFIRM_TIMEOUT + size / _MIN_BYTES_PER_SECOND)
            return not connection.refused
        finally:
            pending.extendleft(reversed([*connection.refused, *connection.unconfirmed.values()]))
            connection.refused.clear()

    async def _await_confirms(self, connection: Connection, seconds: float) -> None:
        while connection.unconfirmed:
            if connection.blocked:  # no deadline: the messages are on their way, and heartbeats watch the connection
                self.reconnector.report_waiting(
                    f"an alarm blocks the broker at {connection.address} ({connection.blocked})"
                )
                await connection.wait_until(lambda: not (connection.unconfirmed and connection.blocked), seconds)
            elif not await connection.wait_until(lambda: connection.blocked or not connection.unconfirmed, seconds):
                raise UnavailableError(f"it confirmed nothing for {seconds:.0f} s")
