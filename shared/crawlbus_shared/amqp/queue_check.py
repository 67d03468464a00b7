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
_PROBE_TIMEOUT = 5
_LOCK_RETRY_INTERVAL = 0.2


async def verify_queues(connection: Connection, queues: Sequence[str], lock: str) -> None:
    """Verifies and marks the queues that have no marker yet.

    The lock keeps one process from deleting a queue that another is marking. A failed connection releases it.
    """
    while await _unverified(connection, queues):
        if await connection.try_lock(lock):
            await _verify(connection, await _unverified(connection, queues))
            await connection.delete_queue(lock)
            return
        await asyncio.sleep(_LOCK_RETRY_INTERVAL)


async def _verify(connection: Connection, queues: list[str]) -> None:
    replies = await asyncio.gather(*(connection.is_responsive(queue, _PROBE_TIMEOUT) for queue in queues))
    if dead := [queue for queue, responded in zip(queues, replies, strict=True) if not responded]:
        await asyncio.gather(*map(connection.delete_queue, dead))
        raise UnavailableError(f"the new queue {dead[0]} did not answer, and is being made again")
    await asyncio.sleep(SETTLE_SECONDS if queues else 0)
    for queue in queues:
        await connection.create_marker(queue, _marker_name(queue))


async def _unverified(connection: Connection, queues: Sequence[str]) -> list[str]:
    return [queue for queue in queues if not await connection.has_exchange(_marker_name(queue))]


def _marker_name(queue: str) -> str:
    return f"{queue}#proven"
