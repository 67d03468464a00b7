"""Regular expressions that users give to a filter."""

import re

from crawlbus_shared.errors import SettingError


def compile_patterns(key: str, patterns: list[str]) -> list[re.Pattern[str]]:
    try:
        return [re.compile(pattern) for pattern in patterns]
    except re.error as error:
        raise SettingError(key, f"{error.pattern!r} is not a regular expression: {error}") from None
