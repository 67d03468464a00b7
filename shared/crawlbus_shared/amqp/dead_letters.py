"""Lists and replays dead letters: the messages that could not be decoded."""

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
_MAX_ERROR_LENGTH = 500  # all headers must fit in one frame
_OUTAGE_TIMEOUT = 15


@dataclass(frozen=True)
class DeadLetter:
    queue: str  # where it came from
    error: str
    body: bytes


def as_dead_letter(topology: Topology, queue: str, body: bytes, error: str) -> Message:
    return Message("", topology.dead_letters, body, {_QUEUE_HEADER: queue, _ERROR_HEADER: error[:_MAX_ERROR_LENGTH]})


async def list_dead_letters(broker: Broker, limit: int) -> list[DeadLetter]:
    """Returns the first dead letters, and leaves them in the queue."""
    async with _open_queue(broker) as (connection, count):
        return [_read(delivery) async for delivery in _get(connection, broker, min(count, limit))]


async def replay_dead_letters(broker: Broker) -> int:
    """Moves each back to the queue that it came from, and tells how many moved."""
    publisher = Publisher(broker, Progress(), "the replay", timeout=_OUTAGE_TIMEOUT)
    exists: dict[str, bool] = {"": False}
    moved = 0
    async with _open_queue(broker) as (connection, count):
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
            await publisher.reconnector.close()
    return moved


@contextlib.asynccontextmanager
async def _open_queue(broker: Broker) -> AsyncIterator[tuple[Connection, int]]:
    """Yields a connection and the current number of dead letters.

    Callers stop at that number, since a running consumer sends back those that it still cannot decode.
    """
    [state] = await broker.inspect([broker.topology.dead_letters])
    try:
        connection = await broker.connect()
        try:
            yield connection, state.ready if state else 0
        finally:
            await connection.close()
    except UnavailableError as error:
        raise broker.unreachable(str(error)) from None


async def _get(connection: Connection, broker: Broker, limit: int) -> AsyncIterator[Delivery]:
    for _ in range(limit):
        if (delivery := await connection.get(broker.topology.dead_letters)) is None:
            return
        yield delivery


def _read(delivery: Delivery) -> DeadLetter:
    headers = delivery.headers
    return DeadLetter(str(headers.get(_QUEUE_HEADER, "")), str(headers.get(_ERROR_HEADER, "")), delivery.body)
