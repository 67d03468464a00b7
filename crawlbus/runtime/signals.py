"""Turns SIGINT and SIGTERM into a clean stop, with a deadline that holds even if the event loop is stuck."""

import asyncio
import contextlib
import os
import queue
import signal
import threading
import time
from collections.abc import Callable, Iterator
from types import FrameType

from crawlbus.runtime import logs

GRACE_TIMEOUT = 5  # for the batches under way; closing gets the rest
_EXIT_TIMEOUT = 8.5
_DUPLICATE_SIGNAL_SECONDS = 0.5  # wrappers such as `timeout` deliver one signal twice


class StopHandler:
    """Asks a run to stop on the first signal, and exits the process on the second or after a timeout."""

    def __init__(self, is_service: bool) -> None:
        self.signal: int | None = None
        self._is_service = is_service
        self._signals: queue.SimpleQueue[int | None] = queue.SimpleQueue()  # safe to fill from a signal handler
        self._notify: Callable[[], object] = lambda: None

    @property
    def exit_status(self) -> int:
        return 0 if self.signal is None or self._is_service else 128 + self.signal

    def attach(self, on_stop: Callable[[], None]) -> None:
        """Registers `on_stop` to be called in the running event loop when a signal comes."""
        loop = asyncio.get_running_loop()
        self._notify = lambda: loop.is_closed() or loop.call_soon_threadsafe(on_stop)
        if self.signal:
            on_stop()

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        previous = {number: signal.signal(number, self._on_signal) for number in (signal.SIGINT, signal.SIGTERM)}
        threading.Thread(target=self._enforce_deadline, daemon=True).start()
        try:
            yield
        finally:
            if self.signal is None:  # otherwise the deadline stands: a stuck thread would hold up the exit
                self._signals.put(None)
                for number, handler in previous.items():
                    signal.signal(number, handler)

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        self.signal = self.signal or number
        self._signals.put(number)
        self._notify()

    def _enforce_deadline(self) -> None:
        if self._signals.get() is None:
            return
        time.sleep(_DUPLICATE_SIGNAL_SECONDS)
        while not self._signals.empty():
            self._signals.get()
        with contextlib.suppress(queue.Empty):
            self._signals.get(timeout=_EXIT_TIMEOUT - _DUPLICATE_SIGNAL_SECONDS)
        # Past the streams and their locks, which the stuck thread may hold.
        with contextlib.suppress(OSError):
            message = "Stopped without waiting. Nothing is lost: run the command again to go on."
            show_cursor = "\x1b[?25h\n" if os.isatty(2) else ""
            line = logs.json_line(message, "warning", "crawlbus") if logs.is_json() else f"{show_cursor}{message}\n"
            os.write(2, line.encode())
        os._exit(self.exit_status)
