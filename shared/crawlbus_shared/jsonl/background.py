"""Runs calls that may block for ever, such as a read from a pipe."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

Result = TypeVar("Result")


def run_in_daemon_thread(call: Callable[[], Result]) -> asyncio.Future[Result]:
    """Runs a call like asyncio.to_thread, but one that never returns does not keep the process alive."""
    future: Future[Result] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(future)
