"""Checks that the vocabulary holds exactly the words of the indexed pages."""

import random
from contextlib import closing

from crawlbus import Gone
from crawlbus_indexer.indexing.generations import current_generation
from crawlbus_indexer.indexing.lexicon import Lexicon
from crawlbus_indexer.query.planner import MAX_EXPANSIONS
from indexer.corpus import page, url_of


def vocabulary(corpus):
    with closing(Lexicon(current_generation(corpus.workspace).folder(corpus.workspace))) as lexicon:
        return set(lexicon.words_with_prefix("", 0, 100, 10_000))


def test_dead_words_do_not_hide_live_ones_from_a_prefix(corpus):
    corpus.add(page("a", " ".join(f"ticket{number:04}" for number in range(MAX_EXPANSIONS + 1))))
    corpus.add(page("a", "ticket9999"))
    assert corpus.find("ticket*") == ["a"]


def test_vocabulary_follows_edits_and_removals(make_corpus):
    corpus, chance, texts = make_corpus(), random.Random(1), {}
    words = ["heron", "egret", "ibis", "stork", "crane", "rail", "coot", "журавль"]
    for version in range(1, 25):
        name = chance.choice("abc")
        if name in texts and chance.random() < 0.4:
            del texts[name]
            corpus.add(Gone(url=url_of(name), version=version, reason="not-found"))
        else:
            texts[name] = chance.choices(words, k=3)
            corpus.add(page(name, " ".join(texts[name]), version=version))
        assert vocabulary(corpus) == {word for text in texts.values() for word in text}
