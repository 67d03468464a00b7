"""Repairs the words of a PDF page from the positions of its glyphs.

Asking PDFium for a position is slow, so patterns first choose the few characters that may need it.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

import pypdfium2
from pypdfium2 import raw

from crawlbus_fetcher.parsers.pdf.hyphens import LINE_END_HYPHEN

_COMBINING = dict(
    zip(
        "`´ˆ^˜~¯ˉ˘˙¨˚˝ˇ¸˛",
        "\u0300\u0301\u0302\u0302\u0303\u0303\u0304\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328",
        strict=True,
    )
)
_ACCENT = re.compile(f"[\u0300-\u036f{''.join(_COMBINING)}]")
_DOTTED = {"ı": "i", "ȷ": "j"}  # TeX puts accents on letters without their dots
_DIGITS = re.compile(r"\d+")
_SUPERSCRIPT = re.compile(r"[⁰¹²³⁴-⁹](?<=[^\W\d⁰¹²³⁴-⁹]{3}.)")
_LINE = re.compile(r"[^\r\n]+")
_LONE_CHARACTERS = re.compile(r" \w \w \w(?: \w)*(?!\w)")
_MAX_LINE_LENGTH = 200
_MIN_SPACED_LETTERS = 4
_SAMPLES = 16

# Distances, as shares of a line's height.
_MIN_RISE = 0.15
_MIN_WORD_GAP = 0.15  # beyond the gap between letters
_MIN_LETTER_GAP, _MAX_LETTER_GAP = 0.02, 1.1


class _Box(NamedTuple):
    """The room that a glyph takes in its line."""

    left: float
    bottom: float
    right: float
    top: float

    @property
    def height(self) -> float:
        return max(self.top - self.bottom, 0.001)

    def gap_to(self, following: "_Box") -> float:
        return (following.left - self.right) / self.height

    def shares_line(self, other: "_Box") -> bool:
        return abs(self.bottom - other.bottom) < 0.6 * max(self.height, other.height)


class Glyphs:
    """The characters of one page."""

    def __init__(self, page: pypdfium2.PdfTextPage) -> None:
        self._page = page.raw
        self._text: str = page.get_text_range()
        if len(self._text) != (count := page.count_chars()):  # some were skipped, which would shift all positions
            codes = (raw.FPDFText_GetUnicode(self._page, index) for index in range(count))
            self._text = "".join(chr(code) if code <= 0x10FFFF else " " for code in codes)
            self._text = re.sub(r"(?<=\w)\x02(?=\w)", LINE_END_HYPHEN, self._text)
        self._repaired = list(self._text)
        self._rectangle = raw.FS_RECTF()

    def read(self) -> str:
        """Return the page's lines, with accents on their letters, footnote numbers apart and spaced words joined."""
        for accent in _ACCENT.finditer(self._text):
            self._place_accent(accent.start())
        for number in _DIGITS.finditer(self._text):
            self._separate_superscript(*number.span())
        for start, end in self._spaced_spans():
            self._join_letters(start, end)
        text = _SUPERSCRIPT.sub(r" \g<0>", "".join(self._repaired))
        return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "ignore")

    def is_garbled(self) -> bool:
        """Tell whether most glyphs have no known character, so that the text is only their numbers in a font."""
        step = len(self._text) // _SAMPLES + 1
        sample = [index for index in range(0, len(self._text), step) if self._text[index] not in " \r\n"]
        if 2 * sum(raw.FPDFText_HasUnicodeMapError(self._page, index) > 0 for index in sample) <= len(sample):
            return False
        return 3 * len(re.findall("[a-z]", self._text)) < len(self._text)  # TeX's bitmap fonts are numbered as ASCII

    def _box(self, index: int) -> _Box:
        box = self._rectangle
        raw.FPDFText_GetLooseCharBox(self._page, index, box)
        return _Box(box.left, box.bottom, box.right, box.top)

    def _is_letter(self, index: int) -> bool:
        return 0 <= index < len(self._text) and self._text[index].isalpha() and self._text[index] not in _COMBINING

    def _place_accent(self, index: int) -> None:
        """Move an accent onto the letter that it is drawn over or under, if there is one."""
        text, accent = self._text, self._box(index)
        if accent.right <= accent.left:
            return
        near = [index + 1, index - 1, index + 2, index - 2]
        if text[index - 1] == " " and not text[index + 1 : index + 2].strip():  # PDFium put it after the whole run
            near += range(index - 3, max(index - _MAX_LINE_LENGTH, -1), -1)
        middle = (accent.left + accent.right) / 2
        for base in filter(self._is_letter, near):
            box = self._box(base)
            if box.left < middle < box.right and box.shares_line(accent):
                letter = _DOTTED.get(self._repaired[base], self._repaired[base])
                self._repaired[base] = unicodedata.normalize("NFC", letter + _COMBINING.get(text[index], text[index]))
                self._remove_accent(index)
                return

    def _remove_accent(self, index: int) -> None:
        """Remove an accent, and the spaces that PDFium saw beside it within a word."""
        before = index - 1 - (self._text[index - 1] == " ")
        after = index + 1 + (self._text[index + 1 : index + 2] == " ")
        self._repaired[index] = ""
        is_between_letters = after - before > 2 and self._is_letter(before) and self._is_letter(after)
        if is_between_letters and abs(self._box(before).gap_to(self._box(after))) < _MIN_WORD_GAP:
            self._repaired[before + 1 : after] = [""] * (after - before - 1)

    def _separate_superscript(self, start: int, end: int) -> None:
        """Put a space between raised digits and the word or number that they touch."""
        if self._is_letter(end) and self._is_raised(end - 1, end):
            self._repaired[end - 1] += " "
        first = start - 1 if self._is_letter(start - 1) else start
        if first < end - 1 and self._is_raised(end - 1, first):
            raised = next(index for index in range(first + 1, end) if self._is_raised(index, first))
            self._repaired[raised] = " " + self._repaired[raised]
            if self._text.startswith("\r\n ", end):  # PDFium takes the step down for a new line
                self._repaired[end : end + 2] = "", ""

    def _is_raised(self, index: int, other: int) -> bool:
        box, base = self._box(index), self._box(other)
        is_beside = (base.gap_to(box) if other < index else box.gap_to(base)) > -0.2  # not so in rotated text
        return is_beside and box.bottom - base.bottom > _MIN_RISE * base.height

    def _spaced_spans(self) -> Iterator[tuple[int, int]]:
        """Yield the lines in which no two glyphs touch, and the runs of lone letters in other lines."""
        for line in _LINE.finditer(self._text):
            if " " not in line[0]:
                continue
            if len(line[0]) <= _MAX_LINE_LENGTH and self._is_spaced(*line.span()):
                yield line.span()
            else:
                for run in _LONE_CHARACTERS.finditer(f" {line[0]}"):
                    yield line.start() + run.start(), line.start() + run.end() - 1

    def _is_spaced(self, start: int, end: int) -> bool:
        pairs = (index for index in range(start, end - 1) if self._text[index : index + 2].isalpha())
        return all(self._box(index).gap_to(self._box(index + 1)) > _MIN_LETTER_GAP for index in pairs)

    def _join_letters(self, start: int, end: int) -> None:
        """Remove the spaces that are no wider than the usual gap between these glyphs."""
        glyphs = [index for index in range(start, end) if self._text[index] != " "]
        if not _may_be_words([self._text[index] for index in glyphs]):
            return
        gaps = [first.gap_to(second) for first, second in pairwise(map(self._box, glyphs))]
        if _MIN_LETTER_GAP < (usual := median_low(gaps)) < _MAX_LETTER_GAP:
            for (first, second), gap in zip(pairwise(glyphs), gaps, strict=True):
                if 0 < gap < usual + _MIN_WORD_GAP:
                    self._repaired[first + 1 : second] = [""] * (second - first - 1)


def _may_be_words(characters: Sequence[str]) -> bool:
    """Tell words from a formula, a row of figures or ticks, and an alphabet."""
    letters = [ord(character) for character in characters if character.isalpha()]
    return (
        len(letters) >= max(_MIN_SPACED_LETTERS, len(characters) / 2)
        and len(set(letters)) > 2
        and any(second - first != 1 for first, second in pairwise(letters))
        and not any(unicodedata.category(character) == "Sm" for character in characters)
    )
