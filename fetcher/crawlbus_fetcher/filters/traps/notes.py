"""Writes the summary's notes about traps."""

from crawlbus_shared.advice import advise
from crawlbus_shared.progress import Progress
from crawlbus_shared.urls import host_of

_MAX_HOSTS = 10
_MAX_EXAMPLE = 120


class TrapNotes:
    """Adds one note for each host with a trap, up to a limit."""

    def __init__(self, progress: Progress, table: str) -> None:
        self._progress = progress
        self._table = table
        self._hosts: set[str] = set()

    def add(self, url: str, cause: str) -> None:
        host = host_of(url)
        if host in self._hosts or len(self._hosts) > _MAX_HOSTS:
            return
        self._hosts.add(host)
        if len(self._hosts) > _MAX_HOSTS:
            self._progress.notes.append(f"More hosts have a crawler trap; {advise('why URL')} explains any URL.")
            return
        example = url if len(url) <= _MAX_EXAMPLE else f"{url[:_MAX_EXAMPLE]}..."
        self._progress.notes.append(
            f"Stopped following a crawler trap at {example}: {cause}. "
            f"If those pages are real, list them in {self._table}.allow."
        )
