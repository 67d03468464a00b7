"""Finds the word that a person is still typing."""

from typing import NamedTuple

from crawlbus_indexer.analysis.tokenizer import find_tokens, is_unspaced, words_in
from crawlbus_indexer.query.parser import Node, Text, texts_in


class Unfinished(NamedTuple):
    """Holds a query's last word, and the words of the index that it may become."""

    text: Text  # that it ends
    word: str  # folded
    completions: tuple[str, ...] = ()


def find_unfinished(query: str, node: Node) -> Unfinished | None:
    """Returns the word that ends a query, unless it is excluded, a filter's value or of an unspaced script."""
    for text in texts_in(node, excluded=False):
        if text.start + len(text.text) == len(query) and not text.is_symbol:
            *_, (token, _, end) = find_tokens(text.text)
            if end == len(text.text) and not is_unspaced(token) and (words := words_in(token)):
                return Unfinished(text, words[-1])
    return None
