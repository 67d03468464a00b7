"""Measures ranking as MRR@10, for entries of a manual's own index and for questions, beside a plain BM25.

Each manual is served on loopback and crawled without its index pages, which list the answers.
"""

import argparse
import os
import re
import sqlite3
import subprocess
import sys
import tempfile
import threading
from collections import ChainMap
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest.mock import patch
from urllib.parse import quote, unquote, urlsplit

from crawlbus import Workspace, open_index
from crawlbus_indexer.analysis.languages import stop_words
from crawlbus_indexer.catalog.catalog import Catalog, has_catalog
from crawlbus_indexer.search.ranking import FACTORS
from manuals import MANUALS, Answers, Manual, read_questions, sample_terms

Search = Callable[[str], list[str]]  # gives the URLs of a query's first ten hits

SIGNALS = {
    "word counts": ["in_text"],
    "title": ["in_title", "title"],
    "headings": ["in_headings", "heading", "heading_spelling"],
    "anchor and URL": ["anchor", "in_url"],
    "definition": ["definition"],
    "exact form": ["exact_form", "capitals"],
    "neighbours": ["neighbours"],
    "link text": ["link_text"],
    "popularity": ["popularity"],
    "best passage": ["passage"],
    "opening": ["opening"],
}


@contextmanager
def serving(manual: Manual) -> Iterator[str]:
    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self) -> None:
            path = Path(urlsplit(self.path).path)
            if path.match(manual.index) or path.name == manual.one_page:
                self.send_error(404)
            else:
                super().do_GET()

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=manual.root)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def crawlbus(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "crawlbus", *arguments], check=True, stdout=sys.stderr)


def crawl(manual: Manual, data: Path, engine: str) -> None:
    with serving(manual) as site, tempfile.NamedTemporaryFile("w", suffix=".txt") as seeds:
        pages = (page.relative_to(manual.root) for page in sorted(manual.root.rglob("*.html")))
        print(*(f"{site}/{quote(str(page))}" for page in pages), sep="\n", file=seeds, flush=True)
        crawlbus("crawl", "--urls", seeds.name, "--data", data, "--engine", engine, "--delay=0", "--per-host=4")


@contextmanager
def crawlbus_search(data: Path) -> Iterator[Search]:
    with open_index(data) as index:
        yield lambda query: [hit.url for hit in index.search(query, limit=10).hits]


@contextmanager
def bm25_search(data: Path) -> Iterator[Search]:
    """Searches the same titles and texts with SQLite's BM25: stemmed, without stop words, and any word may match."""

    def search(query: str) -> list[str]:
        words = re.findall(r"\w+", query.lower())
        wanted = " OR ".join(f'"{word}"' for word in [word for word in words if word not in stop_words("en")] or words)
        return [url for (url,) in db.execute("SELECT url FROM pages(?) ORDER BY rank LIMIT 10", (wanted,))]

    with Catalog(Workspace(data)) as catalog, closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE VIRTUAL TABLE pages USING fts5(url UNINDEXED, text, tokenize=porter)")
        pages = filter(None, map(catalog.page, catalog.shown_stamps()))
        db.executemany("INSERT INTO pages VALUES (?, ?)", ((url, f"{page.title} {page.text}") for url, page in pages))
        yield search


def mean_reciprocal_rank(search: Search, answers: Answers) -> float:
    total = 0.0
    for query, right in answers.items():
        paths = [unquote(urlsplit(url).path[1:]) for url in search(query)]
        total += max((1 / rank for rank, path in enumerate(paths, 1) if path in right), default=0)
    return total / len(answers)


def ablate(search: Search, answers: Answers) -> Iterator[tuple[str, float]]:
    """Yields how the measure changes without each group of signals."""
    whole = mean_reciprocal_rank(search, answers)
    for group, names in SIGNALS.items():
        with patch.dict(FACTORS, {name: FACTORS[name]._replace(terms=0, questions=0) for name in names}):
            yield group, mean_reciprocal_rank(search, answers) - whole


def measure(name: str, data: Path, args: argparse.Namespace) -> None:
    manual = MANUALS[name]
    samples = {f"terms {seed}": sample_terms(manual, args.entries, seed) for seed in args.seeds}
    questions = {"questions": read_questions(name)}

    def report(system: str, search: Search) -> None:
        for kind, answers in (samples | questions).items():
            if answers:
                print(f"{name:9}{system:9}{kind:10} MRR@10 {mean_reciprocal_rank(search, answers):.3f}", flush=True)

    for number, engine in enumerate(args.engines):
        if number or has_catalog(Workspace(data)):
            crawlbus("reindex", "--data", data, "--engine", engine, "--no-semantic")
        else:
            crawl(manual, data, engine)
        with crawlbus_search(data) as search:
            report(engine, search)
    with bm25_search(data) as search:
        report("BM25", search)
    with crawlbus_search(data) as search:
        for kind, answers in {"terms": dict(ChainMap(*samples.values())), **questions}.items():
            for group, change in ablate(search, answers) if args.ablate and answers else ():
                print(f"{name:9}{kind:10}without {group:16}{change:+.3f}", flush=True)
    if args.semantic:
        crawlbus("reindex", "--data", data, "--semantic")
        with crawlbus_search(data) as search:
            report("semantic", search)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--manuals", nargs="+", choices=MANUALS, default=list(MANUALS))
    parser.add_argument("--engines", nargs="+", default=["whoosh", "tantivy"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2], help="Each draws a sample of entries.")
    parser.add_argument("--entries", type=int, default=300)
    parser.add_argument("--ablate", action="store_true", help="Also leave out each signal, on all samples.")
    parser.add_argument("--semantic", action="store_true", help="Also embed each manual, which takes minutes.")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="Keep the crawls here, and use them again.")
    args = parser.parse_args()
    os.environ["no_proxy"] = "*"
    manuals = {name: MANUALS[name] for name in args.manuals}
    if missing := [manual.package for manual in manuals.values() if not any(manual.root.glob("*.html"))]:
        sys.exit(f"Some manuals are missing. Run: apt-get install {' '.join(missing)}")
    with tempfile.TemporaryDirectory() as folder:
        for name in manuals:
            measure(name, (args.keep or Path(folder)) / name, args)


if __name__ == "__main__":
    main()
