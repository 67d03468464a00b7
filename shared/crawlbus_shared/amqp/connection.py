"""Wraps pika's callbacks in coroutines, for one connection with one channel.

A failure of either closes both, so that no delivery tag or confirmation outlives its channel.
"""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from crawlbus_shared.amqp.errors import NOT_FOUND, RESOURCE_LOCKED, PreconditionError, UnavailableError, translate
from crawlbus_shared.errors import CrawlbusError

_REPLY_TIMEOUT = 30
_CLOSE_TIMEOUT = 2
_PERSISTENT = 2
_CANCELLED = "the queue was deleted, or a batch took longer than consumer_timeout"


class Message(NamedTuple):
    exchange: str
    routing_key: str
    body: bytes
    headers: Mapping[str, str] | None = None


@dataclass
class Delivery:
    tag: int
    body: bytes
    headers: Mapping[str, Any] = field(default_factory=dict)
    is_repeat: bool = False  # the broker has delivered it before


class QueueState(NamedTuple):
    ready: int  # omits what consumers hold
    consumers: int


class Connection:
    def __init__(self, address: str) -> None:
        self.address = address
        self.failure: CrawlbusError | None = None
        self.blocked: str | None = None  # the alarm for which the broker has stopped reading
        self.unconfirmed: dict[int, Message] = {}
        self.refused: list[Message] = []
        self._published = 0
        self._changed = asyncio.Event()
        self._pika: Any = None
        self._channel: Any = None
        self._on_empty: Callable[[object], None] = self._wake

    async def open(self, parameters: Any) -> None:
        from pika.adapters.asyncio_connection import AsyncioConnection
        from pika.spec import Basic

        logging.getLogger("pika").setLevel(logging.CRITICAL + 1)  # it logs tracebacks for what is reported here
        self._pika = AsyncioConnection(parameters, self._wake, self._on_close, self._on_close)
        self._pika.add_on_connection_blocked_callback(lambda _, frame: self._on_blocked(frame.method.reason))
        self._pika.add_on_connection_unblocked_callback(lambda *_: self._on_blocked(None))
        await self._await_reply(lambda: self._pika.is_open)
        self._channel = self._pika.channel(on_open_callback=self._wake)
        self._channel.add_on_close_callback(self._on_close)
        self._channel.add_on_cancel_callback(lambda _: self._fail(UnavailableError(_CANCELLED)))
        self._channel.add_on_return_callback(lambda *_: self._fail(UnavailableError("no queue took a message")))
        self._channel.add_callback(lambda frame: self._on_empty(frame), [Basic.GetEmpty], one_shot=False)
        await self._await_reply(lambda: self._channel.is_open)

    async def close(self) -> None:
        """Closes gracefully, so that acknowledgements arrive, or aborts if the broker does not respond."""
        try:
            if not self.failure and not self.blocked and self._channel:
                self._pika.close()
                with contextlib.suppress(CrawlbusError):
                    await self.wait_until(lambda: self._pika.is_closed, _CLOSE_TIMEOUT)
        finally:
            self.abort()

    def abort(self) -> None:
        self._fail(UnavailableError("the connection was closed"))
        if self._pika and not self._pika.is_closed:
            connection, self._pika = self._pika, None
            connection._terminate_stream(self.failure)  # pika's only public way out waits for the broker

    async def wait_until(self, condition: Callable[[], object], seconds: float) -> bool:
        """Waits for the condition, and returns False on a timeout. Raises as soon as the connection fails."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not self.failure and not condition():
                    await self._changed.wait()
        self._raise_if_failed()
        return bool(condition())

    async def declare_exchange(self, name: str, *, auto_delete: bool = False) -> None:
        await self._declare("exchange_declare", name, "topic", durable=True, auto_delete=auto_delete)

    async def declare_queue(self, name: str, arguments: Mapping[str, object]) -> None:
        await self._declare("queue_declare", name, durable=True, arguments=dict(arguments))

    async def bind(self, queue: str, exchange: str) -> None:
        await self._call("queue_bind", queue, exchange, "#")

    async def create_marker(self, queue: str, name: str) -> None:
        """Creates an exchange that exists for exactly as long as this queue does."""
        await self.declare_exchange(name, auto_delete=True)
        await self.bind(queue, name)

    async def inspect(self, queue: str) -> QueueState:
        reply = (await self._call("queue_declare", queue, passive=True))[0].method
        return QueueState(reply.message_count, reply.consumer_count)

    async def try_lock(self, name: str) -> bool:
        """Takes a lock unless another connection has it. The lock is an exclusive queue, freed on closing."""
        options = {"exclusive": True, "arguments": {"x-queue-type": "classic"}}
        return await self._try_call("queue_declare", name, RESOURCE_LOCKED, **options)

    async def has_exchange(self, name: str) -> bool:
        return await self._try_call("exchange_declare", name, NOT_FOUND, passive=True)

    async def delete_exchange(self, name: str) -> None:
        await self._try_call("exchange_delete", name, NOT_FOUND)

    async def delete_queue(self, name: str) -> None:
        await self._try_call("queue_delete", name, NOT_FOUND)

    async def is_responsive(self, queue: str, seconds: float) -> bool:
        """Tells whether a queue replies to a request for a message, even with a refusal.

        `inspect` cannot tell, since the broker answers it even for a dead queue.
        """
        try:
            async with asyncio.timeout(seconds):
                await self._try_call("basic_get", queue, RESOURCE_LOCKED)
        except TimeoutError:
            return False
        return True

    async def enable_confirms(self) -> None:
        await self._call("confirm_delivery", self._on_confirm)

    def publish(self, message: Message) -> None:
        """Sends a message. It stays in `unconfirmed` until the broker has it on disk, or moves to `refused`."""
        from pika import BasicProperties

        self._raise_if_failed()
        content_type = None if message.headers else "application/json"
        headers = dict(message.headers) if message.headers else None
        properties = BasicProperties(content_type=content_type, headers=headers, delivery_mode=_PERSISTENT)
        self._channel.basic_publish(message.exchange, message.routing_key, message.body, properties, mandatory=True)
        self._published += 1
        self.unconfirmed[self._published] = message

    async def consume(self, queue: str, prefetch: int, receive: Callable[[Delivery], None]) -> None:
        def on_message(_channel: object, method: Any, properties: Any, body: bytes) -> None:
            receive(Delivery(method.delivery_tag, body, properties.headers or {}, method.redelivered))
            self._wake()

        await self._call("basic_qos", prefetch_count=prefetch)
        await self._call("basic_consume", queue, on_message)

    async def get(self, queue: str) -> Delivery | None:
        """Returns the queue's next message, or None if it is empty."""
        replies: list[Delivery | None] = []

        def on_reply(_: object, method: Any = None, properties: Any = None, body: bytes = b"") -> None:
            replies.append(Delivery(method.delivery_tag, body, properties.headers or {}) if method else None)
            self._wake()

        self._raise_if_failed()
        self._on_empty = on_reply
        self._channel.basic_get(queue, on_reply)
        await self._await_reply(lambda: replies)
        return replies[0]

    def acknowledge(self, tag: int, *, and_earlier: bool = False) -> None:
        """Acknowledges a delivery. After a failure it does nothing, and the broker delivers it again."""
        if not self.failure and self._channel.is_open:
            self._channel.basic_ack(tag, and_earlier)

    async def _declare(self, method: str, *arguments: object, **options: object) -> None:
        self._raise_if_failed()  # an earlier failure says nothing about this declaration
        try:
            await self._call(method, *arguments, **options)
        except PreconditionError as error:
            remedy = "If something else declared it, delete it there, or use another --task."
            raise CrawlbusError(f"The broker at {self.address} refused: {error}. {remedy}") from None

    async def _call(self, method: str, *arguments: object, **options: object) -> Any:
        replies: list[object] = []

        def on_reply(*reply: object) -> None:
            replies.append(reply)
            self._wake()

        self._raise_if_failed()
        getattr(self._channel, method)(*arguments, **options, callback=on_reply)
        await self._await_reply(lambda: replies)
        return replies[0]

    async def _try_call(self, method: str, name: str, refusal_code: int, **options: object) -> bool:
        """Calls a method, and returns False if it is refused with that code.

        It uses a channel of its own, since a refusal closes the channel.
        """
        from pika.spec import Basic

        outcome: list[object] = []

        def on_outcome(*details: object) -> None:
            outcome.append(details[-1])
            self._wake()

        self._raise_if_failed()
        channel = self._pika.channel(on_open_callback=self._wake)
        channel.add_on_close_callback(on_outcome)
        channel.add_callback(on_outcome, [Basic.GetEmpty])
        await self._await_reply(lambda: channel.is_open)
        getattr(channel, method)(name, **options, callback=on_outcome)
        await self._await_reply(lambda: outcome)
        if not isinstance(error := outcome[0], Exception):
            channel.close()
            return True
        if getattr(error, "reply_code", None) != refusal_code:
            raise translate(error, self.address)
        return False

    async def _await_reply(self, condition: Callable[[], object]) -> None:
        if not await self.wait_until(condition, _REPLY_TIMEOUT):
            self._fail(UnavailableError("it does not answer"))
            self._raise_if_failed()

    def _raise_if_failed(self) -> None:
        if not self.failure and self._channel and (self._channel.is_closing or self._channel.is_closed):
            self._fail(UnavailableError("the connection was closed"))
        if self.failure:
            raise self.failure.with_traceback(None)

    def _on_confirm(self, frame: Any) -> None:
        from pika.spec import Basic

        if self.failure:  # a returned message is confirmed too
            return
        last = frame.method.delivery_tag
        for tag in [tag for tag in self.unconfirmed if tag <= last] if frame.method.multiple else [last]:
            if (message := self.unconfirmed.pop(tag, None)) and isinstance(frame.method, Basic.Nack):
                self.refused.append(message)
        self._wake()

    def _on_blocked(self, reason: str | None) -> None:
        self.blocked = reason
        self._wake()

    def _on_close(self, closed: object, error: BaseException) -> None:
        from pika.exceptions import ChannelClosedByClient

        if closed is not self._channel or not isinstance(error, ChannelClosedByClient):
            self._fail(translate(error, self.address))

    def _fail(self, failure: CrawlbusError) -> None:
        self.failure = self.failure or failure
        self._wake()

    def _wake(self, *_: object) -> None:
        self._changed.set()
        self._changed.clear()
