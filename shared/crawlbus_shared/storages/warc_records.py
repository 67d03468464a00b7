"""Converts reports to WARC records."""

import io
import re
from contextlib import suppress
from datetime import UTC, datetime
from http.client import responses as reason_phrases
from string import punctuation
from typing import Any
from urllib.parse import quote

from msgspec import structs

from crawlbus_shared import __version__
from crawlbus_shared.errors import NewerFormatError
from crawlbus_shared.items import Failed, Gone, Page, Response
from crawlbus_shared.responses import header, response_to_keep
from crawlbus_shared.serialization import encode_report

FORMAT = 1
VERSION_FIELD = "Crawlbus-Version"
REPORT_TYPE = "application/vnd.crawlbus.report+json"

_HEADER_NAME = re.compile(r"[!#-'*+.0-9A-Z^-z|~-]+")
_TRANSFER_HEADERS = ("content-encoding", "transfer-encoding", "content-length")


def check_format(info: bytes, file: object) -> None:
    """Raises NewerFormatError if a later release wrote this warcinfo record. Other programs' records pass."""
    if (found := re.search(rb"\ncrawlbus-format: (\d+)\r", info)) and int(found[1]) > FORMAT:
        raise NewerFormatError.about(file, int(found[1]), FORMAT)


class RecordBuffer:
    """Collects records in memory, so that a batch reaches the file in one write."""

    def __init__(self, compress: bool) -> None:
        from warcio.warcwriter import WARCWriter

        self.buffer = io.BytesIO()
        self._writer = WARCWriter(self.buffer, gzip=compress, warc_version="1.1")

    def add_info(self, identity: str) -> None:
        fields = {
            "software": f"crawlbus/{__version__}",
            "format": "WARC File Format 1.1",
            "crawlbus-format": FORMAT,
            "crawlbus-identity": identity,
        }
        self._writer.write_record(self._writer.create_warcinfo_record(None, fields))

    def add(self, report: Page | Gone | Failed) -> None:
        response = response_to_keep(report)
        if response is None:
            content = encode_report(structs.replace(report, response=None))
            self._add(report, "metadata", content, warc_content_type=REPORT_TYPE)
        elif report.url.startswith(("http:", "https:")):
            self._add(report, "response", response.body, http_headers=_http_headers(response))
        else:
            content_type = _ascii(header(response, "content-type") or "application/octet-stream")
            self._add(report, "resource", response.body, warc_content_type=content_type)

    def _add(self, report: Page | Gone | Failed, kind: str, content: bytes, **options: Any) -> None:
        fields = {VERSION_FIELD: str(report.version)}
        with suppress(OverflowError, OSError, ValueError):  # without a usable time, warcio takes the present
            if report.fetched_at:
                fields["WARC-Date"] = f"{datetime.fromtimestamp(report.fetched_at, UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
        url = _ascii(report.url).replace(" ", "%20")
        record = self._writer.create_warc_record(
            url, kind, io.BytesIO(content), len(content), warc_headers_dict=fields, **options
        )
        self._writer.write_record(record)


def _http_headers(response: Response) -> Any:
    """Returns the headers to archive, without those of encodings, since the body is already decoded."""
    from warcio.statusandheaders import StatusAndHeaders

    kept = [
        (name, _ascii(value))
        for name, value in response.headers
        if _HEADER_NAME.fullmatch(name) and name.lower() not in _TRANSFER_HEADERS
    ]
    status = f"{response.status} {reason_phrases.get(response.status, 'Unknown')}"
    return StatusAndHeaders(status, [*kept, ("Content-Length", str(len(response.body)))], protocol="HTTP/1.1")


def _ascii(value: str) -> str:
    return quote(value, safe=punctuation + " ", errors="replace")
