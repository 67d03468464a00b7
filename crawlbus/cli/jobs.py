"""Runs a job as a command: with signal handling, a progress display, a metrics port and a summary."""

import asyncio
import contextlib
import gc
import time
from collections.abc import Callable

from crawlbus.runtime.job import Job
from crawlbus.runtime.logs import say
from crawlbus.runtime.monitor import monitoring
from crawlbus.runtime.plugins import hiding_secrets
from crawlbus.runtime.runner import JobRunner
from crawlbus.runtime.signals import Stopper
from crawlbus.runtime.summary import summarize


def run_job(job: Job) -> int:
    """Returns the exit status."""
    stopper, progress, started = Stopper(job.is_service), job.progress, time.monotonic()
    gc.set_threshold(20_000)  # by default, what waits for a response or a parser is scanned over and over
    with stopper.listening(), hiding_secrets(job.configurator.parts), _metrics_port(job):
        with monitoring(progress, crawls=job.crawls), asyncio.Runner(loop_factory=_loop_factory()) as runner:
            runner.run(JobRunner(job, stopper).run())
        for line in summarize(progress, time.monotonic() - started, crawls=job.crawls, stopped=bool(stopper.signal)):
            say(line)
        for failure in progress.failures:
            say(failure, "error")
        if stopper.signal:
            say("Stopped. Run the same command again to go on.")
    if stopper.signal:
        return stopper.exit_status
    return 1 if progress.failures else 0


def _metrics_port(job: Job) -> contextlib.AbstractContextManager[None]:
    if not job.serves_metrics:
        return contextlib.nullcontext()
    from crawlbus.web.metrics_server import serving_metrics

    return serving_metrics(job.configurator)


def _loop_factory() -> Callable[[], asyncio.AbstractEventLoop]:
    try:
        import uvloop
    except ImportError:
        return asyncio.new_event_loop
    return uvloop.new_event_loop
