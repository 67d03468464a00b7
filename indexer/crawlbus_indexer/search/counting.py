"""Counts the hits that a search would have under other filters, for the menus of the search page."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from crawlbus_indexer.engines.protocol import AllOf, Boost, Match, Reader
from crawlbus_indexer.search.collapse import MAX_LISTED, Collapser
from crawlbus_indexer.search.request import SearchRequest

_MAX_SEPARATE_COUNTS = 20  # each runs the whole query again


def count_choices(
    request: SearchRequest,
    unfiltered: Match,
    plan_filters: Callable[[Mapping[str, str]], Match],
    reader: Reader,
    collapser: Collapser,
) -> dict[str, dict[str, int]]:
    """Counts the hits for each value of `request.choices`, under the request's filters of the other kinds.

    A kind with many values, or with versions to fold, gets no counts if there are too many matches to go through.
    """

    def count(kind: str, values: Sequence[str]) -> dict[str, int]:
        others = {name: value for name, value in request.filters.items() if name != kind}
        match = AllOf((plan_filters(others), unfiltered))
        filters = {value: plan_filters({kind: value}) for value in values}
        if len(values) <= _MAX_SEPARATE_COUNTS and not collapser.is_active:
            return {value: reader.count(AllOf((one, match))) for value, one in filters.items()}
        if reader.count(match) > MAX_LISTED:
            return {}
        chosen = {value: filters.pop(value) for value in values if value == request.filters.get(kind)}
        counts = count_together(match, filters) | count_together(match, chosen)  # that one may overlap the others
        return {value: counts[value] for value in values}

    def count_together(match: Match, filters: Mapping[str, Match]) -> dict[str, int]:
        """Counts for filters that share no page, in one search in which a page's score is the number of its filter."""
        boosts = [Boost(AllOf((one,)), number) for number, one in enumerate(filters.values(), 1)]
        keys = defaultdict(set)
        for number, key in reader.rank(match, boosts, MAX_LISTED).best if boosts else ():
            keys[number].add(key)
        return {value: collapser.count_pages(keys[number]) for number, value in enumerate(filters, 1)}

    return {kind: count(kind, values) for kind, values in request.choices.items()}
