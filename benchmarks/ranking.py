"""Measures ranking as MRR@10, with entries of a manual's own back-of-book index as queries.

Each manual is served on loopback and crawled without its index pages, which list the answers.
"""

import argparse
import os
import random
import re
import subprocess
import sys
import tempfile
import threading
from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch
from urllib.parse import quote, unquote, urldefrag, urlsplit

from lxml import html

from crawlbus import open_index
from crawlbus_indexer.search.ranking import FACTORS

Entries = Iterator[tuple[str, str]]  # a query, and the target of one of its links
Answers = dict[str, set[str]]  # for each query, the paths of the right pages

DOCS = Path("/usr/share/doc")
# Sphinx says what kind of thing an entry is, as in "loads() (in module json)". Nobody would type that.
SPHINX_KINDS = re.compile(r"(?<=\()(?:in module|class in|built-in \w+)|(?:method|attribute|module)(?=\))")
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
}


def docbook_entries(page: html.HtmlElement) -> Entries:
    def walk(terms: html.HtmlElement, context: str) -> Entries:
        query = context
        for child in terms:
            if child.tag == "dt":
                query = f"{context} {(child.text or '').strip().removesuffix(',')}"
                yield from ((query, link.get("href")) for link in child.findall("a[@class='indexterm']"))
            else:
                for nested in child.findall("dl"):
                    yield from walk(nested, query)

    for terms in page.xpath("//dl[not(ancestor::dl)]"):
        yield from walk(terms, "")


def sphinx_entries(page: html.HtmlElement) -> Entries:
    def walk(items: list[html.HtmlElement], context: str) -> Entries:
        for item in items:
            name = (item.text or "").strip() or item.xpath("string(a)")
            query = re.sub("[()]", " ", SPHINX_KINDS.sub("", f"{context} {name}"))
            yield from ((query, link.get("href")) for link in item.findall("a"))
            yield from walk(item.findall("ul/li"), f"{context} {name.split(' (')[0]}")

    return walk(page.xpath("//table[contains(@class, 'genindextable')]//td/ul/li"), "")


def texinfo_entries(page: html.HtmlElement) -> Entries:
    return ((link.text_content(), link.get("href")) for link in page.xpath("//td/a[contains(@href, '#index-')]"))


class Manual(NamedTuple):
    package: str  # Debian's
    root: Path
    index: str  # a pattern for the names of the index pages
    entries: Callable[[html.HtmlElement], Entries]
    one_page: str = ""  # the name of a copy of the whole manual, index included


MANUALS = {
    "postgres": Manual("postgresql-doc-15", DOCS / "postgresql-doc-15/html", "bookindex.html", docbook_entries),
    "python": Manual("python3.11-doc", DOCS / "python3.11/html", "genindex*", sphinx_entries),
    "django": Manual("python-django-doc", DOCS / "python-django-doc/html", "genindex*", sphinx_entries),
    "octave": Manual("octave-doc", DOCS / "octave/octave.html", "*-Index.html", texinfo_entries),
    # Held out: fit nothing to these two.
    "sphinx": Manual("sphinx-doc", DOCS / "sphinx-doc/html", "genindex*", sphinx_entries),
    "maxima": Manual(
        "maxima-doc", DOCS / "maxima-doc/html", "maxima_377.html", texinfo_entries, "maxima_singlepage.html"
    ),
}


def sample_answers(manual: Manual, count: int, seed: int) -> Answers:
    answers: Answers = defaultdict(set)
    for index in manual.root.glob(manual.index):
        for query, target in manual.entries(html.parse(index).getroot()):
            path = unquote(urldefrag(target).url)
            if any(map(str.isalpha, query)) and (manual.root / path).is_file():
                answers[" ".join(query.split())].add(path)
    return {query: answers[query] for query in random.Random(seed).sample(sorted(answers), min(count, len(answers)))}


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


def mean_reciprocal_rank(data: Path, answers: Answers) -> float:
    total = 0.0
    with open_index(data) as index:
        for query, right in answers.items():
            paths = [unquote(urlsplit(hit.url).path[1:]) for hit in index.search(query, limit=10).hits]
            total += max((1 / rank for rank, path in enumerate(paths, 1) if path in right), default=0)
    return total / len(answers)


def ablate(data: Path, answers: Answers) -> Iterator[tuple[str, float]]:
    """How the measure changes without each group of signals."""
    whole = mean_reciprocal_rank(data, answers)
    for group, names in SIGNALS.items():
        with patch.dict(FACTORS, {name: (FACTORS[name][0], 0) for name in names}):
            yield group, mean_reciprocal_rank(data, answers) - whole


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--manuals", nargs="+", choices=MANUALS, default=list(MANUALS))
    parser.add_argument("--engines", nargs="+", default=["whoosh", "tantivy"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2], help="Each draws a sample of entries.")
    parser.add_argument("--entries", type=int, default=300)
    parser.add_argument("--ablate", action="store_true", help="Also leave out each signal, on all samples.")
    args = parser.parse_args()
    os.environ["no_proxy"] = "*"
    manuals = {name: MANUALS[name] for name in args.manuals}
    if missing := [manual.package for manual in manuals.values() if not manual.root.is_dir()]:
        sys.exit(f"Some manuals are missing. Run: apt-get install {' '.join(missing)}")
    for name, manual in manuals.items():
        samples = {seed: sample_answers(manual, args.entries, seed) for seed in args.seeds}
        with tempfile.TemporaryDirectory() as folder:
            data = Path(folder)
            for number, engine in enumerate(args.engines):
                if number:
                    crawlbus("reindex", "--data", data, "--engine", engine)
                else:
                    crawl(manual, data, engine)
                for seed, answers in samples.items():
                    score = mean_reciprocal_rank(data, answers)
                    print(f"{name:9}{engine:9}sample {seed}  MRR@10 {score:.3f}", flush=True)
            for group, change in ablate(data, dict(ChainMap(*samples.values()))) if args.ablate else ():
                print(f"{name:9}without {group:16}{change:+.3f}", flush=True)


if __name__ == "__main__":
    main()
