"""Splits a large index into shards of bounded size.

Tantivy maps all the files that it merges, and its Python binding cannot limit a merge. So a shard's size is what limits
a merge's memory and disk space.

The first shard is the index's folder itself, and the others are folders in it. A new key goes to the last shard and
stays there, so replacing a document is still one atomic commit.
"""

import shutil
from collections.abc import Collection, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

import msgspec

from crawlbus_indexer.engines.protocol import (
    AllOf,
    Boost,
    CorruptIndexError,
    Document,
    Engine,
    Keys,
    Match,
    Ranking,
    Reader,
    Writer,
)
from crawlbus_shared.files import sync_path, write_atomically

SHARD_DOCUMENTS = 500_000  # the last commit may add more
_MANIFEST = "shards.json"  # counts the shards if there are several, so that the loss of one is noticed


class _Manifest(msgspec.Struct):
    shards: Annotated[int, msgspec.Meta(ge=1)]


class ShardedEngine:
    """Wraps an engine that keeps files, and gives it one folder for each shard."""

    def __init__(self, engine: Engine, shard_documents: int = SHARD_DOCUMENTS) -> None:
        self._engine, self._shard_documents = engine, shard_documents

    def create(self, folder: Path) -> None:
        self._engine.create(folder)

    def open_writer(self, folder: Path) -> Writer:
        return ShardedWriter(self._engine, folder, self._shard_documents)

    def open_reader(self, folder: Path) -> Reader:
        return ShardedReader(self._engine, folder)

    def check_files(self, folder: Path) -> None:
        for shard in _shard_folders(folder):
            self._engine.check_files(shard)


class ShardedReader:
    """Searches every shard. A score depends only on its document, so the merged ranking is exact."""

    def __init__(self, engine: Engine, folder: Path) -> None:
        self._engine, self._folder = engine, folder
        self.shards = [engine.open_reader(shard) for shard in _shard_folders(folder)]

    def refresh(self) -> None:
        for shard in self.shards:
            shard.refresh()
        self.shards += map(self._engine.open_reader, _shard_folders(self._folder)[len(self.shards) :])

    def count(self, match: Match) -> int:
        return sum(shard.count(match) for shard in self.shards)

    def rank(self, match: Match, boosts: Sequence[Boost], limit: int) -> Ranking:
        rankings = [shard.rank(match, boosts, limit) for shard in self.shards]
        best = sorted((hit for ranking in rankings for hit in ranking.best), key=lambda hit: (-hit[0], hit[1]))
        return Ranking(sum(ranking.total for ranking in rankings), best[:limit])

    def verify(self) -> list[tuple[int, int]]:
        return [document for shard in self.shards for document in shard.verify()]

    def close(self) -> None:
        for shard in self.shards:
            shard.close()


class ShardedWriter:
    """Commits each document to the shard that holds its key, and starts a new shard when the last is full.

    One writer is open at a time. Closing it waits for its merges, so that the shards' merges do not add up in memory.
    No reader stays open, since it would keep merged files on the disk.
    """

    def __init__(self, engine: Engine, folder: Path, shard_documents: int) -> None:
        self._engine, self._folder, self._shard_documents = engine, folder, shard_documents
        self._opened = ExitStack()
        self._open_shard: Path | None = None
        self._open_last_shard()

    def commit(self, documents: Sequence[Document], dropped: Collection[int]) -> None:
        if documents and self._is_full():
            self._add_shard()
        remaining = frozenset([*dropped, *(document.key for document in documents)])
        for shard in self._shards[:-1]:
            with closing(self._engine.open_reader(shard)) as reader:
                keys = frozenset(key for _, key in reader.rank(Keys(remaining), [], len(remaining)).best)
            if keys:
                _commit_keys(self._writer_of(shard), keys, documents, dropped)
            remaining -= keys
        _commit_keys(self._writer_of(self._shards[-1]), remaining, documents, dropped)

    def merge_segments(self, *, pages_waiting: bool = False) -> None:
        self._writer_of(self._shards[-1]).merge_segments(pages_waiting=pages_waiting)

    def close(self) -> None:
        self._open_shard = None
        self._opened.close()

    def _is_full(self) -> bool:
        with closing(self._engine.open_reader(self._shards[-1])) as reader:
            return reader.count(AllOf(())) >= self._shard_documents

    def _add_shard(self) -> None:
        draft = self._folder / "new-shard"
        shutil.rmtree(draft, ignore_errors=True)  # a killed writer may have begun it
        draft.mkdir()
        self._engine.create(draft)
        sync_path(draft)
        draft.rename(_shard_folder(self._folder, len(self._shards)))
        sync_path(self._folder)
        self._open_last_shard()

    def _open_last_shard(self) -> None:
        self._shards = _shard_folders(self._folder)
        if len(self._shards) > 1:
            write_atomically(self._folder / _MANIFEST, msgspec.json.encode(_Manifest(len(self._shards))) + b"\n")
        self._writer_of(self._shards[-1])

    def _writer_of(self, shard: Path) -> Writer:
        if shard != self._open_shard:
            self.close()
            self._writer = self._opened.enter_context(closing(self._engine.open_writer(shard)))
            self._open_shard = shard
        return self._writer


def _commit_keys(writer: Writer, keys: frozenset[int], documents: Sequence[Document], dropped: Collection[int]) -> None:
    if keys:
        writer.commit([document for document in documents if document.key in keys], keys.intersection(dropped))


def _shard_folder(folder: Path, number: int) -> Path:
    return folder / f"shard-{number}" if number else folder


def _shard_folders(folder: Path) -> list[Path]:
    """Lists the shards that exist, and those that the manifest says should."""
    try:
        count = msgspec.json.decode((folder / _MANIFEST).read_bytes(), type=_Manifest).shards
    except FileNotFoundError:
        count = 1
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise CorruptIndexError(f"{_MANIFEST}: {error}") from error
    while _shard_folder(folder, count).exists():
        count += 1
    return [_shard_folder(folder, number) for number in range(count)]
