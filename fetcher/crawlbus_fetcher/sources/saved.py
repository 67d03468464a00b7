"""Turns responses that were saved on disk into the reports that fetching them would have given."""

import asyncio
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import httpx
from msgspec import structs

from crawlbus_fetcher.crawl.responses import Redirect, body_of, explain_loop, interpret_status
from crawlbus_fetcher.downloader.response import Download
from crawlbus_fetcher.filters.dead_ends import SOURCE_COPY, SOURCE_COPY_REASON
from crawlbus_fetcher.filters.scope import exclusion_reason
from crawlbus_fetcher.frontier import site_notes
from crawlbus_fetcher.frontier.status import inspect_frontier
from crawlbus_fetcher.parsers.base import Document, Parsed, Refresh, Unreadable
from crawlbus_fetcher.parsers.pool import ParserPool
from crawlbus_fetcher.settings import FetcherSettings, Limits
from crawlbus_fetcher.sites import Sites
from crawlbus_fetcher.sources.read_ahead import ReadAhead
from crawlbus_shared.items import REPORT_TYPES, End, Failed, Gone, Page, Response
from crawlbus_shared.pipeline import Batch
from crawlbus_shared.progress import Progress
from crawlbus_shared.settings import Origins
from crawlbus_shared.workspace import Workspace

_BATCH_BYTES = 16 * 1024 * 1024
_MIN_WEIGHT = _BATCH_BYTES // 200  # so that a batch of small pages stays short


class Saved(NamedTuple):
    """Holds a response that was read from disk."""

    url: str
    version: int
    response: Response
    fetched_at: float | None = None


Found: TypeAlias = Saved | Page | Gone | Failed


@dataclass
class SavedPages:
    """Serves as the base of sources that read responses, and some ready reports, in a thread."""

    parsers: ParserPool
    limits: Limits
    progress: Progress
    settings: FetcherSettings
    origins: Origins
    sites: Sites
    workspace: Workspace

    produces = REPORT_TYPES
    _found = None

    async def _start(self, found: Generator[Found]) -> None:
        if self.sites.given is None:  # or the pages would lose the readers of the sites that the task remembers
            remembered = await asyncio.to_thread(inspect_frontier, self.workspace, self.settings, site_notes.load)
            self.sites.use(remembered or self.sites.current)
        self._found = ReadAhead(found, _BATCH_BYTES, _weight)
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
            if isinstance(report, Failed):
                report.readers = self._readers_of(report.url) or report.readers
        return Batch(reports or [End()])

    async def close(self) -> None:
        if self._found:
            self._found.close()

    @property
    def _largest_body(self) -> int:
        return max(self.limits.page_bytes, self.limits.document_bytes)

    def _readers_of(self, url: str) -> list[str]:
        return list(self.sites.for_url(url).readers)

    def _too_large(self, url: str, version: int) -> Gone:
        key = "page_bytes" if self.limits.page_bytes > self.limits.document_bytes else "document_bytes"
        detail = f"It is larger than {self._largest_body:,} bytes (limits.{key})."
        return Gone(url=url, version=version, reason="too-large", detail=detail)

    async def _report(self, found: Found) -> Page | Gone | Failed:
        if refusal := exclusion_reason(found.url, self.settings, self.origins):
            return Gone(url=found.url, version=found.version, reason="filtered", detail=refusal)
        if SOURCE_COPY.search(found.url):
            return Gone(url=found.url, version=found.version, reason="filtered", detail=SOURCE_COPY_REASON)
        if not isinstance(found, Saved):
            return found
        response = found.response
        download = Download(response.status, httpx.Headers(response.headers, encoding="utf-8"), response.body)
        content = interpret_status(found.url, download) or await self.parsers.parse(body_of(found.url, download))
        return self._report_of(content, found._asdict() | {"status": response.status})

    def _report_of(self, content: Parsed | Redirect, common: dict[str, Any]) -> Page | Gone | Failed:
        match content:
            case Document(is_sign_in=True):
                return Failed(detail="it is a sign-in page", **common)
            case Document(page=page, noindex=None):
                return structs.replace(page, **common)
            case Document(noindex=str(detail)):
                return Gone(reason="noindex", detail=detail, **common)
            case Refresh(target=target):
                return self._report_of(Redirect(target, is_permanent=True), common)
            case Redirect(target=target) if target == common["url"]:
                return Failed(detail=explain_loop(target), **common)
            case Redirect() if content.keeps_copy(self.settings.allow_removals):
                # Whether a storage holds the page is unknown here, and only Failed is sure to keep it.
                return Failed(detail=content.explain(keeps_copy=True), **common)
            case Redirect(target=target):
                return Gone(reason="redirect", detail=content.explain(keeps_copy=False), target=target, **common)
            case Unreadable(reason="failed", detail=detail):
                return Failed(detail=detail, **common)
            case Unreadable(reason=reason, detail=detail):
                return Gone(reason=reason, detail=detail, **common)
        return Gone(reason="unsupported", detail="It is a sitemap.", **common)

    def _count(self, report: Page | Gone | Failed) -> None:
        self.progress.fetched += 1
        if isinstance(report, Page):
            self.progress.pages += 1
        elif isinstance(report, Gone):
            self.progress.skipped[report.reason] += 1
        else:
            self.progress.failed += 1


def _weight(found: Found) -> int:
    return _MIN_WEIGHT + (len(found.response.body) if found.response else len(getattr(found, "text", "")))
