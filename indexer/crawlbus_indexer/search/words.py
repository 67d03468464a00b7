"""Finds and orders the pages that have a query's words."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from crawlbus_indexer.analysis.punctuation import join_compound
from crawlbus_indexer.analysis.tokenizer import smallest_parts
from crawlbus_indexer.catalog.catalog import Catalog
from crawlbus_indexer.catalog.models import Content, replace_surrogates
from crawlbus_indexer.engines.protocol import AllOf, Match, Reader
from crawlbus_indexer.indexing.lexicon import Lexicon
from crawlbus_indexer.query.parser import MAX_CHARACTERS, And, Filter, Node, Text, parse, texts_in
from crawlbus_indexer.query.pasted import is_pasted_text, only_excludes, quote_exclusions, unquote_defines
from crawlbus_indexer.query.planner import Keyword, Plan, Planner
from crawlbus_indexer.query.questions import may_be_prose, plain_words, question_stop_words
from crawlbus_indexer.query.synonyms import Synonyms
from crawlbus_indexer.query.unfinished import Unfinished, find_unfinished
from crawlbus_indexer.search.collapse import MAX_LISTED, Collapser
from crawlbus_indexer.search.features import Candidates, QueryKeywords
from crawlbus_indexer.search.format1 import Format1Reader, TypedForms
from crawlbus_indexer.search.fusion import FUSION_DEPTH
from crawlbus_indexer.search.ranking import SHORTLIST_SIZE, Ranker
from crawlbus_indexer.search.request import SearchRequest
from crawlbus_indexer.search.sites import SiteDirectory
from crawlbus_indexer.search.spelling import Speller
from crawlbus_indexer.settings import SearchSettings

_MAX_NAMES, _MAX_LONGER_NAMES = 3, 200
_MAX_VERSIONS = 100  # of one page, that still leave enough hits for a request
_MIN_COMPLETIONS, _MAX_COMPLETIONS = 12, 300
_COMPLETION_BUDGET = 4000  # the completions that are tried first, times the pages of the commonest


@dataclass
class WordMatches:
    """Holds what a query's words found."""

    total: int
    best: list[tuple[float, int]]  # score and key, in order, at least as far as the request reaches
    match: Match  # what `total` counts
    unfiltered: Match  # the same without the request's filters
    constraints: Match  # the pages that are visible and obey the query's filters and exclusions
    text: str  # the query's words, without its filters and exclusions
    plain_words: int  # how many it has, if it has no operator but filters and is not read strictly
    is_question: bool
    is_partial: bool
    suggestion: str | None
    pages: Candidates


class WordRetriever:
    """Searches one generation of the index by words."""

    def __init__(
        self,
        catalog: Catalog,
        reader: Reader,
        lexicon: Lexicon,
        settings: SearchSettings,
        index_format: int,
        sites: SiteDirectory,
    ) -> None:
        self._catalog, self._reader, self._lexicon, self._settings = catalog, reader, lexicon, settings
        self._engine, self._format, self._sites = reader, index_format, sites
        self._forms = TypedForms("")
        self._fields: list[str] = []
        self._languages: list[str] = []
        self._written_in: list[str] = []
        self._unfinished: Unfinished | None = None
        self._synonyms = Synonyms([], [])

    def retrieve(self, request: SearchRequest, visible: Match, collapser: Collapser) -> WordMatches | None:
        """Searches among the visible pages. Returns None when the query has nothing to look for."""
        query = replace_surrogates(request.query)[:MAX_CHARACTERS]
        self._prepare(query)
        node = self._parse(query)
        if node and is_pasted_text(node):
            query = quote_exclusions(query, node) or query
            node = unquote_defines(self._parse(query) or node)
        if node is None and not request.filters:
            return None
        node, filters = node or And(()), self.plan_filters(request.filters)
        is_strict = request.match == "all"
        languages = {*self._languages, *self._written_in}
        stop_words = None if is_strict else question_stop_words(query, node, languages)
        is_question = stop_words is not None

        # The filters only narrow what this chooses, so they never turn up pages that the query alone would not.
        plan, ranker, unfiltered, is_whole = self._choose_reading(query, node, request, stop_words, visible)
        is_loose = is_question or (not is_whole and not is_strict and len(plan.required_keywords) > 1)
        if is_loose:
            unfiltered = AllOf((plan.partial_match(), visible))
        match = AllOf((filters, unfiltered)) if request.filters else unfiltered
        limit = max(request.offset + request.limit, FUSION_DEPTH)
        if collapser.is_active:
            limit = max(_MAX_VERSIONS * limit, MAX_LISTED)
        boosts = self._sites.boost_factors()
        total, best = ranker.first_pass(match, limit, boosts, by_coverage=is_loose and not is_question)
        if collapser.is_active and best:  # before the second pass, which should read different pages
            chosen = collapser.choose((key for _, key in best), ranker.coverage(match, limit) if is_loose else {})
            best = [(score, key) for score, key in best if chosen[key] == key]
            total = total * len(best) // len(chosen)  # an estimate if there are more matches than the limit
        pages = Candidates(self._catalog, QueryKeywords(ranker.importance))
        if request.limit and ranker.importance and request.offset < 2 * FUSION_DEPTH:
            self._rerank(best, ranker, pages)

        constraints, is_found = AllOf((filters, visible, *plan.constraints)), is_whole and total > 0
        may_have_typo = not is_found or (ranker.unknown and not self._unfinished)
        suggestion = self._suggest_spelling(query, node, plan, ranker, constraints) if may_have_typo else None
        if not suggestion and (not is_found or only_excludes(node)):
            suggestion = self._suggest_quotes(query, node, AllOf((filters, visible)))
        text = " ".join(text.text for text in texts_in(node, excluded=False))
        is_partial = total > 0 and not is_whole
        plain = 0 if is_strict else len(plain_words(query, node))
        return WordMatches(
            total, best, match, unfiltered, constraints, text, plain, is_question, is_partial, suggestion, pages
        )

    def plan_filters(self, filters: Mapping[str, str]) -> Match:
        return self._plan(And(tuple(Filter(kind, replace_surrogates(value)) for kind, value in filters.items()))).match

    def _prepare(self, query: str) -> None:
        """Takes in the languages and fields that the index has gained since the last search."""
        self._fields, self._written_in = self._lexicon.names("field"), self._lexicon.names("written in")
        if (languages := self._lexicon.names("language")) != self._languages:
            self._languages, self._synonyms = languages, Synonyms(self._settings.synonyms, languages)
        if self._format == 1:
            self._forms = TypedForms(query)
            self._reader = Format1Reader(self._engine, self._forms)

    def _parse(self, query: str) -> Node | None:
        return parse(query, map(str.lower, self._fields))

    def _choose_reading(
        self, query: str, node: Node, request: SearchRequest, stop_words: Collection[Text] | None, visible: Match
    ) -> tuple[Plan, Ranker, Match, bool]:
        """Chooses a match for the first reading of the last word that finds a page, or else for the widest."""
        for reading in self._last_words(query, node, request):
            self._unfinished = reading
            _, ranker, match, is_whole = chosen = self._choose_match(node, stop_words, visible)
            is_found = is_whole if stop_words is None else not ranker.unknown
            if is_found and reading and request.filters:  # a small site may have only rare completions
                is_found = self._reader.count(AllOf((self.plan_filters(request.filters), match))) > 0
            if is_found:
                break
        return chosen

    def _last_words(self, query: str, node: Node, request: SearchRequest) -> Iterator[Unfinished | None]:
        """Yields the readings of the last word to try: as it is, with its common completions, and with the rare too."""
        last = find_unfinished(query, node) if request.typing or request.may_complete else None
        if last is None or not request.typing:
            yield None
        if last is None:
            return
        if self._format == 1:
            found = [
                (word, 1) for word in self._lexicon.words_with_prefix(last.word, 0, MAX_CHARACTERS, _MAX_COMPLETIONS)
            ]
        else:
            found = self._lexicon.completions(last.word, _MAX_COMPLETIONS)
        words = tuple(word for word, _ in found)
        common = max(_COMPLETION_BUDGET // (found[0][1] if found else 1), _MIN_COMPLETIONS)
        yield from (last._replace(completions=some) for some in dict.fromkeys([words[:common], words]))

    def _choose_match(
        self, node: Node, stop_words: Collection[Text] | None, visible: Match
    ) -> tuple[Plan, Ranker, Match, bool]:
        """Plans a query, and loosens it until some page has all that it asks for. Also tells whether one has."""
        has_words = any(not text.is_symbol for text in texts_in(node, excluded=False))
        symbols = {text for text in texts_in(node) if text.is_symbol and not text.is_phrase and has_words}
        optional = {*(stop_words or ()), *filter(may_be_prose, symbols)}
        plan = self._plan(node, optional)
        ranker = Ranker(self._reader, plan, self._settings.weights, self._fields, is_question=stop_words is not None)
        match = AllOf((plan.match, visible))
        if self._reader.count(match):
            return plan, ranker, match, True
        longer_names = self._longer_names(ranker.unknown)
        if longer_names or symbols - optional:
            match = AllOf((self._plan(node, optional | symbols, longer_names).match, visible))
            return plan, ranker, match, self._reader.count(match) > 0
        return plan, ranker, match, False

    def _plan(
        self, node: Node, optional: Collection[Text] = (), longer_names: dict[str, list[str]] | None = None
    ) -> Plan:
        def expand(prefix: str, limit: int) -> list[str]:
            prefixes = self._forms.spellings([prefix])
            return [word for one in prefixes for word in self._lexicon.words_with_prefix(one, 0, MAX_CHARACTERS, limit)]

        planner = Planner(
            self._languages, expand, longer_names or {}, self._sites.terms, self._written_in, self._unfinished
        )
        return planner.plan(self._synonyms.widen(node), optional)

    def _longer_names(self, unknown: Sequence[Keyword]) -> dict[str, list[str]]:
        """Finds words such as `maxRetryCount` for an unknown `retryCount`. This is slow, so it is a last resort."""
        names = [k.word for k in unknown if "_" not in k.word and len(smallest_parts(k.typed)) > 1][:_MAX_NAMES]
        return {name: words for name in names if (words := self._lexicon.words_containing(name, _MAX_LONGER_NAMES))}

    def _rerank(self, best: list[tuple[float, int]], ranker: Ranker, pages: Candidates) -> None:
        """Reads the best matches, adds the second pass to their scores, and sorts the list again."""
        # A site's A to Z has every word in a heading, answers nothing, and is slow to read.
        link_lists = self._catalog.link_lists([key for _, key in best[:SHORTLIST_SIZE]])
        ranks = [rank for rank, (_, key) in enumerate(best[:SHORTLIST_SIZE]) if key not in link_lists]
        for rank in ranks[: ranker.rerank_size]:
            score, key = best[rank]
            if page := pages.read(key):
                best[rank] = (score + ranker.bonus(page, self._lexicon.link_texts(page.url)), key)
        best.sort(key=lambda entry: (-entry[0], entry[1]))

    def _suggest_spelling(self, query: str, node: Node, plan: Plan, ranker: Ranker, allowed: Match) -> str | None:
        def read(key: int) -> Content | None:
            page = self._catalog.page(key)
            return page[1] if page else None

        # `mail` is no typo in `e-mail` if a page has `email`.
        compounds = [text for text in texts_in(node, excluded=False) if join_compound(text.text.rstrip("?.,!"))]
        found = [text for text in compounds if self._reader.count(AllOf((self._plan(text).match, allowed)))]
        spans = [range(text.start, text.start + len(text.text)) for text in found]
        typed = [k for k in plan.required_keywords if k.start >= 0 and not any(k.start in span for span in spans)]
        unknown = [k for k in typed if k in ranker.unknown or not self._reader.count(AllOf((k.match, allowed)))]
        return Speller(self._reader, self._lexicon, read, allowed).suggest(query, unknown)

    def _suggest_quotes(self, query: str, node: Node, visible: Match) -> str | None:
        quoted = quote_exclusions(query, node)
        literal = self._parse(quoted) if quoted else None
        return quoted if literal and self._reader.count(AllOf((self._plan(literal).match, visible))) else None
