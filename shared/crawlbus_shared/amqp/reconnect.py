"""A component's line to the broker: it connects again whenever it must, and says why it waits."""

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

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 5.0
_FIRST_TRY_SECONDS = 3
_REMINDER_SECONDS = 300


def longer(pause: float) -> float:
    return min(max(2 * pause, _FIRST_PAUSE), _LONGEST_PAUSE)


class Line:
    """`prepare` runs on each new connection. With `patience`, an outage of that many seconds is an error."""

    def __init__(
        self,
        broker: Broker,
        progress: Progress,
        name: str,
        prepare: Callable[[Connection], Awaitable[None]],
        patience: float | None = None,
    ) -> None:
        self._broker, self._progress, self._name = broker, progress, name
        self._prepare, self._patience = prepare, patience
        self._told_at = 0.0
        self.connection: Connection | None = None

    async def open(self) -> None:
        """Finds a wrong login at once. Without `patience`, a broker that is away is waited for when it is needed."""
        if self._patience:
            await self.run(lambda _: asyncio.sleep(0))
            self.go_on()
        else:
            with contextlib.suppress(UnavailableError, TimeoutError):
                await asyncio.wait_for(self._connect(), _FIRST_TRY_SECONDS)

    async def close(self) -> None:
        self._progress.waiting.pop(self._name, None)
        await self.hang_up()

    async def hang_up(self) -> None:
        """The next work gets a new connection."""
        if connection := self.connection:
            self.connection = None
            await connection.close()

    async def run(self, work: Callable[[Connection], Awaitable[Result]]) -> Result:
        """Repeats the work on new connections until it succeeds. The work calls `go_on` when it gets somewhere."""
        pause, cause, deadline = 0.0, "it does not answer", None
        while True:
            deadline = deadline or self._deadline()
            try:
                async with asyncio.timeout_at(deadline):
                    await asyncio.sleep(pause * random.uniform(0.7, 1))
                    connection = self.connection or await self._connect()
                deadline = None
                return await work(connection)
            except TimeoutError:
                raise self._broker.unreachable(cause) from None
            except UnavailableError as error:
                self.drop()
                pause, cause = longer(pause if self._name in self._progress.waiting else 0), str(error)
                self.wait_because(f"the broker at {self._broker.address} is unavailable ({cause})")

    def drop(self) -> None:
        if self.connection:
            self.connection.abort()
            self.connection = None

    def wait_because(self, reason: str, *, standby: bool = False) -> None:
        if standby:
            self._progress.on_standby.add(self._name)
        else:
            self._progress.on_standby.discard(self._name)
        if self._progress.waiting.get(self._name) != reason or time.monotonic() > self._told_at + _REMINDER_SECONDS:
            log.warning("Waiting, since %s.", reason)
            self._told_at = time.monotonic()
        self._progress.waiting[self._name] = reason

    def go_on(self) -> None:
        self._progress.on_standby.discard(self._name)
        if self._progress.waiting.pop(self._name, None):
            log.warning("Going on with %s.", self._name)

    def _deadline(self) -> float | None:
        return asyncio.get_running_loop().time() + self._patience if self._patience else None

    async def _connect(self) -> Connection:
        connection = await self._broker.connect()
        try:
            await self._prepare(connection)
        except BaseException:
            connection.abort()
            raise
        self.connection = connection
        return connection
