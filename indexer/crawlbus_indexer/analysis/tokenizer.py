"""Finds the words of a text, and folds them so that case, accents and Unicode form do not matter.

A *token* is what a reader takes for one word or name, such as `max_retryCount`. Its *words* (`max`, `retrycount`)
are what a phrase is made of, and its *parts* (`max`, `retry`, `count`) find it too. In scripts that put no space
between words, each character is a token.
"""

import re
import unicodedata
import zlib
from collections.abc import Callable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Generic, TypeVar

if TYPE_CHECKING:
    import regex

_MAX_WORD = 80
_MAX_TOKEN = 300  # some steps take quadratic time, and a longer token is no name
_MAX_CACHE_ENTRIES = 60_000
_SLICE_CHARACTERS = 200_000

# Coarse and quick: a piece holds whole tokens, and is looked up in a cache.
PIECE = re.compile(r"[0-9A-Za-z_\x80-\U0010ffff]+(?:(?:\.[0-9]+)+|\+\+|#(?![A-Za-z]))?")
_SEPARATORS_TO_SPACES = bytes(
    byte if byte > 127 or chr(byte).isalnum() or byte in b"_+#.-" else ord(" ") for byte in range(256)
)
_ASCII_TOKEN = re.compile(r"[A-Za-z](?:\+\+|#(?![A-Za-z]))|\w+(?:(?<=\d)(?:\.\d+)+)?", re.ASCII)
_VERSION = re.compile(r"(.*?)(\d+(?:\.\d+)+)")
_CASE_CHANGE = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z](?:[a-z]|(?<!s)))")
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ーｰ"
# Accents, Hebrew and Arabic vowel points, and invisible characters. The marks of other scripts spell the word.
_OPTIONAL_MARKS = re.compile(
    "(?<![\u0400-\u04ff])[\u0300-\u036f]+|[\u0300\u0301]|(?<=е)\u0308|[\u0591-\u05c7\u0640\u064b-\u065f\u0670]"
)
_INVISIBLE = re.compile("[\\s\u00ad\u200c\u200d\u2060\ufe00-\ufe0f\U000e0100-\U000e01ef]")
# The forms of alef, yeh, kaf and heh that keyboards and writers exchange, and the Arabic and Persian digits.
ARABIC_FORMS = {
    **dict.fromkeys("\u0671", "\u0627"),
    **dict.fromkeys("\u0649\u06cc", "\u064a"),
    **dict.fromkeys("\u06a9\u06aa", "\u0643"),
    **dict.fromkeys("\u0629\u06be\u06c1\u06d5", "\u0647"),
    **{chr(zero + digit): str(digit) for zero in (0x660, 0x6F0) for digit in range(10)},
}
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe", **ARABIC_FORMS})

Value = TypeVar("Value")


class Memo(dict[str, Value], Generic[Value]):
    """Caches a function's results in a bounded dictionary, so that `map` can look them up at the speed of C."""

    def __init__(self, compute: Callable[[str], Value]) -> None:
        self._compute = compute

    def __missing__(self, key: str) -> Value:
        value = self._compute(key)
        if len(self) >= _MAX_CACHE_ENTRIES:
            self.clear()
        if len(key) <= _MAX_WORD:
            self[key] = value
        return value


@cache
def _unicode_token() -> "regex.Pattern[str]":
    import regex  # slow to load, and most queries are ASCII

    letter = rf"[[\p{{L}}\p{{N}}_]--[{_UNSPACED}\p{{No}}]]"
    inner = rf"[{letter}\p{{M}}\u00ad\u200c\u200d\u2060]"
    return regex.compile(
        rf"[[{_UNSPACED}]&&[\p{{L}}\p{{N}}]][\p{{M}}ﾞﾟ\u1160-\u11ff]*"
        rf"|[A-Za-zＡ-Ｚａ-ｚ](?:[+＋]{{2}}|[#＃](?![A-Za-z]))"
        rf"|{letter}[{inner}₀-₉²³]*(?:(?<=\d)(?:\.\d+)+)?",
        regex.VERSION1,
    )


def find_tokens(text: str) -> Iterator[tuple[str, int, int]]:
    """Yields each token with its start and end."""
    matches = _ASCII_TOKEN.finditer(text) if text.isascii() else _unicode_token().finditer(text)
    return ((match[0], match.start(), match.end()) for match in matches if match[0].strip("_"))


def tokens_of(chunk: str) -> list[str]:
    if chunk.isascii() and chunk.isalnum():
        return [chunk]
    return [
        token
        for piece in PIECE.findall(chunk)
        for token in (_ASCII_TOKEN if piece.isascii() else _unicode_token()).findall(piece)
        if token.strip("_")
    ]


def chunks_of(text: str) -> list[str]:
    """Splits a text into chunks, which hold whole pieces and compounds, and are several times quicker to find."""
    spaced = text.encode(errors="replace").translate(_SEPARATORS_TO_SPACES)
    return spaced.replace(b". ", b"  ").decode().split()


def slices_of(text: str) -> Iterator[str]:
    """Cuts a text between words, since a list of all the words of a long one would take twenty times its memory."""
    start = 0
    while start < len(text):
        end = start + _SLICE_CHARACTERS
        if end < len(text):
            end = max(text.rfind(" ", start, end), text.rfind("\n", start, end), start) + 1
            end = end if end > start + 1 else start + _SLICE_CHARACTERS
        yield text[start:end]
        start = end


def lower(token: str) -> str:
    """Folds case and Unicode form, but keeps the accents that a stemmer may need."""
    if token.isascii():
        token = token.lower()
    else:
        token = token[:_MAX_TOKEN]
        token = _INVISIBLE.sub("", unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", token).casefold()))
    return token if len(token) <= _MAX_WORD else f"{token[: _MAX_WORD - 20]}{zlib.crc32(token.encode()):08x}"


def unaccent(word: str) -> str:
    if word.isascii():
        return word
    bare = _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFD", word))
    return unicodedata.normalize("NFC", bare).translate(_PLAIN_LETTERS)


def fold(token: str) -> str:
    """Removes differences of case, accents and Unicode form."""
    return unaccent(lower(token))


def words_in(token: str) -> list[str]:
    return list(filter(None, map(fold, token.split("_"))))


def parts_in(token: str) -> list[str]:
    """Returns the smaller names in a token, not yet folded. A plain word has none."""
    if len(token) > _MAX_TOKEN or (token.isalpha() and token[1:].islower()):
        return []
    if "." in token and (version := _VERSION.fullmatch(token)):
        name, numbers = version[1], version[2].split(".")
        releases = [".".join(numbers[:count]) for count in range(2, min(len(numbers), 4))]
        return [*releases, *([version[2], *filter(None, name.split("_"))] if name else [])]
    words = [word for word in token.split("_") if word]
    parts = [part for word in words for part in _CASE_CHANGE.split(word)]
    return [] if parts == [token] else list(dict.fromkeys([*words, *parts]))


def smallest_parts(token: str) -> list[str]:
    """Splits a token at underscores and changes of case, and folds the parts."""
    return [word for part in _CASE_CHANGE.split(token) for word in words_in(part)]


def is_unspaced(token: str) -> bool:
    """Tells whether a token is in a script that puts no space between words."""
    return not token.isascii() and _unspaced_start().match(token) is not None


@cache
def _unspaced_start() -> "regex.Pattern[str]":
    import regex

    return regex.compile(f"[{_UNSPACED}]")
