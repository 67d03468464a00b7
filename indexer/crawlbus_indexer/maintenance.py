"""Rebuilds and verifies the index, and takes pages out of it, without fetching any page."""

import asyncio
import time
from collections.abc import Iterable
from contextlib import ExitStack, closing

from crawlbus_indexer.catalog import removals
from crawlbus_indexer.catalog.catalog import Catalog
from crawlbus_indexer.catalog.left_out import queue_left_out
from crawlbus_indexer.catalog.models import catalog_url, key_of
from crawlbus_indexer.engines import check_installed, load_engine
from crawlbus_indexer.engines.access import NO_ACCESS, ServerAccess
from crawlbus_indexer.indexing import generations
from crawlbus_indexer.indexing.errors import DamagedIndexError
from crawlbus_indexer.indexing.lexicon import Lexicon
from crawlbus_indexer.indexing.supervisor import Supervisor
from crawlbus_indexer.indexing.updater import IndexUpdater
from crawlbus_indexer.semantic.checks import verify_vectors
from crawlbus_indexer.semantic.embedder import Embedder
from crawlbus_indexer.settings import IndexerSettings
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.progress import Progress
from crawlbus_shared.workspace import Workspace

_MAX_EXAMPLES = 3
_UNDO_TIMEOUT = 10


def reindex(workspace: Workspace, settings: IndexerSettings, progress: Progress) -> int:
    """Builds a new index from the catalog while searches go on. Returns the number of documents."""
    if settings.engine is not None:
        check_installed(settings.engine)
    with Catalog(workspace) as catalog, workspace.lock("index"):
        embedder = Embedder(workspace, settings, progress)
        with IndexUpdater(workspace, catalog, access=settings.access) as updater:
            rebuild(catalog, updater, settings.engine, progress)
        _embed(embedder)
        _retry_left_out(workspace, catalog, settings.access, progress)
        return catalog.documents()


def _retry_left_out(workspace: Workspace, catalog: Catalog, access: ServerAccess, progress: Progress) -> None:
    """Tries again to index the pages that the worker gave up on, in a worker, since they may end their process."""

    async def catch_up() -> None:
        worker = Supervisor(workspace, None, access, progress, on_progress=lambda: asyncio.sleep(0))
        try:
            await worker.wait_until(lambda: not catalog.backlog().pages, hurry=True)
        finally:
            await worker.stop()

    if queue_left_out(catalog):
        asyncio.run(catch_up())
        if progress.failures:
            raise CrawlbusError("\n".join(["The index is rebuilt, but not complete.", *progress.failures]))


def _embed(embedder: Embedder, only: set[int] | None = None) -> None:
    if embedder.is_enabled:
        with embedder:
            embedder.catch_up(only=only)


def rebuild(catalog: Catalog, updater: IndexUpdater, engine: str | None, progress: Progress) -> None:
    """Builds a new index from the whole catalog, and shows how far it has come."""

    def count(pages: int) -> None:
        progress.documents = (progress.documents or 0) + pages
        progress.unindexed = max(progress.unindexed - pages, 0)

    catalog.reset_indexed_flags()
    progress.documents, progress.unindexed = 0, catalog.documents()
    updater.rebuild(engine, count)
    updater.catch_up()
    progress.documents, progress.unindexed = catalog.documents(), 0


def verify(workspace: Workspace, repair: bool, progress: Progress, access: ServerAccess = NO_ACCESS) -> list[str]:
    """Lists the disagreements between index and catalog. Pages that only wait for the indexer do not count."""
    with Catalog(workspace) as catalog, workspace.lock("index"):
        with IndexUpdater(workspace, catalog, access=access) as updater:
            catalog.verify()
            try:
                problems = _compare(workspace, catalog, access)
            except DamagedIndexError as error:
                problems = [error.problem]
            if repair and problems:
                rebuild(catalog, updater, None, progress)
            elif repair and catalog.backlog().pages:
                updater.open()
                updater.catch_up()
        problems += verify_vectors(workspace, catalog, discard=repair)
        if repair:
            _embed(Embedder(workspace, IndexerSettings(), progress))
            _retry_left_out(workspace, catalog, access, progress)
        progress.documents, progress.unindexed = catalog.documents(), catalog.backlog().pages
    return problems


def _compare(workspace: Workspace, catalog: Catalog, access: ServerAccess) -> list[str]:
    indexed, in_lexicon = _verify_files(workspace, access)
    dirty, expected = catalog.dirty_keys(), catalog.shown_stamps()
    stamps = dict(indexed)
    findings = {
        "missing from the index": expected.keys() - (stamps.keys() & in_lexicon),
        "in the index that should not be": stamps.keys() - expected.keys(),
        "out of date in the index": {key for key, stamp in indexed if expected.get(key, stamp) != stamp},
    }
    problems = [_describe(catalog, keys - dirty, what) for what, keys in findings.items() if keys - dirty]
    if len(indexed) > len(stamps):
        problems.append(f"Surplus copies of pages in the index: {len(indexed) - len(stamps):,}.")
    return problems


def _verify_files(workspace: Workspace, access: ServerAccess) -> tuple[list[tuple[int, int]], set[int]]:
    generation = generations.current_generation(workspace)
    if generation is None:
        return [], set()
    with (
        generation.translate_errors(workspace),
        closing(load_engine(generation.engine, access).open_reader(generation.engine_folder(workspace))) as reader,
        closing(Lexicon(generation.folder(workspace))) as lexicon,
    ):
        return reader.verify(), lexicon.verify()


def _describe(catalog: Catalog, keys: set[int], what: str) -> str:
    examples = ", ".join(sorted(catalog.urls(sorted(keys)[:_MAX_EXAMPLES]).values()))
    return f"Pages {what}: {len(keys):,}{f', such as {examples}' if examples else '.'}"


def remove(
    workspace: Workspace, urls: Iterable[str], undo: bool = False, access: ServerAccess = NO_ACCESS
) -> list[str]:
    """Takes pages out at once and keeps them out, or lets them back in. Returns the URLs that changed."""
    with Catalog(workspace) as catalog:
        generations.current_if_readable(workspace)  # a newer format is refused before anything is written
        changed = removals.set_removed(catalog, map(catalog_url, urls), not undo)
        _update_index(workspace, catalog, changed if undo else [], access)
    return changed


def remove_prefix(workspace: Workspace, prefix: str, undo: bool, access: ServerAccess) -> list[str] | None:
    """Works like `remove`, for all that lies under a prefix. Returns None if the prefix was marked so already."""
    with Catalog(workspace) as catalog:
        generations.current_if_readable(workspace)
        changed = removals.set_prefix_removed(catalog, prefix, not undo)
        _update_index(workspace, catalog, changed if changed and undo else [], access)
    return changed


def _update_index(workspace: Workspace, catalog: Catalog, restored: list[str], access: ServerAccess) -> None:
    with ExitStack() as stack:
        try:
            stack.enter_context(workspace.lock("index"))
        except CrawlbusError:
            _await_indexer(catalog)
        else:
            updater = stack.enter_context(IndexUpdater(workspace, catalog, access=access))
            updater.open()
            updater.catch_up()
            if restored:
                _embed(Embedder(workspace, IndexerSettings(), Progress()), only=set(map(key_of, restored)))


def _await_indexer(catalog: Catalog) -> None:
    """Waits briefly for the running indexer to add restored pages. Searches leave removed ones out already."""
    deadline = time.monotonic() + _UNDO_TIMEOUT
    last_turn = catalog.last_turn()
    while time.monotonic() < deadline and catalog.has_pending_additions(last_turn):
        time.sleep(0.1)
