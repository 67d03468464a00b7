"""Applies the catalog's changes to an index. The caller holds the task's index lock."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from typing import Self

from crawlbus_indexer.analysis.term_counts import TermCounter
from crawlbus_indexer.catalog.catalog import Catalog, Changes
from crawlbus_indexer.catalog.writer import queue_version_review, record_languages, review_versions
from crawlbus_indexer.engines import load_engine
from crawlbus_indexer.engines.access import NO_ACCESS, ServerAccess, ServerUnavailableError, is_server
from crawlbus_indexer.engines.protocol import RemoteEngine
from crawlbus_indexer.indexing import generations
from crawlbus_indexer.indexing.crashes import CrashWatch
from crawlbus_indexer.indexing.documents import Prepared, prepare
from crawlbus_indexer.indexing.errors import DamagedIndexError, translate_errors
from crawlbus_indexer.indexing.generations import Generation
from crawlbus_indexer.indexing.lexicon import Lexicon
from crawlbus_shared.workspace import Workspace

log = logging.getLogger(__name__)

_COMMAND_TIMEOUT = 120  # for a server that fails while someone waits for a command
_REMINDER_INTERVAL = 300
_RETRY_DELAY = 1
_REVIEWED_PER_CHANGE = 10  # pages; one takes far longer to index than to look at


class _OpenGeneration:
    """Holds the engine and the lexicon of one generation open for writing."""

    def __init__(
        self, workspace: Workspace, generation: Generation, access: ServerAccess, *, create: bool = False
    ) -> None:
        self.generation = generation
        self._counter = TermCounter()
        owner = generations.owner_name(workspace) if is_server(generation.engine) else ""
        self._engine = engine = load_engine(generation.engine, access, owner)
        self._folder = folder = generation.engine_folder(workspace)
        if create:
            engine.create(folder)
        engine.open_reader(folder).close()  # a reader notices more kinds of damage than a writer
        with ExitStack() as stack:
            self._lexicon = stack.enter_context(closing(Lexicon(generation.folder(workspace), create=create)))
            self.writer = stack.enter_context(closing(engine.open_writer(folder)))
            self.close = stack.pop_all().close

    def stage(self, changes: Changes) -> list[Prepared]:
        """Analyses the pages for the engine, and updates the lexicon."""
        pages = [prepare(page, self._counter) for page in changes.pages]
        # The lexicon goes first, so that it knows every page that a search can find.
        self._lexicon.update(pages, changes.dropped)
        return pages

    def publish(self) -> None:
        if isinstance(self._engine, RemoteEngine):
            self._engine.publish(self._folder)


class IndexUpdater:
    """Opens, updates and rebuilds a task's index, and holds the engine's lock while it is entered."""

    def __init__(
        self,
        workspace: Workspace,
        catalog: Catalog,
        warn: Callable[[str], None] = log.warning,
        access: ServerAccess = NO_ACCESS,
        watch: CrashWatch | None = None,
    ) -> None:
        self._watch = watch or CrashWatch()
        self._workspace, self._catalog, self._warn, self._access = workspace, catalog, warn, access
        self._output: _OpenGeneration | None = None
        self._engine_lock = ExitStack()
        self._changes_until_review = 0

    def __enter__(self) -> Self:
        with translate_errors(self._workspace):
            self._engine_lock.enter_context(generations.lock_engine(self._workspace))
        return self

    def __exit__(self, *_: object) -> None:
        with self._engine_lock:
            self._close_output()

    def open(self, engine: str | None = None) -> None:
        """Opens the index, and first rebuilds one that is missing, damaged, outdated or on another engine."""
        current = generations.current_if_readable(self._workspace)
        if current:
            generations.discard_unused(self._workspace, self._access, self._warn)
        if current and engine not in (None, current.engine):
            self._warn(f"Moving the index from {current.engine} to {engine}; searches go on meanwhile.")
        elif current and current.format == generations.FORMAT:
            try:
                with current.translate_errors(self._workspace):
                    self._output = _OpenGeneration(self._workspace, current, self._access)
                    self._output.publish()
                return
            except DamagedIndexError as error:
                self._warn(f"{error.problem} Rebuilding it from the catalog.")
        self.rebuild(engine)

    def rebuild(self, engine: str | None = None, on_batch: Callable[[int], None] = lambda pages: None) -> None:
        """Builds a new index beside the old one, and swaps it in."""
        engine = engine or generations.engine_in_use(self._workspace)
        self._close_output()
        queue_version_review(self._catalog)
        review_versions(self._catalog)
        try:
            with translate_errors(self._workspace):
                generation = generations.new_generation(self._workspace, engine)
                self._output = _OpenGeneration(self._workspace, generation, self._access, create=True)
                # With nothing indexed yet, every page is dirty, and applying them is the build.
                for changes in self._catalog.all_shown() if self._catalog.documents() else ():
                    if left_out := self._apply(changes, _COMMAND_TIMEOUT).dropped:
                        self._catalog.mark_applied(Changes([], left_out))
                    self._output.writer.merge_segments()
                    on_batch(len(changes.pages))
                generations.publish(self._workspace, generation)
                self._output.publish()
        finally:
            generations.discard_unused(self._workspace, self._access, self._warn)

    def apply_next_batch(self, timeout: float = math.inf) -> int:
        """Makes the oldest batch of changes searchable, and returns its size."""
        changes = self._catalog.next_changes()
        if changes.last_turn:
            with self._opened().generation.translate_errors(self._workspace):
                changes = self._apply(changes, timeout)
            self._review_versions(changes)
            self._catalog.mark_applied(changes)
        return len(changes.pages) + len(changes.dropped)

    def catch_up(self) -> None:
        while self.apply_next_batch(_COMMAND_TIMEOUT):
            self.merge_segments()

    def merge_segments(self, *, pages_waiting: bool = False) -> None:
        with self._opened().generation.translate_errors(self._workspace):
            self._opened().writer.merge_segments(pages_waiting=pages_waiting)

    def _review_versions(self, changes: Changes) -> None:
        """Updates the verdicts on version folders. A review reads whole folders, so several batches may share one."""
        keys = [*(page.key for page in changes.pages), *changes.dropped]
        queue_version_review(self._catalog, keys)
        self._changes_until_review -= len(keys)
        if self._changes_until_review <= 0 or self._catalog.last_turn() <= changes.last_turn:
            self._changes_until_review = review_versions(self._catalog) // _REVIEWED_PER_CHANGE

    def _apply(self, changes: Changes, timeout: float) -> Changes:
        """Applies a batch, and returns it as applied: a page that keeps ending the worker is dropped instead."""
        pages, culprits = self._watch.exclude_culprits(changes.pages)
        dropped = [*changes.dropped, *culprits]
        for number, part in enumerate(list(self._watch.history.split(pages)) or [[]]):
            self._watch.on_commit([page.stamp for page in part])
            self._commit(Changes(part, [] if number else dropped), timeout)
        self._watch.on_commit([])
        return Changes(pages, dropped, changes.last_turn)

    def _commit(self, changes: Changes, timeout: float) -> None:
        """Commits changes, and waits up to `timeout` seconds for a server that is unavailable."""
        pages = self._opened().stage(changes)
        documents = [page.document for page in pages]
        if detected := [(p.language, p.document.key, p.document.stamp) for p in pages if not p.is_declared]:
            record_languages(self._catalog, detected)
        deadline, remind_at = time.monotonic() + timeout, 0.0
        while True:
            try:
                self._opened().writer.commit(documents, changes.dropped)
                break
            except ServerUnavailableError as error:
                if time.monotonic() >= deadline:
                    raise
                if time.monotonic() >= remind_at:
                    self._warn(f"{error.problem} Waiting for it; the catalog keeps the pages meanwhile.")
                    remind_at = time.monotonic() + _REMINDER_INTERVAL
                time.sleep(_RETRY_DELAY)
        if remind_at:
            self._warn("OpenSearch takes pages again.")

    def _opened(self) -> _OpenGeneration:
        assert self._output is not None, "open() or rebuild() comes first"
        return self._output

    def _close_output(self) -> None:
        output, self._output = self._output, None
        if output:
            # Every commit is durable already.
            with suppress(DamagedIndexError), output.generation.translate_errors(self._workspace):
                output.close()
