"""The `url-file` source: seeds from a file or from standard input."""

import io
import logging
import re
import zlib
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from crawlbus_fetcher.sources.read_ahead import ReadAhead
from crawlbus_fetcher.sources.url_file.entries import Entry, UnreadableListError
from crawlbus_fetcher.sources.url_file.formats import read_entries
from crawlbus_fetcher.typed_urls import is_file_name, looks_like_url, quote_for_message, to_seed
from crawlbus_shared.errors import ConfigError
from crawlbus_shared.items import Link
from crawlbus_shared.pipeline import Batch
from crawlbus_shared.progress import Progress
from crawlbus_shared.settings import setting

log = logging.getLogger(__name__)

_BATCH_SIZE = 2000
MAX_WARNINGS = 1000
_MAYBE_A_HOST = re.compile(r"[a-z][\w-]+(/\S*)?")


@dataclass
class UrlFile:
    """Seeds from a list, a table, a spreadsheet, JSON, a sitemap or exported bookmarks."""

    path: Annotated[Path, setting("The file; - is standard input.")]
    progress: Progress

    produces = (Link,)

    def __post_init__(self) -> None:
        self._is_stdin = self.path.name == "-"
        self._name = "<stdin>" if self._is_stdin else str(self.path)
        self._links: ReadAhead[Link] | None = None
        self._skipped = 0
        self._warned_of_password = False

    async def open(self) -> None:
        self._links = ReadAhead(self._read_links(), _BATCH_SIZE)
        if not (self._is_stdin or self.path.is_fifo() or self.path.is_char_device()):
            await self._links.wait()  # a wrong file is refused before any work starts

    async def read(self) -> Batch | None:
        assert self._links, "read() before open()"
        links = await self._links.take()
        return Batch(links) if links else None

    async def close(self) -> None:
        if self._links:
            self._links.close()

    def _read_links(self) -> Generator[Link]:
        found = False
        for entry in self._read_entries():
            if looks_like_url(entry.text) and (url := to_seed(entry.text)):
                found = True
                if "@" in entry.text:
                    self._warn_of_password(entry)
                yield Link(url)
            else:
                self._skip(entry)
        if not found:
            remedy = "Put one on each line, such as https://example.org/docs/, with no # at the start of the line."
            raise ConfigError(f"{self._name} holds no URL. {remedy}")

    def _read_entries(self) -> Generator[Entry]:
        try:
            # Not sys.stdin: a thread that waits inside its buffer would abort the interpreter's exit.
            with io.FileIO(0, closefd=False) if self._is_stdin else io.FileIO(self.path) as file:
                yield from read_entries(io.BufferedReader(file), self._name)
        except UnreadableListError as error:
            raise ConfigError(f"Cannot read URLs from {self._name}: {error}") from None
        except (OSError, EOFError, zlib.error) as error:
            cause = getattr(error, "strerror", None) or error
            raise ConfigError(f"Cannot read URLs from {self._name}: {cause}. Check the file and its path.") from None

    def _warn_of_password(self, entry: Entry) -> None:
        if not self._warned_of_password and re.match(r"\w+://[^/?#]*@", entry.text):
            self._warned_of_password = True
            log.warning("%s:%d: a password in a URL is left out; give it under [hosts].", self._name, entry.line)

    def _skip(self, entry: Entry) -> None:
        self.progress.set_aside += 1
        self._skipped += 1
        if self._skipped <= MAX_WARNINGS:
            sheet = f" (sheet {entry.sheet})" if entry.sheet else ""
            problem = entry.problem or f"{quote_for_message(entry.text)} is not a web address"
            if _MAYBE_A_HOST.fullmatch(entry.text) and not is_file_name(entry.text):
                problem += " (if it starts with a host, put http:// before it)"
            log.warning("%s:%d%s: %s; skipped.", self._name, entry.line, sheet, problem)
        elif self._skipped == MAX_WARNINGS + 1:
            log.warning("%s: further bad lines are counted, but not listed.", self._name)
