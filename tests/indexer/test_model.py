"""Checks random reports, removals, crashes and replays against a model that sees only the reports."""

import tempfile
from contextlib import closing, suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawlbus import Failed, Gone, Page
from crawlbus_indexer import maintenance
from crawlbus_indexer.catalog import removals, writer
from crawlbus_indexer.indexing.updater import IndexUpdater
from crawlbus_shared.progress import Progress
from indexer.corpus import SITE, Corpus, page, url_of

NAMES, WORDS = ["a", "b", "c", "d"], ["fox", "hen", "owl"]
NAME = st.sampled_from(NAMES)
CRASHES = ["after the lexicon", "after the engine", "while rebuilding"]


@st.composite
def histories(draw):
    reports = []
    for version in range(draw(st.integers(3, 14))):
        name, kind = draw(NAME), draw(st.sampled_from([Page, Page, Page, Gone, Failed]))
        if kind is Page:
            reports.append(page(name, draw(st.sampled_from(WORDS)), "", version, draw(st.none() | NAME)))
        else:
            reports.append(kind(url=url_of(name), version=version))
    batch = st.lists(st.sampled_from(reports), min_size=1, max_size=4)  # so they come late, twice or never
    step = st.one_of(
        st.tuples(st.just("record"), batch),
        st.tuples(st.just("record"), batch.map(list)),
        st.tuples(st.sampled_from(["remove", "restore"]), NAME),
        st.tuples(st.sampled_from(["interrupted batch", "follow", "reindex", *CRASHES]), batch),
    )
    return draw(st.lists(step, min_size=6, max_size=16))


def expected(delivered, removed):
    """Returns the page that a search should find for each word."""
    ordered = sorted(delivered, key=lambda report: report.version)
    newest = {report.url: report for report in ordered if not isinstance(report, Failed)}
    live = {url: report for url, report in newest.items() if isinstance(report, Page) and url not in removed}

    def defers(url):
        path = [url]
        while (target := live[path[-1]].canonical) in live and target != path[-1]:
            if target in path:
                return False
            path.append(target)
        return len(path) > 1

    contenders = sorted((report.canonical != url, url) for url, report in live.items() if not defers(url))
    return {live[url].text: url.removeprefix(SITE) for _, url in reversed(contenders)}


class Crash(KeyboardInterrupt):
    pass


def crash(*_):
    raise Crash


def crash_after(reports):
    yield from reports
    crash()


def run_indexer(corpus, action, meanwhile):
    """Runs one indexing step, with reports that arrive between reading a batch and marking it as applied."""
    with IndexUpdater(corpus.workspace, corpus.catalog) as updater:
        updater.open(corpus.engine)
        changes = corpus.catalog.next_changes()
        writer.record(corpus.catalog, meanwhile)
        if action in ("reindex", "while rebuilding"):
            updater.rebuild(on_batch=crash if action in CRASHES else lambda pages: None)
            return
        output = updater._opened()
        documents = [prepared.document for prepared in output.stage(changes)]
        if action != "after the lexicon":
            output.writer.commit(documents, changes.dropped)
        if action == "follow":
            corpus.catalog.mark_applied(changes)


@pytest.mark.parametrize("examples", [25, pytest.param(600, marks=pytest.mark.extended)])
def test_index_matches_model_after_random_history(engine, examples):
    @settings(max_examples=examples, derandomize=True, deadline=None)
    @given(histories())
    def check(steps):
        delivered, removed = [], set()
        with tempfile.TemporaryDirectory() as folder, closing(Corpus(Path(folder), engine).add()) as corpus:
            for action, subject in steps:
                with suppress(Crash):
                    if action in ("remove", "restore"):
                        (removed.add if action == "remove" else removed.discard)(url_of(subject))
                        removals.set_removed(corpus.catalog, [url_of(subject)], action == "remove")
                    elif action == "interrupted batch":
                        writer.record(corpus.catalog, crash_after(subject))
                    elif action == "record":
                        delivered += subject
                        writer.record(corpus.catalog, subject)
                    else:
                        delivered += subject
                        run_indexer(corpus, action, subject)
                found = corpus.everything()
                assert len(found) == len(set(found)) and removed.isdisjoint(map(url_of, found))
            corpus.add()
            model = expected(delivered, removed)
            assert {word: corpus.find(word) for word in WORDS} == {w: [model[w]] if w in model else [] for w in WORDS}
            assert corpus.catalog.documents() == len(model)
            assert maintenance.verify(corpus.workspace, False, Progress()) == []

    check()
