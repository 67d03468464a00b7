"""Recognises a question, and finds the words that do not carry it."""

import re
from collections.abc import Iterable

from crawlbus_indexer.analysis.languages import stop_words
from crawlbus_indexer.analysis.tokenizer import fold
from crawlbus_indexer.query.parser import And, Node, Text, is_filter, texts_in

_MIN_WORDS = 3
_SENTENCE_MARKS = " ¿¡?!.,;:…،؟"
_PROSE_SYMBOLS = frozenset({"--", "---", "->", "-->", "=>", ">>", "..", "..."})


def question_stop_words(query: str, node: Node, languages: Iterable[str]) -> set[Text] | None:
    """Returns the stop words that a question can do without, or None when the query is no question.

    A question has three words or more, among them a stop word and one that is none, and no operator but filters.
    """
    if len(words := plain_words(query, node)) < _MIN_WORDS:
        return None
    has_symbol = any(text.is_symbol and not may_be_prose(text) for text in texts_in(node))  # "what does ->> do"
    # Only the language that fits best counts, so that a German page does not take "die" out of an English question.
    by_language = [{word for word in words if _is_stop_word(word.text, language)} for language in sorted(languages)]
    found = max(by_language, key=len, default=set())
    # Among words in lower case, capitals make a name or a keyword, as in "how do I reach IT".
    names = set() if query.isupper() else {word for word in found if len(_bare(word.text)) > 1 and word.text.isupper()}
    return found - names if found and (has_symbol or len(found - names) < len(words)) else None


def plain_words(query: str, node: Node) -> list[Text]:
    """Returns a query's words, or none if it has an operator other than a filter."""
    operands = [one for one in (node.operands if isinstance(node, And) else [node]) if not is_filter(one)]
    plain = [operand for operand in operands if isinstance(operand, Text) and _is_plain(operand)]
    if len(plain) < len(operands) or "AND" in query.split():
        return []
    return [text for text in plain if not text.is_symbol]


def may_be_prose(symbol: Text) -> bool:
    """Tells whether a symbol also stands between words in prose, as in "Settings -> Network"."""
    return len(symbol.text) == 1 or symbol.text in _PROSE_SYMBOLS


def _is_plain(text: Text) -> bool:
    return not (text.is_phrase or text.field or ("*" in text.text and not text.is_symbol))


def _bare(text: str) -> str:
    return fold(text.strip(_SENTENCE_MARKS)).replace("’", "'")


def _is_stop_word(text: str, language: str) -> bool:
    """Tells whether a text is a stop word, or made of them as `est-ce` is. An option such as `-a` is none."""
    known, word = stop_words(language), _bare(text)
    return word in known or known.issuperset(re.split("[-']", word))
