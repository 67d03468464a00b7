"""Locates a task's files in the data folder, and locks them against a second writer."""

import fcntl
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from crawlbus_shared.errors import CrawlbusError, NewerFormatError, SettingError
from crawlbus_shared.files import make_folder, write_atomically
from crawlbus_shared.settings import setting

FORMAT = 1
_MAX_LOCK_ATTEMPTS, _LOCK_RETRY_INTERVAL = 10, 0.05


@dataclass
class Workspace:
    data: Annotated[Path, setting("The data folder.")] = Path("crawlbus-data")
    task: Annotated[str, setting("The task's name. Each task has its own frontier, queues and index.")] = "default"

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w.-]*", self.task) or len(self.task.encode()) > 100:
            raise SettingError("task", "use up to 100 letters, digits, dots, hyphens and underscores")

    @property
    def folder(self) -> Path:
        return self.data / "tasks" / self.task

    def check_format(self) -> None:
        marker = self.data / "FORMAT"
        try:
            found = int(marker.read_text())
        except (FileNotFoundError, NotADirectoryError):
            return
        except ValueError:
            raise CrawlbusError(f"{marker} should hold a format number. Is this a crawlbus data folder?") from None
        if found > FORMAT:
            raise NewerFormatError.about(f"The data folder {self.data}", found, FORMAT)

    def create(self) -> Path:
        self.check_format()
        try:
            make_folder(self.folder)
            if not (self.data / "FORMAT").exists():
                write_atomically(self.data / "FORMAT", b"%d\n" % FORMAT)
        except OSError as error:
            raise CrawlbusError(
                f"Cannot write to the data folder {self.data}: {error.strerror}. Mend that, or use --data."
            ) from None
        return self.folder

    @contextmanager
    def lock(self, part: str) -> Iterator[None]:
        """Locks one part of the task for writing. The system releases the lock when the process dies."""
        descriptor = os.open(self.create() / f"{part}.lock", os.O_RDWR | os.O_CREAT, 0o644)
        try:
            if not _try_lock(descriptor):
                raise CrawlbusError(
                    f"Another process is writing the {part} of task '{self.task}' in {self.data}. "
                    "Wait for it, stop it, or use another --task."
                )
            yield
        finally:
            os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    """Tries briefly to take the lock, which `status` or a killed writer may hold for a moment."""
    for _ in range(_MAX_LOCK_ATTEMPTS):
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(_LOCK_RETRY_INTERVAL)
        else:
            return True
    return False
