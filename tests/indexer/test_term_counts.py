"""Checks that counting the terms of whole texts agrees with the analysis of a query."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawlbus_indexer.analysis import term_counts, tokenizer
from crawlbus_indexer.analysis.analyzer import analyzer_for, words_of
from crawlbus_indexer.analysis.term_counts import TermCounter

BITS = [*"aZ19_.+#| \n\0\xa0\xffÉßİ中ꭰ\u212a\u0301", "C++", "v1.2.3", "maxRetry", "MAX_VALUE", "Häuser", "x" * 90]
BITS += [*"-:>€\u2011", "Wi-Fi", "java.util"]
TEXTS = st.lists(st.lists(st.sampled_from(BITS), max_size=30).map("".join) | st.text(max_size=20), max_size=3)


def check(counter, language, given_texts):
    analyzer = analyzer_for(language)
    analyzed = counter.count(analyzer, given_texts)
    expected = [word for text in given_texts if text for word in [*words_of(text), "|"]]
    assert analyzed.words.split() == expected
    assert analyzed.length == len(expected)
    assert set(analyzed.vocabulary.split()) == set(expected) - {"|"}
    terms = (term for text in given_texts for term in (*analyzer.terms(text), *analyzer.punctuated_terms(text)))
    assert analyzed.counts == Counter(terms)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(["en", "de"]), TEXTS), max_size=4))
def test_term_counter_agrees_with_analyzer(pages):
    counter = TermCounter()
    for language, page in pages:
        check(counter, language, page)


@pytest.mark.parametrize("most", [0, 1000])
def test_cache_reset_within_long_text(monkeypatch, most):
    monkeypatch.setattr(term_counts, "_MAX_CACHE_BYTES", most)
    monkeypatch.setattr(tokenizer, "_SLICE_CHARACTERS", 100)
    text = " ".join(f"Größe MAX_{number} word{number % 7} C#" for number in range(200))
    check(TermCounter(), "de", [text, text])
