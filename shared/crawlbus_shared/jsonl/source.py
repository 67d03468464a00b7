"""The `jsonl` source."""

import asyncio
import codecs
import logging
import os
import re
import stat
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from crawlbus_shared.errors import BadMessageError, ConfigError, CrawlbusError, NewerFormatError
from crawlbus_shared.items import REPORT_TYPES, Report
from crawlbus_shared.jsonl import lines
from crawlbus_shared.jsonl.background import run_in_daemon_thread
from crawlbus_shared.pipeline import Batch
from crawlbus_shared.progress import Progress
from crawlbus_shared.serialization import decode_report
from crawlbus_shared.settings import setting

log = logging.getLogger(__name__)

_MAX_BATCH_LINES = 2000
_MAX_WARNINGS = 100
_BLANKS = b" \t\r\n\0\x1a"  # a power cut can leave zeros, and DOS tools end a file with Ctrl-Z
_ARRAY_START = re.compile(rb"\[\s*(\{|$)")


class JsonlSource:
    """Reads reports from a JSON Lines file, plain or gzipped."""

    produces = REPORT_TYPES

    def __init__(
        self, path: Annotated[Path, setting("The file to read; - is standard input.")], progress: Progress
    ) -> None:
        self._path = path
        self._name = "standard input" if str(path) == "-" else str(path)
        self._progress = progress
        self._batches = self._read_batches()
        self._reading: asyncio.Future[Batch | None] | None = None
        self._line_number = self._bad_lines = 0
        self._has_read_content = False

    async def open(self) -> None:
        if str(self._path) == "-":
            return
        try:
            if not self._path.is_fifo():  # opening a pipe would wait for its writer
                self._path.open("rb").close()
        except OSError as error:
            raise ConfigError(f"Cannot read {self._name}: {error.strerror}. Name a JSON Lines file.") from None

    async def read(self) -> Batch | None:
        self._reading = self._reading or run_in_daemon_thread(lambda: next(self._batches, None))
        batch = await asyncio.shield(self._reading)
        self._reading = None
        return batch

    async def close(self) -> None:
        if self._reading:
            self._reading.cancel()
        else:
            self._batches = iter(())  # lets go of the file

    def _read_batches(self) -> Iterator[Batch]:
        try:
            for group in lines.split_lines(lines.as_utf8(lines.content_of(self._read_chunks()))):
                for start in range(0, len(group), _MAX_BATCH_LINES):
                    yield from self._decode(group[start : start + _MAX_BATCH_LINES])
        except EOFError:
            self._line_number += 1
            self._skip_line("the gzip data is cut short here")
        except (zlib.error, UnicodeError) as error:
            raise CrawlbusError(
                f"{self._name} is damaged after line {self._line_number} ({error}). Get a sound copy and run again."
            ) from None
        except OSError as error:
            raise CrawlbusError(f"Cannot read {self._name}: {error.strerror}. Mend that and run again.") from None

    def _read_chunks(self) -> Iterator[bytes]:
        if str(self._path) == "-":
            yield from lines.chunks_of_stream(0)
            return
        with self._path.open("rb", buffering=0) as file:
            found = os.fstat(file.fileno())
            if stat.S_ISREG(found.st_mode):  # only what is there now, since this very run may be appending to it
                yield from lines.chunks_of_file(file.fileno(), 0, found.st_size)
            else:
                yield from lines.chunks_of_stream(file.fileno())

    def _decode(self, group: list[bytes]) -> Iterator[Batch]:
        reports: list[Report] = []
        for line in group:
            self._line_number += 1
            try:
                if len(line) > lines.MAX_LINE_BYTES:
                    raise BadMessageError(f"it is longer than {lines.MAX_LINE_BYTES} bytes")
                if content := line.removeprefix(codecs.BOM_UTF8).strip(_BLANKS):
                    self._reject_array(content)
                    reports.append(decode_report(content))
            except BadMessageError as error:
                self._skip_line(str(error))
            except NewerFormatError as error:
                if reports:
                    yield Batch(reports)
                raise NewerFormatError(f"{self._name}:{self._line_number}: {error}") from None
        if reports:
            yield Batch(reports)

    def _reject_array(self, line: bytes) -> None:
        if not self._has_read_content and _ARRAY_START.match(line):
            raise CrawlbusError(f"{self._name} is a JSON array, not JSON Lines. Convert it with: jq -c '.[]'")
        self._has_read_content = True

    def _skip_line(self, problem: str) -> None:
        self._progress.set_aside += 1
        self._bad_lines += 1
        if self._bad_lines <= _MAX_WARNINGS:
            log.warning("%s:%d: skipped, since it is not a report: %s", self._name, self._line_number, problem)
        if self._bad_lines == _MAX_WARNINGS:
            log.warning("%s: further bad lines are only counted. Each line must be one JSON object.", self._name)
