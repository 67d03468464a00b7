"""Turns a parsed query into what an engine matches, and into the keywords that ranking and snippets look for."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from crawlbus_indexer.analysis.analyzer import analyzer_for
from crawlbus_indexer.analysis.fields import (
    FOLDER_MARK,
    HOST_ALONE,
    NO_LANGUAGE,
    ZONE_MARKS,
    field_mark,
    filter_term,
    host_terms,
    site_term,
)
from crawlbus_indexer.analysis.punctuation import SYMBOL_MARK, find_symbols, join_compound
from crawlbus_indexer.analysis.tokenizer import find_tokens, fold, is_unspaced, smallest_parts, words_in
from crawlbus_indexer.engines.protocol import AllOf, AnyOf, Match, Phrase, Terms, TextField, Words
from crawlbus_indexer.query.parser import And, Filter, Node, Not, Or, Text, conjuncts, texts_in, without
from crawlbus_indexer.query.pasted import DEFINE_OPTION
from crawlbus_indexer.query.unfinished import Unfinished

MAX_EXPANSIONS = 2000  # words, shared by the prefixes of a query
_PART_SHARE, _OPTIONAL_SHARE = 0.3, 0.02
_OUTER_PUNCTUATION = " -_.,;:!?'`"
_NAMED_VERSION = re.compile(r"([A-Za-z]+)(\d+(?:\.\d+)+)")


class Keyword(Struct, frozen=True):
    """Holds one word that the query looks for, with its terms."""

    word: str  # folded
    terms: tuple[str, ...]  # in every language of the index
    mark: str = ""  # of the zone that it must be in
    typed: str = ""
    start: int = -1  # in the query; -1 for a synonym, a part or a prefix
    is_part: bool = False
    is_prefix: bool = False
    is_optional: bool = False  # it only helps to order the pages that the other keywords find

    @property
    def share(self) -> float:
        return _OPTIONAL_SHARE if self.is_optional else _PART_SHARE if self.is_part else 1.0

    @property
    def match(self) -> Terms:
        """Matches the pages that have the word in its zone or, if it has none, in their text or file name."""
        return self.within(self.mark) if self.mark else Terms(self.terms + self.within(ZONE_MARKS["url"]).terms)

    def within(self, mark: str) -> Terms:
        return Terms(tuple(mark + term for term in self.terms))


class Plan(Struct):
    match: Match
    keywords: list[Keyword]
    constraints: list[Match]  # the filters and exclusions, which partial matches obey too

    @property
    def required_keywords(self) -> list[Keyword]:
        return [keyword for keyword in self.keywords if not keyword.is_optional]

    def partial_match(self) -> Match:
        """Returns a match for the pages that have any of the keywords and obey the constraints."""
        options = tuple(keyword.match for keyword in self.required_keywords)
        return AllOf((AnyOf(options), *self.constraints))


class Planner:
    """Plans one query.

    `expand` returns up to so many of the index's words with a prefix. `longer_names` maps a name to the words that
    contain it and may stand in for it. `named_sites` holds the terms of the `[sites]` tables, and
    `written_in` the languages of the pages.
    """

    def __init__(
        self,
        languages: Sequence[str],
        expand: Callable[[str, int], list[str]],
        longer_names: Mapping[str, list[str]],
        named_sites: Collection[str] = (),
        written_in: Collection[str] = (),
        unfinished: Unfinished | None = None,
    ) -> None:
        self._written_in, self._unfinished = written_in, unfinished
        self._longer_names, self._named_sites = longer_names, named_sites
        self._analyzers = [analyzer_for(language) for language in languages]
        self._expand = expand
        self._expansions = MAX_EXPANSIONS
        self._keywords: list[Keyword] = []
        self._is_excluding = False

    def plan(self, node: Node, optional: Collection[Text] = ()) -> Plan:
        """Plans a query. Its `optional` texts count for the order of the matches, but need not match."""
        self._expansions = MAX_EXPANSIONS // max(sum(text.text.endswith("*") for text in texts_in(node)), 1)
        for text in texts_in(node, excluded=False):
            if text in optional:
                self._text(text)
        self._keywords = [replace(keyword, is_optional=True) for keyword in self._keywords if not keyword.is_part]
        operands = list(conjuncts(without(node, optional) or node))
        matches = [self._match(operand) for operand in operands]
        constraints = [match for operand, match in zip(operands, matches, strict=True) if _is_constraint(operand)]
        keywords: dict[tuple[str, str], Keyword] = {}
        for keyword in self._keywords:
            known = keywords.get((keyword.word, keyword.mark))
            if known is None or known.share < keyword.share:
                keywords[keyword.word, keyword.mark] = keyword
        return Plan(_with_folders(_all_of(matches), keywords.values()), list(keywords.values()), constraints)

    def _match(self, node: Node) -> Match:
        match node:
            case Filter("site", value) if site_term(value) in self._named_sites:
                return Terms((site_term(value),))
            case Filter("site", value) if value.startswith(HOST_ALONE):
                return AllOf((Terms(host_terms(value[1:])),), (Terms(tuple(sorted(self._named_sites))),))
            case Filter("lang", value) if value == NO_LANGUAGE:
                known = (filter_term("lang", code) for code in self._written_in if code != NO_LANGUAGE)
                return AllOf((), (Terms(tuple(known)),))
            case Filter(kind, value):
                return Terms((filter_term(kind, value),))
            case And(operands):
                return _all_of([self._match(operand) for operand in operands])
            case Or(operands):
                return AnyOf(tuple(self._match(operand) for operand in operands))
            case Not(operand):
                count, was_excluding = len(self._keywords), self._is_excluding
                self._is_excluding = True
                excluded = self._match(operand)
                self._is_excluding = was_excluding
                del self._keywords[count:]
                return AllOf((), (excluded,))
            case Text():
                return self._text(node)

    def _text(self, node: Text) -> Match:
        if node.is_symbol:
            return self._symbol(node)
        if not node.is_phrase and (option := DEFINE_OPTION.match(node.text)):
            return self._macro(node, option["name"])
        match = self._words(node)
        bare = node.text.strip(_OUTER_PUNCTUATION)
        if node.is_phrase or not (joined := join_compound(bare)):
            return match
        self._keywords.append(Keyword(fold(joined), self._terms(joined), _mark(node), is_part=True))
        return AnyOf((match, self._find(self._keywords[-1])))

    def _symbol(self, node: Text) -> Match:
        symbols = [symbol for symbol, _, _ in find_symbols(node.text)] or [node.text]
        terms = tuple(SYMBOL_MARK + symbol for symbol in symbols)
        self._keywords.append(Keyword(symbols[-1], terms, _mark(node), symbols[-1], node.start))
        return self._find(self._keywords[-1])

    def _macro(self, node: Text, name: str) -> Match:
        """Matches a build option such as `-DWITH_FOO`, which its manual may list as `WITH_FOO`."""
        terms = self._terms(name) + self._terms(f"D{name}")
        self._keywords.append(Keyword(fold(name), terms, typed=name, start=node.start + len("-D")))
        return self._keywords[-1].match

    def _find(self, keyword: Keyword) -> Match:
        """Matches a keyword. An exclusion goes by what a page says, and not by its file name."""
        return keyword.within(keyword.mark) if self._is_excluding else keyword.match

    def _words(self, node: Text) -> Match:
        tokens = list(find_tokens(node.text))
        if node.is_phrase:
            return self._phrase(node, tokens)
        matches = []
        if node.text[tokens[-1][2] :].startswith("*") and not is_unspaced(tokens[-1][0]):
            matches.append(self._prefix(node, tokens.pop()[0]))
        for run in _runs(node.text, tokens):
            if len(run) == 1:
                matches.append(self._token(node, *run[0][:2]))
            elif node.text[run[0][2] : run[1][1]] in (".", "::") and not node.field:
                matches.append(self._dotted_name(node, run))
            else:
                matches.append(self._phrase(node, run))
        return _all_of(matches)

    def _token(self, node: Text, token: str, start: int) -> Match:
        """Matches one token. A name such as `max_retry` also matches its parts in a row, as in `max_retry_count`."""
        whole = self._add_keyword(node, token, start)
        match = self._find(whole)
        if version := _NAMED_VERSION.fullmatch(token):
            return AnyOf((match, self._version(node, *version.groups())))
        parts = smallest_parts(token)
        if parts == [whole.word] or not parts:
            return match
        self._keywords += (Keyword(part, self._typed_terms(node, part), whole.mark, is_part=True) for part in parts)
        if longer := self._longer_names.get(whole.word):
            each_part = (Keyword(part, self._terms(part)).within(whole.mark) for part in parts)
            match = AnyOf((match, AllOf((Words("text", tuple(longer)), *each_part))))
        spellings = {tuple(parts), tuple(words_in(token))} - {(whole.word,)}
        return AnyOf((match, *(self._consecutive(node, words) for words in sorted(spellings) if len(words) > 1)))

    def _version(self, node: Text, name: str, number: str) -> Match:
        """Matches a version's other spellings: `3.11` for `v3.11`, and `Python 3.11` for `python3.11`."""
        words = [number] if name in ("v", "V") else [name, number]
        parts = [Keyword(fold(word), self._terms(word), mark=_mark(node), is_part=True) for word in words]
        self._keywords += parts
        return _all_of([part.within(part.mark) for part in parts])

    def _dotted_name(self, node: Text, tokens: list[tuple[str, int, int]]) -> Match:
        """Matches a name such as `List.add`, whose page may have `List` only in its title or a heading."""
        apart = [self._token(node, token, start) for token, start, _ in tokens]
        marks = (ZONE_MARKS["title"], ZONE_MARKS["headings"])
        owner = Terms(tuple(mark + term for mark in marks for term in self._terms(tokens[-2][0])))
        words = [word for token, _, _ in tokens for word in words_in(token)]
        return AnyOf((AllOf((owner, *apart)), self._consecutive(node, words)))

    def _phrase(self, node: Text, tokens: list[tuple[str, int, int]]) -> Match:
        for token, start, _ in tokens:
            self._add_keyword(node, token, start)
        return self._consecutive(node, [word for token, _, _ in tokens for word in words_in(token)])

    def _consecutive(self, node: Text, words: Sequence[str]) -> Match:
        field: TextField = "title" if node.field == "title" else "text"
        match = _in_a_row(field, words)
        if words and (endings := self._completions(node, words[-1])):
            match = AnyOf(tuple(_in_a_row(field, [*words[:-1], ending]) for ending in endings))
            match = AllOf((_in_a_row(field, words[:-1]), match)) if len(words) > 1 else match
        if node.field in ("", "title"):
            return match
        # An extra field keeps no order of its own, but its words are in the text too.
        return AllOf((match, *(Keyword("", self._typed_terms(node, word)).within(_mark(node)) for word in words)))

    def _prefix(self, node: Text, token: str) -> Match:
        *before, prefix = words_in(token) or [token]
        words = self._expand(prefix, self._expansions)
        terms = tuple(sorted({term for word in words for term in self._terms(word)}))
        keyword = Keyword(prefix, terms, mark=_mark(node), is_prefix=True)
        self._keywords.append(keyword)
        match: Match = keyword.within(keyword.mark)
        if node.field in ("", "title"):
            match = Words("title" if node.field else "text", tuple(words))
        if before:
            self._keywords += (Keyword(word, self._terms(word), mark=keyword.mark) for word in before)
            match = AllOf((self._consecutive(node, before), match))
        return match

    def _add_keyword(self, node: Text, token: str, start: int) -> Keyword:
        position = node.start + start if node.start >= 0 else -1
        self._keywords.append(Keyword(fold(token), self._typed_terms(node, token), _mark(node), token, position))
        return self._keywords[-1]

    def _completions(self, node: Text, word: str) -> tuple[str, ...]:
        """Returns a word and what it may become if it is the unfinished one, and otherwise nothing."""
        last = self._unfinished
        return tuple(dict.fromkeys((word, *last.completions))) if last and last[:2] == (node, word) else ()

    def _typed_terms(self, node: Text, token: str) -> tuple[str, ...]:
        """Returns the terms of a token, and of what it may become."""
        *before, last = words_in(token) or [token]
        names = ("_".join([*before, ending]) for ending in self._completions(node, last))
        return tuple(dict.fromkeys(term for name in (token, *names) for term in self._terms(name)))

    def _terms(self, token: str) -> tuple[str, ...]:
        return tuple(term for analyzer in self._analyzers for term in analyzer.stems(token))


def _in_a_row(field: TextField, words: Sequence[str]) -> Match:
    return Phrase(field, tuple(words)) if len(words) > 1 else Words(field, tuple(words))


def _runs(text: str, tokens: list[tuple[str, int, int]]) -> Iterator[list[tuple[str, int, int]]]:
    """Groups the tokens that must stay in a row: unspaced script, dotted names, and codes such as `ABC-123`."""
    run: list[tuple[str, int, int]] = []
    for token in tokens:
        if run:
            last, gap = run[-1][0], text[run[-1][2] : token[1]]
            if is_unspaced(last) or is_unspaced(token[0]):
                is_joined = not gap and is_unspaced(last) and is_unspaced(token[0])
            else:
                is_joined = gap in (".", "::", "'", "’", "@") or (
                    gap in ("-", ":", "/") and (last[-1].isdigit() or token[0][0].isdigit())
                )
            if not is_joined:
                yield run
                run = []
        run.append(token)
    if run:
        yield run


def _with_folders(match: Match, keywords: Collection[Keyword]) -> Match:
    """Lets a folder supply a word, so that `/billing/refunds`, about refunds, matches `billing refunds`."""
    if not isinstance(match, AllOf):
        return match
    plain: dict[Match, Keyword] = {keyword.match: keyword for keyword in keywords if not keyword.mark}
    wanted = [one for one in match.required if not (isinstance(one, Terms) and one not in plain)]
    if len(wanted) < 2:
        return match
    required = [
        Terms(plain[one].match.terms + plain[one].within(FOLDER_MARK).terms) if one in plain else one
        for one in match.required
    ]
    if all(one in plain for one in wanted):
        required.append(AnyOf(tuple(wanted)))
    return AllOf(tuple(required), match.excluded)


def _mark(node: Text) -> str:
    return "" if not node.field else ZONE_MARKS["title"] if node.field == "title" else field_mark(node.field)


def _all_of(matches: list[Match]) -> Match:
    required: list[Match] = []
    excluded: list[Match] = []
    for match in matches:
        required += match.required if isinstance(match, AllOf) else [match]
        excluded += match.excluded if isinstance(match, AllOf) else []
    return required[0] if len(required) == 1 and not excluded else AllOf(tuple(required), tuple(excluded))


def _is_constraint(node: Node) -> bool:
    return isinstance(node, Filter | Not) or (isinstance(node, And | Or) and all(map(_is_constraint, node.operands)))
