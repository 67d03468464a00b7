"""Finds what splitting a text into words loses: operators such as `->>`, and compounds such as `Wi-Fi`."""

import re
from collections.abc import Iterator
from itertools import pairwise

SYMBOL_MARK = "op="

_MAX_SYMBOL = 5  # a longer run is a rule or a drawing
_MIN_JOINED, _MAX_JOINED = 3, 60
_MAX_UNITS = 5
_OPERATOR = r"[-+*/<>=~!@#%^&|?:$\\.]"
_SIGN = "[¢-¥§©¬®±×÷\u20a0-\u20bf\u2190-\u23ff\u2600-\u2bff\U0001f300-\U0001faff]"  # currencies, mathematics and emoji
# One character that touches a word is ordinary punctuation.
_SYMBOL = re.compile(rf"{_OPERATOR}{{2,}}|(?<!\w){_OPERATOR}(?!\w)|{_SIGN}")
_LETTER = "[0-9A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f\u0386-\u052f]"
_JOINER = "[-.\u2010\u2011]"
_COMPOUND = re.compile(rf"(?<!{_LETTER}){_LETTER}++(?:(?:{_JOINER}|_){_LETTER}++)+")
_UNIT = re.compile(rf"(?:{_LETTER}|_)+")


def find_symbols(text: str) -> Iterator[tuple[str, int, int]]:
    """Yields each operator or sign with its start and end. One that may end a sentence is also yielded without it."""
    for match in _SYMBOL.finditer(text):
        if len(symbol := match[0]) <= _MAX_SYMBOL:
            yield symbol, *match.span()
        if 1 < len(bare := symbol.rstrip(".?:")) < len(symbol) <= _MAX_SYMBOL:
            yield bare, match.start(), match.start() + len(bare)


def find_compounds(text: str) -> Iterator[tuple[str, int, int]]:
    """Yields each compound as one word, with its start and end: `WiFi` for `Wi-Fi`, and `maxsize` for `max_size`.

    In a longer one, such as `Node.js-based`, each two neighbours are a compound too.
    """
    for match in _COMPOUND.finditer(text):
        units = [unit.span() for unit in _UNIT.finditer(text, *match.span())]
        spans = [(start, end) for start, end in units if "_" in text[start:end]]
        spans += [(first[0], second[1]) for first, second in pairwise(units)]
        if 2 < len(units) <= _MAX_UNITS:
            spans.append(match.span())
        yield from ((word, start, end) for start, end in spans if (word := join_compound(text[start:end])))


def join_compound(text: str) -> str | None:
    """Writes a compound as one word. Returns None for any other text, and where two numbers would become one."""
    if len(text) > _MAX_JOINED or not _COMPOUND.fullmatch(text) or re.search(r"\d[\W_]\d", text):
        return None
    word = re.sub(r"[\W_]", "", text)
    return word if len(word) >= _MIN_JOINED else None


def compound_pattern(word: str) -> re.Pattern[str]:
    """Returns a pattern that finds a word even if it is written as a compound."""
    return re.compile(f"(?:{_JOINER}|_)?".join(map(re.escape, word.replace("_", "") or word)))
