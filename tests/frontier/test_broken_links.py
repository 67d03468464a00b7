"""The search for the referrers of missing pages works in parts, so that a mass removal needs little memory."""

import asyncio

import pytest

from crawlbus_fetcher.frontier import broken_links, enqueue, leases, results, rounds
from crawlbus_fetcher.frontier.enqueue import Candidate
from crawlbus_fetcher.frontier.frontier import Frontier
from crawlbus_fetcher.frontier.models import FrontierConfig, Links, Outcome
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_fetcher.sites import Sites
from crawlbus_shared.progress import Progress
from crawlbus_shared.workspace import Workspace

OLD, NEW = "http://a.test/old", "http://a.test/new"
MISSING = [f"http://a.test/{number}" for number in range(1600)]
CONFIG = FrontierConfig(Sites(FetcherSettings(per_host=2000)))
CORRECTED = {url: "" if number % 2 else NEW for number, url in enumerate(MISSING)}


def refresh(tx):
    """A round in which the page that had the broken links has lost them, and another has every second one."""
    tx.crawl.round = 1
    rounds.begin(tx, CONFIG)
    links = {OLD: [], NEW: MISSING[::2]}
    enqueue.add_candidates(tx, CONFIG, [*map(Candidate, links), *(Candidate(url, 1, OLD) for url in MISSING)])
    for lease in leases.lease(tx, CONFIG, 2000, 0).to_fetch:
        result = results.Result(Outcome("indexed" if lease.url in links else "not-found", tried_at=1))
        result.links = Links.pack(lease.url, links[lease.url]) if lease.url in links else None
        results.record(tx, CONFIG, lease, result)


@pytest.fixture
def frontier(store, tmp_path):
    frontier = Frontier(Workspace(tmp_path), FetcherSettings(), Progress())
    frontier.open_on(store)
    asyncio.run(frontier.apply(refresh))
    return frontier


def recheck(frontier, batches, fails_after=None):
    async def send(reports):
        if len(batches) == fails_after:
            raise OSError("The disk is full.")
        batches.append([(report.url, report.via) for report in reports])

    asyncio.run(broken_links.recheck_broken_links(frontier, send))


@pytest.mark.parametrize(
    ("urls_per_search", "batch_sizes"), [(750, [500, 250, 500, 250, 100]), (100_000, [500, 500, 500, 100])]
)
def test_each_correction_is_sent_once_in_small_batches(frontier, monkeypatch, urls_per_search, batch_sizes):
    monkeypatch.setattr(broken_links, "_URLS_PER_SEARCH", urls_per_search)
    batches = []
    for _ in range(2):
        recheck(frontier, batches)
        assert [pair for batch in batches for pair in batch] == list(CORRECTED.items())
    assert list(map(len, batches)) == batch_sizes


def test_next_run_sends_the_corrections_that_a_storage_did_not_take(frontier):
    batches = []
    with pytest.raises(OSError, match="full"):
        recheck(frontier, batches, fails_after=1)
    recheck(frontier, batches)
    assert [pair for batch in batches for pair in batch] == list(CORRECTED.items())
