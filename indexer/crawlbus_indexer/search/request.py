"""Describes one search."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from crawlbus_indexer.catalog.readers import Groups
from crawlbus_indexer.query.parser import FILTERS

MAX_LIMIT = 10_000
MAX_QUERY_LENGTH, MAX_URL_LENGTH = 500, 8192  # what a server accepts
MATCH_MODES = ("auto", "all")


class SearchRequest(Struct, frozen=True):
    """Holds the text that a person typed, the filters that apply to all of it, and the range of hits to return."""

    query: str
    limit: int = 10
    offset: int = 0
    filters: Mapping[str, str] = {}  # a value for `site`, `lang` or `type`; never parsed as query syntax
    match: str = "auto"  # with "all", every word must match, even in a question
    all_versions: bool = False  # each version of a page is a hit of its own
    passages: bool = False  # each hit also gets a passage that is long enough to answer from
    groups: Groups = None  # only the pages that these may read
    typing: bool = False  # the last word may be unfinished
    may_complete: bool = False  # it is taken as unfinished only if no page has the words as they are
    sections: bool = False  # each hit also lists its other sections that match
    choices: Mapping[str, Sequence[str]] = {}  # values to count the hits for; only the chosen may overlap another

    def __post_init__(self) -> None:
        if not 0 <= self.limit <= MAX_LIMIT or self.offset < 0:
            raise ValueError(f"limit must be from 0 to {MAX_LIMIT:,}, and offset at least 0")
        if self.match not in MATCH_MODES:
            raise ValueError(f"match must be {' or '.join(MATCH_MODES)}")
        if unknown := self.filters.keys() - FILTERS:
            raise ValueError(f"unknown filter {min(unknown)!r}; there are {', '.join(FILTERS)}")
