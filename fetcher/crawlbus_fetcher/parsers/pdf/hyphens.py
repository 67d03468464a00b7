"""Decides whether a hyphen at the end of a line belongs to its word, from the other words of the document.

In doubt it stays, since a search finds "environ-mental" by `environmental`, but not "thirdparty" by `party`.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

LINE_END_HYPHEN = "\ufffe"  # PDFium's mark for it, which also stands for the line's end

_WORD = re.compile(rf"[\w{LINE_END_HYPHEN}-]+")
_STEM_LENGTH = 3  # of the second part, so that another inflection of the word counts too
_MIN_WORD_LENGTH = 4  # shorter words, such as "in" and "for", are syllables as often
_MIN_PROVEN_BREAKS = 3


def resolve_hyphens(pages: Sequence[str]) -> list[str]:
    """Replace each mark by a hyphen, or by nothing where it only broke a word."""
    if not any(LINE_END_HYPHEN in page for page in pages):
        return list(pages)
    vocabulary = _Vocabulary(pages)
    return [_WORD.sub(vocabulary.resolve, page) if LINE_END_HYPHEN in page else page for page in pages]


class _Vocabulary:
    def __init__(self, pages: Sequence[str]) -> None:
        tokens = {token for page in pages for token in _WORD.findall(page.lower())}
        whole = [token.split("-") for token in tokens if LINE_END_HYPHEN not in token]
        self._words = {word for parts in whole for word in parts}
        self._compounds = {pair for parts in whole for pair in pairwise(parts)}
        self._beginnings = {word[:length] for word in self._words for length in range(6, min(len(word), 20) + 1)}
        broken = [token.split(LINE_END_HYPHEN)[:2] for token in tokens if LINE_END_HYPHEN in token]
        proven = [second for first, second in broken if first + second in self._words]
        self._endings = set(proven)
        self._breaks_words = len(proven) >= _MIN_PROVEN_BREAKS  # many word processors never do

    def resolve(self, token: re.Match[str]) -> str:
        if LINE_END_HYPHEN not in token[0]:
            return token[0]
        parts = token[0].split(LINE_END_HYPHEN)
        joints = ("" if self._is_one_word(*parts[index : index + 2]) else "-" for index in range(len(parts) - 1))
        return parts[0] + "".join(map(str.__add__, joints, parts[1:]))

    def _is_one_word(self, before: str, after: str) -> bool:
        left, right = before.rpartition("-")[2], after.partition("-")[0]
        first, second = left.lower(), right.lower()
        if (first, second) in self._compounds:
            return False
        if first + second in self._words:
            return True
        if "-" in before + after or not (left + right).isalpha() or (right[:1].isupper() and not left.isupper()):
            return False
        is_word = [len(part) >= _MIN_WORD_LENGTH and part in self._words for part in (first, second)]
        if not is_word[1] and first + second[:_STEM_LENGTH] in self._beginnings:
            return True
        return self._breaks_words and not is_word[1] and (not is_word[0] or second in self._endings)
