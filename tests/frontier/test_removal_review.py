"""The removal guard's review takes many transactions, and a crash may fall between any two."""

import asyncio
import itertools
import math
import shutil

import pytest

from crawlbus_fetcher.frontier import enqueue, leases, removal_review, results, rounds
from crawlbus_fetcher.frontier.enqueue import Candidate
from crawlbus_fetcher.frontier.frontier import Frontier
from crawlbus_fetcher.frontier.models import OUTBOX, FrontierConfig, Outcome, StoredCopy
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_fetcher.sites import Sites
from crawlbus_shared.items import Page
from crawlbus_shared.progress import Progress
from crawlbus_shared.workspace import Workspace

PAGES, LOST = 300, 251  # one more than a transaction takes
CONFIG = FrontierConfig(Sites(FetcherSettings(per_host=PAGES)))


class CrashError(Exception):
    pass


class CrashingFrontier(Frontier):
    def __init__(self, folder, operations_left=math.inf):
        super().__init__(Workspace(folder), FetcherSettings(), Progress())
        self._operations_left = operations_left

    async def __aenter__(self):
        await self.open()
        return self

    async def __aexit__(self, *_):
        await self.close()

    async def apply(self, operation, *args):
        self._operations_left -= 1
        if self._operations_left < 0:
            raise CrashError
        return await super().apply(operation, *args)


def crawl(tx, digests):
    """A round in which each page has one of these contents, or is missing."""
    tx.crawl.finished = True
    rounds.begin(tx, CONFIG)
    enqueue.add_candidates(tx, CONFIG, [Candidate(f"http://a.test/{number}", force=True) for number in range(PAGES)])
    for lease, digest in zip(leases.lease(tx, CONFIG, PAGES, 0).to_fetch, digests, strict=True):
        leases.release(tx, lease, leases.HostDelay())
        outcome = Outcome("indexed", copy=StoredCopy(digest, 0)) if digest else Outcome("not-found")
        report = Page(url=lease.url, version=1, title="", text=digest) if digest else outcome.as_report(lease)
        if results.record(tx, CONFIG, lease, results.Result(outcome, report)).is_accepted:
            results.acknowledge(tx, [lease])


@pytest.mark.parametrize("lost_digest", [None, "wall"])
def test_crash_during_review_loses_no_page(tmp_path, lost_digest):
    async def review(folder, operations_left=math.inf):
        async with CrashingFrontier(folder, operations_left) as frontier:
            await removal_review.review_held(frontier, CONFIG, final=True)

    async def crash_everywhere():
        async with CrashingFrontier(tmp_path / "held") as frontier:
            await frontier.apply(crawl, [f"old {number}" for number in range(PAGES)])
            await frontier.apply(crawl, [lost_digest] * LOST + [f"new {number}" for number in range(LOST, PAGES)])
        for operations in itertools.count():
            folder = shutil.copytree(tmp_path / "held", tmp_path / str(operations))
            try:
                return await review(folder, operations)
            except CrashError:
                await review(folder)
            async with CrashingFrontier(folder) as frontier:
                reasons = [entry.pending.reason async for entries in frontier.scan(OUTBOX) for entry in entries]
                assert reasons == ["failed"] * LOST + ["indexed"] * (PAGES - LOST)
                assert len(await frontier.apply(lambda tx: tx.crawl.guard_failures)) == 1

    asyncio.run(crash_everywhere())
