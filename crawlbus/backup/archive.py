"""Reads and writes the backup format: a tar file of a manifest, a task's files and their checksums, in that order."""

import gzip
import hashlib
import io
import shutil
import tarfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

import msgspec

from crawlbus.backup.files import is_state
from crawlbus_shared.errors import CrawlbusError, NewerFormatError
from crawlbus_shared.files import make_folder, sync_path

FORMAT = 1
_MANIFEST, _CHECKSUMS, _FOLDER = "crawlbus-backup.json", "checksums.json", "task/"
_MAX_MANIFEST_BYTES = 65_536
_BLOCK_BYTES = 1 << 20


class _Versioned(msgspec.Struct):
    format: int


class Manifest(_Versioned):
    task: str
    created: int  # Unix time
    engine: str  # never with a password


class _Hashing:
    """Hashes what is read from a file."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.hash = file, hashlib.sha256()

    def read(self, size: int = -1) -> bytes:
        self.hash.update(content := self._file.read(size))
        return content


def write_archive(path: Path, manifest: Manifest, files: Iterable[tuple[str, IO[bytes]]], *, compress: bool) -> None:
    """Writes each file as long as it is when its turn comes, since a log may still be growing."""

    def add(name: str, file: IO[bytes]) -> str:
        member, reader = tarfile.TarInfo(name), _Hashing(file)
        member.size, member.mtime, member.mode = file.seek(0, io.SEEK_END), manifest.created, 0o600
        file.seek(0)
        tar.addfile(member, reader)
        return reader.hash.hexdigest()

    with tarfile.open(path, "w:gz", compresslevel=1) if compress else tarfile.open(path, "w") as tar:
        checksums = {_MANIFEST: add(_MANIFEST, io.BytesIO(msgspec.json.encode(manifest)))}
        checksums |= {_FOLDER + name: add(_FOLDER + name, file) for name, file in files}
        add(_CHECKSUMS, io.BytesIO(msgspec.json.encode(checksums)))
    sync_path(path)


def is_backup(path: Path) -> bool:
    """Tells whether a file begins as a backup of any format does."""
    try:
        with _open(path) as tar:
            return (first := tar.next()) is not None and first.name == _MANIFEST
    except CrawlbusError:
        return False


def read_manifest(path: Path) -> Manifest:
    with _open(path) as tar:
        content = _manifest_bytes(tar, path)
        if (found := msgspec.json.decode(content, type=_Versioned).format) > FORMAT:
            raise NewerFormatError.about(f"The backup {path}", found, FORMAT)
        return msgspec.json.decode(content, type=Manifest)


def extract(path: Path, folder: Path) -> None:
    """Unpacks the task's files into an empty folder. Refuses anything else, and a file with a wrong checksum."""
    with _open(path) as tar:
        found = {_MANIFEST: hashlib.sha256(_manifest_bytes(tar, path)).hexdigest()}
        while (member := tar.next()) and member.name != _CHECKSUMS:
            name = member.name.removeprefix(_FOLDER)
            if not member.isreg() or name == member.name or not is_state(name) or member.name in found:
                raise _damaged(path, f"it holds {member.name!r}, which is no file of a task")
            if member.size > shutil.disk_usage(folder).free:
                raise CrawlbusError(f"{name} in {path} needs {member.size:,} bytes. Free some space, or use --data.")
            found[member.name] = _copy(_content(tar, member), folder / name)
        if member is None or not member.isreg():
            raise _damaged(path, "it is cut short")
        expected = msgspec.json.decode(_content(tar, member).read(8 * sum(map(len, found)) + 80 * len(found)))
        if expected != found:
            raise _damaged(path, "a checksum is wrong")


def _copy(source: IO[bytes], target: Path) -> str:
    make_folder(target.parent)
    reader = _Hashing(source)
    with target.open("xb") as file:
        shutil.copyfileobj(reader, file, _BLOCK_BYTES)
    sync_path(target)
    return reader.hash.hexdigest()


def _manifest_bytes(tar: tarfile.TarFile, path: Path) -> bytes:
    first = tar.next()
    if first is None or first.name != _MANIFEST or not first.isreg():
        raise CrawlbusError(f"{path} was not written by `crawlbus backup`. Unpack a copy of a data folder with tar.")
    return _content(tar, first).read(_MAX_MANIFEST_BYTES)


def _content(tar: tarfile.TarFile, member: tarfile.TarInfo) -> IO[bytes]:
    return cast(IO[bytes], tar.extractfile(member))


@contextmanager
def _open(path: Path) -> Iterator[tarfile.TarFile]:
    try:
        with tarfile.open(path) as tar:
            yield tar
    except (
        tarfile.TarError,
        EOFError,
        zlib.error,
        gzip.BadGzipFile,
        msgspec.DecodeError,
        ValueError,
        RecursionError,
    ) as error:
        raise _damaged(path, "it is cut short, or is no backup at all") from error


def _damaged(path: Path, cause: str) -> CrawlbusError:
    return CrawlbusError(f"The backup {path} is damaged: {cause}. Nothing was changed. Use another backup.")
