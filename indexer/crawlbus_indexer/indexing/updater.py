"""Applies the catalog's changes to an index. The caller holds the task's index lock."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from typing import Self

from crawlbus_indexer.analysis.term_counts import TextReader
from crawlbus_indexer.catalog.catalog import Catalog, Changes
from crawlbus_indexer.engines import load_engine
from crawlbus_indexer.engines.access import NO_ACCESS, Access, ServerAwayError, is_server
from crawlbus_indexer.engines.protocol import Document, Remote
from crawlbus_indexer.indexing import generations
from crawlbus_indexer.indexing.documents import prepare
from crawlbus_indexer.indexing.errors import DamagedIndexError, translate_errors
from crawlbus_indexer.indexing.generations import Generation
from crawlbus_indexer.indexing.lexicon import Sidecar
from crawlbus_shared.workspace import Workspace

log = logging.getLogger(__name__)

_COMMAND_PATIENCE_SECONDS = 120  # for a server that goes away while someone waits for a command
_REMINDER_SECONDS = 300
_PAUSE_SECONDS = 1


class _Output:
    """A generation that is open for writing."""

    def __init__(self, workspace: Workspace, generation: Generation, access: Access, *, create: bool = False) -> None:
        self.generation = generation
        self._new_words: set[str] = set()
        self._reader = TextReader(self._new_words)
        owner = generations.owner_name(workspace) if is_server(generation.engine) else ""
        self._engine = engine = load_engine(generation.engine, access, owner)
        self._folder = folder = generation.engine_folder(workspace)
        if create:
            engine.create(folder)
        engine.open_reader(folder).close()  # a reader notices more kinds of damage than a writer
        with ExitStack() as stack:
            self._sidecar = stack.enter_context(closing(Sidecar(generation.folder(workspace), create=create)))
            self.writer = stack.enter_context(closing(engine.open_writer(folder)))
            self.close = stack.pop_all().close

    def stage(self, changes: Changes) -> list[Document]:
        pages = [prepare(page, self._reader) for page in changes.pages]
        # The sidecar goes first, so that it knows every page that a search can find.
        self._sidecar.update(pages, changes.dropped, self._new_words)
        self._new_words.clear()
        return [page.document for page in pages]

    def announce(self) -> None:
        if isinstance(self._engine, Remote):
            self._engine.publish(self._folder)


class Follower:
    def __init__(
        self,
        workspace: Workspace,
        catalog: Catalog,
        warn: Callable[[str], None] = log.warning,
        access: Access = NO_ACCESS,
    ) -> None:
        self._workspace, self._catalog, self._warn, self._access = workspace, catalog, warn, access
        self._output: _Output | None = None
        self._alone = ExitStack()

    def __enter__(self) -> Self:
        with translate_errors(self._workspace):
            self._alone.enter_context(generations.writing_alone(self._workspace))
        return self

    def __exit__(self, *_: object) -> None:
        with self._alone:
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
                    self._output = _Output(self._workspace, current, self._access)
                    self._output.announce()
                return
            except DamagedIndexError as error:
                self._warn(f"{error.problem} Rebuilding it from the catalog.")
        self.rebuild(engine)

    def rebuild(self, engine: str | None = None, on_batch: Callable[[int], None] = lambda pages: None) -> None:
        """Builds a new index beside the old one, and swaps it in."""
        engine = engine or generations.engine_in_use(self._workspace)
        self._close_output()
        try:
            with translate_errors(self._workspace):
                generation = generations.new_generation(self._workspace, engine)
                self._output = _Output(self._workspace, generation, self._access, create=True)
                # With nothing indexed yet, every page is dirty, and following them is the build.
                for changes in self._catalog.all_shown() if self._catalog.documents() else ():
                    self._apply(changes, _COMMAND_PATIENCE_SECONDS)
                    self._output.writer.tidy()
                    on_batch(len(changes.pages))
                generations.publish(self._workspace, generation)
                self._output.announce()
        finally:
            generations.discard_unused(self._workspace, self._access, self._warn)

    def follow(self, patience: float = math.inf) -> int:
        """Makes the oldest batch of changes searchable, and returns its size."""
        changes = self._catalog.next_changes()
        if changes.last_turn:
            with self._opened().generation.translate_errors(self._workspace):
                self._apply(changes, patience)
            self._catalog.mark_followed(changes)
        return len(changes.pages) + len(changes.dropped)

    def catch_up(self) -> None:
        while self.follow(_COMMAND_PATIENCE_SECONDS):
            self.tidy()

    def tidy(self, *, pages_wait: bool = False) -> None:
        with self._opened().generation.translate_errors(self._workspace):
            self._opened().writer.tidy(pages_wait=pages_wait)

    def _apply(self, changes: Changes, patience: float) -> None:
        """Waits for a server that is away, for up to `patience` seconds."""
        documents = self._opened().stage(changes)
        give_up, remind_at = time.monotonic() + patience, 0.0
        while True:
            try:
                self._opened().writer.commit(documents, changes.dropped)
                break
            except ServerAwayError as error:
                if time.monotonic() >= give_up:
                    raise
                if time.monotonic() >= remind_at:
                    self._warn(f"{error.problem} Waiting for it; the catalog keeps the pages meanwhile.")
                    remind_at = time.monotonic() + _REMINDER_SECONDS
                time.sleep(_PAUSE_SECONDS)
        if remind_at:
            self._warn("OpenSearch takes pages again.")

    def _opened(self) -> _Output:
        assert self._output is not None, "open() or rebuild() comes first"
        return self._output

    def _close_output(self) -> None:
        output, self._output = self._output, None
        if output:
            # Every commit is durable already.
            with suppress(DamagedIndexError), output.generation.translate_errors(self._workspace):
                output.close()
