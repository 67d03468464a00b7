"""Reads request bodies within limits, and the URL lists in them as `--urls` would."""

import gzip
import io
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from starlette.requests import Request
from starlette.types import Message

from crawlbus.web.auth import RefusedError
from crawlbus_fetcher.sources.lists.entries import Entry, UnreadableListError
from crawlbus_fetcher.sources.lists.formats import read_entries
from crawlbus_fetcher.sources.url_list import looks_like_url, quote_for_message, to_seed

LARGEST_BODY = 2 * 1024 * 1024
MOST_URLS = 10_000
_LARGEST_UNPACKED = 10 * LARGEST_BODY
_LONGEST_URL = 8192
_MOST_PROBLEMS = 20
_USE_A_COMMAND = "Split the list, or give it to `crawlbus crawl --urls` or `crawlbus feed`."


async def buffered(request: Request, largest: int = LARGEST_BODY) -> Request:
    """The same request with its body read, so that no parser can be fed without end."""
    body, size = bytearray(), 0
    async for piece in request.stream():
        # A client that is cut off while it sends shows a network error, and not the reason.
        if (size := size + len(piece)) > 10 * largest:
            break
        if size <= largest:
            body += piece
    if size > largest:
        remedy = _USE_A_COMMAND if largest == LARGEST_BODY else "Send less."
        raise RefusedError(413, f"That is more than the limit of {largest // 1024:,} KiB. {remedy}")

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
        """`name` is that of a file, or empty."""
        for number, entry in enumerate(_entries(content, name)):
            if problem := self._take(entry):
                self.skipped += 1
                self._note(entry, name, problem)
            elif re.match(r"\w+://[^/?#]*@", entry.text):
                self._note(entry, name, "its password is left out; give that under [hosts]")
            if max(number + 1, len(self.urls)) > MOST_URLS:
                raise RefusedError(413, f"That is more than the limit of {MOST_URLS:,} URLs. {_USE_A_COMMAND}")

    def _take(self, entry: Entry) -> str | None:
        if len(entry.text) > _LONGEST_URL:
            return f"it is longer than {_LONGEST_URL:,} characters"
        if not (looks_like_url(entry.text) and (url := to_seed(entry.text))):
            return entry.problem or f"{quote_for_message(entry.text)} is not a web address"
        if pattern := next((pattern for pattern in self.exclude if re.search(pattern, url)), None):
            return f"{quote_for_message(url)} matches the exclude pattern '{pattern}'"
        self.urls[url] = None
        return None

    def _note(self, entry: Entry, name: str, problem: str) -> None:
        if len(self.problems) < _MOST_PROBLEMS:
            place = ", ".join(filter(None, [name, entry.sheet and f"sheet {entry.sheet}", f"line {entry.line}"]))
            self.problems.append(f"{place}: {problem}")


def _entries(content: bytes, name: str) -> Iterator[Entry]:
    try:
        content = _unpacked(content)
        with tempfile.TemporaryFile() as copy:
            copy.write(content)
            copy.flush()
            with io.FileIO(copy.fileno(), closefd=False) as file:
                file.seek(0)
                yield from read_entries(file, name)
    except UnreadableListError as error:
        raise RefusedError(400, f"Cannot read URLs from {name or 'that'}: {error}") from None
    except (gzip.BadGzipFile, zipfile.BadZipFile, EOFError, zlib.error):
        raise RefusedError(400, f"Cannot read URLs from {name or 'that'}: it is damaged. Save it again.") from None


def _unpacked(content: bytes) -> bytes:
    """A small file may unpack to a huge one."""
    if content.startswith(b"\x1f\x8b"):
        content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(_LARGEST_UNPACKED + 1)
    size = len(content)
    if size <= _LARGEST_UNPACKED and content.startswith(b"\x1f\x8b"):
        raise UnreadableListError("it is compressed twice. Unpack it.")
    if size <= _LARGEST_UNPACKED and content.startswith(b"PK\x03\x04"):
        size = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist())
    if size > _LARGEST_UNPACKED:
        raise RefusedError(413, f"That unpacks to more than {_LARGEST_UNPACKED >> 20} MiB. {_USE_A_COMMAND}")
    return content
