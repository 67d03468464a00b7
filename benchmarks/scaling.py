"""What more fetchers gain on slow hosts, what a shared frontier can carry, and what a URL and a page take up."""

import asyncio
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import uvloop

from crawlbus_fetcher.frontier import enqueue, leases, results, rounds
from crawlbus_fetcher.frontier.frontier import Frontier
from crawlbus_fetcher.frontier.models import Entry, FrontierConfig, Links, Outcome, StoredCopy
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_shared.items import Page
from crawlbus_shared.progress import Progress
from crawlbus_shared.workspace import Workspace
from rig import CRAWLBUS, documents, measure, pages_in, prepare, serving
from sites import slow_hosts
from support.redis import Redis  # rig puts the tests on the path

HOSTS, PAGES, LATENCY, CONCURRENCY = 48, 30, 0.5, 8  # slow enough that latency, not two cores, limits four fetchers
MIN_GAIN = 3
MANUAL = Path("/usr/share/doc/postgresql-doc-15/html")
QUEUED, CARRIED, LINKS, BATCH = 50_000, 4_000, 20, 32


@contextmanager
def redis() -> Iterator[Redis]:
    with closing(Redis("--appendfsync", "everysec")) as server:
        yield server


def bytes_in(server: Redis) -> int:
    return sum(server.ask("MEMORY USAGE", key, "SAMPLES", 0) for key in server.ask("KEYS", "crawlbus:*"))


def rate_of(fetchers: int, seeds: list[str]) -> float:
    with redis() as server, tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch, f"{number}.jsonl") for number in range(fetchers)]
        flags = "--frontier", server.url, "--delay", 0, "--concurrency", CONCURRENCY, "--data", scratch
        cost = measure(*([CRAWLBUS, "fetch", *seeds, *flags, "--to", file] for file in files))
        shares = [pages_in(file) for file in files]
    if sum(shares) != HOSTS * PAGES:
        sys.exit(f"{fetchers} fetchers reported {shares} pages of {HOSTS * PAGES}.")
    rate = sum(shares) / cost.seconds
    print(f"{fetchers} fetchers: {rate:.1f} pages/s, {cost.seconds:.1f} s, {cost.cpu_seconds:.1f} CPU s, {shares}")
    return rate


def url(number: int) -> str:
    """Sixty characters, on one of 500 hosts."""
    return f"https://www.site{number % 500:03}.example/documentation/page-{number:08}.html"


async def carry(server: Redis) -> None:
    """Drives the frontier with no HTTP and no parsing. Nearly all of this holds the lock, so fetchers add nothing."""
    frontier, config = Frontier(Workspace(), FetcherSettings(frontier=server.url), Progress()), FrontierConfig()
    await frontier.open()
    await frontier.apply(rounds.begin, config)
    for start in range(0, QUEUED, 1000):
        candidates = [enqueue.Candidate(url(number), 1, url(number + 500)) for number in range(start, start + 1000)]
        await frontier.apply(enqueue.add_candidates, config, candidates)
    print(f"Redis: {bytes_in(server) / QUEUED:.0f} bytes per queued URL of {len(url(0))} characters")

    async def fetch(lease: Entry, number: int) -> None:
        targets = [url((number * LINKS + link) * 500 % QUEUED + number % 500) for link in range(1, LINKS)]
        targets.append(url(QUEUED + number))
        result = results.Result(
            Outcome("indexed", version=lease.version, copy=StoredCopy("0" * 32, 0)),
            Page(url=lease.url, version=lease.version, title="", text=""),
            [enqueue.Candidate(target, 2, lease.url) for target in targets],
            Links.pack(lease.url, targets),
        )
        await frontier.apply(leases.release, lease, leases.HostDelay(0, False))
        await frontier.apply(results.record, config, lease, result)

    def cpu_seconds() -> float:
        used = server.ask("INFO", "cpu")
        return time.process_time() + float(used["used_cpu_sys"] + used["used_cpu_user"])

    started, cpu_before, done = time.perf_counter(), cpu_seconds(), 0
    while done < CARRIED:
        entries = (await frontier.apply(leases.lease, config, BATCH, 0, True)).to_fetch
        await asyncio.gather(*(fetch(lease, number) for number, lease in enumerate(entries, done)))
        await frontier.apply(results.acknowledge, entries)
        done += len(entries)
    rate, cpu = done / (time.perf_counter() - started), (cpu_seconds() - cpu_before) / done
    print(f"The frontier alone: {rate:.0f} pages/s of {LINKS} links each, {1000 * cpu:.2f} ms of CPU a page")
    await frontier.close()


def weigh_manual() -> None:
    with serving(MANUAL) as seed, redis() as server, tempfile.TemporaryDirectory() as scratch:
        flags = "--delay", 0, "--per-host", 8, "--engine", "tantivy", "--data", scratch
        measure([CRAWLBUS, "crawl", f"{seed}index.html", "--frontier", server.url, *flags])
        pages = documents(Path(scratch))
        catalog = sum(file.stat().st_size for file in Path(scratch).rglob("catalog.sqlite*"))
        folder = sum(file.stat().st_size for file in Path(scratch).rglob("*") if file.is_file())
        print(
            f"The PostgreSQL manual, {pages} pages. Bytes per page: {bytes_in(server) / pages:.0f} in Redis, "
            f"{catalog / pages:.0f} in the catalog, {(folder - catalog) / pages:.0f} in the index (Tantivy)"
        )


def main() -> None:
    prepare()
    with redis() as server:
        uvloop.run(carry(server))
    weigh_manual()
    with slow_hosts([LATENCY] * HOSTS, PAGES) as seeds:
        one, two, four = (rate_of(fetchers, seeds) for fetchers in (1, 2, 4))
    print(f"2 fetchers reach {two / one:.2f} times the rate of 1, and 4 reach {four / one:.2f}")
    if four < MIN_GAIN * one:
        sys.exit(f"4 fetchers should reach {MIN_GAIN} times the rate of 1.")


if __name__ == "__main__":
    main()
