"""Crawls a made-up site on 1,000 hosts into Tantivy at two sizes, and exits with 1 if the cost grows too much.

Parts: `alone` crawls in one process, and `broker` through RabbitMQ. `queries`, `commands` and `refresh` use the larger
crawl of `alone`. With --keep, they can follow in another run, and a crawl that has ended is not repeated.
"""

import argparse
import json
import resource
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, replace
from pathlib import Path

import httpx

import conditional_requests
import rig
from crawlbus import open_index
from large_site import HOSTS, Corpus, LargeSite
from rig import CRAWLBUS, Cost, Usage

PARTS = ("alone", "queries", "commands", "refresh", "broker")
MAX_MEGABYTES, MAX_PAGE_GROWTH, MAX_QUERY_GROWTH, MAX_REFRESH_SHARE = 1000, 1.5, 5, 0.25
MAX_COMMAND_SECONDS = 10
PROGRESS_SECONDS = 60


class Watch:
    """Prints a crawl's rate and memory each minute, and keeps the peaks."""

    def __init__(self, site: LargeSite) -> None:
        self._site, self._started = site, time.perf_counter()
        self._last, self._recent_peak = (self._started, site.served), 0
        self.peaks, self.unmapped = Counter[str](), 0

    def __call__(self, processes: list[Usage]) -> None:
        by_kind = Counter[str]()
        for usage in processes:
            by_kind[usage.kind] += usage.resident_bytes
        self.peaks |= by_kind
        self._recent_peak = max(self._recent_peak, by_kind.total())
        self.unmapped = max(self.unmapped, sum(usage.resident_bytes - usage.mapped_bytes for usage in processes))
        (then, before), now, served = self._last, time.perf_counter(), self._site.served
        if now - then >= PROGRESS_SECONDS:
            rate = (served - before) / (now - then)
            print(
                f"  {now - self._started:5.0f} s: {served:,} served, {rate:.0f} pages/s, "
                f"up to {self._recent_peak / 1e6:.0f} MB (now {_megabytes(by_kind)})"
            )
            self._last, self._recent_peak = (now, served), 0


class Bench:
    def __init__(self, work: Path, sizes: list[int]) -> None:
        self.work, self.sizes, self.corpus, self.missed = work, sizes, Corpus(), list[str]()
        if not (port := work / "port").exists():  # kept data has it in its URLs
            port.write_text(str(rig.unused_port()))
        self.port = int(port.read_text())
        self.data = work / f"alone{sizes[-1]}"

    def alone(self) -> None:
        """In one process."""
        self._grow("alone", lambda data: [self._crawl_command("crawl", data, "--engine", "tantivy")])

    def broker(self) -> None:
        """Through RabbitMQ, whose own memory is not counted."""
        from support.rabbit import Rabbit

        def commands(data: Path) -> list[list[object]]:
            indexer = [CRAWLBUS, "index", "--until-done", "--engine", "tantivy", "--broker", rabbit.url, "--data", data]
            return [self._crawl_command("fetch", data, "--broker", rabbit.url), indexer]

        with closing(Rabbit()) as rabbit:
            self._grow("broker", commands)

    def queries(self) -> None:
        """200 queries of one to three words from the site's own text, at each size in turns."""
        times: list[list[float]] = [[] for _ in self.sizes]
        with ExitStack() as stack:
            indexes = [stack.enter_context(open_index(self.work / f"alone{size}")) for size in self.sizes]
            for query in self.corpus.queries(20, seed=1) + self.corpus.queries(200):
                for index, taken in zip(indexes, times, strict=True):
                    started = time.perf_counter()
                    index.search(query)
                    taken.append(1000 * (time.perf_counter() - started))
        medians = [statistics.median(taken[20:]) for taken in times]
        for size, median, taken in zip(self.sizes, medians, times, strict=True):
            slow = statistics.quantiles(taken[20:], n=20)[-1]
            print(f"{size:,} pages: median {median:.1f} ms, 95% within {slow:.0f} ms")
        self._check("growth of the median", medians[-1] / medians[0], MAX_QUERY_GROWTH)

    def commands(self) -> None:
        """Other commands, on the larger task."""
        site, empty, backup = self._site(self.sizes[-1]), self.work / "empty.jsonl", self.work / "backup.tar"
        empty.touch()
        quick = {
            "status": ["status"],
            "why, of a page": ["why", site.url(site.pages - 1)],
            "why, of an unknown URL": ["why", site.url(site.pages)],
            "why, of a URL out of scope": ["why", f"http://127.2.0.1:{self.port}/"],
            "search": ["search", self.corpus.queries(1)[0]],
            "index, with nothing to do": ["index", "--from", empty],
        }
        long = {
            "plan": ["plan", "--urls", self.work / "seeds.txt", "--delay", 0],
            "backup": ["backup", backup],
            "tree": ["tree"],
            "graph": ["graph"],
        }
        for name, arguments in (quick | long).items():
            with self.step(name):
                # The output may be too large to keep, and a refusal is an answer too.
                line = shlex.join(map(str, [CRAWLBUS, *arguments, "--data", self.data]))
                cost = rig.measure(["sh", "-c", f'{line} >/dev/null; echo "exit status $?"'])
                last_words = " ".join(cost.output.splitlines()[-2:])
                print(f"{name}: {cost.seconds:.1f} s, {cost.megabytes:.0f} MB. {last_words}")
                if "Traceback" in cost.output:
                    sys.exit(cost.output)
                self._check_limits(name, cost.seconds if name in quick else 0, cost.megabytes)
        backup.unlink(missing_ok=True)
        self._serve(site)

    def refresh(self) -> None:
        """The larger site again, with nothing changed, and then only the requests of that refresh."""
        site = self._site(self.sizes[-1])
        cost = self._run(site, [self._crawl_command("crawl", self.data)])
        self._show(site.pages, cost, self.data)
        if f"{site.pages:,} unchanged" not in cost.output:
            sys.exit(f"Not all pages were unchanged:\n{cost.output[-1000:]}")
        first = _saved_cost(self.data)
        self._check("share of the first crawl", cost.seconds / first.seconds, MAX_REFRESH_SHARE)
        print(f"  share of its CPU time: {cost.cpu_seconds / first.cpu_seconds:.2f}")
        seconds = conditional_requests.measure(site)
        print(f"The requests alone: {seconds:.0f} s, or {seconds / first.seconds:.2f} of the first crawl")

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        """Notes a failure and goes on, since the steps before it took long."""
        try:
            yield
        except (Exception, SystemExit):
            traceback.print_exc()
            self.missed.append(name)

    def _site(self, pages: int) -> LargeSite:
        site = LargeSite(self.corpus, pages, self.port)
        (self.work / "seeds.txt").write_text("\n".join(site.seeds))
        return site

    def _crawl_command(self, name: str, data: Path, *flags: object) -> list[object]:
        return [CRAWLBUS, name, "--urls", self.work / "seeds.txt", "--delay", 0, "--data", data, *flags]

    def _grow(self, name: str, commands: Callable[[Path], list[list[object]]]) -> None:
        seconds_per_page = []
        for size in self.sizes:
            data = self.work / f"{name}{size}"
            if not data.with_suffix(".json").exists():
                shutil.rmtree(data, ignore_errors=True)
                cost = self._run(self._site(size), commands(data))
                data.with_suffix(".log").write_text(cost.output)
                data.with_suffix(".json").write_text(json.dumps(asdict(replace(cost, output=""))))
            self._show(size, cost := _saved_cost(data), data)
            seconds_per_page.append(cost.seconds / size)
        self._check(f"{name}, growth of the time per page", seconds_per_page[-1] / seconds_per_page[0], MAX_PAGE_GROWTH)

    def _run(self, site: LargeSite, commands: list[list[object]]) -> Cost:
        written_before = _bytes_written()
        with site.serving():
            cost = rig.measure(*commands, watch=(watch := Watch(site)))
        print(f"  Peaks in MB: {_megabytes(watch.peaks)}; all without mapped files {watch.unmapped / 1e6:.0f}")
        print(f"  Written to disk: {(_bytes_written() - written_before) / site.pages / 1000:.0f} kB a page")
        return cost

    def _show(self, pages: int, cost: Cost, data: Path) -> None:
        print(
            f"{pages:,} pages in {cost.seconds:.0f} s: {pages / cost.seconds:.0f} pages/s, "
            f"{1000 * cost.seconds / pages:.2f} ms a page, {1000 * cost.cpu_seconds / pages:.2f} ms of CPU a page"
        )
        print("  CPU time:", ", ".join(f"{kind} {share:.0%}" for kind, share in sorted(cost.shares.items())))
        sizes = Counter[str]()
        for file in filter(Path.is_file, data.rglob("*")):
            kinds = (kind for kind in ("frontier", "catalog", "sidecar") if file.name.startswith(kind))
            sizes[next(kinds, "engine")] += file.stat().st_size
        print(f"  On disk, in MB: {_megabytes(sizes)}")
        self._check(f"{data.name}, MB", cost.megabytes, MAX_MEGABYTES)
        self._check(f"{data.name}, pages lost or extra", abs(rig.documents(data) - pages), 0)

    def _serve(self, site: LargeSite) -> None:
        port, started = rig.unused_port(), time.perf_counter()
        command = [CRAWLBUS, "serve", "--port", str(port), "--data", self.data]
        search = f"/api/search?q={self.corpus.queries(1)[0]}"
        paths = ["/healthz", search, "/monitor", "/metrics", "/broken", f"/why?url={site.url(0)}", "/tree", "/graph"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
            try:
                rig.eventually(lambda: rig.accepts_connections(port))
                print(f"serve: listens after {time.perf_counter() - started:.1f} s")
                for path in paths:
                    answer = httpx.get(f"http://127.0.0.1:{port}{path}", timeout=300)
                    seconds = answer.elapsed.total_seconds()
                    megabytes = sum(_peak_bytes(pid) for pid, _ in rig.family(server.pid)) / 1e6
                    print(f"  {path}: {answer.status_code} in {seconds:.1f} s, peak so far {megabytes:.0f} MB")
                    self._check_limits(path, seconds, megabytes)
                    if answer.is_server_error:
                        self.missed.append(path)
            finally:
                server.terminate()

    def _check_limits(self, name: str, seconds: float, megabytes: float) -> None:
        for unit, value, most in (("seconds", seconds, MAX_COMMAND_SECONDS), ("MB", megabytes, MAX_MEGABYTES)):
            if value > most:
                self._check(f"{name}, {unit}", value, most)

    def _check(self, name: str, value: float, most: float) -> None:
        print(f"  {name}: {value:.2f} (at most {most:g}){'  MISSED' if value > most else ''}")
        if value > most:
            self.missed.append(name)


def _saved_cost(data: Path) -> Cost:
    return Cost(**json.loads(data.with_suffix(".json").read_text()))


def _megabytes(sizes: Counter[str]) -> str:
    return ", ".join(f"{kind} {size / 1e6:.0f}" for kind, size in sorted(sizes.items()))


def _bytes_written() -> int:
    return 512 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_oublock


def _peak_bytes(pid: int) -> int:
    return 1024 * int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0])


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of {', '.join(PARTS)}; by default all")
    parser.add_argument("--pages", type=int, default=1_000_000, help="of the larger site (default: %(default)s)")
    parser.add_argument("--small", type=int, default=100_000, help="of the smaller site (default: %(default)s)")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="work in this folder, and leave the data there")
    options = parser.parse_args(arguments)
    if not HOSTS <= options.small <= options.pages:
        parser.error(f"--small must be from {HOSTS} to --pages")
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    sys.stdout.reconfigure(line_buffering=True)
    rig.prepare()
    with tempfile.TemporaryDirectory() as scratch:
        work = (options.keep or Path(scratch)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        bench = Bench(work, sorted({options.small, options.pages}))
        for part in options.parts or PARTS:
            print(f"\n{getattr(bench, part).__doc__}")
            with bench.step(part):
                getattr(bench, part)()
    print(f"\nMissed: {'; '.join(bench.missed) or 'nothing'}")
    return int(bool(bench.missed))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
