"""Named sites in a search, and the site's name in titles."""

import pytest

from crawlbus_indexer.search.titles import repeated_name, without_name
from crawlbus_shared.items import SiteLabel
from crawlbus_shared.settings import SiteBoosts
from indexer.corpus import page

HANDBOOK, ARCHIVE = SiteLabel("Handbook", "The Handbook", 4), SiteLabel("archive", boost=0.25)
TEXT = "How to rotate the signing keys of a server."
PAGES = [
    page("book/a", f"{TEXT} One", "Keys | Acme", site=HANDBOOK, modified=1583229600),
    page("book/b", "other words", "Travel | Acme", site=HANDBOOK, modified=10**30),
    page("old/a", f"{TEXT} Two", "Keys", site=ARCHIVE),
    page("misc/a", f"{TEXT} Three", "Keys - Misc Docs"),
    page("misc/b", "more words", "Fees - Misc Docs"),
]


def test_site_filter_takes_a_name_or_a_host(shared_corpus):
    assert shared_corpus.find("site:handbook") == shared_corpus.find("site:HANDBOOK") == ["book/a", "book/b"]
    assert shared_corpus.find("keys -site:archive") == ["book/a", "misc/a"]
    assert len(shared_corpus.find("site:docs.example")) == len(PAGES)


@pytest.mark.parametrize("query", ["keys", "rotate signing keys", "how do I rotate the signing keys?"])
def test_boost_changes_the_order_and_not_the_matches(shared_corpus, query):
    assert shared_corpus.ranked(query) == ["book/a", "misc/a", "old/a"]
    reverse = SiteBoosts(lambda: {"Handbook": 0.25, "archive": 4})
    assert shared_corpus.ranked(query, site_boosts=reverse) == ["old/a", "misc/a", "book/a"]


def test_hit_has_its_site_date_and_both_titles(shared_corpus):
    hits = shared_corpus.search("keys").to_dict()["hits"]
    assert [(hit["title"], hit["short_title"], hit["site"], hit["modified"]) for hit in hits] == [
        ("Keys | Acme", "Keys", {"name": "Handbook", "title": "The Handbook"}, 1583229600),
        ("Keys - Misc Docs", "Keys", {"name": "docs.example", "title": "Misc Docs"}, None),
        ("Keys", "Keys", {"name": "archive", "title": "archive"}, None),
    ]
    assert shared_corpus.search("travel").hits[0].modified is None


@pytest.mark.parametrize(
    ("titles", "name", "first"),
    [
        (["os — Interfaces — Python 3.11", "re — Patterns — Python 3.11"], "Python 3.11", "os — Interfaces"),
        (["Acme: Install", "Acme: Upgrade", "Acme"], "Acme", "Install"),
        (["start [Team Wiki]", "hr:leave [Team Wiki]"], "Team Wiki", "start"),
        (["A | Docs | Acme", "B | Docs | Acme", "C | Docs | Acme", "Welcome"], "Docs | Acme", "A"),
        (["Acme", "Install - Acme", "Upgrade - Acme"], "Acme", "Acme"),
        (["Install - Acme"], "", "Install - Acme"),
        (["Step 1: Install", "Step 1: Upgrade", "Fees", "Travel"], "", "Step 1: Install"),
        (["Set-up", "Warm-up", "Back-up"], "", "Set-up"),
    ],
)
def test_name_that_the_titles_repeat(titles, name, first):
    assert (repeated_name(titles), without_name(titles[0], repeated_name(titles))) == (name, first)
