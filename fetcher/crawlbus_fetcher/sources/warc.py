"""The `warc` source: pages from web archives."""

import asyncio
import io
import logging
import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import httpx

from crawlbus_fetcher.downloader.compression import BodyDecoder
from crawlbus_fetcher.downloader.response import Download, DownloadError
from crawlbus_fetcher.sources.saved import Found, Saved, SavedPages
from crawlbus_fetcher.sources.warc_file import BrokenWarcError, Record, check_signature, read_records
from crawlbus_shared.errors import BadMessageError, ConfigError, CrawlbusError
from crawlbus_shared.extras import require_extra
from crawlbus_shared.items import End, Failed, Response, next_version
from crawlbus_shared.serialization import MAX_VERSION, decode_report
from crawlbus_shared.settings import setting
from crawlbus_shared.storages.warc_records import REPORT_TYPE, VERSION_FIELD, check_format
from crawlbus_shared.urls import normalize, path_of

log = logging.getLogger(__name__)


@dataclass
class WarcSource(SavedPages):
    """Reads the responses in WARC files as if they had been fetched. Needs the `warc` extra."""

    path: Annotated[Path, setting("A WARC file, plain or gzipped, or a folder of them.")]

    def __post_init__(self) -> None:
        require_extra("warc", "warcio")

    async def open(self) -> None:
        self._start(self._find(await asyncio.to_thread(self._list_files)))

    def _list_files(self) -> list[Path]:
        files = [self.path]
        if self.path.is_dir():
            files = sorted(file for file in self.path.rglob("[!.]*") if file.name.endswith((".warc", ".warc.gz")))
        if not files:
            raise ConfigError(f"{self.path} holds no .warc or .warc.gz file. Check the path.")
        for file in files:
            check_signature(file)
        return files

    def _find(self, files: list[Path]) -> Generator[Found]:
        for file in files:
            try:
                yield from self._find_in(file)
            except OSError as error:
                raise CrawlbusError(f"Cannot read {file}: {error.strerror}. Fix that and run again.") from None

    def _find_in(self, file: Path) -> Iterator[Found]:
        number = 0
        try:
            # Twice the limit leaves room for the headers and the framing of chunks.
            for number, record in enumerate(read_records(file, 2 * self._largest_body + 65536), 1):
                try:
                    if found := self._convert_record(record, file):
                        yield found
                except BadMessageError as error:
                    self._skip(f"{file}: record {number} is skipped: {error}")
        except BrokenWarcError as error:
            if error.is_at_end:
                self._skip(f"{file} breaks off after record {number}; the records up to there were read.")
            else:
                self.progress.failures.append(
                    f"{file} is damaged after record {number}, and the rest was not read. Get an undamaged copy of it."
                )

    def _skip(self, message: str) -> None:
        self.progress.set_aside += 1
        log.warning("%s", message)

    def _convert_record(self, record: Record, file: Path) -> Found | None:
        kind = record.field("WARC-Type")
        if kind == "warcinfo":
            check_format(record.payload or b"", file)
        elif kind == "metadata" and record.field("Content-Type") == REPORT_TYPE:
            report = decode_report(record.payload or b"")
            return None if isinstance(report, End) else report
        elif kind in ("response", "resource") and (url := _url_of(record)):
            return self._convert_response(url, record)
        return None

    def _convert_response(self, url: str, record: Record) -> Found | None:
        version, fetched_at = _version_and_time(record)
        if record.http is None and record.field("WARC-Type") == "response":
            raise BadMessageError("it holds no HTTP response")
        code = record.http.get_statuscode() if record.http else "200"
        if not re.fullmatch("[0-9]{3}", code):
            raise BadMessageError("its HTTP status is not valid")
        status = int(code)
        if status == 304:  # says nothing new, and its date must not outrank the copy that it confirms
            return None
        if record.payload is None:
            return self._too_large(url, version)
        try:
            response = self._response(status, record, record.payload)
        except DownloadError as error:
            if error.kind == "too-large":
                return self._too_large(url, version)
            return Failed(url=url, version=version, fetched_at=fetched_at, status=status, detail=error.detail)
        return Saved(url, version, response, fetched_at)

    def _response(self, status: int, record: Record, payload: bytes) -> Response:
        from warcio.bufferedreaders import ChunkedDataReader

        pairs = record.http.headers if record.http else [("Content-Type", record.field("Content-Type"))]
        headers = httpx.Headers([(name.encode(), value.encode()) for name, value in pairs])
        if not 200 <= status < 300:
            return Download(status, headers).to_response()
        if record.field("WARC-Truncated"):
            raise DownloadError("interrupted", "the archive holds only a part of the body")
        if "chunked" in headers.get("transfer-encoding", "").lower():
            payload = ChunkedDataReader(io.BytesIO(payload)).read()
        encoding, content_type = headers.get("content-encoding", ""), headers.get("content-type", "")
        decoder = BodyDecoder(encoding, content_type, self._largest_body, truncate=False)
        decoder.feed(payload)
        return Download(status, headers, decoder.finish()).to_response()


def _url_of(record: Record) -> str | None:
    """Return the record's URL, or None for robots.txt and for an archiver's own records, such as dns: ones."""
    target = record.field("WARC-Target-URI")
    if target.startswith("file:///"):
        return target
    url = normalize(target)
    return url if url and path_of(url) != "/robots.txt" else None


def _version_and_time(record: Record) -> tuple[int, float]:
    try:
        moment = datetime.fromisoformat(record.field("WARC-Date"))
    except ValueError:
        raise BadMessageError("its WARC-Date is not valid") from None
    fetched_at = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    stored = record.field(VERSION_FIELD)
    version = min(int(stored), MAX_VERSION) if re.fullmatch("[0-9]{1,30}", stored) else next_version(now=fetched_at)
    return version, fetched_at
