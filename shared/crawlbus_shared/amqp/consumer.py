"""Reads a queue in batches, and acknowledges only when told to."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Sequence

from crawlbus_shared.amqp.broker import Broker
from crawlbus_shared.amqp.buffer import Inbox
from crawlbus_shared.amqp.connection import Connection, Message
from crawlbus_shared.amqp.dead_letters import as_dead_letter
from crawlbus_shared.amqp.errors import UnavailableError
from crawlbus_shared.amqp.publisher import Publisher
from crawlbus_shared.amqp.reconnect import Line
from crawlbus_shared.errors import BadMessageError, NewerFormatError
from crawlbus_shared.items import End, Item
from crawlbus_shared.pipeline import Batch
from crawlbus_shared.progress import Progress

log = logging.getLogger(__name__)

BATCH_MESSAGES, BATCH_BYTES = 500, 8 * 1024 * 1024
_PREFETCH = 2 * BATCH_MESSAGES  # the next batch arrives while this one is stored
_LINGER_SECONDS = 0.05  # a batch costs its storage a sync, however small it is
_QUIET_SECONDS = 0.2
_STANDBY_SECONDS = 1
_WATCH_SECONDS = 3


class Consumer:
    """With `until_end`, it ends once an end marker came and nothing more waits.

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
        self._line = Line(broker, progress, queue, self._prepare)
        self._dead_letters = Publisher(broker, progress, broker.topology.dead_letters)
        self._newer: NewerFormatError | None = None
        self._finished = False
        # These describe one connection, and start afresh with the next.
        self._inbox = Inbox()
        self._taken: list[int] = []
        self._end_tag: int | None = None
        self._standing_by = False

    @property
    def standing_by(self) -> bool:
        """Whether it is connected, and another process has the queue."""
        return self._standing_by and self._line.connection is not None

    async def open(self) -> None:
        await self._line.open()

    async def read(self) -> Batch | None:
        if self._newer:
            raise self._newer
        if self._finished or not await self._line.run(self._await_deliveries):
            self._finished = True
            return None
        items, undecodable = self._take_batch()
        try:
            await self._dead_letters.publish(undecodable)
        except BaseException:
            self._line.drop()  # the batch reaches no storage, so the broker must deliver it again
            raise
        self._progress.set_aside += len(undecodable)
        return Batch(items)

    async def acknowledge(self) -> None:
        tags, self._taken = self._taken, []
        if not (connection := self._line.connection) or not tags:
            return
        if self._end_tag is None:
            connection.acknowledge(max(tags), and_earlier=True)
        else:
            for tag in tags:
                connection.acknowledge(tag)

    async def is_drained(self) -> bool:
        """False also where that cannot be known: without a connection, and while another consumer has the queue."""
        with contextlib.suppress(UnavailableError):
            if (connection := self._line.connection) and not self._standing_by:
                return await self._nothing_waits(connection)
        return False

    async def close(self) -> None:
        try:
            if self._finished and self._end_tag is not None and self._line.connection:
                self._line.connection.acknowledge(self._end_tag)
            await asyncio.gather(self._line.close(), self._dead_letters.line.close())
        finally:
            self._inbox.clear()

    async def _prepare(self, connection: Connection) -> None:
        self._inbox.clear()
        self._taken, self._end_tag, self._standing_by = [], None, True
        await self._topology.declare(connection, self._report_queues)
        await self._topology.prove(connection, self._report_queues)
        await self._try_to_subscribe(connection)

    async def _try_to_subscribe(self, connection: Connection) -> None:
        """The queue itself allows one active consumer, but does not tell a consumer whether it is that one."""
        claimed = await connection.claim(self._topology.reader_lock(self._queue))
        if claimed and not (await connection.inspect(self._queue)).consumers:
            await connection.mark(self._queue, self._topology.reader_mark(self._queue))
            await connection.consume(self._queue, _PREFETCH, self._inbox.put)
            self._standing_by = False

    async def _await_deliveries(self, connection: Connection) -> bool:
        """False when there will be no more."""
        await self._stand_by(connection)
        self._line.go_on()
        while not self._inbox:
            if self._end_tag is not None and await self._nothing_waits(connection):
                await self._check_subscription(connection)
                return False
            patience = _WATCH_SECONDS if self._end_tag is None else _QUIET_SECONDS
            if not await connection.wait_until(lambda: self._inbox, patience):
                await self._check_subscription(connection)
        await connection.wait_until(lambda: len(self._inbox) >= BATCH_MESSAGES, _LINGER_SECONDS)
        return True

    async def _stand_by(self, connection: Connection) -> None:
        while self._standing_by:
            await asyncio.sleep(_STANDBY_SECONDS)
            await self._try_to_subscribe(connection)
            if self._standing_by:
                self._line.wait_because(
                    f"another process reads {self._queue}; this one stands by to take over", standby=True
                )

    async def _check_subscription(self, connection: Connection) -> None:
        """RabbitMQ 3.10 does not always tell a consumer that its queue was deleted.

        It may even count the consumer on a new queue of that name, and withhold that queue's first messages.
        """
        is_same_queue = await connection.has_exchange(self._topology.reader_mark(self._queue))
        if not is_same_queue or not (await connection.inspect(self._queue)).consumers:
            raise UnavailableError(f"{self._queue} was deleted")

    async def _nothing_waits(self, connection: Connection) -> bool:
        """Looks twice, since the broker does not count a message that is on its way here."""
        for _ in range(2):
            if self._inbox or self._taken or (await connection.inspect(self._queue)).ready:
                return False
            await connection.wait_until(lambda: self._inbox, _QUIET_SECONDS)
        return not (self._inbox or self._taken)

    def _take_batch(self) -> tuple[list[Item], list[Message]]:
        items: list[Item] = []
        undecodable: list[Message] = []
        size = 0
        while self._inbox and len(items) + len(undecodable) < BATCH_MESSAGES and size < BATCH_BYTES:
            delivery = self._inbox.take()
            size += len(delivery.body)
            try:
                items.append(item := self._decode(delivery.body))
            except NewerFormatError as error:
                self._newer = NewerFormatError(f"{error} The message stays in the queue {self._queue}.")
                break
            except BadMessageError as error:
                log.warning("A message of %s is moved to %s: %s", self._queue, self._topology.dead_letters, error)
                undecodable.append(as_dead_letter(self._topology, self._queue, delivery.body, str(error)))
                self._taken.append(delivery.tag)
            else:
                self._note_taken(item, delivery.tag)
        return items, undecodable

    def _note_taken(self, item: Item, tag: int) -> None:
        if self._until_end and isinstance(item, End):
            earlier, self._end_tag = self._end_tag, tag
            self._taken += [] if earlier is None else [earlier]
        else:
            self._taken.append(tag)
