"""Compares every engine with one model, so that all give the same pages with the same scores."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from crawlbus_indexer.engines.protocol import (
    MAX_TERM_CHARACTERS,
    AllOf,
    AnyOf,
    Boost,
    Document,
    Keys,
    Phrase,
    Ranking,
    Terms,
    Words,
)
from engines.harness import EVERYTHING, RandomCases, document

ODD_TERMS = [
    *("c++", "c#", "|", "*", "a*", "?", '"', "\\", "a:b", "os.path", "AND", "Upper", "upper", "1", "11", "-1", "1.0"),
    *("é", "e\u0301", "日本", "हिन्दी", "\uffff", "😀", "\U0010ffff", "\0", "a\0b", "\x7f", "\u200b", "null"),
    *("x" * 255, "x" * 256, "x" * 257, "x" * MAX_TERM_CHARACTERS, "😀" * MAX_TERM_CHARACTERS),
]


def test_empty_index(harness):
    harness.commit()
    harness.writer.merge_segments()
    for match in (EVERYTHING, Terms(("a",)), Phrase("text", ("a", "b")), Keys(frozenset({1})), AnyOf(())):
        assert harness.check(match, [Boost(match, 1)]) == 0
    assert harness.reader.verify() == []


def test_score_is_the_sum_of_points_times_the_highest_impact(harness):
    harness.commit([document(1, "red fox", a=2, b=7), document(2, "fox red", a=8), document(3, "red")])
    boosts = [
        Boost(Terms(("a", "b")), 100),
        Boost(Phrase("text", ("red", "fox")), 5),
        Boost(AllOf((Terms(("a",)),)), 1),
    ]
    harness.reader.refresh()
    assert harness.reader.rank(Words("text", ("red",)), boosts, 10) == Ranking(3, [(801, 2), (706, 1), (0, 3)])


def test_phrase_respects_order_field_and_repeats(harness):
    harness.commit([document(1, "a b a a", "c d"), document(2, "b x a", "a b"), document(3, "x " * 70_000 + "a b")])
    assert harness.keys(Phrase("text", ("a", "b"))) == [1, 3]
    assert harness.keys(Phrase("title", ("a", "b"))) == [2]
    assert harness.keys(Phrase("text", ("a", "a"))) == [1]
    assert harness.keys(Phrase("text", ("a", "a", "a"))) == harness.keys(Phrase("text", ("a", "c"))) == []


def test_document_is_replaced_and_dropped(harness):
    harness.commit([document(1, "old", old=1), document(2, "old", old=1)])
    harness.commit([document(1, "new", stamp=2, new=1)], dropped=[99])
    assert harness.keys(Terms(("old",))) == harness.keys(Words("text", ("old",))) == [2]
    assert harness.keys(Terms(("new",))) == [1]
    harness.commit(dropped=[1, 2])
    assert harness.keys(EVERYTHING) == []
    harness.commit([document(2, "back")])
    assert harness.keys(EVERYTHING) == [2]


def test_commit_is_idempotent(harness):
    for _ in range(2):
        harness.commit([document(1, "a"), document(2, "b")], dropped=[3])
    harness.check_contents()


@pytest.mark.parametrize("seed", [1, 2])
def test_random_queries_agree_through_changes_merges_and_reopening(harness, seed):
    cases = RandomCases(seed)
    keys = [cases.getrandbits(63) for _ in range(150)]
    totals = set()
    for turn in range(1, 25):
        touched = cases.sample(keys, cases.randint(1, 40))
        harness.commit([cases.document(key) for key in touched[3:]], touched[:3])
        harness.writer.merge_segments()
        if turn % 9 == 0:
            harness.close()
            harness.open()
        for _ in range(8):
            totals.add(harness.check(cases.match(keys), cases.boosts(keys), cases.choice([1, 5, 1000])))
    harness.check_contents()
    assert len(totals) > 40


def test_ties_are_broken_by_lowest_key(harness):
    harness.commit([document(key, a=3) for key in range(3000, 1500, -1)])
    harness.commit([document(key, a=3 + (key == 700)) for key in range(1500, 0, -1)])
    for limit in (1, 2, 20):
        harness.check(EVERYTHING, [Boost(Terms(("a",)), 7)], limit)


def test_ties_that_take_several_passes_and_counts_after_a_commit(harness):
    assert harness.check(Terms(("a",))) == 0
    harness.commit([document(2**63 - key, a=1 + (key % 1000 == 0)) for key in range(1, 4000)])
    assert harness.check(Terms(("a",)), [Boost(Terms(("a",)), 7)], 10) == 3999


def test_many_terms_in_zones_and_languages_that_some_commits_lack(harness):
    terms = [f"{mark}{language}:{stem}" for mark in ("", "t/", "z/") for language in ("de", "en") for stem in "abcde"]
    for first in (0, 10):
        harness.commit(
            [document(key, **{terms[key]: key % 8 + 1, terms[key + 1]: 2}) for key in range(first, first + 8)]
        )
    assert harness.check(Terms(tuple(terms)), [Boost(Terms(tuple(terms[1:])), 3)]) == 16


def test_more_than_ten_thousand_hits(harness):
    harness.commit([document(key, a=key % 3 + 1) for key in range(10_500)])
    assert harness.check(EVERYTHING, [Boost(Terms(("a",)), 1)], limit=10**9) == 10_500
    harness.check_contents()


def test_63_bit_keys_and_stamps(harness):
    keys = [0, 1, 2**31, 2**53 + 1, 2**63 - 2, 2**63 - 1]
    harness.commit([document(key, "a", stamp=stamp) for key, stamp in zip(keys, reversed(keys), strict=True)])
    for key in keys:
        assert harness.keys(Keys(frozenset({key}))) == [key]
    harness.check()
    harness.commit(dropped=[2**63 - 2])
    harness.check_contents()


def test_unusual_terms_are_stored_unchanged(harness):
    harness.commit([Document(n, 1, f"http://é.test/{n}", f"a  {t}", t, {5: t}) for n, t in enumerate(ODD_TERMS)])
    for key, term in enumerate(ODD_TERMS):
        for match in (Terms((term,)), Words("text", (term,)), Words("title", (term,)), Phrase("text", ("a", term))):
            assert harness.keys(match) == [key], ascii(term[:20])
    assert harness.check(Terms(tuple(ODD_TERMS))) == len(ODD_TERMS)


def test_largest_queries_are_answered(harness):
    words = [f"w{number}" for number in range(2000)]
    harness.commit([document(1, " ".join(words), **dict.fromkeys(words, 2)), document(2, "w7", w7=8), document(3)])
    assert harness.check(Terms(tuple(words)), [Boost(Terms(tuple(words)), 30_000)]) == 2
    assert harness.check(Phrase("text", tuple(words[:1000]))) == 1
    each = tuple(Terms((word,)) for word in words[:1200])
    assert harness.check(AllOf(each), [Boost(term, 3) for term in each[:300]]) == 1
    assert harness.check(AnyOf(each)) == 2
    assert harness.check(AllOf((), (Keys(frozenset(range(2, 70_000))),))) == 1


def test_concurrent_reader_sees_only_whole_commits(harness):
    def pages(turn):
        return [document(key, **{f"turn{turn}": 1}) for key in range(20)] + [document(100 + turn)]

    def read():
        seen = set()
        with closing(harness.engine.open_reader(harness.folder)) as reader:
            while not done.wait(0.005):
                reader.refresh()
                ranking = reader.rank(Keys(frozenset(range(20))), boosts, 50)
                assert ranking.total == 20 and len({score for score, _ in ranking.best}) == 1
                seen.add(ranking.best[0][0])
                has_read.set()
        return seen

    boosts = [Boost(Terms((f"turn{turn}",)), turn) for turn in range(1, 26)]
    done, has_read = threading.Event(), threading.Event()
    harness.commit(pages(1))
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(read)
        try:
            for turn in range(2, 26):
                has_read.clear()
                assert reading.done() or has_read.wait(60) or reading.result()
                harness.commit(pages(turn))
                harness.writer.merge_segments()
        finally:
            done.set()
    assert len(reading.result()) > 5
