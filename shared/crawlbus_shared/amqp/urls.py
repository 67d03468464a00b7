"""The `url-queue` source and storage."""

from crawlbus_shared.amqp.broker import Broker
from crawlbus_shared.amqp.connection import Message
from crawlbus_shared.amqp.consumer import Consumer
from crawlbus_shared.amqp.publisher import Publisher
from crawlbus_shared.items import Link
from crawlbus_shared.pipeline import Batch
from crawlbus_shared.progress import Progress
from crawlbus_shared.serialization import decode_link, encode_link

OUTAGE_TIMEOUT = 15.0


class UrlQueueSource(Consumer):
    """Takes seeds from the broker's URL queue."""

    produces = (Link,)
    endless = True

    def __init__(self, broker: Broker, progress: Progress) -> None:
        super().__init__(broker, progress, broker.topology.urls, decode_link)


class UrlQueueStorage:
    """Puts seeds on the broker's URL queue."""

    accepts = (Link,)

    def __init__(self, broker: Broker, progress: Progress) -> None:
        self._queue, self._progress = broker.topology.urls, progress
        self._publisher = Publisher(broker, progress, self._queue, timeout=OUTAGE_TIMEOUT)

    async def open(self) -> None:
        await self._publisher.reconnector.open()

    async def store(self, batch: Batch) -> None:
        messages = [Message("", self._queue, encode_link(item)) for item in batch.items if isinstance(item, Link)]
        await self._publisher.publish(messages)
        self._progress.published += len(messages)

    async def close(self) -> None:
        await self._publisher.reconnector.close()
