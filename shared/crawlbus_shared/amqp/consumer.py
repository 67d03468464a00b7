"""Reads a queue in batches, and acknowledges only when told to."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Sequence

from crawlbus_shared.amqp.broker import Broker
from crawlbus_shared.amqp.buffer import DeliveryBuffer
from crawlbus_shared.amqp.connection import Connection, Delivery, Message
from crawlbus_shared.amqp.dead_letters import as_dead_letter
from crawlbus_shared.amqp.errors import UnavailableError
from crawlbus_shared.amqp.publisher import Publisher
from crawlbus_shared.amqp.reconnect import Reconnector
from crawlbus_shared.amqp.redelivery import StoredMessages
from crawlbus_shared.errors import BadMessageError, NewerFormatError
from crawlbus_shared.items import End, Item
from crawlbus_shared.pipeline import Batch
from crawlbus_shared.progress import Progress

log = logging.getLogger(__name__)

MAX_BATCH_MESSAGES, MAX_BATCH_BYTES = 500, 8 * 1024 * 1024
_PREFETCH = 2 * MAX_BATCH_MESSAGES  # the next batch arrives while this one is stored
_LINGER_SECONDS = 0.05  # a batch costs its storage a sync, however small it is
_DRAIN_TIMEOUT = 0.2
_SLOW_BATCH_SECONDS = 0.5  # a quicker batch is simply stored again if its acknowledgement is lost
_CONFIRM_TIMEOUT = 3
_STANDBY_INTERVAL = 1
_SUBSCRIPTION_CHECK_INTERVAL = 3


class Consumer:
    """A source that reads one queue. With `until_end`, it ends once an end marker came and the queue is empty.

    That marker is acknowledged last of all, on closing, so that a run that follows a crash finds it and ends too.
    """

    def __init__(
        self,
        broker: Broker,
        progress: Progress,
        queue: str,
        decode: Callable[[bytes], Item],
        report_queues: Sequence[str] = (),
        until_end: bool = False,
    ) -> None:
        self._topology, self._progress, self._queue, self._decode = broker.topology, progress, queue, decode
        self._report_queues, self._until_end = report_queues, until_end
        self._reconnector = Reconnector(broker, progress, queue, self._prepare)
        self._dead_letters = Publisher(broker, progress, broker.topology.dead_letters)
        self._newer_format_error: NewerFormatError | None = None
        self._finished = False
        self._stored = StoredMessages()
        self._batch_bodies: list[bytes] = []
        self._taken_at = 0.0
        # These describe one connection, and start afresh with the next.
        self._buffer = DeliveryBuffer()
        self._unacknowledged: list[int] = []
        self._end_tag: int | None = None
        self._standing_by = False

    @property
    def standing_by(self) -> bool:
        """Whether it is connected, and another process has the queue."""
        return self._standing_by and self._reconnector.connection is not None

    async def open(self) -> None:
        await self._reconnector.open()

    async def read(self) -> Batch | None:
        if self._newer_format_error:
            raise self._newer_format_error
        if self._finished or not await self._reconnector.run(self._await_deliveries):
            self._finished = True
            return None
        items, undecodable, skipped = self._take_batch()
        try:
            await self._confirm_acknowledged(skipped)
            await self._dead_letters.publish(undecodable)
        except BaseException:
            self._reconnector.abort()  # the batch reaches no storage, so the broker must deliver it again
            raise
        self._progress.set_aside += len(undecodable)
        return Batch(items)

    async def acknowledge(self) -> None:
        tags, self._unacknowledged = self._unacknowledged, []
        bodies, self._batch_bodies = self._batch_bodies, []
        if not (connection := self._reconnector.connection):
            return
        if tags and self._end_tag is None:
            connection.acknowledge(max(tags), and_earlier=True)
        else:
            for tag in tags:
                connection.acknowledge(tag)
        if time.monotonic() - self._taken_at > _SLOW_BATCH_SECONDS:
            await self._confirm_acknowledged(bodies)

    async def is_drained(self) -> bool:
        """Tells whether the queue is known to be empty, which it is not while disconnected or on standby."""
        with contextlib.suppress(UnavailableError):
            if (connection := self._reconnector.connection) and not self._standing_by:
                return await self._is_queue_empty(connection)
        return False

    async def close(self) -> None:
        try:
            if self._finished and self._end_tag is not None and self._reconnector.connection:
                self._reconnector.connection.acknowledge(self._end_tag)
            await asyncio.gather(self._reconnector.close(), self._dead_letters.reconnector.close())
        finally:
            self._buffer.clear()

    async def _prepare(self, connection: Connection) -> None:
        self._buffer.clear()
        self._unacknowledged, self._end_tag, self._standing_by = [], None, True
        await self._topology.declare(connection, self._report_queues)
        await self._topology.verify(connection, self._report_queues)
        await self._try_to_subscribe(connection)

    async def _try_to_subscribe(self, connection: Connection) -> None:
        """Subscribes unless another process reads the queue.

        The queue allows one active consumer, but does not tell a consumer whether it is that one, so a lock decides.
        """
        locked = await connection.try_lock(self._topology.reader_lock(self._queue))
        if locked and not (await connection.inspect(self._queue)).consumers:
            await connection.create_marker(self._queue, self._topology.reader_marker(self._queue))
            await connection.consume(self._queue, _PREFETCH, self._buffer.put)
            self._standing_by = False

    async def _await_deliveries(self, connection: Connection) -> bool:
        """Waits for deliveries, and returns False when there will be no more."""
        await self._stand_by(connection)
        self._reconnector.report_recovery()
        while not self._buffer:
            if self._end_tag is not None and await self._is_queue_empty(connection):
                await self._check_subscription(connection)
                return False
            timeout = _SUBSCRIPTION_CHECK_INTERVAL if self._end_tag is None else _DRAIN_TIMEOUT
            if not await connection.wait_until(lambda: self._buffer, timeout):
                await self._check_subscription(connection)
        await connection.wait_until(lambda: len(self._buffer) >= MAX_BATCH_MESSAGES, _LINGER_SECONDS)
        return True

    async def _stand_by(self, connection: Connection) -> None:
        while self._standing_by:
            await asyncio.sleep(_STANDBY_INTERVAL)
            await self._try_to_subscribe(connection)
            if self._standing_by:
                self._reconnector.report_waiting(
                    f"another process reads {self._queue}; this one stands by to take over", standby=True
                )

    async def _check_subscription(self, connection: Connection) -> None:
        """Raises UnavailableError if the queue was deleted.

        RabbitMQ 3.10 does not always tell a consumer. It may even count the consumer on a new queue of that name, and
        withhold that queue's first messages.
        """
        is_same_queue = await connection.has_exchange(self._topology.reader_marker(self._queue))
        if not is_same_queue or not (await connection.inspect(self._queue)).consumers:
            raise UnavailableError(f"{self._queue} was deleted")

    async def _confirm_acknowledged(self, bodies: list[bytes]) -> None:
        """Remembers stored messages, unless a reply on the channel shows that they were acknowledged in time."""
        if bodies and (connection := self._reconnector.connection):
            try:
                await asyncio.wait_for(connection.inspect(self._queue), _CONFIRM_TIMEOUT)
            except (UnavailableError, TimeoutError):
                self._stored.add(bodies)

    async def _is_queue_empty(self, connection: Connection) -> bool:
        """Tells whether nothing is left. It checks twice, since the broker does not count messages in transit."""
        for _ in range(2):
            if self._buffer or self._unacknowledged or (await connection.inspect(self._queue)).ready:
                return False
            await connection.wait_until(lambda: self._buffer, _DRAIN_TIMEOUT)
        return not (self._buffer or self._unacknowledged)

    def _take_batch(self) -> tuple[list[Item], list[Message], list[bytes]]:
        items: list[Item] = []
        undecodable: list[Message] = []
        skipped: list[bytes] = []
        size, self._batch_bodies, self._taken_at = 0, [], time.monotonic()
        while self._buffer and len(items) + len(undecodable) < MAX_BATCH_MESSAGES and size < MAX_BATCH_BYTES:
            delivery = self._buffer.take()
            size += len(delivery.body)
            if self._stored.take(delivery):
                self._skip_delivery(delivery)
                skipped.append(delivery.body)
                continue
            try:
                items.append(item := self._decode(delivery.body))
            except NewerFormatError as error:
                self._newer_format_error = NewerFormatError(f"{error} The message stays in the queue {self._queue}.")
                break
            except BadMessageError as error:
                log.warning("A message of %s is moved to %s: %s", self._queue, self._topology.dead_letters, error)
                undecodable.append(as_dead_letter(self._topology, self._queue, delivery.body, str(error)))
                self._unacknowledged.append(delivery.tag)
            else:
                self._track_delivery(item, delivery.tag)
                self._batch_bodies.append(delivery.body)
        return items, undecodable, skipped

    def _skip_delivery(self, delivery: Delivery) -> None:
        """Acknowledges a stored message at once, since the rest of its batch may be too slow again."""
        if self._until_end and isinstance(item := self._decode(delivery.body), End):
            self._track_delivery(item, delivery.tag)
        elif connection := self._reconnector.connection:
            connection.acknowledge(delivery.tag)

    def _track_delivery(self, item: Item, tag: int) -> None:
        if self._until_end and isinstance(item, End):
            earlier, self._end_tag = self._end_tag, tag
            self._unacknowledged += [] if earlier is None else [earlier]
        else:
            self._unacknowledged.append(tag)
