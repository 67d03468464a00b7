"""Every engine is held to one model, so all give the same pages with the same scores."""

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
from engines.rig import EVERYTHING, Dice, document

ODD_TERMS = [
    *("c++", "c#", "|", "*", "a*", "?", '"', "\\", "a:b", "os.path", "AND", "Upper", "upper", "1", "11", "-1", "1.0"),
    *("é", "e\u0301", "日本", "हिन्दी", "\uffff", "😀", "\U0010ffff", "\0", "a\0b", "\x7f", "\u200b", "null"),
    *("x" * 255, "x" * 256, "x" * 257, "x" * MAX_TERM_CHARACTERS, "😀" * MAX_TERM_CHARACTERS),
]


def test_an_empty_index_answers(rig):
    rig.commit()
    rig.writer.tidy()
    for match in (EVERYTHING, Terms(("a",)), Phrase("text", ("a", "b")), Keys(frozenset({1})), AnyOf(())):
        assert rig.check(match, [Boost(match, 1)]) == 0
    assert rig.reader.audit() == []


def test_a_score_is_the_sum_of_points_times_the_highest_impact(rig):
    rig.commit([document(1, "red fox", a=2, b=7), document(2, "fox red", a=8), document(3, "red")])
    boosts = [
        Boost(Terms(("a", "b")), 100),
        Boost(Phrase("text", ("red", "fox")), 5),
        Boost(AllOf((Terms(("a",)),)), 1),
    ]
    rig.reader.refresh()
    assert rig.reader.rank(Words("text", ("red",)), boosts, 10) == Ranking(3, [(801, 2), (706, 1), (0, 3)])


def test_phrases_keep_their_order_their_stream_and_their_repeats(rig):
    rig.commit([document(1, "a b a a", "c d"), document(2, "b x a", "a b"), document(3, "x " * 70_000 + "a b")])
    assert rig.keys(Phrase("text", ("a", "b"))) == [1, 3]
    assert rig.keys(Phrase("title", ("a", "b"))) == [2]
    assert rig.keys(Phrase("text", ("a", "a"))) == [1]
    assert rig.keys(Phrase("text", ("a", "a", "a"))) == rig.keys(Phrase("text", ("a", "c"))) == []


def test_a_document_is_replaced_and_dropped(rig):
    rig.commit([document(1, "old", old=1), document(2, "old", old=1)])
    rig.commit([document(1, "new", stamp=2, new=1)], dropped=[99])
    assert rig.keys(Terms(("old",))) == rig.keys(Words("text", ("old",))) == [2]
    assert rig.keys(Terms(("new",))) == [1]
    rig.commit(dropped=[1, 2])
    assert rig.keys(EVERYTHING) == []
    rig.commit([document(2, "back")])
    assert rig.keys(EVERYTHING) == [2]


def test_a_repeated_commit_changes_nothing(rig):
    for _ in range(2):
        rig.commit([document(1, "a"), document(2, "b")], dropped=[3])
    rig.check_audit()


@pytest.mark.parametrize("seed", [1, 2])
def test_random_queries_agree_through_changes_merges_and_reopening(rig, seed):
    dice = Dice(seed)
    keys = [dice.getrandbits(63) for _ in range(150)]
    totals = set()
    for turn in range(1, 25):
        touched = dice.sample(keys, dice.randint(1, 40))
        rig.commit([dice.document(key) for key in touched[3:]], touched[:3])
        rig.writer.tidy()
        if turn % 9 == 0:
            rig.close()
            rig.open()
        for _ in range(8):
            totals.add(rig.check(dice.match(keys), dice.boosts(keys), dice.choice([1, 5, 1000])))
    rig.check_audit()
    assert len(totals) > 40


def test_ties_go_to_the_lowest_key_whatever_came_first(rig):
    rig.commit([document(key, a=3) for key in range(3000, 1500, -1)])
    rig.commit([document(key, a=3 + (key == 700)) for key in range(1500, 0, -1)])
    for limit in (1, 2, 20):
        rig.check(EVERYTHING, [Boost(Terms(("a",)), 7)], limit)


def test_more_than_ten_thousand_hits(rig):
    rig.commit([document(key, a=key % 3 + 1) for key in range(10_500)])
    assert rig.check(EVERYTHING, [Boost(Terms(("a",)), 1)], limit=10**9) == 10_500
    rig.check_audit()


def test_keys_and_stamps_keep_all_their_bits(rig):
    keys = [0, 1, 2**31, 2**53 + 1, 2**63 - 2, 2**63 - 1]
    rig.commit([document(key, "a", stamp=stamp) for key, stamp in zip(keys, reversed(keys), strict=True)])
    for key in keys:
        assert rig.keys(Keys(frozenset({key}))) == [key]
    rig.check()
    rig.commit(dropped=[2**63 - 2])
    rig.check_audit()


def test_odd_terms_are_kept_as_they_are(rig):
    rig.commit([Document(n, 1, f"http://é.test/{n}", f"a  {t}", t, {5: t}) for n, t in enumerate(ODD_TERMS)])
    for key, term in enumerate(ODD_TERMS):
        for match in (Terms((term,)), Words("text", (term,)), Words("title", (term,)), Phrase("text", ("a", term))):
            assert rig.keys(match) == [key], ascii(term[:20])
    assert rig.check(Terms(tuple(ODD_TERMS))) == len(ODD_TERMS)


def test_the_largest_queries_are_answered(rig):
    words = [f"w{number}" for number in range(2000)]
    rig.commit([document(1, " ".join(words), **dict.fromkeys(words, 2)), document(2, "w7", w7=8), document(3)])
    assert rig.check(Terms(tuple(words)), [Boost(Terms(tuple(words)), 30_000)]) == 2
    assert rig.check(Phrase("text", tuple(words[:1000]))) == 1
    each = tuple(Terms((word,)) for word in words[:1200])
    assert rig.check(AllOf(each), [Boost(term, 3) for term in each[:300]]) == 1
    assert rig.check(AnyOf(each)) == 2
    assert rig.check(AllOf((), (Keys(frozenset(range(2, 70_000))),))) == 1


def test_a_reader_sees_whole_commits_while_they_are_made_and_merged(rig):
    def pages(turn):
        return [document(key, **{f"turn{turn}": 1}) for key in range(20)] + [document(100 + turn)]

    def read():
        seen = set()
        with closing(rig.engine.open_reader(rig.folder)) as reader:
            while not done.wait(0.005):
                reader.refresh()
                ranking = reader.rank(Keys(frozenset(range(20))), boosts, 50)
                assert ranking.total == 20 and len({score for score, _ in ranking.best}) == 1
                seen.add(ranking.best[0][0])
                has_read.set()
        return seen

    boosts = [Boost(Terms((f"turn{turn}",)), turn) for turn in range(1, 26)]
    done, has_read = threading.Event(), threading.Event()
    rig.commit(pages(1))
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(read)
        try:
            for turn in range(2, 26):
                has_read.clear()
                assert reading.done() or has_read.wait(60) or reading.result()
                rig.commit(pages(turn))
                rig.writer.tidy()
        finally:
            done.set()
    assert len(reading.result()) > 5
