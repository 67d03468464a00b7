"""Parses a query into a tree. Nothing is a syntax error: an operator without an operand is a word."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple, TypeAlias

from msgspec import Struct

from crawlbus_indexer.analysis.tokenizer import find_tokens

MAX_CHARACTERS = 1000
MAX_TOKENS = 64
_MAX_DEPTH = 10
FILTERS = ("site", "lang", "type")

_QUOTES = '"“”„‟«»＂「」『』'
# A hyphen and one letter, as in `tar -x`, is a command's option and no exclusion.
_LEXEME = re.compile(
    rf"""(?P<minus>(?<![^\s(])[-−](?![A-Za-z](?![^\s)]))(?=[\w({_QUOTES}]))
       | (?P<field>[\w.-]+):(?=[^\s:)])
       | [{_QUOTES}](?P<phrase>[^{_QUOTES}]*)[{_QUOTES}]?
       | (?<!\w)[‘‚](?P<single>[^‘’]*)[’‘](?!\w)
       | (?P<bracket>[()])
       | (?P<text>[^\s(){_QUOTES}]+)""",
    re.VERBOSE,
)
_TEXT = re.compile(rf"[^\s(){_QUOTES}]+")
# An English possessive, or an elided article or pronoun of French, Italian or Catalan, as in `l'école`.
_CLITIC = re.compile(r"(?<=\w)['’]s\b|\b(?i:[dl]|qu|un|(?:a|da|de|ne|su)ll)['’](?=[^\W\d_]{3})")


class Text(Struct, frozen=True):
    """Holds a phrase, or characters with no space between them."""

    text: str
    start: int  # in the query
    field: str = ""
    is_phrase: bool = False
    is_symbol: bool = False  # it has no letter or digit, like `->>`


class Filter(Struct, frozen=True):
    kind: str
    value: str


class Not(Struct, frozen=True):
    operand: "Node"


class And(Struct, frozen=True):
    operands: tuple["Node", ...]


class Or(Struct, frozen=True):
    operands: tuple["Node", ...]


Node: TypeAlias = Text | Filter | Not | And | Or


class _Lexeme(NamedTuple):
    kind: str
    text: str
    start: int


def parse(query: str, fields: Iterable[str] = ()) -> Node | None:
    """Parses a query, or returns None when it has nothing to look for. Extra `fields` work like `title:`."""
    parser = _Parser(_scan(query[:MAX_CHARACTERS], {"title", *FILTERS, *fields}))
    return parser.sequence("")


def conjuncts(node: Node) -> Iterator[Node]:
    """Yields the operands of nested ANDs."""
    if isinstance(node, And):
        for operand in node.operands:
            yield from conjuncts(operand)
    else:
        yield node


def texts_in(node: Node, *, excluded: bool = True) -> Iterator[Text]:
    """Yields a query's texts, with or without those that it excludes."""
    if isinstance(node, Text):
        yield node
    elif isinstance(node, And | Or):
        for operand in node.operands:
            yield from texts_in(operand, excluded=excluded)
    elif isinstance(node, Not) and excluded:
        yield from texts_in(node.operand)


def is_filter(node: Node) -> bool:
    """Tells whether a node consists of filters alone."""
    return not any(texts_in(node))


def without(node: Node, texts: Collection[Text]) -> Node | None:
    """Takes texts out of a query, along with the operators that then have no operand."""
    if isinstance(node, Not):
        operand = without(node.operand, texts)
        return operand and Not(operand)
    if isinstance(node, And | Or):
        operands = tuple(filter(None, (without(operand, texts) for operand in node.operands)))
        return type(node)(operands) if operands else None
    return None if node in texts else node


def _scan(query: str, fields: Collection[str]) -> list[_Lexeme]:
    lexemes, position, depth, ignored = [], 0, 0, 0
    while match := _LEXEME.search(query, position):
        kind = match.lastgroup or ""
        text, start, position = match[kind], match.start(kind), match.end()
        if kind == "field" and text.lower() not in fields:
            match = _TEXT.match(query, start) or match
            kind, text, position = "text", match[0], match.end()
        if text == "(" and kind == "bracket":
            if depth == _MAX_DEPTH:
                ignored += 1
                continue
            depth += 1
        elif kind == "bracket":
            if ignored or not depth:
                ignored = max(ignored - 1, 0)
                continue
            depth -= 1
        lexemes.append(_Lexeme({"bracket": text, "single": "phrase"}.get(kind, kind), text, start))
    return lexemes


def _without_clitics(text: str) -> str:
    """Replaces clitics with spaces, so that the other characters keep their positions for suggestions."""
    return _CLITIC.sub(lambda clitic: " " * len(clitic[0]), text)


class _Parser:
    """Parses by recursive descent. OR binds more tightly than the implied AND, as on the web's search engines."""

    def __init__(self, lexemes: list[_Lexeme]) -> None:
        self._rest = lexemes[::-1]
        self._tokens_left = MAX_TOKENS

    def sequence(self, field: str) -> Node | None:
        operands: list[Node] = []
        while self._rest and self._rest[-1].kind != ")":
            if operands:
                self._take_operator("AND")
            if node := self._alternatives(field):
                operands.append(node)
        if self._rest:
            self._rest.pop()
        return And(tuple(operands)) if len(operands) > 1 else next(iter(operands), None)

    def _alternatives(self, field: str) -> Node | None:
        options = [self._negation(field)]
        while self._take_operator("OR"):
            options.append(self._negation(field))
        found = tuple(option for option in options if option is not None)
        return Or(found) if len(found) > 1 else next(iter(found), None)

    def _negation(self, field: str) -> Node | None:
        is_negated = False
        while self._take_operator("NOT") or self._take("minus"):
            is_negated = not is_negated
        node = self._operand(field)
        return Not(node) if node and is_negated else node

    def _operand(self, field: str) -> Node | None:
        while named := self._take("field"):
            field = named.text.lower()
        if self._take("("):
            return self.sequence(field)
        lexeme = self._take("text") or self._take("phrase")
        return self._leaf(lexeme, field) if lexeme else None

    def _leaf(self, lexeme: _Lexeme, field: str) -> Node | None:
        is_phrase = lexeme.kind == "phrase"
        text = lexeme.text if is_phrase or field in FILTERS else _without_clitics(lexeme.text)
        ends = [end for _, _, end in find_tokens(text)]
        if self._tokens_left <= 0:
            return None
        if not ends:
            # A star alone stands for anything, as in `* type:pdf`.
            if field in FILTERS or not text.strip() or (text == "*" and not is_phrase):
                return None
            self._tokens_left -= 1
            return Text(text.strip(), lexeme.start, field, is_phrase, is_symbol=True)
        if field in FILTERS:
            self._tokens_left -= 1
            return Filter(field, text.strip())
        if len(ends) > self._tokens_left:
            text = text[: ends[self._tokens_left - 1]]
        self._tokens_left -= len(ends)
        return Text(text, lexeme.start, field, is_phrase)

    def _take(self, kind: str) -> _Lexeme | None:
        return self._rest.pop() if self._rest and self._rest[-1].kind == kind else None

    def _take_operator(self, name: str) -> bool:
        """Consumes an operator, but only when an operand follows it."""
        if len(self._rest) < 2 or self._rest[-1][:2] != ("text", name) or self._rest[-2].kind == ")":
            return False
        self._rest.pop()
        return True
