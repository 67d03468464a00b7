"""Widens a query with the configured synonyms."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from crawlbus_indexer.analysis.analyzer import analyzer_for
from crawlbus_indexer.analysis.tokenizer import find_tokens
from crawlbus_indexer.query.parser import And, Node, Not, Or, Text

_MAX_WORDS = 6
_MAX_SYNONYMS = 20  # of one word


class Synonyms:
    """Adds the synonyms of words in any inflection to a query. A quoted phrase is left as it was typed."""

    def __init__(self, groups: Sequence[Sequence[str]], languages: Sequence[str]) -> None:
        self._languages = languages
        self._others: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
        for group in groups:
            for synonym in group:
                for stems in self._stems(synonym):
                    self._others[stems] += (other for other in group if other != synonym)

    def widen(self, node: Node) -> Node:
        if not self._others:
            return node
        match node:
            case Not(operand):
                return Not(self.widen(operand))
            case Or(operands):
                return Or(tuple(map(self.widen, operands)))
            case And(operands):
                return And(tuple(self._widen_runs(operands)))
            case _:
                return self._with_synonyms([node]) or node

    def _widen_runs(self, operands: Sequence[Node]) -> Iterator[Node]:
        start = 0
        while start < len(operands):
            for end in range(min(start + _MAX_WORDS, len(operands)), start + 1, -1):
                if widened := self._with_synonyms(operands[start:end]):
                    break
            else:
                end, widened = start + 1, self.widen(operands[start])
            yield widened
            start = end

    def _with_synonyms(self, run: Sequence[Node]) -> Node | None:
        texts = [node for node in run if isinstance(node, Text) and not node.is_phrase and "*" not in node.text]
        if len(texts) < len(run) or len({text.field for text in texts}) > 1:
            return None
        typed = " ".join(text.text for text in texts)
        others = dict.fromkeys(other for stems in self._stems(typed) for other in self._others.get(stems, ()))
        options = [Text(other, -1, texts[0].field, " " in other) for other in others if any(find_tokens(other))]
        return Or((And(tuple(run)), *options[:_MAX_SYNONYMS])) if options else None

    def _stems(self, text: str) -> Iterator[tuple[str, ...]]:
        for analyzer in map(analyzer_for, self._languages):
            yield tuple(stem for token, _, _ in find_tokens(text) for stem in analyzer.stems(token)[:1])
