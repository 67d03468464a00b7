"""Commits documents to a Whoosh index, and merges its segments."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import accumulate, chain, compress, groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from whoosh import analysis, columns, fields, formats
from whoosh.index import TOC, clean_files

from crawlbus_indexer.engines.protocol import Document
from crawlbus_indexer.engines.whoosh.segments import (
    INDEX_NAME,
    PREFIXES,
    Postings,
    Row,
    SegmentReader,
    encode_positions,
    write_segment,
)
from crawlbus_indexer.engines.whoosh.toc import SyncedStorage, latest_commit, read_toc

_MERGE_FACTOR = 10
_MAX_SEGMENTS_WHILE_BUSY = 2 * _MERGE_FACTOR  # a merge keeps new pages out of searches for many seconds
_MIN_TIER_BYTES = 200_000
_MAX_MERGE_BYTES = 120_000_000  # bounds the memory and the time of one merge
_MAX_DELETED_SHARE = 0.4
_CACHED_POSITIONS = 20_000


def create(folder: Path) -> None:
    """Creates an empty index. The schema is pickled, so it names only Whoosh's own classes."""
    words = analysis.SpaceSeparatedTokenizer() | analysis.LowercaseFilter()
    schema = fields.Schema(
        text=fields.TEXT(words),
        title=fields.TEXT(words),
        terms=fields.FieldType(formats.Frequency(), words),
        url=fields.STORED(),
        key=fields.COLUMN(columns.NumericColumn("q")),
        stamp=fields.COLUMN(columns.NumericColumn("q")),
    )
    TOC.create(SyncedStorage(str(folder)), schema, INDEX_NAME)


class WhooshWriter:
    def __init__(self, folder: Path) -> None:
        self._folder, self._storage = folder, SyncedStorage(str(folder))
        self._toc = read_toc(folder, latest_commit(folder))
        for draft in folder.glob(f"_{INDEX_NAME}_*.toc.*"):  # Whoosh never clears what a crash leaves
            draft.unlink()
        self._single_positions = [encode_positions([position]) for position in range(_CACHED_POSITIONS)]

    def commit(self, documents: Sequence[Document], dropped: Collection[int]) -> None:
        outdated = {*dropped, *(document.key for document in documents)}
        for segment in self._toc.segments:
            with closing(SegmentReader(self._folder, segment)) as reader:
                for number in compress(range(len(reader.keys)), map(outdated.__contains__, reader.keys)):
                    segment.delete_document(number)
        segments = [segment for segment in self._toc.segments if segment.doc_count()]
        if documents:
            texts, text_lengths = self._invert_words(document.text for document in documents)
            titles, title_lengths = self._invert_words(document.title for document in documents)
            measured = zip(documents, text_lengths, title_lengths, strict=True)
            rows = (Row(document.key, document.stamp, document.url, *lengths) for document, *lengths in measured)
            terms = chain(_invert_terms(documents), _word_postings("text", texts), _word_postings("title", titles))
            segments.append(write_segment(self._folder, self._toc.schema, rows, terms))
        self._publish(segments)

    def merge_segments(self, *, pages_waiting: bool = False) -> None:
        tolerated = _MAX_SEGMENTS_WHILE_BUSY if pages_waiting else 0
        while len(self._toc.segments) > tolerated and (chosen := _choose_merge(self._toc.segments)):
            with ExitStack() as stack:
                readers = [stack.enter_context(closing(SegmentReader(self._folder, old))) for old in chosen]
                rows = chain.from_iterable(reader.rows() for reader in readers)
                merged = write_segment(self._folder, self._toc.schema, rows, _merge_terms(readers))
            self._publish([*(segment for segment in self._toc.segments if segment not in chosen), merged])

    def close(self) -> None:
        """Does nothing, since no file stays open between commits."""

    def _publish(self, segments: list[Any]) -> None:
        self._toc = TOC(self._toc.schema, segments, self._toc.generation + 1)
        self._toc.write(self._storage, INDEX_NAME)
        clean_files(self._storage, INDEX_NAME, self._toc.generation, segments)

    def _invert_words(self, texts: Iterable[str]) -> tuple[dict[str, list[Any]], list[int]]:
        """Returns each word's documents, counts and positions, and the length of each text."""
        singles, lengths = self._single_positions, []
        inverted: defaultdict[str, list[Any]] = defaultdict(list)  # flat, since small tuples cost time and memory
        for number, words in enumerate(map(str.split, texts)):
            lengths.append(len(words))
            by_word = defaultdict(list)
            for position, word in enumerate(words):
                by_word[word].append(position)
            for word, positions in by_word.items():
                if len(positions) == 1 and positions[0] < _CACHED_POSITIONS:
                    inverted[word] += (number, 1, singles[positions[0]])
                else:
                    inverted[word] += (number, len(positions), encode_positions(positions))
        return inverted, lengths


def _word_postings(field: str, inverted: dict[str, list[Any]]) -> Iterator[tuple[bytes, Postings]]:
    for word in sorted(inverted):
        flat = inverted.pop(word)
        yield PREFIXES[field] + word.encode(), Postings(flat[::3], flat[1::3], flat[2::3])


def _invert_terms(documents: Sequence[Document]) -> Iterator[tuple[bytes, Postings]]:
    inverted: defaultdict[str, list[int]] = defaultdict(list)
    for number, document in enumerate(documents):
        for impact, terms in document.terms.items():
            posting = (number, impact)
            for term in terms.split():
                inverted[term] += posting
    for term in sorted(inverted):
        flat = inverted.pop(term)
        yield PREFIXES["terms"] + term.encode(), Postings(flat[::2], flat[1::2], None)


def _choose_merge(segments: list[Any]) -> list[Any]:
    """Chooses ten segments of similar size, so that a page is seldom rewritten, or one that is largely deleted."""
    by_size = sorted(segments, key=_size)
    for first in range(len(by_size) - _MERGE_FACTOR + 1):
        run = by_size[first : first + _MERGE_FACTOR]
        is_alike = _size(run[-1]) <= max(_MIN_TIER_BYTES, _size(run[0]) * _MERGE_FACTOR / 2)
        if is_alike and sum(map(_size, run)) <= _MAX_MERGE_BYTES:
            return run
    return [old for old in segments if old.deleted_count() > _MAX_DELETED_SHARE * old.doc_count_all()][:1]


def _size(segment: Any) -> int:
    return sum(size for size, _ in segment.checksums.values())


def _merge_terms(readers: list[SegmentReader]) -> Iterator[tuple[bytes, Postings]]:
    renumberings = _renumber(readers)
    entries = heapq.merge(*(_numbered(reader.terms(), source) for source, reader in enumerate(readers)))
    has_deletions = any(reader.deleted for reader in readers)
    for term, group in groupby(entries, itemgetter(0)):
        documents: list[int] = []
        weights: list[int] = []
        positions: list[bytes] = []
        for _, source, info in group:
            gaps, its_weights, its_positions = readers[source].read(info)
            documents += map(renumberings[source].__getitem__, accumulate(gaps))
            weights += its_weights
            positions += its_positions or ()
        if has_deletions and -1 in documents:
            kept = [number >= 0 for number in documents]
            documents, weights = list(compress(documents, kept)), list(compress(weights, kept))
            positions = list(compress(positions, kept))
        if documents:
            yield term, Postings(documents, weights, positions or None)


def _numbered(entries: Iterator[tuple[bytes, bytes]], source: int) -> Iterator[tuple[bytes, int, bytes]]:
    return ((term, source, info) for term, info in entries)


def _renumber(readers: list[SegmentReader]) -> list[list[int]]:
    """Returns, for each segment, the new number of each document, or -1 for a deleted one."""
    fresh = iter(range(sum(len(reader.keys) for reader in readers)))
    return [
        [-1 if reader.segment.is_deleted(number) else next(fresh) for number in range(len(reader.keys))]
        for reader in readers
    ]
