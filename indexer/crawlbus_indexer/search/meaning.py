"""Finds the pages that are nearest in meaning to a query."""

from contextlib import closing
from typing import TYPE_CHECKING, NamedTuple

from crawlbus_indexer.catalog.catalog import JSON_LIST, Catalog, json_list
from crawlbus_indexer.engines.protocol import Match, Reader
from crawlbus_indexer.search.collapse import Collapser, keep_matching
from crawlbus_indexer.search.fusion import FUSION_DEPTH
from crawlbus_indexer.search.words import WordMatches
from crawlbus_indexer.semantic.choice import read_choice
from crawlbus_indexer.settings import require_semantic_extra
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.workspace import Workspace

if TYPE_CHECKING:
    from crawlbus_indexer.semantic.nearest import NearestPassages

_MIN_SIMILARITY = 0.15  # unrelated texts mostly stay below this
_MIN_LOOK_UP_SIMILARITY = 0.25  # a word or two say little, and no hit is better than a stray one
_MIN_WORDS = 4  # fewer are a look-up of a term, which words answer better


class MeaningMatches(NamedTuple):
    """Holds the nearest pages, best first, and where each one's nearest passage starts."""

    keys: list[int]
    starts: dict[int, int]


_NO_MATCHES = MeaningMatches([], {})


class MeaningRetriever:
    """Searches a task's vectors. It loads the model and its libraries only when a query needs them."""

    def __init__(self, workspace: Workspace, catalog: Catalog, reader: Reader) -> None:
        self._workspace, self._catalog, self._reader = workspace, catalog, reader
        self._nearest: NearestPassages | None = None
        self._last_warning = ""

    def retrieve(self, words: WordMatches, collapser: Collapser) -> MeaningMatches:
        """Returns the nearest pages, or none where meaning does not apply or its model or vectors are unusable."""
        is_look_up = not words.is_question and words.plain_words < _MIN_WORDS
        may_add = words.is_question or words.is_partial or not words.total
        if not words.plain_words or (is_look_up and not may_add):
            return _NO_MATCHES
        try:
            if not read_choice(self._workspace).enabled:
                self._nearest = None
                return _NO_MATCHES
            allowed = words.constraints if may_add else words.match
            return self._search(
                words.text, allowed, _MIN_LOOK_UP_SIMILARITY if is_look_up else _MIN_SIMILARITY, collapser
            )
        except CrawlbusError as error:
            self._nearest = None
            self._warn_once(f"Searching by words alone. {error}")
            return _NO_MATCHES

    def _search(self, text: str, allowed: Match, min_similarity: float, collapser: Collapser) -> MeaningMatches:
        require_semantic_extra()
        from crawlbus_indexer.semantic.nearest import NearestPassages
        from crawlbus_indexer.semantic.store import VectorStore, has_vectors

        if not has_vectors(self._workspace):
            return _NO_MATCHES
        keys: dict[int, None] = {}
        starts: dict[int, int] = {}
        # Opened for each search, since a repair may have replaced the file.
        with closing(VectorStore(self._workspace)) as store:
            if (model := store.model()) is None:
                return _NO_MATCHES
            if self._nearest is None or self._nearest.model_id != model.id:
                self._nearest = NearestPassages(store, model.id)
            for passages in self._nearest.search(store, text, min_similarity):
                # The engine applies the filters. The stamp leaves out pages that have changed since they were embedded.
                stamps = self._stamps(keep_matching(self._reader, (row.key for row in passages), allowed))
                current = [row for row in passages if stamps.get(row.key) == row.stamp]
                chosen = collapser.choose(row.key for row in current)
                for row in current:
                    keys.setdefault(chosen[row.key])
                    starts.setdefault(row.key, row.start)
                if len(keys) >= FUSION_DEPTH:
                    break
        return MeaningMatches(list(keys)[:FUSION_DEPTH], starts)

    def _stamps(self, keys: set[int]) -> dict[int, int]:
        with self._catalog.reading() as db:
            return dict(db.execute(f"SELECT key, stamp FROM pages WHERE key IN {JSON_LIST}", json_list(keys)))

    def _warn_once(self, message: str) -> None:
        import logging  # slow to load

        if message != self._last_warning:
            logging.getLogger(__name__).warning("%s", message)
        self._last_warning = message
