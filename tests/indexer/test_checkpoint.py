"""The index storage's checkpoint tells a restored catalog from one that has every report."""

import asyncio

from crawlbus_indexer.settings import IndexerSettings
from crawlbus_indexer.storage import IndexStorage
from crawlbus_shared.items import Gone, Page
from crawlbus_shared.pipeline import Batch
from crawlbus_shared.progress import Progress
from crawlbus_shared.workspace import Workspace


def test_corrections_do_not_hide_the_loss_of_a_later_page(tmp_path):
    urls = [f"http://a.test/{number}" for number in range(10)]
    missing = [Gone(url=url, version=1, reason="not-found", via="http://a.test/", fetched_at=1) for url in urls]
    corrections = [Gone(url=url, version=1, reason="not-found", via="") for url in urls]
    page = Page(url="http://a.test/late", version=2, title="Late", text="walrus")

    async def store(folder, reports, checkpoint=""):
        storage = IndexStorage(Workspace(tmp_path / folder), IndexerSettings(), Progress())
        await storage.open()
        try:
            for report in reports:
                await storage.store(Batch([report]))
            return storage.checkpoint, await storage.has_kept(checkpoint)
        finally:
            await storage.close()

    checkpoint, _ = asyncio.run(store("whole", [*missing, page, *corrections]))
    assert asyncio.run(store("whole", [], checkpoint))[1]
    assert not asyncio.run(store("restored", missing, checkpoint))[1]
