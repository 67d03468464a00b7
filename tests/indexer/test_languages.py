"""A page that declares no language is treated as written in the one that is detected."""

import pytest

from crawlbus_indexer.catalog.stats import count_pages
from indexer.corpus import page

GERMAN = "Die Zeitungen der Häuser werden jede Nacht gesichert und dreißig Tage lang aufbewahrt. Backups"
PAGES = [
    page("english", "The backup runs every night, and it is kept for thirty days in the other building."),
    page("german", GERMAN),
    page("japanese", "バックアップは毎晩実行され、別の建物に三十日間保管されます。"),
    page("declared", "Le serveur de sauvegarde tourne chaque nuit dans un autre bâtiment.", language="nl"),
    page("short", "pg_dump"),
]


def menu(corpus):
    return count_pages(corpus.workspace).facets_for(None).languages


@pytest.mark.parametrize(
    ("language", "expected"),
    {"en": ["english"], "de": ["german"], "ja": ["japanese"], "nl": ["declared"], "fr": []}.items(),
)
def test_lang_filter(shared_corpus, language, expected):
    assert shared_corpus.find(f"lang:{language}") == expected


def test_the_menu_counts_detected_languages(shared_corpus):
    assert menu(shared_corpus) == {"en": 1, "de": 1, "ja": 1, "nl": 1, "": 1}


@pytest.mark.parametrize(("query", "marked"), {"Zeitung": "Zeitungen", "haus": "Häuser", "backup": "Backups"}.items())
def test_words_are_stemmed_in_the_detected_language_and_in_english(corpus, query, marked):
    (hit,) = corpus.add(page("german", GERMAN)).search(query).hits
    assert [hit.snippet[start:end] for start, end in hit.highlights] == [marked]


def test_a_translated_page_changes_its_language(corpus):
    corpus.add(page("a", GERMAN)).add(page("a", PAGES[0].text))
    assert (corpus.find("lang:de"), menu(corpus)) == ([], {"en": 1})
