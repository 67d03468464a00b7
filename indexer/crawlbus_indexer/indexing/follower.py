"""Applies the catalog's changes to an index. The caller holds the task's index lock."""

import logging
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from typing import Self

from crawlbus_indexer.catalog.catalog import Catalog, Changes
from crawlbus_indexer.engines import DEFAULT_ENGINE, load_engine
from crawlbus_indexer.indexing import generations
from crawlbus_indexer.indexing.documents import prepare
from crawlbus_indexer.indexing.generations import DamagedIndexError, Generation, translating_errors
from crawlbus_indexer.indexing.sidecar import Sidecar
from crawlbus_shared.workspace import Workspace

log = logging.getLogger(__name__)


class _Output:
    """A generation that is open for writing."""

    def __init__(self, workspace: Workspace, generation: Generation, *, create: bool = False) -> None:
        self.generation = generation
        engine, folder = load_engine(generation.engine), generation.engine_folder(workspace)
        if create:
            engine.create(folder)
        engine.open_reader(folder).close()  # a reader notices more kinds of damage than a writer
        with ExitStack() as stack:
            self._sidecar = stack.enter_context(closing(Sidecar(generation.folder(workspace), create=create)))
            self.writer = stack.enter_context(closing(engine.open_writer(folder)))
            self.close = stack.pop_all().close

    def apply(self, changes: Changes) -> None:
        pages = [prepare(page) for page in changes.pages]
        # The sidecar goes first, so that it knows every page that a search can find.
        self._sidecar.update(pages, changes.dropped)
        self.writer.commit([page.document for page in pages], changes.dropped)


class Follower:
    def __init__(self, workspace: Workspace, catalog: Catalog, warn: Callable[[str], None] = log.warning) -> None:
        self._workspace, self._catalog, self._warn = workspace, catalog, warn
        self._output: _Output | None = None
        self._alone = ExitStack()

    def __enter__(self) -> Self:
        with translating_errors(self._workspace):
            self._alone.enter_context(generations.writing_alone(self._workspace))
        return self

    def __exit__(self, *_: object) -> None:
        with self._alone:
            self._close_output()

    def open(self, engine: str | None = None) -> None:
        """Opens the index, and first rebuilds one that is missing, damaged, outdated or on another engine."""
        generations.discard_unused(self._workspace)
        current = generations.current_if_readable(self._workspace)
        if current and engine not in (None, current.engine):
            self._warn(f"Moving the index from {current.engine} to {engine}; searches go on meanwhile.")
        elif current and current.format == generations.FORMAT:
            try:
                with translating_errors(self._workspace):
                    self._output = _Output(self._workspace, current)
                return
            except DamagedIndexError as error:
                self._warn(f"{error.problem} Rebuilding it from the catalog.")
        self.rebuild(engine)

    def rebuild(self, engine: str | None = None, on_batch: Callable[[int], None] = lambda pages: None) -> None:
        """Builds a new index beside the old one, and swaps it in."""
        current = generations.current_if_readable(self._workspace)
        engine = engine or (current.engine if current else DEFAULT_ENGINE)
        self._close_output()
        try:
            with translating_errors(self._workspace):
                generation = generations.new_generation(self._workspace, engine)
                self._output = _Output(self._workspace, generation, create=True)
                # With nothing indexed yet, every page is dirty, and following them is the build.
                for changes in self._catalog.all_shown() if self._catalog.documents() else ():
                    self._output.apply(changes)
                    self._output.writer.tidy()
                    on_batch(len(changes.pages))
                generations.publish(self._workspace, generation)
        finally:
            generations.discard_unused(self._workspace)

    def follow(self) -> int:
        """Makes the oldest batch of changes searchable, and returns its size."""
        changes = self._catalog.next_changes()
        if changes.last_turn:
            with translating_errors(self._workspace):
                self._opened().apply(changes)
            self._catalog.mark_followed(changes)
        return len(changes.pages) + len(changes.dropped)

    def catch_up(self) -> None:
        while self.follow():
            self.tidy()

    def tidy(self) -> None:
        with translating_errors(self._workspace):
            self._opened().writer.tidy()

    def _opened(self) -> _Output:
        assert self._output is not None, "open() or rebuild() comes first"
        return self._output

    def _close_output(self) -> None:
        output, self._output = self._output, None
        if output:
            with suppress(DamagedIndexError), translating_errors(self._workspace):  # every commit is durable already
                output.close()
