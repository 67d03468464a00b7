"""The `warc` storage, which archives responses."""

import logging
import re
import uuid
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from crawlbus_shared.append_file import AppendFile
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.extras import require_extra
from crawlbus_shared.files import write_atomically
from crawlbus_shared.items import Failed, Gone, Item, Page
from crawlbus_shared.settings import setting
from crawlbus_shared.storages.blocking import BlockingStorage
from crawlbus_shared.storages.warc_records import RecordBuffer, check_format
from crawlbus_shared.storages.warc_tail import end_of_complete_records, is_compressed, read_head
from crawlbus_shared.workspace import Workspace

log = logging.getLogger(__name__)

_FIRST_BYTES = b"WARC/1.1\r\nWARC-Type: warcinfo\r\n"
_MAX_INFO_BYTES = 600


@dataclass
class WarcStorage(BlockingStorage):
    """Appends every response to a WARC file. Needs the `warc` extra."""

    workspace: Workspace
    path: (
        Annotated[
            Path, setting("The file, compressed if it ends in .gz. By default crawl.warc.gz in the task's folder.")
        ]
        | None
    ) = None

    accepts = (Page, Gone, Failed)
    wants_responses = True

    def __post_init__(self) -> None:
        require_extra("warc", "warcio")

    @property
    def _location(self) -> Path:
        return self.path or self.workspace.folder / "crawl.warc.gz"

    def _open(self, resources: ExitStack) -> None:
        if not self.path:
            self.workspace.create()
        self._file = resources.enter_context(AppendFile(self._location))
        self._file.lock(wait=False)
        self.identity = self._read_identity()
        self._truncate_partial_record()
        self._compress = is_compressed(self._file)
        if not self._file.size:
            self.identity = uuid.uuid4().hex
            records = RecordBuffer(self._compress)
            records.add_info(self.identity)
            self._file.append(records.buffer.getvalue())
        self._intact_bytes = self._file.size
        self._save_checkpoint()
        resources.callback(self._save_checkpoint)

    def _store(self, items: Sequence[Item]) -> None:
        records = RecordBuffer(self._compress)
        for item in items:
            if isinstance(item, self.accepts):
                records.add(item)
        self._file.append(records.buffer.getvalue())
        self._intact_bytes = self._file.size

    def _read_identity(self) -> str:
        """Returns the file's identity, or "" if the file is new or its first record is incomplete."""
        start = read_head(self._file)
        check_format(start, self._location)
        if identity := re.search(rb"\ncrawlbus-identity: (\w+)\r", start):
            return identity[1].decode()
        may_be_ours = self._file.size < _MAX_INFO_BYTES and _FIRST_BYTES.startswith(
            start.rstrip(b"\0")[: len(_FIRST_BYTES)]
        )
        if may_be_ours and end_of_complete_records(self._file, 0) == 0:
            return ""
        raise CrawlbusError(
            f"{self._location} is not a WARC file that crawlbus began. Move it away, or use another path."
        )

    def _truncate_partial_record(self) -> None:
        end = end_of_complete_records(self._file, self._load_checkpoint())
        if end < self._file.size:
            log.warning("%s ended in a record that a crash cut short; it is dropped.", self._location)
            self._file.truncate(end)

    @property
    def _checkpoint_path(self) -> Path:
        """The file that records how many bytes are intact. It only saves time, and may be missing or old."""
        return self._location.with_name(f".{self._location.name}.whole")

    def _load_checkpoint(self) -> int:
        with suppress(OSError, ValueError):
            identity, size = self._checkpoint_path.read_text().split()
            if identity == self.identity and 0 <= int(size) <= self._file.size:
                return int(size)
        return 0

    def _save_checkpoint(self) -> None:
        with suppress(OSError):
            write_atomically(self._checkpoint_path, f"{self.identity} {self._intact_bytes}\n".encode())
