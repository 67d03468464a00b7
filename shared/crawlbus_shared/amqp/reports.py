"""The `amqp` source and storage."""

import contextlib
import logging
import secrets
from itertools import groupby
from typing import Annotated

from crawlbus_shared.amqp.broker import Broker
from crawlbus_shared.amqp.connection import Connection, Message
from crawlbus_shared.amqp.consumer import Consumer
from crawlbus_shared.amqp.errors import TooLargeError, UnavailableError
from crawlbus_shared.amqp.publisher import Publisher
from crawlbus_shared.amqp.topology import DEFAULT_QUEUE, check_queue_name
from crawlbus_shared.amqp.truncate import truncated_reports
from crawlbus_shared.items import REPORT_TYPES, End, Report, kind_of
from crawlbus_shared.pipeline import Batch
from crawlbus_shared.progress import Progress
from crawlbus_shared.serialization import decode_report, encode_report
from crawlbus_shared.settings import RunMode, setting

log = logging.getLogger(__name__)

MAX_MESSAGE_BYTES = 16 * 1024 * 1024  # RabbitMQ 4's default; a lower limit is learnt from the broker's refusal
BACKLOG_WARNING_THRESHOLD = 10_000
_MAX_NOTES = 10


class AmqpSource(Consumer):
    """Takes reports from the broker."""

    produces = REPORT_TYPES

    def __init__(
        self,
        broker: Broker,
        progress: Progress,
        mode: RunMode,
        queue: Annotated[
            str, setting("This indexer's queue. Each name gets every report; list them in the fetcher's broker.queues.")
        ] = DEFAULT_QUEUE,
    ) -> None:
        check_queue_name("queue", queue)
        super().__init__(broker, progress, broker.topology.documents(queue), decode_report, [queue], mode.until_done)

    async def request_resend(self) -> None:
        """Leaves a marker on the queue, which makes the fetcher send every page in its next refresh."""
        marker = self._topology.resend_marker(self._queue)
        await self._reconnector.run(lambda connection: connection.create_marker(self._queue, marker))


class AmqpStorage:
    """Publishes reports to the broker."""

    accepts = REPORT_TYPES
    loss_description = "A queue of reports was deleted or is new, or its indexer needs its pages again"

    def __init__(
        self,
        broker: Broker,
        progress: Progress,
        responses: Annotated[
            bool, setting("Also send each raw response, for a folder or warc storage on the far side.")
        ] = False,
    ) -> None:
        self._broker, self._progress, self._exchange = broker, progress, broker.topology.exchange
        self._publisher = Publisher(broker, progress, self._exchange, broker.queues)
        self._max_bytes = MAX_MESSAGE_BYTES
        self._note_count = 0
        self._wants_checkpoint = False  # only for a frontier, since each stays on the broker
        self.checkpoint = ""  # names a marker on each queue, which the broker deletes along with the queue
        self.wants_responses = responses
        # A new queue, or one that now gets bodies, needs every page again.
        route = [broker.address, broker.virtual_host, self._exchange, ",".join(sorted(broker.queues))]
        self.identity = " ".join(["amqp", *route, *(["responses"] if responses else [])])

    async def open(self) -> None:
        await self._publisher.reconnector.open()
        with contextlib.suppress(UnavailableError):
            await self._warn_of_unread_queues()

    async def store(self, batch: Batch) -> None:
        reports = [item for item in batch.items if isinstance(item, REPORT_TYPES)]
        if self._wants_checkpoint and not self.checkpoint:
            await self._mark_queues()
        # A retry may reorder messages, so an end marker waits until all before it are confirmed.
        for _, run in groupby(reports, lambda report: isinstance(report, End)):
            await self._publish(list(run))

    async def close(self) -> None:
        await self._publisher.reconnector.close()

    async def has_kept(self, checkpoint: str) -> bool:
        """Tells whether the queues are still those that were marked with this checkpoint."""

        async def has_markers(connection: Connection) -> bool:
            return all([await connection.has_exchange(name) for name in self._markers(checkpoint).values()])

        self._wants_checkpoint = True
        has_kept = not checkpoint or await self._publisher.run(has_markers)
        self.checkpoint = checkpoint if has_kept else ""
        return has_kept

    async def accept_resend_requests(self, checkpoint: str) -> None:
        """Takes the checkpoint off each queue whose indexer has asked for every page again."""

        async def replace_markers(connection: Connection) -> None:
            for queue, name in self._markers(checkpoint).items():
                if await connection.has_exchange(request := self._broker.topology.resend_marker(queue)):
                    await connection.delete_exchange(name)
                    await connection.delete_exchange(request)

        await self._publisher.run(replace_markers)

    async def _mark_queues(self) -> None:
        checkpoint = secrets.token_hex(8)

        async def create_markers(connection: Connection) -> None:
            for queue, name in self._markers(checkpoint).items():
                await connection.create_marker(queue, name)

        await self._publisher.run(create_markers)
        self.checkpoint = checkpoint

    def _markers(self, checkpoint: str) -> dict[str, str]:
        topology = self._broker.topology
        return {
            queue: topology.sender_marker(queue, checkpoint) for queue in map(topology.documents, self._broker.queues)
        }

    async def _publish(self, reports: list[Report]) -> None:
        while True:
            try:
                await self._publisher.publish(filter(None, map(self._as_message, reports)))
            except TooLargeError as error:
                if error.limit >= self._max_bytes:
                    raise
                self._max_bytes = error.limit
            else:
                self._progress.published += len(reports)
                return

    def _as_message(self, report: Report) -> Message | None:
        body = encode_report(report)
        if len(body) <= self._max_bytes or isinstance(report, End):
            return Message(self._exchange, kind_of(report), body)
        for smaller, outcome in truncated_reports(report):
            if len(body := encode_report(smaller)) <= self._max_bytes:
                self._warn_of_truncation(report.url, outcome)
                return Message(self._exchange, kind_of(smaller), body)
        self._warn_of_truncation(report.url, "was not sent")
        return None

    def _warn_of_truncation(self, url: str, outcome: str) -> None:
        sentence = f"{url[:500]} {outcome}, since a message holds at most {self._max_bytes} bytes."
        log.warning("%s", sentence)
        if self._note_count < _MAX_NOTES and sentence not in self._progress.notes:
            self._note_count += 1
            self._progress.notes.append(sentence)

    async def _warn_of_unread_queues(self) -> None:
        if connection := self._publisher.reconnector.connection:
            for queue in map(self._broker.topology.documents, self._broker.queues):
                state = await connection.inspect(queue)
                if state.ready >= BACKLOG_WARNING_THRESHOLD and not state.consumers:
                    log.warning(
                        "%d reports wait in %s, and nothing reads it. Start its indexer; or, if it has none, "
                        "take it out of broker.queues and delete it on the broker.",
                        state.ready,
                        queue,
                    )
