"""Answers queries from one generation of the index."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack, closing
from urllib.parse import quote

from crawlbus_indexer.analysis.tokenizer import smallest_parts
from crawlbus_indexer.catalog.catalog import Catalog
from crawlbus_indexer.catalog.models import replace_surrogates
from crawlbus_indexer.engines import load_engine
from crawlbus_indexer.engines.protocol import AllOf, Keys, Match
from crawlbus_indexer.indexing.generations import Generation
from crawlbus_indexer.indexing.lexicon import Lexicon
from crawlbus_indexer.query.parser import MAX_CHARACTERS, And, Filter, Node, only_excludes, parse, quote_exclusions
from crawlbus_indexer.query.planner import Keyword, Plan, Planner
from crawlbus_indexer.query.synonyms import Synonyms
from crawlbus_indexer.search.features import Candidate, QueryKeywords, extract_features
from crawlbus_indexer.search.ranking import RERANK_SIZE, SHORTLIST_SIZE, WEIGHT_NAMES, Ranker
from crawlbus_indexer.search.request import SearchRequest
from crawlbus_indexer.search.results import Hit, HitSection, Results
from crawlbus_indexer.search.snippets import Snippets, plain
from crawlbus_indexer.search.spelling import suggest
from crawlbus_indexer.settings import SearchSettings
from crawlbus_shared.workspace import Workspace

_MAX_TITLE = 300
_MAX_NAMES, _MAX_LONGER_NAMES = 3, 200
_FRAGMENT_SAFE = "!$&'()*+,/:;=?@[]%"


class Searcher:
    def __init__(self, workspace: Workspace, generation: Generation, settings: SearchSettings) -> None:
        self.generation, self._settings = generation, settings
        self._languages: list[str] = []
        self._synonyms = Synonyms([], [])
        engine = load_engine(generation.engine, settings.indexer.access)
        with ExitStack() as stack:
            self._catalog = stack.enter_context(Catalog(workspace))
            self._reader = stack.enter_context(closing(engine.open_reader(generation.engine_folder(workspace))))
            self._lexicon = stack.enter_context(closing(Lexicon(generation.folder(workspace))))
            _warn_of_unknown_weights(settings.weights, self._lexicon.names("field"))
            self.close = stack.pop_all().close

    def search(self, request: SearchRequest) -> Results:
        query, limit, offset = replace_surrogates(request.query), request.limit, request.offset
        # In this order, a page that the engine still holds is always among the withdrawn.
        withdrawn = self._catalog.withdrawn()
        self._reader.refresh()
        fields = self._lexicon.names("field")
        if (node := _parse(query, request.filters, fields)) is None:
            return Results(query, 0, False, None, [])
        plan = self._plan(node)

        def current(match: Match) -> Match:
            return AllOf((match,), (Keys(withdrawn),)) if withdrawn else match

        ranker = Ranker(self._reader, plan, self._settings.weights, fields)
        total, best = ranker.first_pass(current(plan.match), offset + limit, is_partial=False)
        if not total and (longer_names := self._longer_names(ranker.unknown)):
            widened = self._plan(node, longer_names)
            total, best = ranker.first_pass(current(widened.match), offset + limit, is_partial=False)
        is_whole = total > 0
        if not is_whole and len(plan.keywords) > 1:
            total, best = ranker.first_pass(current(plan.partial_match()), offset + limit, is_partial=True)
        suggestion = suggest(query[:MAX_CHARACTERS], ranker.unknown, self._reader, self._lexicon)
        if not suggestion and (not is_whole or only_excludes(node)):
            suggestion = self._suggest_quotes(query[:MAX_CHARACTERS], node, request.filters, fields)
        hits = self._hits(ranker, best, slice(offset, offset + limit)) if limit else []
        return Results(query, total, total > 0 and not is_whole, suggestion and plain(suggestion), hits)

    def _suggest_quotes(self, query: str, node: Node, filters: Mapping[str, str], fields: list[str]) -> str | None:
        quoted = quote_exclusions(query, node)
        literal = _parse(quoted, filters, fields) if quoted else None
        return quoted if literal and self._reader.count(self._plan(literal).match) else None

    def _longer_names(self, unknown: list[Keyword]) -> dict[str, list[str]]:
        """Finds words such as `maxRetryCount` for an unknown `retryCount`. This is slow, so it is a last resort."""
        names = [k.word for k in unknown if "_" not in k.word and len(smallest_parts(k.typed)) > 1][:_MAX_NAMES]
        return {name: words for name in names if (words := self._lexicon.words_containing(name, _MAX_LONGER_NAMES))}

    def _plan(self, node: Node, longer_names: dict[str, list[str]] | None = None) -> Plan:
        if (languages := self._lexicon.names("language")) != self._languages:
            self._languages, self._synonyms = languages, Synonyms(self._settings.synonyms, languages)

        def expand(prefix: str, limit: int) -> list[str]:
            return self._lexicon.words_with_prefix(prefix, 0, MAX_CHARACTERS, limit)

        return Planner(languages, expand, longer_names or {}).plan(self._synonyms.widen(node))

    def _hits(self, ranker: Ranker, best: list[tuple[float, int]], shown: slice) -> list[Hit]:
        """Reranks the best matches, and builds the hits of the requested range."""
        query_keywords = QueryKeywords(ranker.importance)

        def read(key: int) -> Candidate | None:
            page = self._catalog.page(key)  # None when it went during this search
            return Candidate(*page, query_keywords) if page else None

        pages = {}
        if ranker.importance and shown.start < SHORTLIST_SIZE:
            # A site's A to Z has every word in a heading, answers nothing, and is slow to read.
            link_lists = self._catalog.link_lists([key for _, key in best[:SHORTLIST_SIZE]])
            candidates = [rank for rank, (_, key) in enumerate(best[:SHORTLIST_SIZE]) if key not in link_lists]
            for rank in candidates[:RERANK_SIZE]:
                score, key = best[rank]
                if page := read(key):
                    pages[key] = page
                    best[rank] = (score + ranker.bonus(extract_features(page, self._lexicon.link_texts(page.url))), key)
        best.sort(key=lambda entry: (-entry[0], entry[1]))
        snippets = Snippets(query_keywords)
        return [_hit(page, score, snippets) for score, key in best[shown] if (page := pages.get(key) or read(key))]


def _parse(query: str, filters: Mapping[str, str], fields: list[str]) -> Node | None:
    """Parses a query, and requires the filters beside it."""
    node = parse(query, map(str.lower, fields))
    operands: list[Node] = [Filter(kind, replace_surrogates(value)) for kind, value in filters.items()]
    return And((*operands, *([node] if node else []))) if operands else node


def _warn_of_unknown_weights(weights: Iterable[str], fields: list[str]) -> None:
    """Warns of weights for fields that no page has. It is no error, since such a page may yet come."""
    known = [*WEIGHT_NAMES, *map(str.lower, fields)]
    for name in weights:
        if name.lower() not in known:
            import logging  # slow to load

            message = "search.weights.%s has no effect, since no page has such a field. There are: %s."
            logging.getLogger(__name__).warning(message, name, plain(", ".join(known)))


def _hit(page: Candidate, score: float, snippets: Snippets) -> Hit:
    snippet, highlights, found = snippets.passage(page)
    section = None
    if found:
        section = HitSection(plain(found.title[:_MAX_TITLE]), f"{page.url}#{quote(found.anchor, _FRAGMENT_SAFE)}")
    return Hit(page.url, plain(page.content.title[:_MAX_TITLE]), snippet, highlights, round(score, 4), section)
