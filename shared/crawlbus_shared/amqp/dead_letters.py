"""The queue of messages that could not be read."""

import contextlib
import logging
from collections.abc import AsyncIterator
from dataclasses import dataclass

from crawlbus_shared.amqp.broker import Broker
from crawlbus_shared.amqp.connection import Connection, Delivery, Message
from crawlbus_shared.amqp.errors import UnavailableError
from crawlbus_shared.amqp.publisher import Publisher
from crawlbus_shared.amqp.topology import Topology
from crawlbus_shared.progress import Progress

log = logging.getLogger(__name__)

_QUEUE_HEADER, _ERROR_HEADER = "crawlbus-queue", "crawlbus-error"
_LONGEST_ERROR = 500  # all headers must fit in one frame
_PATIENCE_SECONDS = 15


@dataclass(frozen=True)
class DeadLetter:
    queue: str  # where it came from
    error: str
    body: bytes


def as_dead_letter(topology: Topology, queue: str, body: bytes, error: str) -> Message:
    return Message("", topology.dead_letters, body, {_QUEUE_HEADER: queue, _ERROR_HEADER: error[:_LONGEST_ERROR]})


async def list_dead_letters(broker: Broker, limit: int) -> list[DeadLetter]:
    """The first ones, which stay in the queue."""
    async with _opened(broker) as (connection, count):
        return [_read(delivery) async for delivery in _get(connection, broker, min(count, limit))]


async def replay_dead_letters(broker: Broker) -> int:
    """Moves each back to the queue that it came from, and tells how many moved."""
    publisher = Publisher(broker, Progress(), "the replay", patience=_PATIENCE_SECONDS)
    exists: dict[str, bool] = {"": False}
    moved = 0
    async with _opened(broker) as (connection, count):
        try:
            async for delivery in _get(connection, broker, count):
                letter = _read(delivery)
                if letter.queue not in exists:
                    exists[letter.queue] = await broker.inspect([letter.queue]) != [None]
                if exists[letter.queue]:
                    await publisher.publish([Message("", letter.queue, letter.body)])
                    connection.acknowledge(delivery.tag)
                    moved += 1
                else:
                    log.warning("A dead letter stays, since its queue '%s' does not exist.", letter.queue)
        finally:
            await publisher.line.close()
    return moved


@contextlib.asynccontextmanager
async def _opened(broker: Broker) -> AsyncIterator[tuple[Connection, int]]:
    """With the number of letters just now: a running consumer sends back those that it still cannot read."""
    [state] = await broker.inspect([broker.topology.dead_letters])
    try:
        connection = await broker.connect()
        try:
            yield connection, state.ready if state else 0
        finally:
            await connection.close()
    except UnavailableError as error:
        raise broker.unreachable(str(error)) from None


async def _get(connection: Connection, broker: Broker, most: int) -> AsyncIterator[Delivery]:
    for _ in range(most):
        if (delivery := await connection.get(broker.topology.dead_letters)) is None:
            return
        yield delivery


def _read(delivery: Delivery) -> DeadLetter:
    headers = delivery.headers
    return DeadLetter(str(headers.get(_QUEUE_HEADER, "")), str(headers.get(_ERROR_HEADER, "")), delivery.body)
