"""Look-ups of pasted text, operators, file names and the other spellings of a name, and their suggestions."""

import pytest

from crawlbus import Section
from indexer.corpus import names, page

OTHER = "http://other.example/fees"
PAGES = [
    page("flags", "compile with -DWITH_TIDES or -Wall"),
    page("cmake", "the option WITH_MOONS"),
    page("null", "a column that is NOT NULL, with a btree index"),
    page("draft", "a draft of the index, with a null value"),
    page("json", "the ->> operator, a || b, x::int and c@>d"),
    page("arrow", "another operator, -> for objects"),
    page("errlog.html", "some text", "Warnings"),
    page("hr/Travel%20Policy_2024.pdf", "book early"),
    page("names", "run pg_dump with work_mem and getOwnerList, for Verschlüsselung, at the table"),
    page(OTHER, "the fee is due, min and max, by cable. " * 20),
]


@pytest.mark.parametrize(
    ("query", "expected"),
    {
        "-Wall": ["flags"],
        "-Wall type:html": ["flags"],
        "-Wextra": [],
        "-DWITH_TIDES": ["flags"],
        "-DWITH_MOONS=ON": ["cmake"],
        "NOT NULL": ["null"],
        "index -btree": ["draft"],
        "index -Draft": ["null"],
        "->>": ["json"],
        "->": ["arrow"],
        "||": ["json"],
        "::": ["json"],
        "@>": ["json"],
        "->> operator": ["json"],
        "->> type:html": ["json"],
        "<=> type:html": [],
        "another -> objects": ["arrow"],
        "errlog": ["errlog.html"],
        "errlog.html": ["errlog.html"],
        "travel policy": ["hr/Travel%20Policy_2024.pdf"],
        "warnings -errlog": ["errlog.html"],
    }.items(),
)
def test_look_up(shared_corpus, query, expected):
    assert shared_corpus.find(query) == expected


def test_a_word_in_lower_case_stays_an_exclusion(shared_corpus):
    found = shared_corpus.find("-draft")
    assert len(found) == len(PAGES) - 1 and "draft" not in found


SPELLINGS = {
    "Wi-Fi": "wifi",
    "Node.js": "nodejs",
    "e-mail": "email",
    "UTF-8": "utf8",
    "max_retry_count": "maxRetryCount",
    "dry-run": "dryRun",
    "كتاب": "کتاب",
    "علي": "علی",
    "۴۵۶": "٤٥٦",
    "۱۲۳": "123",
}


@pytest.mark.parametrize("pairs", [SPELLINGS, {b: a for a, b in SPELLINGS.items()}], ids=["forward", "reverse"])
def test_either_spelling_finds_the_other(corpus, pairs):
    corpus.add(*(page(f"p{number}", f"use {written} here") for number, written in enumerate(pairs)))
    for number, (written, typed) in enumerate(pairs.items()):
        results = corpus.search(typed)
        assert (names(results), results.partial, results.suggestion) == ([f"p{number}"], False, None), typed
        (hit,) = results.hits
        assert [hit.snippet[start:end] for start, end in hit.highlights] == [written]


@pytest.mark.parametrize(
    ("query", "suggestion"),
    {
        "pg_dum": "pg_dump",
        "work_men": "work_mem",
        "getOwnerLst": "getOwnerList",
        "Verschlüselung": "verschlüsselung",
        "xable site:docs.example": "table site:docs.example",
        "xable site:other.example": "cable site:other.example",
        "xable type:pdf": None,
    }.items(),
)
def test_a_suggestion_is_written_as_on_a_page_that_the_filters_allow(shared_corpus, query, suggestion):
    assert shared_corpus.search(query).suggestion == suggestion


def test_the_definition_beats_a_list_of_names_and_frequent_mentions(corpus):
    filler = "Nothing of note. " * 40
    definition = f"{filler}\nopen_tap(name, flags)\nOpens a tap, and returns its handle.\n{filler}"
    corpus.add(
        page("list", "close_tap\nfill_tap\nopen_tap\nread_tap\nwrite_tap", "Names"),
        page("mentions", f"{filler} {'Then call open_tap again. ' * 12}", "Changes"),
        page("definition", definition, "Taps", sections=[Section("open_tap(name, flags)", "", len(filler) + 1)]),
    )
    assert corpus.ranked("open_tap")[0] == "definition"
