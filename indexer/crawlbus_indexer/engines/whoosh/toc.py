"""Reads and writes Whoosh's table of contents, the file that lists the segments of one commit."""

import zlib
from pathlib import Path
from typing import Any

from whoosh.filedb.filestore import FileStorage
from whoosh.index import TOC

from crawlbus_indexer.engines.protocol import CorruptIndexError
from crawlbus_indexer.engines.whoosh.segments import INDEX_NAME
from crawlbus_shared.files import sync_path

_MARKER = b"CRC32"
_TRAILER_SIZE = len(_MARKER) + 4


class SyncedStorage(FileStorage):  # type: ignore[misc]
    """Adds a checksum to a table of contents, and syncs it, when Whoosh publishes it by a rename."""

    def rename_file(self, oldname: str, newname: str, safe: bool = False) -> None:
        folder = Path(self.folder)
        with (folder / oldname).open("r+b") as file:
            file.write(_trailer(file.read()))  # Whoosh never reads this far
        sync_path(folder / oldname)
        sync_path(folder)
        super().rename_file(oldname, newname, safe)
        sync_path(folder)


def latest_commit(folder: Path) -> int:
    return int(TOC._latest_generation(FileStorage(str(folder)), INDEX_NAME))


def read_toc(folder: Path, commit: int) -> Any:
    """Reads the table of contents of a commit, and raises CorruptIndexError if it is damaged."""
    path = folder / TOC._filename(INDEX_NAME, commit)
    data, read, storage = path.read_bytes(), TOC.read, FileStorage(str(folder))
    if data[-_TRAILER_SIZE:].startswith(_MARKER):
        if data[-_TRAILER_SIZE:] != _trailer(data[:-_TRAILER_SIZE]):
            raise CorruptIndexError(f"{path.name} has the wrong checksum")
        return read(storage, INDEX_NAME, commit)
    # The file was cut short, or an earlier release wrote it. A damaged pickle can raise any error.
    try:
        toc = read(storage, INDEX_NAME, commit)
        for segment in toc.segments:
            segment.segment_id(), segment.doc_count(), segment.codec(), dict(segment.checksums)
    except FileNotFoundError:
        raise
    except Exception as error:
        raise CorruptIndexError(f"{path.name} cannot be read: {error}") from error
    return toc


def _trailer(data: bytes) -> bytes:
    return _MARKER + zlib.crc32(data).to_bytes(4)
