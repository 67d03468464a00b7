"""What a search returns."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class HitSection:
    """The part of a page that holds the match."""

    title: str
    url: str


@dataclass(frozen=True)
class Hit:
    """One page. Its texts are plain, on one line, and hold no control character."""

    url: str
    title: str
    snippet: str
    highlights: list[tuple[int, int]]  # the start and end of each matching word in the snippet
    score: float  # comparable only within one query
    section: HitSection | None


@dataclass(frozen=True)
class Results:
    query: str
    total: int  # exact
    partial: bool  # no page has all the words, so these have some
    suggestion: str | None
    hits: list[Hit]

    def to_dict(self) -> dict[str, Any]:
        """The JSON of `crawlbus search --json`."""
        hits = [
            {
                "url": hit.url,
                "title": hit.title,
                "snippet": hit.snippet,
                "score": hit.score,
                "section": hit.section and {"title": hit.section.title, "url": hit.section.url},
            }
            for hit in self.hits
        ]
        summary = {"query": self.query, "total": self.total, "partial": self.partial, "suggestion": self.suggestion}
        return summary | {"hits": hits}
