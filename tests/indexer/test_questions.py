"""Questions in plain words: the words that carry them decide, and other queries are read as before."""

import pytest

from crawlbus import Section
from crawlbus.web.highlights import title_pieces
from indexer.corpus import names, page

CHATTER = "How do I set my proxy? I keep to the letter, as is my habit. " * 30
PAGES = [
    page("vpn", "Install the client and import your profile to connect.", "VPN setup", language="en"),
    page("it/reset", "A forgotten password is reset at the self-service page.", "Password reset", language="en"),
    page("it/desk", "Call IT on 123.", "Help desk", language="en"),
    page("chatter", f"{CHATTER}To connect a vpn, or ask for a password, is out of scope.", "Settings", language="en"),
    page("json", "The ->> operator gives text, and dice die.", "JSON", language="en"),
    page("urlaub", "Urlaub wird im Portal beantragt.", "Urlaub", language="de"),
    page("polski", "Kopia zapasowa jest wykonywana każdej nocy i przechowywana przez trzydzieści dni w budynku."),
]


@pytest.mark.parametrize(
    ("question", "first"),
    {
        "how do I connect to the vpn?": "vpn",
        "HOW DO I CONNECT TO THE VPN": "vpn",
        "I can’t connect to the VPN from my hotel": "vpn",
        "I forgot my password": "it/reset",
        "how do I reach IT": "it/desk",
        "what does ->> do": "json",
        "why do they die": "json",
        "wie beantrage ich Urlaub": "urlaub",
        "jak jest wykonywana kopia": "polski",
    }.items(),
)
def test_the_words_that_carry_a_question_decide(shared_corpus, question, first):
    results = shared_corpus.search(question)
    assert (results.question, names(results)[0]) == (True, first)


@pytest.mark.parametrize(
    "query",
    ["the vpn", "connect vpn client", '"how do I" connect', "how to connect OR reset", "how to conn*",
     "how to connect -proxy", "how to title:vpn", "the client AND profile", "how do I"],
)  # fmt: skip
def test_other_queries_are_no_questions(shared_corpus, query):
    assert not shared_corpus.search(query).question


def test_stop_words_alone_find_no_page(shared_corpus):
    assert shared_corpus.search("how do I juggle").total == 0


def test_a_question_obeys_filters(shared_corpus):
    results = shared_corpus.search("I forgot my password site:docs.example/it")
    assert (results.question, names(results)) == (True, ["it/reset"])


def test_partial_leaves_stop_words_aside(shared_corpus):
    assert not shared_corpus.search("where is my client profile").partial
    assert shared_corpus.search("where is my client password").partial


def test_match_all_needs_every_word(shared_corpus):
    results = shared_corpus.search("how do I connect to the vpn", match="all")
    assert (results.question, names(results)) == (False, ["chatter"])
    assert shared_corpus.search("vpn zeppelin", match="all").total == 0


def test_words_in_one_passage_beat_scattered_ones(corpus):
    filler = "Nothing of note. " * 60
    scattered = f"{filler}Toner here. Toner there. {filler}Cartridges now. Cartridges later. {filler}Order. Order."
    together = f"{filler}Cartridges of fresh toner come by order. {filler}{filler}"
    corpus.add(page("scattered", scattered), page("together", together))
    assert names(corpus.search("how do I order a toner cartridge")) == ["together", "scattered"]


def test_a_passage_ends_at_a_heading(corpus):
    text = "Order by mail.\nOther\nToner is black."
    split, whole = ([Section("Other", "other", text.index("Other"), level)] for level in (2, 0))
    corpus.add(page("split", text, "A", sections=split), page("whole", text, "B", sections=whole))
    first, second = corpus.search("how do I order toner").hits
    assert first.url.endswith("whole") and first.score > second.score


def test_a_page_that_opens_with_the_words_comes_first(corpus):
    filler, answer = "Nothing of note. " * 60, "We order toner. "
    corpus.add(page("late", filler + answer + filler), page("early", answer + filler + filler))
    first, second = corpus.search("how do I order toner").hits
    assert first.url.endswith("early") and first.score > second.score


@pytest.mark.parametrize(
    ("query", "marked"),
    [("how to connect to the vpn", ["connecting", "VPN"]), ("the wifi", ["the", "Wi-Fi"]), ("vpn -printer", ["VPN"])],
)
def test_a_title_marks_the_words_that_carry_the_query(make_corpus, query, marked):
    corpus = make_corpus().add(page("a", "Install a client.", "How to start connecting to the VPN over Wi-Fi"))
    assert [piece.text for piece in title_pieces(corpus.search(query).hits[0]) if piece.is_marked] == marked
