"""Shows the progress of long work: a live line on a terminal, and an occasional log line elsewhere."""

import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from crawlbus import output
from crawlbus.runtime import logs
from crawlbus_shared.passwords import mask_passwords
from crawlbus_shared.progress import Progress

LOG_INTERVAL = 15
_MIN_LOGGED_WAIT_SECONDS = 3  # a shorter wait is not worth a log line
_MAX_HOSTS_NAMED = 3
_RATE_WINDOW_SECONDS = 10


class ProgressText:
    """Formats a run's counters, rate and waits as text."""

    def __init__(self, progress: Progress, crawls: bool) -> None:
        self._progress, self._crawls = progress, crawls
        self._samples = deque([(time.monotonic(), 0)])

    def numbers(self) -> str:
        progress = self._progress
        if self._crawls:
            parts = [f"{progress.fetched:,} done", f"{progress.queued:,} queued", f"{progress.failed:,} failed"]
        else:
            counts = {"read": progress.fetched, "received": self._received, "published": progress.published}
            parts = [f"{number:,} {verb}" for verb, number in counts.items() if number]
        if progress.documents is not None:
            parts.append(f"{progress.documents:,} searchable")
        if progress.unindexed and not self._crawls:
            parts.append(f"{progress.unindexed:,} to index")
        if progress.unembedded:
            parts.append(f"{progress.unembedded:,} to embed")
        return ", ".join(parts) or "nothing yet"

    def counts(self) -> dict[str, int | None]:
        names = ("fetched", "pages", "queued", "failed", "published", "unindexed", "unembedded", "documents")
        return {name: getattr(self._progress, name) for name in names} | {"received": self._received}

    @property
    def _received(self) -> int:
        return sum(list(self._progress.received.values()))  # copied at once, since another thread writes it

    def rate(self) -> str:
        now, done = time.monotonic(), self._progress.fetched or self._received
        self._samples.append((now, done))
        while len(self._samples) > 2 and self._samples[1][0] < now - _RATE_WINDOW_SECONDS:
            self._samples.popleft()
        then, done_then = self._samples[0]
        return f", {max(done - done_then, 0) / max(now - then, 1):,.1f} pages/s" if done else ""

    def waits(self) -> list[str]:
        reasons = list(self._progress.waiting.values())
        if silent := list(self._progress.silent_hosts):
            more = f" and {len(silent) - _MAX_HOSTS_NAMED} more" if silent[_MAX_HOSTS_NAMED:] else ""
            reasons.append(f"no answer from {', '.join(silent[:_MAX_HOSTS_NAMED])}{more}")
        return [mask_passwords(output.one_line(reason)) for reason in reasons]


@contextmanager
def show_progress(progress: Progress, *, crawls: bool = False) -> Iterator[None]:
    """Shows progress from a thread, so that it continues while the event loop or a rebuild is busy."""
    done = threading.Event()
    report = _draw_live_line if output.is_terminal(sys.stderr) and not logs.is_json() else _log_periodically
    thread = threading.Thread(target=report, args=(ProgressText(progress, crawls), done), daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _draw_live_line(text: ProgressText, done: threading.Event) -> None:
    from rich.console import Console, Group
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.text import Text

    spinner = Spinner("dots", style="cyan")
    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    # Results bound for a pipe must stay there, and not be drawn above the live line.
    with Live(console=console, auto_refresh=False, transient=True, redirect_stdout=sys.stdout.isatty()) as live:
        while not done.wait(0.2):
            spinner.update(text=Text(text.numbers() + text.rate()))
            live.update(Group(spinner, *(Text(f"  {wait}", style="yellow") for wait in text.waits())), refresh=True)


def _log_periodically(text: ProgressText, done: threading.Event) -> None:
    """Logs progress at intervals, unless nothing has changed."""
    logged_at, logged, waited = time.monotonic(), (text.numbers(), text.waits()), 0
    while not done.wait(1):
        numbers, waits, rate = text.numbers(), text.waits(), text.rate()
        waited = waited + 1 if waits else 0
        is_due = time.monotonic() - logged_at >= LOG_INTERVAL or (waited == _MIN_LOGGED_WAIT_SECONDS and not logged[1])
        if is_due and (numbers, waits) != logged:
            clock = "" if logs.is_json() else time.strftime("%H:%M:%S ")
            logs.log_message("; ".join([f"{clock}{numbers}{rate}", *waits]), progress=text.counts())
            logged_at, logged = time.monotonic(), (numbers, waits)
