"""Suggests a query made of the words and names that pages have."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, product

from crawlbus_indexer.analysis.analyzer import analyzer_for, words_of
from crawlbus_indexer.analysis.tokenizer import PIECE, find_tokens, fold
from crawlbus_indexer.catalog.models import Content
from crawlbus_indexer.engines.protocol import AllOf, Match, Phrase, Reader, Terms, Words
from crawlbus_indexer.indexing.lexicon import Lexicon
from crawlbus_indexer.query.planner import Keyword

_MIN_LENGTH, _MAX_LENGTH = 3, 30
_MAX_NAME_LENGTH = 80
_MIN_LENGTH_FOR_TWO_EDITS = 6  # letters
_MAX_CORRECTIONS = 4
_MAX_SCANNED = 3000
_MAX_COUNTED = 100
_MAX_READ = 300_000  # characters of a page, to find how it writes a word
_LATIN = "abcdefghijklmnopqrstuvwxyz"


class Speller:
    """Corrects typos with words from the pages that match `allowed`, so that a suggestion obeys a query's filters."""

    def __init__(self, reader: Reader, lexicon: Lexicon, read: Callable[[int], Content | None], allowed: Match) -> None:
        self._reader, self._lexicon, self._read, self._allowed = reader, lexicon, read, allowed

    def suggest(self, query: str, unknown: Sequence[Keyword]) -> str | None:
        """Corrects the unknown words of a query. Returns None when there is nothing to correct."""
        typed = [keyword for keyword in unknown if _may_be_typo(keyword)][:_MAX_CORRECTIONS]
        suggestion = query
        for keyword in sorted(typed, key=lambda keyword: -keyword.start):
            before, after = suggestion[: keyword.start], suggestion[keyword.start + len(keyword.typed) :]
            owner = re.search(r"(\w+)(?:\.|::)\Z", before)
            if corrected := self._correct(keyword, words_of(owner[1]) if owner else []):
                suggestion = before + corrected + after
        return None if suggestion == query else suggestion

    def _correct(self, keyword: Keyword, owner: list[str]) -> str | None:
        """Returns, among the nearest words, the one that is on the most pages. `owner` must be on them too."""
        if self._reader.count(AllOf((_in_a_row(keyword.word), self._allowed))):
            return None  # it is the start of a longer name, or stands outside the field that was asked for
        field = "title" if keyword.mark == "t/" else "text"
        context = (self._allowed, *(Words("text", (word,)) for word in owner))
        for candidates in self._near_names(keyword.word) if "_" in keyword.word else self._near_words(keyword.word):
            matches = {word: AllOf((self._has(word, field), *context)) for word in islice(candidates, _MAX_COUNTED)}
            pages, word = min(((-self._reader.count(match), word) for word, match in matches.items()), default=(0, ""))
            if pages:
                return self._as_written(word, matches[word])
        return None

    def _has(self, word: str, field: str) -> Match:
        if "_" not in word:
            return Words("title" if field == "title" else "text", (word,))
        terms = (term for language in self._lexicon.names("language") for term in analyzer_for(language).stems(word))
        return Terms(tuple(("t/" if field == "title" else "") + term for term in terms))

    def _near_words(self, word: str) -> Iterator[list[str]]:
        """Yields the index's words that are one edit away, and then those that are two."""
        yield sorted(self._lexicon.known(set(_edits(word)) - {word}))
        if len(word) >= _MIN_LENGTH_FOR_TWO_EDITS:
            similar = self._lexicon.words_with_prefix(word[:2], len(word) - 2, len(word) + 2, _MAX_SCANNED)
            letters = set(word)
            yield sorted(near for near in similar if len(letters ^ set(near)) <= 4 and _is_near(word, near, 2))

    def _near_names(self, name: str) -> Iterator[Iterator[str]]:
        """Yields names with their unknown parts corrected or, as `men` in `work_men` is a word, with any one part."""
        parts = name.split("_")
        known = {"", *self._lexicon.known(parts)}
        unknown = {number for number, part in enumerate(parts) if part not in known}
        longest_first = sorted(filter(parts.__getitem__, range(len(parts))), key=lambda number: -len(parts[number]))
        for wrong in [unknown] if unknown else [{number} for number in longest_first]:
            choices = [
                [near for group in self._near_words(part) for near in group] if number in wrong else [part]
                for number, part in enumerate(parts)
            ]
            yield map("_".join, product(*choices))

    def _as_written(self, word: str, match: Match) -> str:
        """Restores the accents and inner capitals that a folded word has on one of its pages."""
        pages = filter(None, (self._read(key) for _, key in self._reader.rank(match, [], 1).best))
        for text in (text for page in pages for text in (page.title, page.text, page.description)):
            for piece in dict.fromkeys(PIECE.findall(text, 0, _MAX_READ)):
                if not piece.isascii() or piece.lower() == word:
                    for token, _, _ in find_tokens(piece):
                        if fold(token) == word:
                            return token.lower() if token.isupper() or token[1:].islower() else token
        return word


def _may_be_typo(keyword: Keyword) -> bool:
    longest = _MAX_NAME_LENGTH if "_" in keyword.word else _MAX_LENGTH
    is_word = keyword.start >= 0 and not keyword.is_optional and not keyword.word[0].isdigit()
    return is_word and _MIN_LENGTH <= len(keyword.word) <= longest and any(map(str.isalpha, keyword.word))


def _in_a_row(name: str) -> Match:
    words = tuple(filter(None, name.split("_")))
    return Phrase("text", words) if len(words) > 1 else Words("text", words)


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
