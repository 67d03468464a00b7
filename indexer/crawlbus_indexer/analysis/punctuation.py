"""Finds what splitting a text into words loses: operators such as `->>`, and compounds such as `Wi-Fi`."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, pairwise

from crawlbus_indexer.analysis.tokenizer import Memo

SYMBOL_MARK = "op="

_MAX_SYMBOL = 5  # a longer run is a rule or a drawing
_MIN_JOINED, _MAX_JOINED = 3, 60
_MAX_UNITS = 5
_OPERATORS = r"-+*/<>=~!@#%^&|?:$\\."
_SIGNS = "¢-¥§©¬®±×÷\u20a0-\u20bf\u2190-\u23ff\u2600-\u2bff\U0001f300-\U0001faff"  # currencies, mathematics and emoji
# A sign, a run of operators, or one that touches no word, since that would be ordinary punctuation.
# The pattern starts with one set of characters, which `re` finds several times faster than a choice.
_SYMBOL = re.compile(rf"[{_OPERATORS}{_SIGNS}](?:(?<=[{_SIGNS}])|[{_OPERATORS}]+|(?<!\w.)(?!\w))")
_LETTER = "[0-9A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f\u0386-\u052f]"
_JOINER = "[-.\u2010\u2011]"
_COMPOUND = re.compile(rf"(?<!{_LETTER}){_LETTER}++(?:(?:{_JOINER}|_){_LETTER}++)+")
_UNIT = re.compile(rf"(?:{_LETTER}|_)+")
_NOT_LETTER = re.compile(r"[\W_]")
_BETWEEN_DIGITS = re.compile(r"\d[\W_]\d")


def find_symbols(text: str) -> Iterator[tuple[str, int, int]]:
    """Yields each operator or sign with its start and end."""
    for match in _SYMBOL.finditer(text):
        yield from ((symbol, match.start(), match.start() + len(symbol)) for symbol in _readings(match[0]))


def symbol_terms(text: str) -> Iterator[str]:
    """Yields the term of each operator or sign."""
    return chain.from_iterable(map(_symbol_terms.__getitem__, _SYMBOL.findall(text)))


def _readings(symbol: str) -> list[str]:
    """Returns a symbol as written and, if it may end a sentence, also without that ending."""
    if len(symbol) > _MAX_SYMBOL:
        return []
    return [symbol, bare] if 1 < len(bare := symbol.rstrip(".?:")) < len(symbol) else [symbol]


_symbol_terms = Memo(lambda symbol: [SYMBOL_MARK + reading for reading in _readings(symbol)])


def find_compounds(text: str) -> Iterator[tuple[str, int, int]]:
    """Yields each compound as one word, with its start and end: `WiFi` for `Wi-Fi`, and `maxsize` for `max_size`.

    In a longer one, such as `Node.js-based`, each two neighbours are a compound too.
    """
    for match in _COMPOUND.finditer(text):
        units = list(map(re.Match.span, _UNIT.finditer(text, *match.span())))
        spans = [(first[0], second[1]) for first, second in pairwise(units)]
        if "_" in match[0]:
            spans[:0] = ((start, end) for start, end in units if "_" in text[start:end])
        if 2 < len(units) <= _MAX_UNITS:
            spans.append(match.span())
        for start, end in spans:
            if word := join_compound(text[start:end]):
                yield word, start, end


@lru_cache(maxsize=4096)  # qualified names share most of their neighbours
def join_compound(text: str) -> str | None:
    """Writes a compound as one word. Returns None for any other text, and where two numbers would become one."""
    if len(text) > _MAX_JOINED or not _COMPOUND.fullmatch(text) or _BETWEEN_DIGITS.search(text):
        return None
    word = _NOT_LETTER.sub("", text)
    return word if len(word) >= _MIN_JOINED else None


def compound_pattern(word: str) -> re.Pattern[str]:
    """Returns a pattern that finds a word even if it is written as a compound."""
    return re.compile(f"(?:{_JOINER}|_)?".join(map(re.escape, word.replace("_", "") or word)))
