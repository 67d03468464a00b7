"""Recognises pasted text, such as `-Wall` or `NOT NULL`, that the query language reads as an exclusion."""

import re

from msgspec.structs import replace

from crawlbus_indexer.query.parser import And, Node, Not, Text, conjuncts, is_filter

DEFINE_OPTION = re.compile(r"-D(?P<name>[A-Z_][A-Z0-9_]{2,})(?:[:=]|\Z)")  # of a compiler, or of CMake
_NEGATION_AT_END = re.compile(r"(?:[-−]|NOT\s+)\Z")


def only_excludes(node: Node) -> bool:
    """Tells whether a query consists of exclusions alone."""
    return all(isinstance(operand, Not) for operand in conjuncts(node))


def is_pasted_text(node: Node) -> bool:
    """Tells whether a query, apart from its filters, only excludes, and an excluded word has a capital."""
    operands = [operand for operand in conjuncts(node) if not is_filter(operand)]
    excluded = [operand.operand for operand in operands if isinstance(operand, Not)]
    words = [word.text for word in excluded if isinstance(word, Text) and not word.is_phrase and not word.field]
    return len(excluded) == len(operands) and any(word != word.lower() for word in words)


def quote_exclusions(query: str, node: Node) -> str | None:
    """Puts each excluded word and its operator in quotes. Returns None when the query excludes no word."""
    quoted = query
    for operand in reversed(list(conjuncts(node))):
        word = operand.operand if isinstance(operand, Not) else None
        if isinstance(word, Text) and (operator := _NEGATION_AT_END.search(query, 0, word.start)):
            start, end = operator.start(), word.start + len(word.text)
            quoted = f'{quoted[:start]}"{quoted[start:end]}"{quoted[end:]}'
    return None if quoted == query else quoted


def unquote_defines(node: Node) -> Node:
    """Takes options such as `-DWITH_FOO` out of the quotes that pasted text got, since they have two spellings."""
    return And(
        tuple(
            replace(one, is_phrase=False) if isinstance(one, Text) and DEFINE_OPTION.match(one.text) else one
            for one in conjuncts(node)
        )
    )
