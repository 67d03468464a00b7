import unicodedata

import pytest

from crawlbus import Section
from indexer.corpus import SITE, names, page

FILLER = "Nothing of note here. " * 60
GUIDE = f"On quills.\nInstall\n{FILLER} Make backups later. {FILLER}\nBackups\n{FILLER}Rotate the tapes. {FILLER}"
HOSTILE = "\x1b[2J \x1b]0;x\x07 \x9b31m \u202e \u2028 \0 <b>marmot</b>"
PAGES = [
    page(
        "guide",
        GUIDE,
        "Guide",
        description="Concerning zebras",
        sections=[
            Section("Install", "install", GUIDE.index("Install"), 2),
            Section("Backups", "back ups", GUIDE.index("Backups"), 2),
        ],
    ),
    page("paper.pdf", "one\nwalrus", sections=[Section("Page 1", "page=1", 0), Section("Page 2", "page=2", 4)]),
    page("hostile\x1b", HOSTILE, HOSTILE, sections=[Section(HOSTILE, HOSTILE, 0, 1), Section("Beyond", "x", 10**30)]),
    page("short", f"{'administer a mine ' * 2000}min(x)"),
    page("late", f"{FILLER * 200} the Çafé opens"),
    *(page(f"many/{number}", f"everypage {'everypage ' * (number % 3)}number {number}") for number in range(53)),
]


def marked(hit):
    return [hit.snippet[start:end] for start, end in hit.highlights]


def test_snippet_surrounds_the_match(shared_corpus):
    (hit,) = shared_corpus.search("rotating tape").hits
    assert "Rotate the tapes." in hit.snippet and len(hit.snippet) < 250
    assert marked(hit) == ["Rotate", "tapes"]
    assert marked(shared_corpus.search("cafe").hits[0]) == ["Çafé"]
    assert shared_corpus.search("min").hits[0].snippet.endswith("min(x)")
    assert shared_corpus.search("zebra").hits[0].snippet == "Concerning zebras"


@pytest.mark.parametrize(
    ("query", "section"),
    [
        ("tapes", ("Backups", "guide#back%20ups")),
        ("backups", ("Backups", "guide#back%20ups")),
        ("later", ("Install", "guide#install")),
        ("walrus", ("Page 2", "paper.pdf#page=2")),
        ("quills", None),
    ],
)
def test_hit_points_at_its_section(shared_corpus, query, section):
    found = shared_corpus.search(query).hits[0].section
    assert (found and (found.title, found.url.removeprefix(SITE))) == section


def test_crawled_text_holds_no_control_character(shared_corpus):
    (hit,) = shared_corpus.search("marmot").hits
    shown = hit.url + hit.title + hit.snippet + hit.section.title + hit.section.url
    assert not {unicodedata.category(character) for character in shown} & {"Cc", "Cf", "Zl"}
    assert "<b>marmot</b>" in hit.snippet and marked(hit) == ["marmot"]


@pytest.mark.parametrize("size", [1, 7, 10, 25])
def test_pagination_and_exact_totals(shared_corpus, size):
    whole = shared_corpus.search("everypage", limit=100)
    parts = [shared_corpus.search("everypage", size, offset) for offset in range(0, 60, size)]
    assert {part.total for part in parts} == {53} == {len(set(names(whole)))}
    assert [hit for part in parts for hit in part.hits] == whole.hits
    assert [hit.score for hit in whole.hits] == sorted((hit.score for hit in whole.hits), reverse=True)


def test_total_without_hits(shared_corpus):
    for results in (shared_corpus.search("everypage", limit=0), shared_corpus.search("everypage", offset=10**12)):
        assert (results.total, results.hits) == (53, [])
