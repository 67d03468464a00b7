"""Tells an edited page from one that a placeholder has replaced, such as a login form or a maintenance notice.

The frontier keeps no text, only a sample of each page's words: those with the lowest hashes, so that a word which
many pages share is sampled in all of them or in none.
"""

import re
import string
import struct
import zlib
from collections import Counter
from itertools import islice
from urllib.parse import quote, unquote

from msgspec import Struct, structs

from crawlbus_fetcher.frontier.models import StoredCopy
from crawlbus_shared.items import Page, content_digest
from crawlbus_shared.urls import host_of

_SAMPLE_SIZE = 48
_MAX_SAMPLED_TEXT, _MAX_COMPARED_TEXT = 8000, 200_000  # characters
_MIN_SHARING_PAGES, _MIN_SHARING_SHARE = 3, 0.15  # of the changed pages, for a word to count as shared
_MIN_PLACEHOLDER_SHARE = 0.6  # of a placeholder's words are shared
_MAX_DROPPED, _MAX_DROPPED_FOR_LONG_NOTICE = 0.5, 0.2  # of a page's own words, in an edit
_LONG_NOTICE_SHARE = 0.85
_MIN_TEMPLATE_WORDS = 8
_MIN_NOTICE_WORDS = 3
_MAX_TEASER_SHARE = 0.25  # of the old copy's words

# The last four begin the UTF-8 of other scripts' punctuation. A table is several times quicker than a regex here.
_PUNCTUATION = string.punctuation.encode() + b"\xc2\xe2\xe3\xef"
_SEPARATORS = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION))
_HEX_DIGITS = b"0123456789abcdef"

_MAX_FUZZY_LENGTH = 2000  # characters
_MIN_ID_LENGTH = 16
_TIME_OR_ID = re.compile(rf"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?|\b(?=[A-Za-z-]*\d)[A-Za-z\d-]{{{_MIN_ID_LENGTH},}}")
_PREFILTER = re.compile(r"\d(?::\d|[A-Za-z\d-]{7}|(?<=[A-Za-z\d-]{9}))")  # a quicker test for _TIME_OR_ID


class Change(Struct, array_like=True):
    """Describes a page whose content has changed."""

    old: StoredCopy
    new: StoredCopy
    dropped: bytes  # the words of the old sample that the new page lacks


def describe(copy: StoredCopy, page: Page) -> None:
    """Fills in what later comparisons need of a page.

    The sample leaves out numbers, IDs and the words of the title and address, since placeholders vary in those.
    """
    words = _words(page.text[:_MAX_SAMPLED_TEXT]) - _words(f"{page.title} {unquote(page.url)}")
    ordered = sorted(words, key=zlib.crc32)
    sampled = islice((word for word in ordered if word.isalpha() or word.strip(_HEX_DIGITS)), _SAMPLE_SIZE)
    copy.sample, copy.words = _pack(list(map(zlib.crc32, sampled))), len(words)
    copy.fuzzy_digest = fuzzy_digest(page)


def dropped_words(old: StoredCopy, page: Page) -> bytes:
    """Returns the words of the old copy's sample that the page no longer has."""
    return _pack(list(_unpack(old.sample) - set(map(zlib.crc32, _words(page.text[:_MAX_COMPARED_TEXT])))))


def is_rewritten(change: Change) -> bool:
    """Tells whether a page has lost most of its words."""
    return 2 * len(change.dropped) > len(change.old.sample)


class Changes:
    """Compares the changed pages of one host. Add them all, and then ask about each."""

    def __init__(self) -> None:
        self._pages = 0
        self._old_words, self._new_words = Counter[int](), Counter[int]()
        self._first_replaced: dict[str, str] = {}
        self._repeated: set[str] = set()  # fingerprints of new contents that replace several different pages

    def add(self, change: Change) -> None:
        self._pages += 1
        self._old_words.update(_unpack(change.old.sample))
        self._new_words.update(_unpack(change.new.sample))
        for new, old in zip(_fingerprints(change.new), _fingerprints(change.old), strict=True):
            if self._first_replaced.setdefault(new, old) != old:
                self._repeated.add(new)

    def is_placeholder(self, change: Change) -> bool:
        """Tells whether a page is no longer like its own old copy, and now reads like other changed pages."""
        if not self._repeated.isdisjoint(_fingerprints(change.new)):
            return True
        old, new = _unpack(change.old.sample), _unpack(change.new.sample)
        # A theme or a footer changes the words that pages share, so only a page's own words show what it has lost.
        own = old - self._shared(old, self._old_words)
        telling = own or (old if len(old) >= _MIN_TEMPLATE_WORDS else set())
        shared = self._shared(new, self._new_words)
        # A long notice has many of a page's words by chance.
        is_long_notice = len(shared) > _LONG_NOTICE_SHARE * len(new) and change.new.words > 2 * change.old.words
        max_dropped = _MAX_DROPPED_FOR_LONG_NOTICE if is_long_notice else _MAX_DROPPED
        if len(telling & _unpack(change.dropped)) <= max_dropped * len(telling):
            return False
        notice = shared - self._shared(shared, self._old_words)
        if len(notice) >= _MIN_NOTICE_WORDS and change.new.words < _MAX_TEASER_SHARE * change.old.words:
            return True
        # Short pages of one pattern are mostly shared words too, but an edit keeps the pattern and fills it in again.
        keeps_pattern = 2 * len(notice) < len(shared) and 2 * len(new - shared) >= len(own) > 0
        return len(shared) >= _MIN_PLACEHOLDER_SHARE * len(new) and not keeps_pattern

    def _shared(self, words: set[int], pages_with: Counter[int]) -> set[int]:
        minimum = max(_MIN_SHARING_PAGES, _MIN_SHARING_SHARE * self._pages)
        return {word for word in words if pages_with[word] >= minimum}


def fuzzy_digest(page: Page) -> str | None:
    """Hashes a short page without its own path, times and IDs, which vary among copies of one error page.

    Returns None if the page is long or has no such parts.
    """
    if len(page.title) + len(page.text) > _MAX_FUZZY_LENGTH:
        return None
    path = page.url.partition(host_of(page.url))[2]
    spellings = (quote(path, safe=""), path, unquote(path)) if len(path) > 1 else ()

    def blank(text: str) -> str:
        for spelling in spellings:
            text = text.replace(spelling, "/")
        if not _PREFILTER.search(text):
            return text
        words = text.split(" ")  # the pattern is slow, and few words could match it
        return " ".join([_TIME_OR_ID.sub("", w) if len(w) >= _MIN_ID_LENGTH or ":" in w else w for w in words])

    title, text = blank(page.title), blank(page.text)
    if (title, text) == (page.title, page.text):
        return None
    return content_digest(structs.replace(page, title=title, text=text))


def wording_digest(copy: StoredCopy) -> str:
    """Returns a value that pages share if they differ only in their titles, addresses, numbers and IDs."""
    words = len(_unpack(copy.sample))
    if words >= _MIN_TEMPLATE_WORDS:
        return f"{zlib.crc32(copy.sample):08x}"
    # With fewer words, those parts may be all that a real page has of its own.
    return copy.fuzzy_digest if copy.fuzzy_digest and words >= _MIN_NOTICE_WORDS else copy.digest


def _fingerprints(copy: StoredCopy) -> tuple[str, str]:
    return copy.digest, f"like {copy.fuzzy_digest or copy.digest}"


def _words(text: str) -> set[bytes]:
    return set(text.encode(errors="replace").lower().translate(_SEPARATORS).split())


def _pack(hashes: list[int]) -> bytes:
    return struct.pack(f"<{len(hashes)}I", *hashes)


def _unpack(packed: bytes) -> set[int]:
    return set(struct.unpack(f"<{len(packed) // 4}I", packed))
