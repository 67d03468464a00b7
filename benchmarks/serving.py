"""Indexes a folder beside Pagefind, searches it through `serve`, and exits with 1 if a target is missed."""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from importlib.metadata import version
from pathlib import Path
from urllib.parse import urlencode

import rig
from crawlbus import Workspace
from crawlbus_indexer.catalog.catalog import Catalog
from rig import CRAWLBUS, JDK

NEW, KEPT, EIGHT = "one client, new connections", "one client, a kept connection", "eight clients, new connections"
LOADS = {NEW: (1, False), KEPT: (1, True), EIGHT: (8, False)}  # the clients, and whether they keep their connections
ROUNDS, QUERIES = 3, 160


def index_folder(folder: Path, data: Path, engine: str) -> list[bool]:
    with tempfile.TemporaryDirectory() as scratch:
        peer = rig.measure([sys.executable, "-m", "pagefind", "--silent", "--site", folder, "--output-path", scratch])
        languages = json.loads(Path(scratch, "pagefind-entry.json").read_bytes())["languages"]
        settings = Path(scratch, "folder.toml")
        settings.write_text(
            f'[fetcher]\nsources = ["folder"]\nstorages = ["index"]\n[sources.folder]\npath = "{folder}"\n'
            f'[indexer]\nengine = "{engine}"\n'
        )
        ours = rig.measure([CRAWLBUS, "run", "-c", settings, "--data", data])
    pages, peer_pages = rig.documents(data), sum(language["page_count"] for language in languages.values())
    for name, count, cost in (f"Pagefind {version('pagefind')}", peer_pages, peer), (f"Into {engine}", pages, ours):
        print(
            f"{name}: {count} pages in {cost.seconds:.1f} s, {cost.cpu_seconds:.0f} s of CPU, {cost.megabytes:.0f} MB"
        )
    return [
        rig.check("share of Pagefind's pages", pages / peer_pages, least=0.98),
        rig.check("times as fast", peer.seconds / ours.seconds, least=1.3),
        rig.check("share of its memory", ours.megabytes / peer.megabytes, most=0.25),
    ]


def serve_searches(data: Path) -> list[bool]:
    """Runs the same queries under each load, in turns, so that a machine's drift touches all alike."""
    seconds = Counter[str]()
    with _front_end(data) as port:
        _time_searches(port, _sample_queries(data, ROUNDS), *LOADS[EIGHT])  # starts the workers
        for seed in range(ROUNDS):
            queries = _sample_queries(data, seed)
            names = [*LOADS][seed:] + [*LOADS][:seed]  # the first finds the caches cold, so each has that turn
            seconds.update({name: _time_searches(port, queries, *LOADS[name]) for name in names})
    for name, total in seconds.items():
        print(f"{name.capitalize()}: {ROUNDS * QUERIES / total:.1f} searches/s")
    return [
        rig.check("a kept connection, times the rate of new ones", seconds[NEW] / seconds[KEPT], least=0.9),
        rig.check("eight clients, times the rate of one", seconds[NEW] / seconds[EIGHT], least=1.4),
    ]


@contextmanager
def _front_end(data: Path) -> Iterator[int]:
    port = rig.unused_port()
    with subprocess.Popen([CRAWLBUS, "serve", "--port", str(port), "--data", data]) as server:
        try:
            rig.eventually(lambda: rig.accepts_connections(port))
            yield port
        finally:
            server.terminate()


def _sample_queries(data: Path, seed: int) -> list[str]:
    chance = random.Random(seed)
    with Catalog(Workspace(data)) as catalog:
        pages = filter(None, map(catalog.page, chance.choices(sorted(catalog.shown_stamps()), k=QUERIES)))
        return [
            rig.query_from(f"{content.title} {content.text}" if content.text else url, chance) for url, content in pages
        ]


def _time_searches(port: int, queries: list[str], clients: int, keeps_connection: bool) -> float:
    def client(own: list[str]) -> None:
        with closing(HTTPConnection("127.0.0.1", port)) as connection:
            for query in own:
                connection.request("GET", f"/api/search?{urlencode({'q': query})}")
                answer = connection.getresponse()
                if "hits" not in (body := json.load(answer)):
                    sys.exit(f"The search for {query!r} gave {answer.status}: {body}")
                if not keeps_connection:
                    connection.close()

    started = time.perf_counter()
    with ThreadPoolExecutor(clients) as threads:
        list(threads.map(client, [queries[first::clients] for first in range(clients)]))
    return time.perf_counter() - started


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--manual", type=Path, default=JDK, help="a folder of HTML files; by default the JDK API")
    parser.add_argument("--engine", choices=["whoosh", "tantivy"], default="whoosh", help="by default whoosh")
    options = parser.parse_args(arguments)
    if not options.manual.is_dir():
        parser.error(f"{options.manual} is missing. docs/speed.md says what to install.")
    rig.prepare()
    with tempfile.TemporaryDirectory() as data:
        verdicts = index_folder(options.manual.resolve(), Path(data), options.engine) + serve_searches(Path(data))
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
