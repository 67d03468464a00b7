"""Random reports, removals, crashes and replays, checked against a model that has only the reports to go by."""

import tempfile
from contextlib import closing, suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawlbus import Failed, Gone, Page
from crawlbus_indexer import maintenance
from crawlbus_indexer.catalog import writer
from crawlbus_indexer.indexing.updater import Follower
from crawlbus_shared.progress import Progress
from indexer.shelf import SITE, Shelf, page, url_of

NAMES, WORDS = ["a", "b", "c", "d"], ["fox", "hen", "owl"]
NAME = st.sampled_from(NAMES)
CRASHES = ["after the sidecar", "after the engine", "while rebuilding"]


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
        st.tuples(st.sampled_from(["torn batch", "follow", "reindex", *CRASHES]), batch),
    )
    return draw(st.lists(step, min_size=6, max_size=16))


def expected(delivered, removed):
    """The word of each page that a search should find."""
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


def torn(reports):
    yield from reports
    crash()


def run_indexer(shelf, action, meanwhile):
    """Reports arrive between the reading of a batch and the marking of it."""
    with Follower(shelf.workspace, shelf.catalog) as follower:
        follower.open(shelf.engine)
        changes = shelf.catalog.next_changes()
        writer.record(shelf.catalog, meanwhile)
        if action in ("reindex", "while rebuilding"):
            follower.rebuild(on_batch=crash if action in CRASHES else lambda pages: None)
            return
        output = follower._opened()
        documents = output.stage(changes)
        if action != "after the sidecar":
            output.writer.commit(documents, changes.dropped)
        if action == "follow":
            shelf.catalog.mark_followed(changes)


@pytest.mark.parametrize("examples", [25, pytest.param(600, marks=pytest.mark.extended)])
def test_the_index_ends_as_the_model_says(engine, examples):
    @settings(max_examples=examples, derandomize=True, deadline=None)
    @given(histories())
    def check(steps):
        delivered, removed = [], set()
        with tempfile.TemporaryDirectory() as folder, closing(Shelf(Path(folder), engine).add()) as shelf:
            for action, subject in steps:
                with suppress(Crash):
                    if action in ("remove", "restore"):
                        (removed.add if action == "remove" else removed.discard)(url_of(subject))
                        writer.set_removed(shelf.catalog, [url_of(subject)], action == "remove")
                    elif action == "torn batch":
                        writer.record(shelf.catalog, torn(subject))
                    elif action == "record":
                        delivered += subject
                        writer.record(shelf.catalog, subject)
                    else:
                        delivered += subject
                        run_indexer(shelf, action, subject)
                found = shelf.everything()
                assert len(found) == len(set(found)) and removed.isdisjoint(map(url_of, found))
            shelf.add()
            model = expected(delivered, removed)
            assert {word: shelf.find(word) for word in WORDS} == {w: [model[w]] if w in model else [] for w in WORDS}
            assert shelf.catalog.documents() == len(model)
            assert maintenance.verify(shelf.workspace, False, Progress()) == []

    check()
