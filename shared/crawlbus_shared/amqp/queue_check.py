"""Verifies that a new queue works before it is used.

A broker that is killed within half a second of making a quorum queue loses what that queue confirmed, and the queue
never answers again. So a queue is used only once it has lived for a second, and a marker on the broker records that.
A queue without the marker holds nothing, and is made again if it does not answer. One with it is never deleted.
"""

import asyncio
from collections.abc import Sequence

from crawlbus_shared.amqp.connection import Connection
from crawlbus_shared.amqp.errors import UnavailableError

SETTLE_SECONDS = 1.0
_PROBE_SECONDS = 5
_TURN_SECONDS = 0.2


async def verify_queues(connection: Connection, queues: Sequence[str], lock: str) -> None:
    """The lock keeps one process from deleting a queue that another is marking. A failed connection lets go of it."""
    while await _unproven(connection, queues):
        if await connection.claim(lock):
            await _prove(connection, await _unproven(connection, queues))
            await connection.delete_queue(lock)
            return
        await asyncio.sleep(_TURN_SECONDS)


async def _prove(connection: Connection, queues: list[str]) -> None:
    answers = await asyncio.gather(*(connection.answers(queue, _PROBE_SECONDS) for queue in queues))
    if dead := [queue for queue, answered in zip(queues, answers, strict=True) if not answered]:
        await asyncio.gather(*map(connection.delete_queue, dead))
        raise UnavailableError(f"the new queue {dead[0]} did not answer, and is being made again")
    await asyncio.sleep(SETTLE_SECONDS if queues else 0)
    for queue in queues:
        await connection.mark(queue, _mark_of(queue))


async def _unproven(connection: Connection, queues: Sequence[str]) -> list[str]:
    return [queue for queue in queues if not await connection.has_exchange(_mark_of(queue))]


def _mark_of(queue: str) -> str:
    return f"{queue}#proven"
