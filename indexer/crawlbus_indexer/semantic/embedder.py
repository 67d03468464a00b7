"""Keeps the vectors in step with the catalog. The caller holds the task's index lock.

There is no queue to lose: a page waits whenever its stamp in the catalog differs from the one beside its vectors.
"""

import logging
import os
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Self

from crawlbus_indexer.catalog.catalog import Catalog
from crawlbus_indexer.semantic.choice import apply_settings, read_choice, write_choice
from crawlbus_indexer.semantic.model import Model, ModelError, fetch_model
from crawlbus_indexer.semantic.store import DamagedVectorsError, VectorStore, delete_vectors
from crawlbus_indexer.semantic.texts import PassageText, passage_texts
from crawlbus_indexer.settings import IndexerSettings, require_semantic_extra
from crawlbus_shared.progress import Progress
from crawlbus_shared.workspace import Workspace

log = logging.getLogger(__name__)

_MAX_THREADS = 8
_PASSAGES_PER_THREAD = 16  # between two commits


class Embedder:
    """Embeds a task's pages. Making one records the run's choice, and entering it loads the model."""

    def __init__(self, workspace: Workspace, settings: IndexerSettings, progress: Progress) -> None:
        self._workspace, self._progress = workspace, progress
        self._remembered = read_choice(workspace)
        self._choice = apply_settings(self._remembered, settings)
        self.is_enabled = self._choice.enabled
        if self.is_enabled:
            require_semantic_extra()
        write_choice(workspace, self._choice)
        self._threads = min(max((os.cpu_count() or 1) - 1, 1), _MAX_THREADS)  # one core is left to the crawl

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            try:
                self._open_store(stack)
            except DamagedVectorsError as error:
                log.warning("%s Embedding the pages again.", error.problem)
                stack.close()
                delete_vectors(self._workspace)
                self._open_store(stack)
            self._catalog = stack.enter_context(Catalog(self._workspace))
            self._pool = stack.enter_context(ThreadPoolExecutor(self._threads, "embedder"))
            self._resources = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def _open_store(self, stack: ExitStack) -> None:
        self._store = stack.enter_context(closing(VectorStore(self._workspace)))
        name, stored = self._choice.model, self._store.model()
        # A folder is read again while it is there, since its files may have been replaced.
        is_stored = stored and stored.name == name and not (Path(name).is_absolute() and Path(name).is_dir())
        try:
            files = self._store.model_files() if is_stored else fetch_model(name)
            self._model = Model(files)
        except ModelError:
            write_choice(self._workspace, self._remembered)  # a mistyped name must not fail every later run
            raise
        if not is_stored:
            self._store.set_model(files)

    def catch_up(self, should_stop: Callable[[], bool] = lambda: False, only: Collection[int] | None = None) -> None:
        """Embeds the pages that are new or changed now, or `only` those of them, and forgets those that are gone."""
        expected, embedded = self._catalog.shown_stamps(), self._store.stamps()
        gone = embedded.keys() - expected.keys()
        waiting = [key for key, stamp in expected.items() if embedded.get(key) != stamp]
        self._progress.unembedded = len(waiting)
        self._store.drop_pages(gone)
        for key in waiting if only is None else set(waiting).intersection(only):
            if page := self._catalog.page(key):  # which may be newer than its stamp, and is then read again later
                passages = passage_texts(page[1])
                if not self._embed(passages, should_stop):
                    return
                self._store.set_page(key, expected[key], passages)
            self._progress.unembedded -= 1
        # Only now, since a page that has moved needs the vectors that it had before.
        if only is None and (gone or embedded.keys() & waiting):
            self._store.drop_unused_vectors()

    def _embed(self, passages: list[PassageText], should_stop: Callable[[], bool]) -> bool:
        """Stores the vectors that are missing. Returns False if it was stopped."""
        texts = {passage.digest: passage.text for passage in passages}
        missing = sorted(texts.keys() - self._store.known_digests(texts))
        step = self._threads * _PASSAGES_PER_THREAD
        for first in range(0, len(missing), step):
            if should_stop():
                break
            digests = missing[first : first + step]
            vectors = self._pool.map(self._model.embed, [texts[digest] for digest in digests])
            self._store.add_vectors(dict(zip(digests, vectors, strict=True)))
        return not should_stop()
