"""Narrows an engine to the pages that an asker may read."""

from collections.abc import Sequence

from crawlbus_indexer.analysis.fields import RESTRICTED_TERM, group_term
from crawlbus_indexer.engines.protocol import AllOf, Boost, Keys, Match, Ranking, Reader, Terms


class RestrictedReader:
    """Answers as an index of only the asker's pages would. Every count passes through it, so no statistic leaks."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._excluded: tuple[Match, ...] = ()
        self.refresh, self.verify, self.close = reader.refresh, reader.verify, reader.close

    def restrict(self, groups: frozenset[str] | None, hidden: frozenset[int]) -> None:
        """Leaves out the hidden pages, and those whose readers are none of the groups, until the next call."""
        self._excluded = (Keys(hidden),) if hidden else ()
        if groups is not None:
            own = (Terms(tuple(map(group_term, sorted(groups)))),) if groups else ()
            self._excluded += (AllOf((Terms((RESTRICTED_TERM,)),), own),)

    def count(self, match: Match) -> int:
        return self._reader.count(self._narrow(match))

    def rank(self, match: Match, boosts: Sequence[Boost], limit: int) -> Ranking:
        return self._reader.rank(self._narrow(match), boosts, limit)

    def _narrow(self, match: Match) -> Match:
        return AllOf((match,), self._excluded) if self._excluded else match
