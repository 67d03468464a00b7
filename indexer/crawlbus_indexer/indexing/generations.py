"""Manages the builds of a task's index. Each has a folder of its own, and a manifest names the one in use."""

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
from crawlbus_indexer.engines.access import LOCATION_FILE, NO_ACCESS, IndexLocation, ServerAccess
from crawlbus_indexer.engines.protocol import CorruptIndexError, RemoteEngine
from crawlbus_indexer.indexing.errors import DamagedIndexError, translate_errors
from crawlbus_shared.errors import CrawlbusError, NewerFormatError
from crawlbus_shared.files import make_folder, sync_path, write_atomically
from crawlbus_shared.workspace import Workspace

log = logging.getLogger(__name__)

# Covers the analysis, the impacts, the lexicon and the engines' schemas. A search reads an older index as it is, and
# the next writer rebuilds it.
FORMAT = 2
_MANIFEST = "index.json"
_FOLDER_PREFIX = "index-"
_OWNER_FILE = "engine.id"


class Generation(msgspec.Struct, frozen=True):
    """Names one build of the index."""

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
    """Reads the manifest. Returns None when there is none."""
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
    """Reads the manifest. Returns None when it is missing or damaged."""
    try:
        return current_generation(workspace)
    except DamagedIndexError:
        return None


def engine_in_use(workspace: Workspace) -> str:
    """Returns the task's engine, from the manifest or else from the files of a build."""
    if current := current_if_readable(workspace):
        return current.engine
    for path in workspace.folder.glob(f"{_FOLDER_PREFIX}*/engine/{LOCATION_FILE}"):
        with suppress(OSError, CorruptIndexError):
            return IndexLocation.read(path.parent).server
    return "tantivy" if any(workspace.folder.glob(f"{_FOLDER_PREFIX}*/engine/meta.json")) else DEFAULT_ENGINE


def new_generation(workspace: Workspace, engine: str) -> Generation:
    generation = Generation(FORMAT, engine, _FOLDER_PREFIX + os.urandom(6).hex())
    make_folder(generation.engine_folder(workspace))
    return generation


def publish(workspace: Workspace, generation: Generation) -> None:
    """Makes this generation the one in use."""
    sync_path(generation.engine_folder(workspace))
    sync_path(generation.folder(workspace))
    write_atomically(workspace.folder / _MANIFEST, msgspec.json.encode(generation) + b"\n")


def owner_name(workspace: Workspace) -> str:
    """Returns a name that tells this task from all others on a server, even from a copy of its data folder."""
    import hashlib

    path = workspace.folder / _OWNER_FILE
    if not path.exists():
        write_atomically(path, os.urandom(16).hex().encode() + b"\n")
    digest = hashlib.sha256(path.read_bytes() + b"%d" % path.stat().st_ino)  # a copy has another inode
    return f"{re.sub(r'[^a-z0-9_.-]', '_', workspace.task.lower())}-{digest.hexdigest()[:10]}"


def discard_unused(
    workspace: Workspace, access: ServerAccess = NO_ACCESS, warn: Callable[[str], None] = log.warning
) -> None:
    """Deletes replaced and unfinished builds. A search that has one open moves on with its next query."""
    current = current_if_readable(workspace)
    for folder in workspace.folder.glob(f"{_FOLDER_PREFIX}*"):
        if current is None or folder.name != current.name:
            if (folder / "engine" / LOCATION_FILE).exists():
                try:
                    _discard_on_server(workspace, folder / "engine", access)
                except CrawlbusError as error:
                    warn(str(error))
            shutil.rmtree(folder, ignore_errors=True)


def discard_all(workspace: Workspace, access: ServerAccess) -> None:
    """Deletes every build, also on a server."""
    (workspace.folder / _MANIFEST).unlink(missing_ok=True)
    discard_unused(workspace, access)


def _discard_on_server(workspace: Workspace, folder: Path, access: ServerAccess) -> None:
    # The next build on that server deletes what a broken location file hides.
    with suppress(OSError, CorruptIndexError):
        engine = load_engine(IndexLocation.read(folder).server, access, owner_name(workspace))
        if isinstance(engine, RemoteEngine):
            engine.discard(folder)


@contextmanager
def lock_engine(workspace: Workspace) -> Iterator[None]:
    """Locks the engine. This waits for a killed indexer's worker, which briefly outlives its parent's lock."""
    with (workspace.folder / "engine.lock").open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
