"""The quick reading of whole texts gives what the plain analysis of a query gives."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawlbus_indexer.analysis import term_counts, tokenizer
from crawlbus_indexer.analysis.analyzer import analyzer_for, words_of
from crawlbus_indexer.analysis.term_counts import TextReader

BITS = [*"aZ19_.+#| \n\0\xa0\xffÉßİ中ꭰ\u212a\u0301", "C++", "v1.2.3", "maxRetry", "MAX_VALUE", "Häuser", "x" * 90]
TEXTS = st.lists(st.lists(st.sampled_from(BITS), max_size=30).map("".join) | st.text(max_size=20), max_size=3)


def check(reader, language, given_texts):
    analyzer = analyzer_for(language)
    reading = reader.read(analyzer, given_texts)
    expected = [word for text in given_texts if text for word in [*words_of(text), "|"]]
    assert reading.words.split() == expected
    assert reading.length == len(expected)
    assert reading.counts == Counter(term for text in given_texts for term in analyzer.terms(text))
    return set(expected) - {"|"}


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(["en", "de"]), TEXTS), max_size=4))
def test_words_terms_and_vocabulary_are_those_of_the_plain_analysis(pages):
    vocabulary, handed_over, expected = set(), set(), set()
    reader = TextReader(vocabulary)
    for language, page in pages:
        expected |= check(reader, language, page)
        handed_over |= vocabulary
        vocabulary.clear()
        assert handed_over == expected


@pytest.mark.parametrize("most", [0, 1000])
def test_forgetting_in_the_middle_of_a_long_text_changes_nothing(monkeypatch, most):
    monkeypatch.setattr(term_counts, "_MOST_REMEMBERED", most)
    monkeypatch.setattr(tokenizer, "_SLICE", 100)
    vocabulary = set()
    text = " ".join(f"Größe MAX_{number} word{number % 7} C#" for number in range(200))
    assert check(TextReader(vocabulary), "de", [text, text]) == vocabulary
