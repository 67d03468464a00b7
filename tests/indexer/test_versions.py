"""The versions of a page are one hit, and pages that merely have a number in their path are not."""

import random

import pytest

from crawlbus import Gone
from crawlbus_indexer import maintenance
from crawlbus_indexer.catalog import catalog, versions, writer
from crawlbus_indexer.catalog.version_names import recency
from crawlbus_indexer.indexing.updater import IndexUpdater
from crawlbus_indexer.search import words
from crawlbus_shared.progress import Progress
from indexer.corpus import SITE, names, page, url_of

TEXTS = {
    "install.html": "Download the archive, unpack it in your home folder and run the setup script as yourself.",
    "sessions.html": "Sessions are kept in a signed cookie, so set a secret before the first request is served.",
    "deploy.html": "Put a proxy in front of the workers, and let it compress responses and end the encryption.",
}
TEMPLATE = "Thanks to all who helped. Get it from the usual mirrors, and read the upgrade guide before you begin. "


def manual(folder, changes=None, **more):
    return [page(folder + path, text, path, **more) for path, text in (TEXTS | (changes or {})).items()]


def tern():
    return [
        *manual("en/1.9/", {"sessions.html": TEXTS["sessions.html"] + " Use the pickle store."}),
        *manual("en/1.10/"),
        *manual("en/latest/"),
    ]


def others(hit):
    return [(other.version, other.url.removeprefix(SITE)) for other in hit.versions]


def test_the_newest_version_is_the_hit_and_lists_the_others(corpus):
    results = corpus.add(*tern()).search("signed secret")
    assert (results.total, names(results)) == (1, ["en/latest/sessions.html"])
    assert others(results.hits[0]) == [("1.10", "en/1.10/sessions.html"), ("1.9", "en/1.9/sessions.html")]
    assert results.to_dict()["hits"][0]["versions"][1] == {"version": "1.9", "url": url_of("en/1.9/sessions.html")}
    assert maintenance.verify(corpus.workspace, False, Progress()) == []


def test_total_is_estimated_when_there_are_too_many_matches_to_fold(corpus, monkeypatch):
    corpus.add(*(page(f"{v}/p{n}.html", f"{TEMPLATE} n{n}") for v in ("1.0", "2.0") for n in range(40)))
    monkeypatch.setattr(words, "MAX_LISTED", 60)
    monkeypatch.setattr(words, "_MAX_VERSIONS", 1)
    results = corpus.search("mirrors")
    assert 40 <= results.total < 60 and len({name.partition("/")[2] for name in names(results)}) == 10


def test_old_versions_can_be_reached(corpus):
    corpus.add(*tern())
    assert corpus.find("pickle") == corpus.find("secret site:docs.example/en/1.9") == ["en/1.9/sessions.html"]
    assert corpus.find("proxy site:docs.example/en/1.10") == ["en/1.10/deploy.html"]  # identical in all three
    assert names(corpus.search("how do I keep sessions in pickle"))[0] == "en/1.9/sessions.html"
    assert names(corpus.search("how do I set a secret"))[0] == "en/latest/sessions.html"
    assert [version for version, _ in others(corpus.search("pickle").hits[0])] == ["latest", "1.10"]


def test_all_versions_turns_folding_off(corpus):
    results = corpus.add(*tern()).search("proxy", all_versions=True)
    assert (results.total, [hit.versions for hit in results.hits]) == (3, [[], [], []])


def test_a_rewritten_page_folds_with_its_folder(make_corpus):
    rewritten = {"sessions.html": "Nothing here resembles what once stood at this address, but for one cookie."}
    assert make_corpus().add(*manual("v1/"), *manual("v2/", rewritten)).find("cookie") == ["v2/sessions.html"]


def test_a_canonical_link_to_the_latest_version_hides_no_old_words(make_corpus):
    old = [page(f"1.0/{path}", f"{text} legacy", canonical=f"stable/{path}") for path, text in TEXTS.items()]
    corpus = make_corpus().add(*old, *manual("stable/"))
    assert (corpus.find("legacy cookie"), corpus.find("cookie")) == (["1.0/sessions.html"], ["stable/sessions.html"])


@pytest.mark.parametrize(
    "folders",
    [
        ["docs/16/", "docs/15/", "docs/9.6/"],
        ["3/", "3.12/", "2.7/"],
        ["docs/", "docs/next/", "docs/1.0/"],
        ["releases/2.0/docs/", "releases/1.0/docs/"],
        ["api/v1/book/2.x/", "api/v1/book/1.x/"],
    ],
    ids=" ".join,
)
def test_layouts_of_versions(make_corpus, folders):
    (hit,) = make_corpus().add(*(one for folder in folders for one in manual(folder))).search("cookie").hits
    assert [hit.url, *(other.url for other in hit.versions)] == [url_of(f"{one}sessions.html") for one in folders]


@pytest.mark.parametrize(
    "paths",
    [
        "releases/1.9/ releases/1.10/",
        "releases/1.9/notes.html releases/1.10/notes.html",
        "tern/1.9/changelog.html tern/1.10/changelog.html",
        "issues/1/ issues/2/ issues/1/files issues/2/files issues/1/log issues/2/log",
        "rooms/1/plan rooms/2/plan rooms/1/rules rooms/2/rules",
        "2023/report.html 2024/report.html 2023/budget.html 2024/budget.html",
        "2024/10/minutes 2024/11/minutes 2024/10/agenda 2024/11/agenda",
    ],
)
def test_numbered_pages_from_one_template_are_not_folded(make_corpus, paths):
    paths = paths.split()
    pages = [page(path, f"{TEMPLATE} {path}", f"About {'abcdef'[n] * 3}") for n, path in enumerate(paths)]
    assert make_corpus().add(*pages).find("mirrors") == sorted(paths)


def test_counted_things_with_the_same_pages_are_not_folded(make_corpus):
    paths = [f"{parent}/{n}/{name}" for parent in ("Chapter", "teams") for n in (1, 2) for name in ("goals", "tasks")]
    pages = [page(path, f"{TEMPLATE} {path}", path.rpartition("/")[2]) for path in paths]
    assert make_corpus().add(*pages).find("mirrors") == paths


def test_folders_with_unlike_pages_are_not_versions(make_corpus):
    pages = [page(f"course/1.{n}/task.html", f"exercise {text}") for n, text in enumerate(TEXTS.values())]
    assert len(make_corpus().add(*pages).find("exercise")) == 3


def test_removed_versions_are_neither_shown_nor_listed(corpus):
    corpus.add(*tern())
    maintenance.remove(corpus.workspace, [url_of("en/latest/deploy.html")])
    (hit,) = corpus.search("proxy").hits
    assert (hit.url, others(hit)) == (url_of("en/1.10/deploy.html"), [("1.9", "en/1.9/deploy.html")])
    corpus.add(Gone(url=url_of("en/1.9/deploy.html"), version=10**9))
    assert corpus.search("proxy").hits[0].versions == []


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_arrival_does_not_matter(make_corpus, seed):
    pages, corpus = tern(), make_corpus()
    random.Random(seed).shuffle(pages)
    for one in pages:
        corpus.add(one)
    assert corpus.everything() == sorted(f"en/latest/{path}" for path in TEXTS)
    assert corpus.search("type:html", all_versions=True).total == len(pages)


def test_batches_share_the_review_of_a_large_folder(make_corpus, monkeypatch):
    corpus, reviewed, find_versions = make_corpus(), [], versions._find_versions
    monkeypatch.setattr(catalog, "BATCH_PAGES", 2)
    monkeypatch.setattr("crawlbus_indexer.indexing.updater._REVIEWED_PER_CHANGE", 1)
    monkeypatch.setattr(versions, "_find_versions", lambda db, root: reviewed.append(root) or find_versions(db, root))
    corpus.add(*(page(f"v1/{number}.html", f"filler {number}") for number in range(30)))
    assert 0 < len(reviewed) < 5  # in 15 batches


def test_a_review_that_was_put_off_outlasts_a_stop(make_corpus, monkeypatch):
    corpus = make_corpus().add(*manual("v1/"), page("about", "us"))
    monkeypatch.setattr(catalog, "BATCH_PAGES", 3)
    monkeypatch.setattr("crawlbus_indexer.indexing.updater._REVIEWED_PER_CHANGE", 0.01)
    with IndexUpdater(corpus.workspace, corpus.catalog) as updater:
        updater.open()
        writer.record(corpus.catalog, [page("v1/news.html", "none")])
        updater.catch_up()
        writer.record(corpus.catalog, manual("v2/", {path: f"{text} Now." for path, text in TEXTS.items()}))
        writer.record(corpus.catalog, [page("contact", "them")])
        updater.apply_next_batch()
    assert corpus.find("cookie") == ["v1/sessions.html", "v2/sessions.html"]
    assert corpus.add().find("cookie") == ["v2/sessions.html"]


def test_paging_counts_each_page_once(corpus):
    folders = ("1.0", "2.0", "3.0")
    corpus.add(*(page(f"{folder}/p{n}", f"{TEMPLATE} {'word ' * n}") for folder in folders for n in range(40)))
    found = [corpus.search("mirrors word", 7, offset) for offset in range(0, 42, 7)]
    assert {results.total for results in found} == {39}
    assert sorted(name for results in found for name in names(results)) == sorted(f"3.0/p{n}" for n in range(1, 40))


def test_versions_are_ordered_by_number():
    ordered = "latest stable dev 10 v2.10.1 2.10 2.10rc1 2.9 1.x 1.4".split()  # noqa: SIM905
    assert sorted(sorted(ordered), key=recency, reverse=True) == ordered
