"""Suggests a query made of the index's own words."""

from collections.abc import Iterator, Sequence

from crawlbus_indexer.engines.protocol import Reader, Words
from crawlbus_indexer.indexing.lexicon import Lexicon
from crawlbus_indexer.query.planner import Keyword

_MIN_LENGTH, _MAX_LENGTH = 3, 30
_MIN_LENGTH_FOR_TWO_EDITS = 6  # letters
_MAX_CORRECTIONS = 4
_MAX_SCANNED = 3000
_MAX_COUNTED = 30
_LATIN = "abcdefghijklmnopqrstuvwxyz"


def suggest(query: str, unknown: Sequence[Keyword], reader: Reader, lexicon: Lexicon) -> str | None:
    """Corrects the words of a query that no page has. Returns None when there is nothing to correct."""
    typed = [
        k for k in unknown if k.start >= 0 and _MIN_LENGTH <= len(k.word) <= _MAX_LENGTH and not k.word[0].isdigit()
    ]
    suggestion = query
    for keyword in sorted(typed[:_MAX_CORRECTIONS], key=lambda keyword: -keyword.start):
        words = [_correct(word, reader, lexicon) or word for word in keyword.word.split("_")]
        if (corrected := "_".join(words)) != keyword.word:
            suggestion = suggestion[: keyword.start] + corrected + suggestion[keyword.start + len(keyword.typed) :]
    return None if suggestion == query else suggestion


def _correct(word: str, reader: Reader, lexicon: Lexicon) -> str | None:
    """Returns, among the nearest words, the one that is on the most pages."""
    for candidates in _candidates(word, lexicon) if len(word) >= _MIN_LENGTH else ():
        counted = [(-reader.count(Words("text", (other,))), other) for other in sorted(candidates)[:_MAX_COUNTED]]
        if counted and min(counted)[0] < 0:
            return min(counted)[1]
    return None


def _candidates(word: str, lexicon: Lexicon) -> Iterator[list[str]]:
    yield [word]
    yield lexicon.known(set(_edits(word)))
    if len(word) >= _MIN_LENGTH_FOR_TWO_EDITS:
        similar = lexicon.words_with_prefix(word[:2], len(word) - 2, len(word) + 2, _MAX_SCANNED)
        letters = set(word)
        yield [other for other in similar if len(letters.symmetric_difference(other)) <= 4 and _is_near(word, other, 2)]


def _edits(word: str) -> Iterator[str]:
    letters = _LATIN if word.isascii() else {*word, *_neighbours(max(word))}
    for cut in range(len(word) + 1):
        head, tail = word[:cut], word[cut:]
        yield head + tail[1:]
        yield head + tail[1:2] + tail[:1] + tail[2:]
        for letter in letters:
            yield head + letter + tail
            yield head + letter + tail[1:]


def _neighbours(letter: str) -> Iterator[str]:
    """Yields the likely letters of this letter's alphabet, which lie together in Unicode."""
    return filter(str.isprintable, map(chr, range(ord(letter) - 64, min(ord(letter) + 64, 0x110000))))


def _is_near(first: str, second: str, edits: int) -> bool:
    """Tells whether so many insertions, deletions, replacements and swaps turn one word into the other."""
    while first and second and first[0] == second[0]:
        first, second = first[1:], second[1:]
    if not first or not second or not edits or abs(len(first) - len(second)) > edits:
        return max(len(first), len(second)) <= edits
    rests = [(first[1:], second), (first, second[1:]), (first[1:], second[1:])]
    if first[:2] == second[1::-1]:
        rests.append((first[2:], second[2:]))
    return any(_is_near(*rest, edits - 1) for rest in rests)
