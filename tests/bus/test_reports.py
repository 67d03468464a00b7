import asyncio
import json

import pytest

from bus.parts import Bus, opened, page, pages, store
from crawlbus_shared.amqp import buffer, consumer, reports
from crawlbus_shared.amqp.dead_letters import list_dead_letters, replay_dead_letters
from crawlbus_shared.errors import CrawlbusError, NewerFormatError
from crawlbus_shared.items import End, Failed, Gone, Outlink, Response, Section
from crawlbus_shared.pipeline import Batch
from crawlbus_shared.serialization import encode_report

GONE, FAILED = Gone(url="http://site.test/gone", version=2), Failed(url="http://site.test/failed", version=3)


def publish(rabbit, bus, *bodies):
    with rabbit.channel() as channel:
        for body in bodies:
            channel.basic_publish(bus.topology.exchange, "page", body, mandatory=True)


async def test_reports_wait_for_an_indexer_that_starts_later(bus):
    sent = [*pages(1200), GONE, FAILED, End()]
    await bus.send(sent)
    assert bus.progress.published == len(sent)
    assert await bus.receive() == sent
    await bus.wait_for_depths(documents=0)


async def test_an_indexer_that_starts_first_ends_only_after_the_marker(bus):
    receiving = asyncio.create_task(bus.receive())
    await bus.send(pages(3))
    assert not (await asyncio.wait([receiving], timeout=1))[0]
    await bus.send([End()])
    assert await receiving == [*pages(3), End()]


async def test_reports_after_end_marker_are_read(bus):
    sent = [page(0), End(), page(1), End(), *pages(1500, start=2)]
    await bus.send(sent)
    assert await bus.receive() == sent
    await bus.wait_for_depths(documents=0)


async def test_messages_are_persistent_json_routed_by_kind(bus, rabbit):
    await bus.send([])
    with rabbit.channel() as channel:
        queue = channel.queue_declare("", exclusive=True).method.queue
        channel.queue_bind(queue, f"crawlbus.{bus.task}.documents", "gone")
        await bus.send([page(1), GONE, End()])
        method, properties, body = channel.basic_get(queue)
    assert (method.message_count, properties.delivery_mode, properties.content_type) == (0, 2, "application/json")
    assert json.loads(body) == {"format": 1, "kind": "gone", "url": GONE.url, "version": 2}


async def test_unacknowledged_batch_is_redelivered(bus):
    await bus.send([*pages(5), End()])
    async with opened(bus.source()) as source:
        assert (await source.read()).items
    assert sorted(await bus.receive(), key=repr) == [End(), *pages(5)]


async def test_the_end_marker_stays_until_a_run_has_ended(bus):
    await bus.send([End()])
    async with opened(bus.source()) as source:
        assert (await source.read()).items == [End()]
        await source.acknowledge()
    assert await bus.receive() == [End()]
    await bus.wait_for_depths(documents=0)


async def test_service_consumes_end_markers_and_continues(bus):
    await bus.send([End()])
    async with opened(bus.source(until_done=False)) as source:
        await source.read()
        await source.acknowledge()
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(source.read(), 0.6)
        await bus.send([page(1)])
        assert (await source.read()).items == [page(1)]
        await source.acknowledge()
    await bus.wait_for_depths(documents=0)


async def test_dozens_of_restarts_lose_nothing(bus):
    await bus.send([*pages(5), End()])
    for _ in range(30):
        async with opened(bus.source()) as source:
            await source.read()
    assert sorted(await bus.receive(), key=repr) == [End(), *pages(5)]


async def test_batches_are_bounded_in_bytes_and_the_overflow_waits_on_disk(bus, monkeypatch):
    monkeypatch.setattr(consumer, "MAX_BATCH_BYTES", 25_000)
    monkeypatch.setattr(buffer, "MAX_MEMORY_BYTES", 35_000)
    sent, batches = [*pages(20, text="x" * 10_000), End()], []
    await bus.send(sent)
    async with opened(bus.source()) as source:
        while batch := await source.read():
            batches.append(batch.items)
            await source.acknowledge()
    assert max(map(len, batches)) <= 3
    assert [item for items in batches for item in items] == sent


async def test_undecodable_messages_are_dead_lettered_listed_and_replayed(bus, rabbit):
    garbage = [b"\xff no JSON", b"", b'{"format": 1, "kind": "page"}']
    await bus.send([])
    publish(rabbit, bus, *garbage)
    await bus.send([page(1), End()])
    assert await bus.receive() == [page(1), End()]
    assert bus.progress.set_aside == 3
    await bus.wait_for_depths(dead_letters=3)

    assert len(await list_dead_letters(bus.broker, 2)) == 2
    await bus.wait_for_depths(dead_letters=3)
    letters = {letter.body: letter for letter in await list_dead_letters(bus.broker, 10)}
    assert set(letters) == set(garbage)
    assert "`url`" in letters[garbage[2]].error and letters[garbage[2]].queue == bus.topology.documents()

    await bus.wait_for_depths(dead_letters=3)
    assert await replay_dead_letters(bus.broker) == 3
    await bus.wait_for_depths(documents=3)


async def test_a_dead_letter_whose_queue_is_gone_stays(bus, rabbit):
    await bus.send([End()])
    publish(rabbit, bus, b"garbage")
    await bus.receive()
    with rabbit.channel() as channel:
        channel.queue_delete(bus.topology.documents())
    assert await replay_dead_letters(bus.broker) == 0
    await bus.wait_for_depths(dead_letters=1)


async def test_new_task_has_empty_queues(bus):
    await bus.wait_for_depths()
    assert (await list_dead_letters(bus.broker, 10), await replay_dead_letters(bus.broker)) == ([], 0)


async def test_a_newer_format_stays_in_its_queue(bus, rabbit):
    await bus.send([page(1)])
    publish(rabbit, bus, b'{"format": 99, "shape": "unknown"}', encode_report(page(2)))
    with pytest.raises(NewerFormatError, match="upgrade crawlbus"):
        await bus.receive()
    await bus.wait_for_depths(documents=2)


async def test_a_second_indexer_stands_by_and_takes_over(bus):
    first, second = bus.source(), bus.source()
    await first.open()
    async with opened(second):
        reading = asyncio.create_task(second.read())
        await bus.send([page(1)])
        assert (await first.read()).items == [page(1)]
        await bus.wait_for_reason("stands by")
        assert not reading.done()
        await first.close()
        assert (await reading).items == [page(1)]
        assert not bus.progress.waiting


async def test_named_queues_are_full_replicas_and_leave_no_default_queue(bus):
    fetcher = Bus(bus.url, bus.task, queues=["east", "west"])
    await fetcher.send(sent := [*pages(3), End()])
    assert await bus.receive(queue="east") == sent
    await fetcher.wait_for_depths(documents=4)
    assert await bus.receive(queue="west") == sent
    assert await bus.broker.inspect([bus.topology.documents()]) == [None]


async def test_backlog_without_consumer_logs_warning(bus, monkeypatch, caplog):
    monkeypatch.setattr(reports, "BACKLOG_WARNING_THRESHOLD", 3)
    await bus.send(pages(3))
    await bus.send([])
    assert f"3 reports wait in {bus.topology.documents()}" in caplog.text


async def test_deleted_queue_is_recreated_without_loss(bus, rabbit):
    async with opened(bus.storage()) as storage:
        await storage.store(Batch([page(0)]))
        with rabbit.channel() as channel:
            channel.queue_delete(bus.topology.documents())
        await storage.store(Batch([page(1), End()]))
    assert await bus.receive() == [page(1), End()]


async def test_an_indexer_outlives_the_deletion_of_its_queue(bus, rabbit):
    async with opened(bus.source()) as source:
        await bus.send([page(0)])
        await source.read()
        await source.acknowledge()
        with rabbit.channel() as channel:
            channel.queue_delete(bus.topology.documents())
        await bus.send([page(1)])
        assert (await source.read()).items == [page(1)]


async def test_conflicting_queue_arguments_are_reported(bus, rabbit):
    with rabbit.channel() as channel:
        channel.queue_declare(bus.topology.documents(), durable=True)
    with pytest.raises(CrawlbusError, match=f"{bus.topology.documents()}.*delete it"):
        await bus.send([End()])


async def test_raw_responses_are_sent_when_enabled(bus):
    sent = [page(1, response=Response(200, [("Content-Type", "text/html")], b"\0\xff<p>")), End()]
    assert not bus.storage().wants_responses
    assert (await store(bus.storage(responses=True), sent)).wants_responses
    assert await bus.receive() == sent


async def test_oversized_report_is_truncated(bus, monkeypatch):
    monkeypatch.setattr(reports, "MAX_MESSAGE_BYTES", 5000)
    sections = [Section(f"Part {start}", start=start) for start in range(0, 9000, 1000)]
    await bus.send(
        [
            page(0, response=Response(200, [], bytes(9000))),
            page(1, text="word " * 2000, sections=sections),
            page(2, links=[Outlink(f"http://site.test/{number}") for number in range(900)]),
            page(3, description="x" * 9000),
            Failed(url="http://site.test/4", version=1, detail="x" * 9000),
            page("5" * 9000),
            End(),
        ]
    )
    bare, cut, few_links, gone, failed, _end = await bus.receive()
    assert bare == page(0)
    assert 3000 < len(cut.text) < 5000 and cut.sections[-1].start < len(cut.text)
    assert few_links.text == "some words" and len(few_links.links) > 100
    assert (gone.reason, type(failed)) == ("too-large", Failed)
    assert len(bus.progress.notes) == 6 and "was not sent" in bus.progress.notes[-1]
