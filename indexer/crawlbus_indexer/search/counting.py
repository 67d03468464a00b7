"""Counts the hits that a search would have under other filters, for the menus of the search page."""

from collections.abc import Callable, Mapping

from crawlbus_indexer.engines.protocol import AllOf, Match, Reader
from crawlbus_indexer.search.collapse import Collapser
from crawlbus_indexer.search.ranking import ALL_MATCHES
from crawlbus_indexer.search.request import SearchRequest


def count_choices(
    request: SearchRequest,
    unfiltered: Match,
    plan_filters: Callable[[Mapping[str, str]], Match],
    reader: Reader,
    collapser: Collapser,
) -> dict[str, dict[str, int]]:
    """Counts the hits for each value of `request.choices`, under the request's filters of the other kinds."""

    def count(kind: str, value: str) -> int:
        match = AllOf((plan_filters({**request.filters, kind: value}), unfiltered))
        if not collapser.is_active:
            return reader.count(match)
        return collapser.count_pages({key for _, key in reader.rank(match, [], ALL_MATCHES).best})

    return {kind: {value: count(kind, value) for value in values} for kind, values in request.choices.items()}
