"""Where a task's index is. Each build has a folder of its own, and a manifest names the one in use."""

import fcntl
import logging
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import msgspec

from crawlbus_indexer.engines import DEFAULT_ENGINE, load_engine
from crawlbus_indexer.engines.access import LINK_FILE, NO_ACCESS, Access, Link
from crawlbus_indexer.engines.protocol import CorruptIndexError, Remote
from crawlbus_indexer.indexing.errors import DamagedIndexError, translate_errors
from crawlbus_shared.errors import CrawlbusError, NewerFormatError
from crawlbus_shared.files import make_folder, sync_path, write_atomically
from crawlbus_shared.workspace import Workspace

log = logging.getLogger(__name__)

# Covers the analysis, the impacts, the sidecar and the engines' schemas. An older index is rebuilt.
FORMAT = 1
_MANIFEST = "index.json"
_FOLDERS = "index-"
_OWNER = "engine.id"


class Generation(msgspec.Struct, frozen=True):
    format: int
    engine: str
    name: str

    def folder(self, workspace: Workspace) -> Path:
        return workspace.folder / self.name

    def engine_folder(self, workspace: Workspace) -> Path:
        return workspace.folder / self.name / "engine"

    def check_files(self, workspace: Workspace) -> None:
        """Raises an error if a file of the engine or of the lexicon is damaged."""
        from crawlbus_indexer.indexing.lexicon import check_lexicon  # the indexer's parent process needs no analysis

        load_engine(self.engine).check_files(self.engine_folder(workspace))
        check_lexicon(self.folder(workspace))

    def translate_errors(self, workspace: Workspace) -> AbstractContextManager[None]:
        """Translates errors in the use of this generation, whose files tell damage from a bug."""
        return translate_errors(workspace, lambda: self.check_files(workspace))


class _Versioned(msgspec.Struct):
    format: int


def current_generation(workspace: Workspace) -> Generation | None:
    path = workspace.folder / _MANIFEST
    with translate_errors(workspace):
        try:
            manifest = path.read_bytes()
        except FileNotFoundError:
            return None
        try:
            if (found := msgspec.json.decode(manifest, type=_Versioned).format) > FORMAT:
                raise NewerFormatError.about(f"The index in {workspace.folder}", found, FORMAT)
            return msgspec.json.decode(manifest, type=Generation)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise CorruptIndexError(f"{_MANIFEST}: {error}") from error


def current_if_readable(workspace: Workspace) -> Generation | None:
    try:
        return current_generation(workspace)
    except DamagedIndexError:
        return None


def engine_in_use(workspace: Workspace) -> str:
    """Without a manifest, the files of a build still tell."""
    if current := current_if_readable(workspace):
        return current.engine
    for path in workspace.folder.glob(f"{_FOLDERS}*/engine/{LINK_FILE}"):
        with suppress(OSError, CorruptIndexError):
            return Link.read(path.parent).server
    return "tantivy" if any(workspace.folder.glob(f"{_FOLDERS}*/engine/meta.json")) else DEFAULT_ENGINE


def new_generation(workspace: Workspace, engine: str) -> Generation:
    generation = Generation(FORMAT, engine, _FOLDERS + os.urandom(6).hex())
    make_folder(generation.engine_folder(workspace))
    return generation


def publish(workspace: Workspace, generation: Generation) -> None:
    sync_path(generation.engine_folder(workspace))
    sync_path(generation.folder(workspace))
    write_atomically(workspace.folder / _MANIFEST, msgspec.json.encode(generation) + b"\n")


def owner_name(workspace: Workspace) -> str:
    """Tells this task of this data folder from all others on a server, and from a copy of itself."""
    import hashlib

    path = workspace.folder / _OWNER
    if not path.exists():
        write_atomically(path, os.urandom(16).hex().encode() + b"\n")
    digest = hashlib.sha256(path.read_bytes() + b"%d" % path.stat().st_ino)  # a copy has another inode
    return f"{re.sub(r'[^a-z0-9_.-]', '_', workspace.task.lower())}-{digest.hexdigest()[:10]}"


def discard_unused(workspace: Workspace, access: Access = NO_ACCESS, warn: Callable[[str], None] = log.warning) -> None:
    """Replaced and unfinished builds. A search that has one open keeps reading it, and moves on with its next query."""
    current = current_if_readable(workspace)
    for folder in workspace.folder.glob(f"{_FOLDERS}*"):
        if current is None or folder.name != current.name:
            if (folder / "engine" / LINK_FILE).exists():
                try:
                    _discard_on_server(workspace, folder / "engine", access)
                except CrawlbusError as error:
                    warn(str(error))
            shutil.rmtree(folder, ignore_errors=True)


def _discard_on_server(workspace: Workspace, folder: Path, access: Access) -> None:
    with suppress(OSError, CorruptIndexError):  # the next build on that server deletes what a broken link hides
        engine = load_engine(Link.read(folder).server, access, owner_name(workspace))
        if isinstance(engine, Remote):
            engine.discard(folder)


@contextmanager
def writing_alone(workspace: Workspace) -> Iterator[None]:
    """Waits for the worker of a killed indexer, which outlives its parent's lock by a moment."""
    with (workspace.folder / "engine.lock").open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
