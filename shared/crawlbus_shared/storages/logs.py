"""The `fetch-log` and `link-log` storages, which write tab-separated files."""

import re
import time
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import ClassVar

from crawlbus_shared.append_file import AppendFile
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.items import Failed, Gone, Item, Page, Unchanged, kind_of
from crawlbus_shared.logs import Logs
from crawlbus_shared.storages.blocking import BlockingStorage

_CONTROL_CHARACTERS = re.compile("[\0-\x1f\x7f-\x9f\u2028\u2029]+")
_FORMULA_STARTS = ("=", "+", "-", "@")  # a spreadsheet would run such a cell, unless an apostrophe comes first


@dataclass
class _Log(BlockingStorage):
    logs: Logs

    _columns: ClassVar[tuple[str, ...]]

    @property
    @abstractmethod
    def _location(self) -> Path: ...

    @abstractmethod
    def _rows(self, item: Item) -> Iterator[Iterable[object]]: ...

    def _open(self, resources: ExitStack) -> None:
        if self._location.parent == self.logs.workspace.folder:
            self.logs.workspace.create()
        self._has_written = False
        self._append(b"")

    def _store(self, items: Sequence[Item]) -> None:
        if lines := b"".join(_format_row(row) for item in items for row in self._rows(item)):
            self._append(lines)

    def _append(self, lines: bytes) -> None:
        """Appends rows. The file is opened for each batch, so that it may be rotated or shared."""
        header = _format_row(self._columns)
        with AppendFile(self._location) as file:
            file.lock(wait=True)
            if not header.startswith(file.read_at(0, len(header))):
                raise CrawlbusError(
                    f"{file.path} does not start with this log's header, so it is another file or a newer format. "
                    "Move it away, or name another file under [logs]."
                )
            if (end := file.last_line_start()) < file.size:  # a crash cut the last row short
                file.truncate(end)
            needs_header = not file.size and (file.path.is_file() or not self._has_written)
            file.append(header + lines if needs_header else lines)
        self._has_written = True


class FetchLog(_Log):
    """One row for each outcome. The file is named under `[logs]`."""

    accepts = (Page, Gone, Failed, Unchanged)
    _columns = ("time", "url", "outcome", "status", "content_type", "bytes", "depth", "via", "detail")

    @property
    def _location(self) -> Path:
        return self.logs.fetch_path

    def _rows(self, item: Item) -> Iterator[Iterable[object]]:
        if isinstance(item, self.accepts):
            outcome = item.reason if isinstance(item, Gone) else kind_of(item)
            body = (item.content_type, item.size) if isinstance(item, Page) else (None, None)
            detail = (item.detail or getattr(item, "target", None)) if isinstance(item, Gone | Failed) else None
            yield (_format_time(item.fetched_at), item.url, outcome, item.status, *body, item.depth, item.via, detail)


class LinkLog(_Log):
    """One row for each link on a page. The file is named under `[logs]`."""

    accepts = (Page,)
    _columns = ("time", "source", "target", "text")

    @property
    def _location(self) -> Path:
        return self.logs.links_path

    def _rows(self, item: Item) -> Iterator[Iterable[object]]:
        if isinstance(item, Page):
            seen_at = _format_time(item.fetched_at)
            yield from ((seen_at, item.url, link.url, link.text) for link in item.links)


def _format_row(values: Iterable[object]) -> bytes:
    return ("\t".join(map(_format_field, values)) + "\n").encode(errors="replace")


def _format_field(value: object) -> str:
    text = "" if value is None else _CONTROL_CHARACTERS.sub(" ", str(value))
    if isinstance(value, str) and text.lstrip().startswith(_FORMULA_STARTS):
        return f"'{text}"
    # To a CSV reader, a quote at the start would open a field that runs over the following rows.
    return '"' + text.replace('"', '""') + '"' if text.startswith('"') else text


def _format_time(unix_time: float | None) -> str:
    with suppress(OverflowError, OSError, ValueError):  # another program's report may hold any number
        moment = datetime.fromtimestamp(time.time() if unix_time is None else unix_time, UTC)
        return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return ""
