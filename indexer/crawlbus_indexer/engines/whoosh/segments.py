"""Reads and writes the segments of Whoosh's W3 codec, a whole posting list at a time."""

import os
import pickle
import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate
from operator import sub
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from whoosh.codec.whoosh3 import WHOOSH3_HEADER_MAGIC, W3Codec
from whoosh.filedb.filestore import FileStorage, RamStorage

from crawlbus_indexer.engines.protocol import CorruptIndexError
from crawlbus_indexer.engines.whoosh.term_table import TermTable, write_table
from crawlbus_shared.files import sync_path

INDEX_NAME = "MAIN"
FIELDS = {"terms": 0, "text": 1, "title": 2}  # Whoosh wants them numbered in alphabetical order
PREFIXES = {name: struct.pack("!H", number) for name, number in FIELDS.items()}

_PICKLE = 4  # Whoosh's own protocol 2 is slow with bytes, and it reads any
_MAX_CACHED_PREFIXES = 512
_MIN_COMPRESSED_BYTES = 400  # bytes
_TERM_INFO = struct.Struct("!BfIBBfIIqi")
_EXTENT = struct.Struct("!qi")
_INT = struct.Struct("!i")
_MIN_LENGTH, _MAX_LENGTH = 1, 255  # bounds on the field length that hold for any block
# A block's head is a pickle of its count, last document, greatest weight, compression and those bounds. Spelt out
# with numbers of a fixed width, it is written in one call, and skipped without being read.
_HEAD = struct.Struct("<2sicicicB6s")
_HEAD_END = b"K%cK%ct." % (_MIN_LENGTH, _MAX_LENGTH)
_BEFORE_DATA = len(WHOOSH3_HEADER_MAGIC) + _INT.size + _HEAD.size
_COMPRESSION_AT = _BEFORE_DATA - len(_HEAD_END) - 1


class Postings(NamedTuple):
    documents: Sequence[int]
    weights: Sequence[int]  # an impact, or how often a word occurs
    positions: Sequence[bytes] | None  # as `encode_positions` gives them


class Row(NamedTuple):
    """Holds what a segment keeps for each document."""

    key: int
    stamp: int
    url: str
    text_length: int
    title_length: int


class _SegmentStorage(FileStorage):  # type: ignore[misc]
    def temp_storage(self, name: str | None = None) -> Any:
        """Uses memory. Whoosh's own storage keeps an exception in a reference cycle, and with it a whole batch."""
        return RamStorage()


def encode_positions(positions: list[int]) -> bytes:
    return _INT.pack(len(positions)) + pickle.dumps(list(map(sub, positions, [0, *positions])), 2)


def decode_positions(encoded: bytes, shift: int) -> Iterator[int]:
    gaps = pickle.loads(encoded[_INT.size :])
    gaps[0] += shift
    return accumulate(gaps)


def write_segment(folder: Path, schema: Any, rows: Iterable[Row], terms: Iterable[tuple[bytes, Postings]]) -> Any:
    """Writes and syncs a segment. The terms come in order, each after its field's prefix."""
    storage, codec = _SegmentStorage(str(folder)), W3Codec()
    segment = codec.new_segment(storage, INDEX_NAME)
    _write_rows(codec.per_document_writer(storage, segment), schema, rows, segment)
    with (folder / segment.make_filename(W3Codec.POSTS_EXT)).open("wb") as file:
        table = folder / segment.make_filename(W3Codec.TERMS_EXT)
        write_table(table, _write_postings(file, terms), {"fieldmap": FIELDS})
    paths = list(folder.glob(f"{segment.segment_id()}.*"))
    # Whoosh pickles the segment into its table of contents, so this travels with it.
    segment.checksums = {path.name: (path.stat().st_size, checksum(path)) for path in paths}
    for path in paths:
        sync_path(path)
    return segment


def _write_rows(writer: Any, schema: Any, rows: Iterable[Row], segment: Any) -> None:
    key_column, stamp_column = schema["key"].column_type, schema["stamp"].column_type
    for number, row in enumerate(rows):
        writer.start_doc(number)
        writer.add_field("url", None, row.url, 0)
        writer.add_field("text", None, None, row.text_length)
        writer.add_field("title", None, None, row.title_length)
        writer.add_column_value("key", key_column, row.key)
        writer.add_column_value("stamp", stamp_column, row.stamp)
        writer.finish_doc()
        segment.set_doc_count(number + 1)
    writer.close()


def _write_postings(file: BinaryIO, terms: Iterable[tuple[bytes, Postings]]) -> Iterator[tuple[bytes, bytes]]:
    """Writes one block for each term, and yields the term's entry for the table."""
    offset = 0
    for term, (documents, weights, positions) in terms:
        count, last, heaviest = len(documents), documents[-1], max(weights)
        gaps = documents if count == 1 else list(map(sub, documents, [0, *documents]))
        data = pickle.dumps((gaps, weights, positions), _PICKLE)
        if compressed := len(data) >= _MIN_COMPRESSED_BYTES:
            data = zlib.compress(data, 1)
        head = _HEAD.pack(b"(J", count, b"J", last, b"J", heaviest, b"K", compressed, _HEAD_END)
        size = file.write(WHOOSH3_HEADER_MAGIC + _INT.pack(-_HEAD.size - len(data)) + head + data)
        info = (0, sum(weights), count, _MIN_LENGTH, _MAX_LENGTH, heaviest, documents[0], last, offset, size)
        yield term, _TERM_INFO.pack(*info)
        offset += size


def checksum(path: Path) -> int:
    value = 0
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            value = zlib.crc32(chunk, value)
    return value


class SegmentReader:
    """Reads one segment. It holds the files open, so it outlives their deletion by a merge."""

    def __init__(self, folder: Path, segment: Any) -> None:
        self.segment, self._folder = segment, folder
        for name, (size, _) in segment.checksums.items():
            if (folder / name).stat().st_size != size:
                raise CorruptIndexError(f"{name} has the wrong size")
        self.keys = self.column("key")
        self._postings = self._path(W3Codec.POSTS_EXT).open("rb", buffering=0)
        self._table = TermTable(self._path(W3Codec.TERMS_EXT))
        self.has_prefix = lru_cache(_MAX_CACHED_PREFIXES)(self._table.has_prefix)

    @property
    def deleted(self) -> set[int]:
        return set(self.segment.deleted_docs())

    def column(self, name: str) -> tuple[int, ...]:
        data = self._path(f".{name}{W3Codec.COLUMN_EXT}").read_bytes()
        count = self.segment.doc_count_all()
        return struct.unpack(f"!{count}q", data.ljust(8 * count, b"\0"))

    def postings(self, term: bytes) -> Postings | None:
        info = self._table.get(term)
        if info is None:
            return None
        gaps, weights, positions = self.read(info)
        return Postings(list(accumulate(gaps)), weights, positions)

    def read(self, info: bytes) -> tuple[list[int], list[int], list[bytes] | None]:
        """Returns the gaps between a term's documents, its weights and its positions."""
        offset, size = _EXTENT.unpack_from(info, -_EXTENT.size)
        block = os.pread(self._postings.fileno(), size, offset)
        data = block[_BEFORE_DATA:]
        return pickle.loads(zlib.decompress(data) if block[_COMPRESSION_AT] else data)  # type: ignore[no-any-return]

    def terms(self) -> Iterator[tuple[bytes, bytes]]:
        """Yields each term in order, with what `read` needs."""
        return self._table.entries()

    def rows(self) -> Iterator[Row]:
        """Yields the documents that are not deleted."""
        reader = self.segment.codec().per_document_reader(FileStorage(str(self._folder)), self.segment)
        try:
            stamps = self.column("stamp")
            for number in reader.all_doc_ids():
                lengths = (reader.doc_field_length(number, field) or 0 for field in ("text", "title"))
                yield Row(self.keys[number], stamps[number], reader.stored_fields(number)["url"], *lengths)
        finally:
            reader.close()

    def close(self) -> None:
        self._postings.close()
        self._table.close()

    def _path(self, extension: str) -> Path:
        return self._folder / str(self.segment.make_filename(extension))
