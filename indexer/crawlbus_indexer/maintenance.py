"""Rebuilding and checking the index, and taking pages out of it. None of it makes a request."""

import time
from collections.abc import Iterable
from contextlib import ExitStack, closing

from crawlbus_indexer.catalog import writer
from crawlbus_indexer.catalog.catalog import Catalog
from crawlbus_indexer.catalog.models import catalog_url
from crawlbus_indexer.engines import check_engine, check_installed, load_engine
from crawlbus_indexer.engines.access import NO_ACCESS, Access
from crawlbus_indexer.indexing import generations
from crawlbus_indexer.indexing.errors import DamagedIndexError
from crawlbus_indexer.indexing.lexicon import Sidecar
from crawlbus_indexer.indexing.updater import Follower
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.progress import Progress
from crawlbus_shared.workspace import Workspace

_EXAMPLES = 3
_UNDO_SECONDS = 10


def reindex(workspace: Workspace, engine: str | None, progress: Progress, access: Access = NO_ACCESS) -> int:
    """Builds a new index from the catalog while searches go on. Returns the number of documents."""
    if engine is not None:
        check_engine(engine)
        check_installed(engine)
    with (
        Catalog(workspace) as catalog,
        workspace.lock("index"),
        Follower(workspace, catalog, access=access) as follower,
    ):
        return _rebuild(catalog, follower, engine, progress)


def _rebuild(catalog: Catalog, follower: Follower, engine: str | None, progress: Progress) -> int:
    def count(pages: int) -> None:
        progress.documents = (progress.documents or 0) + pages
        progress.unindexed = max(progress.unindexed - pages, 0)

    catalog.reset_indexed_flags()
    progress.documents, progress.unindexed = 0, catalog.documents()
    follower.rebuild(engine, count)
    follower.catch_up()
    progress.documents, progress.unindexed = catalog.documents(), 0
    return progress.documents


def verify(workspace: Workspace, repair: bool, progress: Progress, access: Access = NO_ACCESS) -> list[str]:
    """The disagreements between index and catalog. Pages that wait for the next run of the indexer are none."""
    with (
        Catalog(workspace) as catalog,
        workspace.lock("index"),
        Follower(workspace, catalog, access=access) as follower,
    ):
        catalog.verify()
        try:
            problems = _compare(workspace, catalog, access)
        except DamagedIndexError as error:
            problems = [error.problem]
        if repair and problems:
            _rebuild(catalog, follower, None, progress)
        elif repair and catalog.backlog().pages:
            follower.open()
            follower.catch_up()
        progress.documents, progress.unindexed = catalog.documents(), catalog.backlog().pages
    return problems


def _compare(workspace: Workspace, catalog: Catalog, access: Access) -> list[str]:
    held, described = _audit(workspace, access)
    dirty, wanted = catalog.dirty_keys(), catalog.shown_stamps()
    stamps = dict(held)
    findings = {
        "missing from the index": wanted.keys() - (stamps.keys() & described),
        "in the index that should not be": stamps.keys() - wanted.keys(),
        "out of date in the index": {key for key, stamp in held if wanted.get(key, stamp) != stamp},
    }
    problems = [_describe(catalog, keys - dirty, what) for what, keys in findings.items() if keys - dirty]
    if len(held) > len(stamps):
        problems.append(f"Surplus copies of pages in the index: {len(held) - len(stamps):,}.")
    return problems


def _audit(workspace: Workspace, access: Access) -> tuple[list[tuple[int, int]], set[int]]:
    generation = generations.current_generation(workspace)
    if generation is None:
        return [], set()
    with (
        generation.translate_errors(workspace),
        closing(load_engine(generation.engine, access).open_reader(generation.engine_folder(workspace))) as reader,
        closing(Sidecar(generation.folder(workspace))) as sidecar,
    ):
        return reader.audit(), sidecar.audit()


def _describe(catalog: Catalog, keys: set[int], what: str) -> str:
    examples = ", ".join(sorted(catalog.urls(sorted(keys)[:_EXAMPLES]).values()))
    return f"Pages {what}: {len(keys):,}{f', such as {examples}' if examples else '.'}"


def remove(workspace: Workspace, urls: Iterable[str], undo: bool = False, access: Access = NO_ACCESS) -> list[str]:
    """Takes pages out at once and keeps them out, or lets them back in. Returns the URLs that changed."""
    with Catalog(workspace) as catalog, ExitStack() as stack:
        generations.current_if_readable(workspace)  # a newer format is refused before anything is written
        changed = writer.set_removed(catalog, map(catalog_url, urls), not undo)
        try:
            stack.enter_context(workspace.lock("index"))
        except CrawlbusError:
            _await_indexer(catalog)
        else:
            follower = stack.enter_context(Follower(workspace, catalog, access=access))
            follower.open()
            follower.catch_up()
    return changed


def _await_indexer(catalog: Catalog) -> None:
    """Searches leave a removed page out already, but one that comes back needs the running indexer."""
    give_up = time.monotonic() + _UNDO_SECONDS
    last_turn = catalog.last_turn()
    while time.monotonic() < give_up and catalog.has_pending_additions(last_turn):
        time.sleep(0.1)
