"""Runs a job as a command: with signal handling, a progress display, a metrics port and a summary."""

import asyncio
import contextlib
import gc
import time
from collections.abc import Callable

from crawlbus.runtime.job import Job
from crawlbus.runtime.logs import log_message
from crawlbus.runtime.monitor import show_progress
from crawlbus.runtime.plugins import mask_secrets
from crawlbus.runtime.runner import JobRunner
from crawlbus.runtime.signals import StopHandler
from crawlbus.runtime.summary import explain_empty_index, summarize


def run_job(job: Job) -> int:
    """Runs a job until it ends or is stopped, prints its summary, and returns the exit status."""
    stop_handler, progress, started = StopHandler(job.is_service), job.progress, time.monotonic()
    gc.set_threshold(20_000)  # by default, what waits for a response or a parser is scanned over and over
    with stop_handler.installed(), mask_secrets(job.configurator.bindings), _metrics_port(job):
        with show_progress(progress, crawls=job.crawls), asyncio.Runner(loop_factory=_loop_factory()) as runner:
            runner.run(JobRunner(job, stop_handler).run())
        for line in summarize(
            progress, time.monotonic() - started, crawls=job.crawls, stopped=bool(stop_handler.signal)
        ):
            log_message(line)
        if not stop_handler.signal and (cause := explain_empty_index(progress)):
            log_message(cause, "warning")
        for failure in progress.failures:
            log_message(failure, "error")
        if stop_handler.signal:
            log_message("Stopped. Run the same command again to go on.")
    if stop_handler.signal:
        return stop_handler.exit_status
    return 1 if progress.failures else 0


def _metrics_port(job: Job) -> contextlib.AbstractContextManager[None]:
    if not job.serves_metrics:
        return contextlib.nullcontext()
    from crawlbus.web.metrics_server import serve_metrics

    return serve_metrics(job.configurator)


def _loop_factory() -> Callable[[], asyncio.AbstractEventLoop]:
    try:
        import uvloop
    except ImportError:
        return asyncio.new_event_loop
    return uvloop.new_event_loop
