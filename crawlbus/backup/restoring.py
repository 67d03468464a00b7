"""Restores a task: unpacks, checks and indexes a backup in a temporary folder, and only then swaps that in."""

import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from crawlbus.backup.archive import Manifest, extract, read_manifest
from crawlbus.backup.files import foreign_files, state_files
from crawlbus.runtime.resending import mark_restored
from crawlbus.searches.store import forget_old_searches
from crawlbus_fetcher.frontier.status import frontier_status
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_indexer.catalog.catalog import Catalog, has_catalog
from crawlbus_indexer.engines import check_installed
from crawlbus_indexer.engines.access import is_server
from crawlbus_indexer.indexing import generations
from crawlbus_indexer.indexing.updater import IndexUpdater
from crawlbus_indexer.maintenance import rebuild
from crawlbus_indexer.semantic.checks import verify_vectors
from crawlbus_indexer.semantic.choice import read_choice
from crawlbus_indexer.settings import IndexerSettings
from crawlbus_shared.errors import ConfigError, CrawlbusError
from crawlbus_shared.files import sync_path
from crawlbus_shared.progress import Progress
from crawlbus_shared.workspace import Workspace


class Restored(NamedTuple):
    manifest: Manifest
    pages: int | None  # None for a fetcher's task, which has no index


def restore(workspace: Workspace, path: Path, settings: IndexerSettings, progress: Progress, force: bool) -> Restored:
    """Makes the task what the backup holds. Only `force` replaces a task that exists."""
    workspace.check_format()
    if not path.is_file():
        raise ConfigError(f"There is no file {path}. Name one that `crawlbus backup` wrote.")
    manifest = read_manifest(path)
    if state_files(workspace.folder) and not force:
        raise CrawlbusError(
            f"Task '{workspace.task}' exists in {workspace.data}. "
            "Replace it with --force, or restore beside it with another --task."
        )
    with ExitStack() as stack:
        if exists := workspace.folder.exists():
            for part in ("frontier", "index"):
                stack.enter_context(workspace.lock(part))
        # On the same disk as the task, so that a rename can swap them.
        near = next(folder for folder in (workspace.data, *workspace.data.absolute().parents) if folder.is_dir())
        temporary = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=".crawlbus-restore-", dir=near)))
        new, old = Workspace(temporary / "new", workspace.task), Workspace(temporary / "old", workspace.task)
        extract(path, new.create())
        _check(new, path)
        pages = None
        if has_catalog(new):
            pages = _build_index(new, _choose_engine(workspace, manifest, settings), settings, progress)
            mark_restored(new)
        sync_path(new.folder)
        _swap(workspace, new, old if exists else None)
        if exists:
            generations.discard_all(old, settings.access)
    return Restored(manifest, pages)


def _check(new: Workspace, path: Path) -> None:
    """Opens the unpacked files, which finds a newer format and damage from before the backup."""
    try:
        frontier_status(new, FetcherSettings())
        read_choice(new)
        forget_old_searches(new)
        if has_catalog(new):
            with Catalog(new) as catalog:
                catalog.verify()
                verify_vectors(new, catalog, discard=True)
    except CrawlbusError as error:
        problem = str(error).replace(f"{new.folder}/", "")
        raise CrawlbusError(f"The backup {path} cannot be restored, and nothing was changed. {problem}") from error


def _choose_engine(workspace: Workspace, manifest: Manifest, settings: IndexerSettings) -> str:
    engine = settings.engine or manifest.engine
    # A file alone must not decide which server gets the pages and the password.
    if is_server(engine) and engine not in (settings.engine, generations.engine_in_use(workspace)):
        raise ConfigError(f"The backup's index was on {engine}. Say where to build it, with --engine.")
    check_installed(engine)
    return engine


def _build_index(new: Workspace, engine: str, settings: IndexerSettings, progress: Progress) -> int:
    with Catalog(new) as catalog, IndexUpdater(new, catalog, access=settings.access) as updater:
        rebuild(catalog, updater, engine, progress)
        return catalog.documents()


def _swap(workspace: Workspace, new: Workspace, old: Workspace | None) -> None:
    """Puts the new folder in the task's place, with the user's own files. A failure puts everything back."""
    folder = workspace.create()
    moves = [(path, new.folder / path.name) for path in foreign_files(folder)]
    moves += [(folder, old.create())] if old else []
    with ExitStack() as undo:
        for source, target in [*moves, (new.folder, folder)]:
            undo.callback(_move_back, source, target)
            source.replace(target)
        undo.pop_all()
    sync_path(folder.parent)


def _move_back(source: Path, target: Path) -> None:
    if not source.exists():
        target.replace(source)
