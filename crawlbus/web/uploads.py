"""Reads request bodies within limits, and the URL lists in them as `--urls` would."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from starlette.requests import Request
from starlette.types import Message

from crawlbus.web.auth import RefusedError
from crawlbus_fetcher.sources.url_file import Entry, UnreadableListError, read_entries
from crawlbus_fetcher.typed_urls import looks_like_url, quote_for_message, to_seed
from crawlbus_shared.advice import advise
from crawlbus_shared.text_files import EncodingError

MAX_BODY_BYTES = 2 * 1024 * 1024
MAX_URLS = 10_000
_MAX_UNPACKED_BYTES = 10 * MAX_BODY_BYTES
_MAX_URL_LENGTH = 8192
_MAX_PROBLEMS = 20


async def read_limited_body(request: Request, max_bytes: int = MAX_BODY_BYTES) -> Request:
    """Reads the body up to a limit, and returns a request that replays it to a form parser."""
    body, size = bytearray(), 0
    async for piece in request.stream():
        # A client that is cut off while it sends shows a network error, and not the reason.
        if (size := size + len(piece)) > 10 * max_bytes:
            break
        if size <= max_bytes:
            body += piece
    if size > max_bytes:
        remedy = _use_a_command() if max_bytes == MAX_BODY_BYTES else "Send less."
        raise RefusedError(413, f"That is more than the limit of {max_bytes // 1024:,} KiB. {remedy}")

    async def replay() -> Message:
        return {"type": "http.request", "body": bytes(body)}

    return Request(request.scope, replay)


@dataclass
class SeedList:
    exclude: list[str]
    urls: dict[str, None] = field(default_factory=dict)
    skipped: int = 0
    problems: list[str] = field(default_factory=list)  # the first few

    def read(self, content: bytes, name: str) -> None:
        """Adds the URLs of one list. `name` is its file name, or empty."""
        for number, entry in enumerate(_entries(content, name)):
            if problem := self._add_entry(entry):
                self.skipped += 1
                self._add_problem(entry, name, problem)
            elif re.match(r"\w+://[^/?#]*@", entry.text):
                self._add_problem(entry, name, "its password is left out; give that under [hosts]")
            if max(number + 1, len(self.urls)) > MAX_URLS:
                raise RefusedError(413, f"That is more than the limit of {MAX_URLS:,} URLs. {_use_a_command()}")

    def _add_entry(self, entry: Entry) -> str | None:
        if len(entry.text) > _MAX_URL_LENGTH:
            return f"it is longer than {_MAX_URL_LENGTH:,} characters"
        if not (looks_like_url(entry.text) and (url := to_seed(entry.text))):
            return entry.problem or f"{quote_for_message(entry.text)} is not a web address"
        if pattern := next((pattern for pattern in self.exclude if re.search(pattern, url)), None):
            return f"{quote_for_message(url)} matches the exclude pattern '{pattern}'"
        self.urls[url] = None
        return None

    def _add_problem(self, entry: Entry, name: str, problem: str) -> None:
        if len(self.problems) < _MAX_PROBLEMS:
            place = ", ".join(filter(None, [name, entry.sheet and f"sheet {entry.sheet}", f"line {entry.line}"]))
            self.problems.append(f"{place}: {problem}")


def _entries(content: bytes, name: str) -> Iterator[Entry]:
    try:
        yield from read_entries(io.BufferedReader(io.BytesIO(_unpacked(content))), name)
    except UnreadableListError as error:
        raise RefusedError(400, f"Cannot read URLs from {name or 'that'}: {error}") from None
    except EncodingError as error:
        raise RefusedError(400, f"Cannot read URLs from {name or 'that'}: {error.strerror}.") from None
    except (gzip.BadGzipFile, zipfile.BadZipFile, EOFError, zlib.error):
        raise RefusedError(400, f"Cannot read URLs from {name or 'that'}: it is damaged. Save it again.") from None


def _unpacked(content: bytes) -> bytes:
    """Decompresses gzip, and rejects a gzip or zip file that unpacks to more than the limit."""
    if content.startswith(b"\x1f\x8b"):
        content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(_MAX_UNPACKED_BYTES + 1)
    size = len(content)
    if size <= _MAX_UNPACKED_BYTES and content.startswith(b"\x1f\x8b"):
        raise UnreadableListError("it is compressed twice. Unpack it.")
    if size <= _MAX_UNPACKED_BYTES and content.startswith(b"PK\x03\x04"):
        size = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist())
    if size > _MAX_UNPACKED_BYTES:
        raise RefusedError(413, f"That unpacks to more than {_MAX_UNPACKED_BYTES >> 20} MiB. {_use_a_command()}")
    return content


def _use_a_command() -> str:
    return f"Split the list, or give it to {advise('crawl --urls FILE')} or {advise('feed FILE')}."
