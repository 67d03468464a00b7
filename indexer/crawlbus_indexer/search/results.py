"""Defines what a search returns."""

import time
from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass(frozen=True)
class HitSection:
    """Names the part of a page that holds the match."""

    title: str
    url: str


@dataclass(frozen=True)
class SectionMatch:
    """Describes a further part of a page that matches."""

    title: str
    url: str
    snippet: str
    highlights: list[tuple[int, int]]


@dataclass(frozen=True)
class HitVersion:
    """Names another version of a page."""

    version: str
    url: str


@dataclass(frozen=True)
class HitSite:
    """Names the site that a page belongs to."""

    name: str  # as `site:` takes it: that of its [sites] table, or else its host
    title: str


@dataclass(frozen=True)
class Hit:
    """Describes one page that matched. Its texts are plain, on one line, and hold no control character."""

    url: str
    title: str
    snippet: str
    highlights: list[tuple[int, int]]  # the start and end of each matching word in the snippet
    score: float  # comparable only within one query
    section: HitSection | None
    versions: list[HitVersion] = field(default_factory=list)  # the others, newest first
    modified: int | None = None  # Unix time of the page's last change
    site: HitSite | None = None
    short_title: str = ""  # without the site's name, if all of the site's titles repeat it
    passage: str = ""  # a longer text around the snippet, with its lines, if the request asks for it
    more_sections: list[SectionMatch] | None = None  # if the request asks for them
    title_words: list[str] = field(default_factory=list, repr=False)  # those that match, for marking

    @property
    def modified_day(self) -> str:
        """Returns the day of the last change in UTC, such as "2020-03-03", or ""."""
        return "" if self.modified is None else time.strftime("%Y-%m-%d", time.gmtime(self.modified))


@dataclass(frozen=True)
class Results:
    """Holds the hits of one search, and the number of all matches."""

    query: str
    total: int  # exact
    partial: bool  # no page has all the words, a question's stop words aside, so these have some
    suggestion: str | None
    hits: list[Hit]
    question: bool = False  # the query was read as one, so hits may lack some of its words
    counts: dict[str, dict[str, int]] = field(default_factory=dict)  # of hits, for each of the request's choices

    def to_dict(self) -> dict[str, Any]:
        """Returns the results in the form that `crawlbus search --json` prints."""
        hits = [
            {
                "url": hit.url,
                "title": hit.title,
                "snippet": hit.snippet,
                "score": hit.score,
                "section": hit.section and {"title": hit.section.title, "url": hit.section.url},
                "versions": [{"version": other.version, "url": other.url} for other in hit.versions],
                "modified": hit.modified,
                "site": hit.site and {"name": hit.site.name, "title": hit.site.title},
                "short_title": hit.short_title or hit.title,
                "highlights": [list(span) for span in hit.highlights],
            }
            | ({} if hit.more_sections is None else {"more_sections": list(map(asdict, hit.more_sections))})
            for hit in self.hits
        ]
        summary = {"query": self.query, "total": self.total, "partial": self.partial, "suggestion": self.suggestion}
        return summary | {"question": self.question, "hits": hits}
