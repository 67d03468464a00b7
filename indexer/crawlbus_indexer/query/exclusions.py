"""Exclusions that may have been meant as text, as in `NOT NULL` and `gcc -Wall`."""

import re

from crawlbus_indexer.query.syntax import Node, Not, Text, conjuncts

_OPERATOR = re.compile(r"(?:[-−]|NOT\s+)\Z")


def only_excludes(node: Node) -> bool:
    return all(isinstance(operand, Not) for operand in conjuncts(node))


def quote_exclusions(query: str, node: Node) -> str | None:
    """The query with each excluded word and its operator in quotes. None when it excludes no word."""
    quoted = query
    for operand in reversed(list(conjuncts(node))):
        word = operand.operand if isinstance(operand, Not) else None
        if isinstance(word, Text) and (operator := _OPERATOR.search(query, 0, word.start)):
            start, end = operator.start(), word.start + len(word.text)
            quoted = f'{quoted[:start]}"{quoted[start:end]}"{quoted[end:]}'
    return None if quoted == query else quoted
