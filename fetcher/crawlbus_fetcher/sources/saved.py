"""Turns responses that were saved on disk into the reports that fetching them would have given."""

import asyncio
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from msgspec import structs

from crawlbus_fetcher.filters.scope import exclusion_reason
from crawlbus_fetcher.parsers.base import Body, Document, Parsed, Refresh, Unreadable
from crawlbus_fetcher.parsers.pool import ParserPool
from crawlbus_fetcher.settings import FetcherSettings, Limits
from crawlbus_fetcher.sources.read_ahead import ReadAhead
from crawlbus_shared.items import REPORT_TYPES, End, Failed, Gone, Page, Response
from crawlbus_shared.pipeline import Batch
from crawlbus_shared.progress import Progress
from crawlbus_shared.responses import header, headers
from crawlbus_shared.settings import Origins
from crawlbus_shared.urls import normalize

_BATCH_BYTES = 16 * 1024 * 1024
_LEAST_WEIGHT = _BATCH_BYTES // 200  # so that a batch of small pages stays short


class Saved(NamedTuple):
    url: str
    version: int
    response: Response
    fetched_at: float | None = None


Found: TypeAlias = Saved | Page | Gone | Failed


@dataclass
class SavedPages:
    """The base of sources that find responses, and some ready reports, in a thread."""

    parsers: ParserPool
    limits: Limits
    progress: Progress
    settings: FetcherSettings
    origins: Origins

    produces = REPORT_TYPES
    _found = None

    def _start(self, found: Generator[Found]) -> None:
        self._found = ReadAhead(found, _BATCH_BYTES, _weigh)
        self._taken: list[Found] = []
        self._has_ended = False

    async def read(self) -> Batch | None:
        assert self._found, "read() before open()"
        if self._has_ended:
            return None
        self._taken = self._taken or await self._found.take()  # kept, in case this call is cancelled
        reports = await asyncio.gather(*map(self._report, self._taken))
        self._taken, self._has_ended = [], not reports
        for report in reports:
            self._count(report)
        return Batch(reports or [End()])

    async def close(self) -> None:
        if self._found:
            self._found.close()

    @property
    def _largest_body(self) -> int:
        return max(self.limits.page_bytes, self.limits.document_bytes)

    def _too_large(self, url: str, version: int) -> Gone:
        key = "page_bytes" if self.limits.page_bytes > self.limits.document_bytes else "document_bytes"
        detail = f"It is larger than {self._largest_body:,} bytes (limits.{key})."
        return Gone(url=url, version=version, reason="too-large", detail=detail)

    async def _report(self, found: Found) -> Page | Gone | Failed:
        if refusal := exclusion_reason(found.url, self.settings, self.origins):
            return Gone(url=found.url, version=found.version, reason="filtered", detail=refusal)
        if not isinstance(found, Saved):
            return found
        outcome = found._asdict() | {"status": found.response.status}
        if found.response.status in (200, 201, 202, 203):
            return _report_of_parsed(await self.parsers.parse(_body_of(found)), outcome)
        return _report_of_status(found, outcome)

    def _count(self, report: Page | Gone | Failed) -> None:
        self.progress.fetched += 1
        if isinstance(report, Page):
            self.progress.pages += 1
        elif isinstance(report, Gone):
            self.progress.skipped[report.reason] += 1
        else:
            self.progress.failed += 1


def _weigh(found: Found) -> int:
    return _LEAST_WEIGHT + (len(found.response.body) if found.response else len(getattr(found, "text", "")))


def _body_of(saved: Saved) -> Body:
    response = saved.response
    return Body(
        saved.url,
        response.body,
        content_type=header(response, "content-type"),
        robots_tags=headers(response, "x-robots-tag"),
        language=header(response, "content-language"),
        refresh=header(response, "refresh"),
        link=", ".join(headers(response, "link")) or None,
    )


def _report_of_parsed(parsed: Parsed, outcome: dict[str, Any]) -> Page | Gone | Failed:
    match parsed:
        case Document(page=page, noindex=None):
            return structs.replace(page, **outcome)
        case Document(noindex=str(sentence)):
            return Gone(reason="noindex", detail=sentence, **outcome)
        case Refresh(target=target):
            return _redirect(target, outcome)
        case Unreadable(reason="failed", detail=detail):
            return Failed(detail=detail, **outcome)
        case Unreadable(reason=reason, detail=detail):
            return Gone(reason=reason, detail=detail, **outcome)
    return Gone(reason="unsupported", detail="It is a sitemap.", **outcome)


def _report_of_status(saved: Saved, outcome: dict[str, Any]) -> Gone | Failed:
    status, location = saved.response.status, header(saved.response, "location")
    target = normalize(location, saved.url) if location and 300 <= status < 400 else None
    if target and target != saved.url:
        return _redirect(target, outcome)
    if status in (404, 410):
        return Gone(reason="not-found", detail=f"The server answered {status}.", **outcome)
    return Failed(detail=f"The server answered {status}.", **outcome)


def _redirect(target: str, outcome: dict[str, Any]) -> Gone:
    return Gone(reason="redirect", detail=f"It redirects to {target}", target=target, **outcome)
