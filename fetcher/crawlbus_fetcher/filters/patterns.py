"""Holds the regular expressions that filters share, and compiles those that users give."""

import re

from crawlbus_shared.errors import ListEntryError

# In a query that starts with &: a parameter that names one piece of content.
IDENTIFIER = re.compile(r"&(?:\w*id|p|t|title|event|item|article)=", re.I)


def compile_patterns(key: str, patterns: list[str]) -> list[re.Pattern[str]]:
    try:
        return [re.compile(pattern) for pattern in patterns]
    except re.error as error:
        raise ListEntryError(key, f"{error.pattern!r} is not a regular expression: {error}", error.pattern) from None
