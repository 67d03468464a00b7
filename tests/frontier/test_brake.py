"""The brake's verdict takes many transactions, and a crash may fall between any two."""

import asyncio
import itertools
import math
import shutil

import pytest

from crawlbus_fetcher.frontier import enqueue, leases, removal_guard, results, rounds
from crawlbus_fetcher.frontier.enqueue import Offer
from crawlbus_fetcher.frontier.frontier import Frontier
from crawlbus_fetcher.frontier.models import OUTBOX, Copy, Outcome, Policy
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_shared.items import Page
from crawlbus_shared.progress import Progress
from crawlbus_shared.workspace import Workspace

PAGES, LOST = 300, 251  # one more than a transaction takes
POLICY = Policy(per_host=lambda host: PAGES)


class CrashError(Exception):
    pass


class Mortal(Frontier):
    def __init__(self, folder, rules_left=math.inf):
        super().__init__(Workspace(folder), FetcherSettings(), Progress())
        self._rules_left = rules_left

    async def __aenter__(self):
        await self.open()
        return self

    async def __aexit__(self, *_):
        await self.close()

    async def apply(self, rule, *args):
        self._rules_left -= 1
        if self._rules_left < 0:
            raise CrashError
        return await super().apply(rule, *args)


def crawl(ledger, digests):
    """A round in which each page has one of these contents, or is missing."""
    ledger.crawl.finished = True
    rounds.begin(ledger, POLICY)
    enqueue.admit(ledger, POLICY, [Offer(f"http://a.test/{number}", again=True) for number in range(PAGES)])
    for lease, digest in zip(leases.lease(ledger, POLICY, PAGES, 0).to_fetch, digests, strict=True):
        leases.release(ledger, lease, leases.HostDelay())
        outcome = Outcome("indexed", copy=Copy(digest, 0)) if digest else Outcome("not-found")
        report = Page(url=lease.url, version=1, title="", text=digest) if digest else outcome.as_report(lease)
        if results.record(ledger, POLICY, lease, results.Result(outcome, report)).stands:
            results.settle(ledger, [lease])


@pytest.mark.parametrize("night", [None, "wall"])
def test_a_crash_in_mid_verdict_lets_no_loss_through(tmp_path, night):
    async def judge(folder, rules_left=math.inf):
        async with Mortal(folder, rules_left) as frontier:
            await removal_guard.judge_held(frontier, POLICY, final=True)

    async def crash_everywhere():
        async with Mortal(tmp_path / "held") as frontier:
            await frontier.apply(crawl, [f"old {number}" for number in range(PAGES)])
            await frontier.apply(crawl, [night] * LOST + [f"new {number}" for number in range(LOST, PAGES)])
        for rules in itertools.count():
            folder = shutil.copytree(tmp_path / "held", tmp_path / str(rules))
            try:
                return await judge(folder, rules)
            except CrashError:
                await judge(folder)
            async with Mortal(folder) as frontier:
                reasons = [entry.pending.reason async for entries in frontier.scan(OUTBOX) for entry in entries]
                assert reasons == ["failed"] * LOST + ["indexed"] * (PAGES - LOST)
                assert len(await frontier.apply(lambda ledger: ledger.crawl.braked)) == 1

    asyncio.run(crash_everywhere())
