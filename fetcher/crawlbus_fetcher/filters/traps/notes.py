"""What the summary says about traps."""

from crawlbus_shared.progress import Progress
from crawlbus_shared.urls import host_of

_MOST_HOSTS = 10
_LONGEST_EXAMPLE = 120


class TrapNotes:
    """One sentence for each host, and no more than a summary can hold."""

    def __init__(self, progress: Progress, table: str) -> None:
        self._progress = progress
        self._table = table
        self._hosts: set[str] = set()

    def add(self, url: str, cause: str) -> None:
        host = host_of(url)
        if host in self._hosts or len(self._hosts) > _MOST_HOSTS:
            return
        self._hosts.add(host)
        if len(self._hosts) > _MOST_HOSTS:
            self._progress.notes.append("More hosts have a crawler trap; `crawlbus why URL` explains any URL.")
            return
        example = url if len(url) <= _LONGEST_EXAMPLE else f"{url[:_LONGEST_EXAMPLE]}..."
        self._progress.notes.append(
            f"Stopped following a crawler trap at {example}: {cause}. "
            f"If those pages are real, list them in {self._table}.allow."
        )
