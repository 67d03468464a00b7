"""Prints the figures of docs/speed.md, each beside its target, and exits with 1 if one is missed."""

import argparse
import json
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from importlib.metadata import version
from itertools import chain
from pathlib import Path

import rig
import sites
from crawlbus import Workspace, open_index
from crawlbus_indexer.search.request import SearchRequest
from crawlbus_indexer.search.service import SearchService
from crawlbus_indexer.settings import SearchSettings
from leasing import microseconds_per_lease
from rig import CRAWLBUS, JDK, Cost

FAST = ("--delay", 0, "--per-host", 16)
ENGINES = ("whoosh", "tantivy")
TIMES_THE_PEER = {"jsonl": 3.5, "whoosh": 4, "tantivy": 5.5}


class Bench:
    def __init__(self, work: Path, seed: str, rounds: int) -> None:
        self.work, self.seed, self.rounds, self.missed = work, seed, rounds, list[str]()
        self._latest: dict[str, tuple[int, Cost]] = {}

    def peer(self) -> None:
        """The manual, by Scrapy and by crawlbus in turns, so that a machine's drift touches both alike."""
        ratios: dict[str, list[float]] = {target: [] for target in TIMES_THE_PEER}
        for _ in range(self.rounds):
            into_file = self._run_peer("peer.jsonl")
            pages = rig.pages_in(self.work / "peer.jsonl")
            _show(f"Scrapy {version('scrapy')} into JSON Lines", pages, into_file)
            self._crawl("jsonl")
            self._crawl("whoosh")
            into_whoosh = self._run_peer("peer")
            _show("Scrapy into Whoosh", pages, into_whoosh)
            self._crawl("tantivy")
            for target, (found, ours) in self._latest.items():
                self._check(f"{target}, share of the peer's pages", found / pages, least=0.98)
                ratios[target].append((into_file if target == "jsonl" else into_whoosh).seconds / ours.seconds)
        for target, times in TIMES_THE_PEER.items():
            each = ", ".join(f"{ratio:.2f}" for ratio in ratios[target])
            self._check(f"{target}, times the peer's rate ({each}), median", statistics.median(ratios[target]), times)

    def shapes(self) -> None:
        """The manual through RabbitMQ, and a refresh of it."""
        from support.rabbit import Rabbit

        for engine in ENGINES:
            pages, first = self.crawled(engine)
            again = rig.measure([CRAWLBUS, "crawl", self.seed, *FAST, "--data", self.work / engine])
            self._check(f"{engine}, refresh in {again.seconds:.1f} s, share", again.seconds / first.seconds, most=1 / 4)
            unchanged = re.search(r"([\d,]+) unchanged", again.output)
            self._check_pages(int(unchanged[1].replace(",", "")) if unchanged else 0, pages)
        with closing(Rabbit()) as rabbit:
            for engine in ENGINES:
                shared = ["--broker", rabbit.url, "--task", engine, "--data", self.work / "split"]
                split = rig.measure(
                    [CRAWLBUS, "fetch", self.seed, *FAST, *shared],
                    [CRAWLBUS, "index", "--until-done", "--engine", engine, *shared],
                )
                pages = rig.ask("status", *shared[2:])["index"]["documents"]
                _show(f"crawlbus through RabbitMQ into {engine}", pages, split)
                alone, first = self.crawled(engine)
                self._check_pages(pages, alone)
                self._check("share of the one-process rate", pages / split.seconds / (alone / first.seconds), least=0.7)

    def queries(self) -> None:
        """200 queries of one to three words from the manual's own text, and the whole command."""
        self.crawled("jsonl")
        queries = _sample_queries(self.work / "pages.jsonl", 200)
        floor = _median_seconds(lambda: _run(sys.executable, "-c", "import whoosh.index, whoosh.searching"), 21)
        for engine, most in zip(ENGINES, (50, 15), strict=True):
            self.crawled(engine)
            data = self.work / engine
            with open_index(data) as index:
                for query in _sample_queries(self.work / "pages.jsonl", 20, seed=1):
                    index.search(query)
                times = [1000 * _median_seconds(lambda query=query: index.search(query), 1) for query in queries]
            slow = statistics.quantiles(times, n=20)[-1]
            self._check(f"{engine}, query (95% within {slow:.0f} ms), median ms", statistics.median(times), most=most)
            whole = _median_seconds(lambda data=data: _run(CRAWLBUS, "search", "hash map", "--data", data), 21)
            self._check(f"{engine}, `search` in {whole * 1000:.0f} ms, times Whoosh's import", whole / floor, most=3)

    def typing(self) -> None:
        """200 queries of the manual's own text, whole and with the last word cut to three letters."""
        self.crawled("jsonl")
        whole = _sample_queries(self.work / "pages.jsonl", 200)
        cut = [SearchRequest(re.sub(r"(\w{3})\w*$", r"\1", query), typing=True) for query in whole]
        for engine in ENGINES:
            self.crawled(engine)
            with closing(SearchService(Workspace(self.work / engine), SearchSettings())) as service:
                seconds = {True: 0.0, False: 0.0}
                for request in chain.from_iterable(zip(map(SearchRequest, whole), cut, strict=True)):  # in turns
                    started = time.process_time()
                    service.search(request)
                    seconds[request.typing] += time.process_time() - started
            self._check(
                f"{engine}, CPU time while typing, times that of whole words", seconds[True] / seconds[False], most=1.4
            )

    def hosts(self) -> None:
        """200 hosts of 60 small pages that answer in 200 ms; then also one that never answers and one that is down."""
        latency = 0.2
        with sites.slow_hosts([latency] * 200 + [3600], pages=60) as seeds:
            troubled = [*seeds, f"http://127.0.0.1:{rig.unused_port()}/"]
            for name, urls in (("healthy", seeds[:-1]), ("troubled", troubled)):
                file = self.work / f"{name}.jsonl"
                flags = ["--concurrency", 200, "--delay", 0, "--timeout", 20, "--retries", 0]
                started = time.time()
                cost = rig.measure([CRAWLBUS, "fetch", *urls, *flags, "--to", file, "--data", self.work / name])
                reports = map(json.loads, file.read_bytes().splitlines())
                times = [report["fetched_at"] + latency for report in reports if report["kind"] == "page"]
                _show(f"200 hosts, {name}", len(times), cost)
                self._check_pages(len(times), 200 * 60)
                # The troubled run itself lasts until the silent host's deadline.
                seconds = cost.seconds if name == "healthy" else max(times) - started
                self._check(f"{name}, pages/s", len(times) / seconds, least=400)

    def growth(self) -> None:
        """Made-up sites of 10,000 and 100,000 pages."""
        costs: dict[str, list[Cost]] = {engine: [] for engine in ENGINES}
        for size in (10_000, 100_000):
            sites.write_site(self.work / f"site{size}", size)
            with rig.serving(self.work / f"site{size}") as site:
                for engine in ENGINES:
                    data = self.work / f"{engine}{size}"
                    cost = rig.measure([CRAWLBUS, "crawl", f"{site}p0.html", *FAST, "--engine", engine, "--data", data])
                    _show(f"made-up site into {engine}", pages := rig.documents(data), cost)
                    self._check_pages(pages, size)
                    costs[engine].append(cost)
        for engine, (small, large) in costs.items():
            self._check(f"{engine}, growth of the time per page", large.seconds / 10 / small.seconds, most=1.5)
            self._check(f"{engine}, growth of the memory", large.megabytes / small.megabytes, most=1.5)
            self._check(f"{engine}, MB", large.megabytes, most=600)

    def frontier(self) -> None:
        """Leasing from 10,000 and from 1,000,000 URLs, on 10,000 hosts."""
        small, large = (microseconds_per_lease(self.work / f"{n}.sqlite", n, 10_000) for n in (10_000, 1_000_000))
        for name, few, many in zip(("leasing", "with release and record"), small, large, strict=True):
            self._check(f"{name}, {few:.0f} and {many:.0f} µs a URL, growth", many / few, most=2)

    def crawled(self, target: str) -> tuple[int, Cost]:
        """The pages and the cost of the latest first crawl of the manual."""
        return self._latest.get(target) or self._crawl(target)

    def _run_peer(self, name: str) -> Cost:
        output = _cleared(self.work / name)
        return rig.measure([sys.executable, "-W", "ignore", Path(__file__).with_name("peer.py"), self.seed, output])

    def _crawl(self, target: str) -> tuple[int, Cost]:
        data, file = _cleared(self.work / target), self.work / "pages.jsonl"
        job = ["fetch", "--to", _cleared(file)] if target == "jsonl" else ["crawl", "--engine", target]
        cost = rig.measure([CRAWLBUS, *job, self.seed, *FAST, "--data", data])
        pages = rig.pages_in(file) if target == "jsonl" else rig.documents(data)
        _show(f"crawlbus into {target}", pages, cost)
        print("  CPU time:", ", ".join(f"{kind} {share:.0%}" for kind, share in sorted(cost.shares.items())))
        self._check("MB", cost.megabytes, most=600)
        self._latest[target] = pages, cost
        return pages, cost

    def _check_pages(self, found: int, expected: int) -> None:
        """A run that loses pages would look quick."""
        if found < expected:
            self._check("pages", found, least=expected)

    def _check(self, name: str, value: float, least: float | None = None, most: float | None = None) -> None:
        if not rig.check(name, value, least, most):
            self.missed.append(name)


def _show(name: str, pages: int, cost: Cost) -> None:
    print(
        f"{name}: {pages} pages in {cost.seconds:.1f} s, {pages / cost.seconds:.0f} pages/s, "
        f"{1000 * cost.cpu_seconds / pages:.1f} ms of CPU a page, {cost.megabytes:.0f} MB",
        flush=True,
    )


def _cleared(path: Path) -> Path:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    return path


def _sample_queries(file: Path, count: int, seed: int = 0) -> list[str]:
    with file.open("rb") as lines:
        texts = sorted(text for line in lines if len(text := json.loads(line).get("text", "")) > 200)
    chance = random.Random(seed)
    return [rig.query_from(text, chance) for text in chance.sample(texts, count)]


def _run(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True, capture_output=True)


def _median_seconds(job: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        job()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


PARTS = ("peer", "queries", "typing", "shapes", "hosts", "growth", "frontier")


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of {', '.join(PARTS)}; by default all")
    parser.add_argument("--manual", type=Path, default=JDK, help="a folder with an index.html; by default the JDK API")
    parser.add_argument("--rounds", type=int, default=3, help="of the comparison with Scrapy; by default 3")
    options = parser.parse_args(arguments)
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    rig.prepare()
    with ExitStack() as stack:
        work = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        bench = Bench(work, stack.enter_context(rig.serving(options.manual)) + "index.html", options.rounds)
        for part in options.parts or PARTS:
            print(f"\n{getattr(bench, part).__doc__}", flush=True)
            getattr(bench, part)()
    return int(bool(bench.missed))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
