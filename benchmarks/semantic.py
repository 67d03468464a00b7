"""Measures what --semantic costs: embedding a passage, and a query at 10,000 pages. See docs/semantic.md.

usage: python benchmarks/semantic.py [--pages N] [--engine NAME]
"""

import argparse
import random
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy

from crawlbus import Page, Section, Workspace, open_index
from crawlbus_indexer.catalog import writer
from crawlbus_indexer.catalog.catalog import Catalog
from crawlbus_indexer.catalog.models import Content
from crawlbus_indexer.maintenance import reindex
from crawlbus_indexer.semantic.choice import Choice, write_choice
from crawlbus_indexer.semantic.model import Model, fetch_model
from crawlbus_indexer.semantic.store import FILE, VectorStore
from crawlbus_indexer.semantic.texts import passage_texts
from crawlbus_indexer.settings import DEFAULT_MODEL, IndexerSettings
from crawlbus_shared.progress import Progress
from rig import CRAWLBUS, TOP, measure, prepare

PASSAGES_PER_PAGE = 10
TIMED_PASSAGES = 300
QUESTIONS = [
    "how do I crawl a site behind a proxy",
    "why is my page missing from the results",
    "what happens when the power fails",
    "can I run the crawler on several machines",
    "how do I make a backup of the index",
    "which kinds of documents can be read",
    "how do I slow down the requests to a server",
    "where are the passwords kept",
]


def sample_passages() -> list[str]:
    """Returns the passages of this project's manual."""
    manual = Content("The crawlbus manual", "\n".join(path.read_text() for path in sorted(TOP.glob("docs/**/*.md"))))
    return [passage.text for passage in passage_texts(manual)][:TIMED_PASSAGES]


def time_embedding(model: Model, texts: list[str]) -> list[bytes]:
    started = time.process_time()
    vectors = [model.embed(text) for text in texts]
    words = statistics.mean(len(text.split()) for text in texts)
    print(f"A passage of {words:.0f} words: {(time.process_time() - started) / len(texts) * 1000:.0f} ms of CPU")
    return vectors


def index_pages(workspace: Workspace, engine: str, texts: list[str], count: int) -> None:
    """Indexes pages that each join random passages, cut short to keep the benchmark quick."""
    choose = random.Random(1).choices

    def page(number: int) -> Page:
        text, sections = "", []
        for passage in choose(texts, k=PASSAGES_PER_PAGE):
            sections.append(Section(f"Part {len(sections)}", f"p{len(sections)}", len(text), 2))
            text += " ".join(passage.split()[3:43]) + "\n"
        url = f"http://bench.test/p{number}"
        return Page(url=url, version=1, title=f"Page {number}", text=text, language="en", sections=sections)

    workspace.create()
    with Catalog(workspace, create=True) as catalog:
        writer.record(catalog, map(page, range(count)))
    reindex(workspace, IndexerSettings(engine), Progress())


def store_vectors(workspace: Workspace, vectors: list[bytes]) -> None:
    """Gives each passage a real vector with noise. Embedding them all would take most of an hour."""
    real = numpy.frombuffer(b"".join(vectors), numpy.int8).reshape(len(vectors), -1)
    generator = numpy.random.default_rng(1)
    with Catalog(workspace) as catalog, closing(VectorStore(workspace)) as store:
        store.set_model(fetch_model(DEFAULT_MODEL))
        for key, stamp in catalog.shown_stamps().items():
            passages = passage_texts(catalog.page(key)[1])
            chosen = generator.choice(real, len(passages))
            noisy = chosen + generator.integers(-2, 3, chosen.shape, numpy.int8)
            store.add_vectors({passage.digest: bytes(vector) for passage, vector in zip(passages, noisy, strict=True)})
            store.set_page(key, stamp, passages)
        count = store.count_vectors()
    print(f"{count:,} passages: {(workspace.folder / FILE).stat().st_size / 1e6:.0f} MB on disk, with the model")
    write_choice(workspace, Choice(enabled=True))


def time_queries(workspace: Workspace, label: str) -> None:
    with open_index(workspace.data) as index:
        index.search(QUESTIONS[0])
        seconds = []
        for question in QUESTIONS * 3:
            started = time.process_time()
            index.search(question)
            seconds.append(time.process_time() - started)
    command = measure([CRAWLBUS, "search", "--data", workspace.data, QUESTIONS[0]])
    print(
        f"{label}: a question takes {statistics.median(seconds) * 1000:.0f} ms of CPU in an open index (median); "
        f"the command takes {command.cpu_seconds:.2f} s of CPU"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=10_000)
    parser.add_argument("--engine", default="whoosh")
    args = parser.parse_args()
    prepare()
    texts = sample_passages()
    vectors = time_embedding(Model(fetch_model(DEFAULT_MODEL)), texts)
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace(Path(folder))
        index_pages(workspace, args.engine, texts, args.pages)
        time_queries(workspace, f"{args.pages:,} pages, by words")
        store_vectors(workspace, vectors)
        time_queries(workspace, f"{args.pages:,} pages, with --semantic")


if __name__ == "__main__":
    main()
