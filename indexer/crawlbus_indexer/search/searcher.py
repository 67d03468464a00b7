"""Answers queries from one generation of the index."""

from collections.abc import Iterable
from contextlib import ExitStack, closing

from crawlbus_indexer.catalog.catalog import Catalog
from crawlbus_indexer.catalog.models import replace_surrogates
from crawlbus_indexer.catalog.readers import Groups, audience_of, hidden_keys, may_read
from crawlbus_indexer.engines import load_engine
from crawlbus_indexer.engines.protocol import AllOf, AnyOf, Keys
from crawlbus_indexer.indexing.generations import Generation
from crawlbus_indexer.indexing.lexicon import Lexicon
from crawlbus_indexer.search.collapse import Collapser, keep_matching
from crawlbus_indexer.search.counting import count_choices
from crawlbus_indexer.search.fusion import fuse
from crawlbus_indexer.search.hits import build_hit
from crawlbus_indexer.search.meaning import MeaningRetriever
from crawlbus_indexer.search.permissions import RestrictedReader
from crawlbus_indexer.search.ranking import WEIGHT_NAMES
from crawlbus_indexer.search.request import SearchRequest
from crawlbus_indexer.search.results import Results
from crawlbus_indexer.search.sites import SiteDirectory
from crawlbus_indexer.search.snippets import Snippets, plain
from crawlbus_indexer.search.words import WordRetriever
from crawlbus_indexer.settings import SearchSettings
from crawlbus_shared.workspace import Workspace


class Searcher:
    def __init__(self, workspace: Workspace, generation: Generation, settings: SearchSettings) -> None:
        self.generation = generation
        engine = load_engine(generation.engine, settings.indexer.access)
        with ExitStack() as stack:
            self._catalog = stack.enter_context(Catalog(workspace))
            reader = stack.enter_context(closing(engine.open_reader(generation.engine_folder(workspace))))
            self._reader = RestrictedReader(reader)
            self._lexicon = lexicon = stack.enter_context(closing(Lexicon(generation.folder(workspace))))
            _warn_of_unknown_weights(settings.weights, lexicon.names("field"))
            self._sites = SiteDirectory(self._catalog, settings.site_boosts.read())
            self._words = WordRetriever(self._catalog, self._reader, lexicon, settings, generation.format, self._sites)
            self._meaning = MeaningRetriever(workspace, self._catalog, self._reader)
            self.close = stack.pop_all().close

    def search(self, request: SearchRequest) -> Results:
        query = replace_surrogates(request.query)
        # In this order, a page that the engine still holds is always among the withdrawn.
        withdrawn = self._catalog.withdrawn()
        self._open_for(request.groups)
        self._sites.refresh()
        visible = AllOf((), (Keys(withdrawn),) if withdrawn else ())
        collapser = Collapser(self._catalog, all_versions=request.all_versions)
        if (found := self._words.retrieve(request, visible, collapser)) is None:
            return Results(query, 0, False, None, [])
        total, best, is_partial = found.total, found.best, found.is_partial
        near = self._meaning.retrieve(found, collapser)
        if near.keys:
            total += len(near.keys) - len(keep_matching(self._reader, near.keys, found.match))
            best, is_partial = fuse([key for _, key in best], near.keys), is_partial or not found.total
        shown = best[request.offset : request.offset + request.limit]
        versions = collapser.other_versions((key for _, key in shown), self._reader, visible)
        snippets = Snippets(found.pages.keywords)
        hits = [
            self._sites.describe(
                build_hit(page, score, snippets, versions.get(key, []), near.starts.get(key), request), key
            )
            for score, key in shown
            if (page := found.pages.read(key)) and may_read(request.groups, audience_of(page.content.readers))
        ]
        suggestion = found.suggestion and plain(found.suggestion)
        unfiltered = AnyOf((found.unfiltered, Keys(frozenset(near.keys)))) if near.keys else found.unfiltered
        counts = count_choices(request, unfiltered, self._words.plan_filters, self._reader, collapser)
        return Results(query, total, is_partial, suggestion, hits, question=found.is_question, counts=counts)

    def _open_for(self, groups: Groups) -> None:
        """Moves on to the latest commit, and narrows all that a search reads to the asker's pages."""
        with self._catalog.reading() as db:
            hidden = frozenset[int]() if groups is None else hidden_keys(db, groups)
        self._reader.refresh()
        # The lexicon is written before the engine, so by now it knows every audience that the engine holds.
        self._reader.restrict(groups if self._lexicon.restrict(groups) else None, hidden)


def _warn_of_unknown_weights(weights: Iterable[str], fields: list[str]) -> None:
    """Warns of weights for fields that no page has. It is no error, since such a page may yet come."""
    known = [*WEIGHT_NAMES, *map(str.lower, fields)]
    for name in weights:
        if name.lower() not in known:
            import logging  # slow to load

            message = "search.weights.%s has no effect, since no page has such a field. There are: %s."
            logging.getLogger(__name__).warning(message, name, plain(", ".join(known)))
