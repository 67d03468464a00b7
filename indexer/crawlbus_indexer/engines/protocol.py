"""Defines what an engine must do: store analysed terms, match a tree of them, and add up whole numbers.

Analysis and every statistic stay outside, so that all engines give the same pages with the same scores, whatever
was added or deleted before. An engine raises OSError for trouble with the disk, CrawlbusError for trouble with a
server, and CorruptIndexError for damage. Any other error is a bug, unless `Engine.check_files` then finds damage.
"""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Literal, Protocol, TypeAlias, runtime_checkable

from msgspec import Struct

MAX_IMPACT = 8
MAX_TERM_CHARACTERS = 4000
TextField: TypeAlias = Literal["text", "title"]


class CorruptIndexError(Exception):
    """Reports index data that is known to be wrong or missing."""


class Document(Struct, gc=False):
    """Holds a page as an engine stores it.

    Words and terms are joined by spaces, since lists would take several times the memory and be slow to walk through.
    None is longer than MAX_TERM_CHARACTERS.
    """

    key: int  # below 2**63
    stamp: int  # likewise
    url: str
    text: str  # words, in order
    title: str
    terms: dict[int, str]  # by impact, from 1 to MAX_IMPACT; each term occurs once


class Terms(Struct, frozen=True):
    """Matches documents with any of these terms."""

    terms: tuple[str, ...]


class Words(Struct, frozen=True):
    """Matches documents with any of these words."""

    field: TextField
    words: tuple[str, ...]


class Phrase(Struct, frozen=True):
    """Matches documents with these two or more words in a row."""

    field: TextField
    words: tuple[str, ...]


class Keys(Struct, frozen=True):
    """Matches the documents with these keys."""

    keys: frozenset[int]


class AnyOf(Struct, frozen=True):
    """Matches documents that match any option. With no option it matches nothing."""

    options: tuple["Match", ...]


class AllOf(Struct, frozen=True):
    """Matches documents that meet every requirement and no exclusion. With neither it matches everything."""

    required: tuple["Match", ...]
    excluded: tuple["Match", ...] = ()


Match: TypeAlias = Terms | Words | Phrase | Keys | AnyOf | AllOf


class Boost(Struct, frozen=True):
    """Adds `points` to the score of the documents that match; for Terms, times the highest impact among them."""

    match: Match
    points: int


class Ranking(Struct):
    total: int
    best: list[tuple[int, int]]  # score and key: the highest score first, and among equals the lowest key


class Reader(Protocol):
    """Searches one index, for one thread at a time."""

    def refresh(self) -> None:
        """Moves on to the latest commit."""

    def count(self, match: Match) -> int: ...

    def rank(self, match: Match, boosts: Sequence[Boost], limit: int) -> Ranking: ...

    def verify(self) -> list[tuple[int, int]]:
        """Checks the files, and returns the key and the stamp of every document."""

    def close(self) -> None: ...


class Writer(Protocol):
    def commit(self, documents: Sequence[Document], dropped: Collection[int]) -> None:
        """Replaces and drops documents, each key at most once. All of it is durable and visible on return.

        After a failure a server or a shard may hold a part of it, so the caller sends the same keys again.
        """

    def merge_segments(self, *, pages_waiting: bool = False) -> None:
        """Merges the index's segments. While pages are waiting for a commit, it does only urgent merges."""

    def close(self) -> None: ...


class Engine(Protocol):
    def create(self, folder: Path) -> None:
        """Makes an empty index in an empty folder."""

    def open_writer(self, folder: Path) -> Writer: ...

    def open_reader(self, folder: Path) -> Reader: ...

    def check_files(self, folder: Path) -> None:
        """Raises CorruptIndexError or FileNotFoundError if a file of the latest commit is damaged or missing."""


@runtime_checkable
class RemoteEngine(Protocol):
    """Describes an engine that keeps its indices outside their folders."""

    def publish(self, folder: Path) -> None:
        """Tells the server that this index is now the one in use."""

    def discard(self, folder: Path) -> None:
        """Deletes the index, before its folder goes."""
