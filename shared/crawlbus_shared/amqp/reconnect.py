"""Keeps a component connected to the broker, and reports why it is waiting."""

import asyncio
import contextlib
import logging
import random
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from crawlbus_shared.amqp.broker import Broker
from crawlbus_shared.amqp.connection import Connection
from crawlbus_shared.amqp.errors import UnavailableError
from crawlbus_shared.progress import Progress

log = logging.getLogger(__name__)

Result = TypeVar("Result")

_MIN_BACKOFF, _MAX_BACKOFF = 0.25, 5.0
_FIRST_CONNECT_TIMEOUT = 3
_REMINDER_INTERVAL = 300


def next_backoff(backoff: float) -> float:
    return min(max(2 * backoff, _MIN_BACKOFF), _MAX_BACKOFF)


class Reconnector:
    """Reconnects with exponential backoff.

    `prepare` runs on each new connection. With a `timeout`, an outage of that many seconds is an error.
    """

    def __init__(
        self,
        broker: Broker,
        progress: Progress,
        name: str,
        prepare: Callable[[Connection], Awaitable[None]],
        timeout: float | None = None,
    ) -> None:
        self._broker, self._progress, self._name = broker, progress, name
        self._prepare, self._timeout = prepare, timeout
        self._logged_at = 0.0
        self.connection: Connection | None = None

    async def open(self) -> None:
        """Connects early, so that a wrong login fails at once. Without a `timeout`, an outage is no error here."""
        if self._timeout:
            await self.run(lambda _: asyncio.sleep(0))
            self.report_recovery()
        else:
            with contextlib.suppress(UnavailableError, TimeoutError):
                await asyncio.wait_for(self._connect(), _FIRST_CONNECT_TIMEOUT)

    async def close(self) -> None:
        self._progress.waiting.pop(self._name, None)
        await self.disconnect()

    async def disconnect(self) -> None:
        """Closes the connection gracefully. The next `run` opens a new one."""
        if connection := self.connection:
            self.connection = None
            await connection.close()

    async def run(self, work: Callable[[Connection], Awaitable[Result]]) -> Result:
        """Retries the work on new connections until it succeeds. The work calls `report_recovery` on progress."""
        backoff, cause, deadline = 0.0, "it does not answer", None
        while True:
            deadline = deadline or self._deadline()
            try:
                async with asyncio.timeout_at(deadline):
                    await asyncio.sleep(backoff * random.uniform(0.7, 1))
                    connection = self.connection or await self._connect()
                deadline = None
                return await work(connection)
            except TimeoutError:
                raise self._broker.unreachable(cause) from None
            except UnavailableError as error:
                self.abort()
                backoff, cause = next_backoff(backoff if self._name in self._progress.waiting else 0), str(error)
                self.report_waiting(f"the broker at {self._broker.address} is unavailable ({cause})")

    def abort(self) -> None:
        if self.connection:
            self.connection.abort()
            self.connection = None

    def report_waiting(self, reason: str, *, standby: bool = False) -> None:
        if standby:
            self._progress.on_standby.add(self._name)
        else:
            self._progress.on_standby.discard(self._name)
        if self._progress.waiting.get(self._name) != reason or time.monotonic() > self._logged_at + _REMINDER_INTERVAL:
            log.warning("Waiting, since %s.", reason)
            self._logged_at = time.monotonic()
        self._progress.waiting[self._name] = reason

    def report_recovery(self) -> None:
        self._progress.on_standby.discard(self._name)
        if self._progress.waiting.pop(self._name, None):
            log.warning("Going on with %s.", self._name)

    def _deadline(self) -> float | None:
        return asyncio.get_running_loop().time() + self._timeout if self._timeout else None

    async def _connect(self) -> Connection:
        connection = await self._broker.connect()
        try:
            await self._prepare(connection)
        except BaseException:
            connection.abort()
            raise
        self.connection = connection
        return connection
