"""Runs the parsers in worker processes, to use all cores and to contain a file that hangs or crashes one."""

import asyncio
import logging
import os
import signal
import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import cast

import msgspec

from crawlbus_fetcher.parsers.base import FRAME_LENGTH, Body, Document, Job, Parsed, Unreadable, encode_frame
from crawlbus_fetcher.parsers.robots_meta import agent_name
from crawlbus_fetcher.settings import Limits
from crawlbus_fetcher.sites import Sites
from crawlbus_shared.cores import usable_cores
from crawlbus_shared.errors import CrawlbusError

log = logging.getLogger(__name__)

_MAX_WORKERS = 8  # one event loop cannot feed more
_MAX_FAILED_STARTS = 5
_MAX_ATTEMPTS = 2
_MAX_ATTEMPTS_WHEN_KILLED = 4  # whoever killed one worker may have killed the next one too
# Small pages queue at a worker, which then need not wait for the event loop between two of them.
_MAX_QUEUED = 48
_MAX_SMALL_PAGE_BYTES = 512 * 1024
# While pages wait for a worker, results are passed on in batches, which then share the frontier's transactions.
_BATCH_SECONDS = 0.1

_decoder: msgspec.msgpack.Decoder[Parsed] = msgspec.msgpack.Decoder(Parsed)


@dataclass
class _Request:
    job: Job
    future: asyncio.Future[Parsed]
    crashes: int = 0

    @property
    def is_small(self) -> bool:
        content = self.job.body.content
        return len(content) < _MAX_SMALL_PAGE_BYTES and not content.startswith((b"%PDF", b"PK", b"\x1f\x8b"))

    def set_result(self, parsed: Parsed) -> None:
        if not self.future.done():
            self.future.set_result(parsed)


class _Worker(asyncio.SubprocessProtocol):
    """Sends jobs to one worker process and receives its results."""

    def __init__(self, limits: Limits, on_results: Callable[[list[tuple[_Request, Parsed]]], None]) -> None:
        self.requests: deque[_Request] = deque()  # the process is at the first
        self.is_ready = False
        self._limits = limits
        self._on_results = on_results
        self._received = bytearray()
        self._ended = asyncio.Event()
        self._input: asyncio.WriteTransport

    async def run(self) -> int | None:
        """Run the process until it ends, and return its exit status. Cancelling this kills the process."""
        transport, _ = await asyncio.get_running_loop().subprocess_exec(
            lambda: self,
            *(sys.executable, "-P", "-m", "crawlbus_fetcher.parsers.worker"),
            stderr=None,
            start_new_session=True,  # out of reach of the terminal's Ctrl-C, even while Python starts
        )
        try:
            self._input = cast(asyncio.WriteTransport, transport.get_pipe_transport(0))
            if not self._input.is_closing():
                self._input.write(encode_frame(self._limits))
            await self._ended.wait()
            return transport.get_returncode()
        finally:
            if not self._ended.is_set():
                if transport.get_returncode() is None:
                    with suppress(ProcessLookupError):  # `transport.kill` may reap it before asyncio, which then warns
                        os.kill(transport.get_pid(), signal.SIGKILL)
                await self._ended.wait()
            transport.close()

    def has_room_for(self, request: _Request) -> bool:
        if not self.is_ready or self._input.is_closing() or len(self.requests) >= _MAX_QUEUED:
            return False
        return not self.requests or (request.is_small and self.requests[0].is_small)

    def send(self, request: _Request) -> None:
        try:
            data = encode_frame(request.job)
        except UnicodeError:
            request.set_result(Unreadable("failed", "Its URL or one of its headers is not valid Unicode."))
            return
        self.requests.append(request)
        self._input.write(data)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        received, results = self._received, []
        received += data
        while len(received) >= FRAME_LENGTH.size:
            end = FRAME_LENGTH.size + FRAME_LENGTH.unpack_from(received)[0]
            if len(received) < end:
                break
            if self.is_ready:
                results.append((self.requests.popleft(), _decoder.decode(received[FRAME_LENGTH.size : end])))
            self.is_ready = True
            del received[:end]
        self._on_results(results)

    def connection_lost(self, exc: Exception | None) -> None:
        self._ended.set()


class ParserPool:
    """Starts workers as they are needed, shares jobs among them, and replaces those that die."""

    def __init__(self, sites: Sites) -> None:
        self._sites = sites
        self._agent = agent_name(sites.settings.user_agent)
        self._max_workers = min(usable_cores(), _MAX_WORKERS)
        self._workers: dict[_Worker, asyncio.Task[None]] = {}
        self._waiting: deque[_Request] = deque()
        self._batch: list[tuple[_Request, Parsed]] = []
        self._failed_starts = 0

    async def parse(self, body: Body) -> Parsed:
        """Parse a body in a worker. Raise CrawlbusError only if no process can be started."""
        site = self._sites.for_url(body.url)
        job = Job(
            body, site.limits, self._agent, dict(site.fields), site.content, site.ignore, site.disregard, site.ocr
        )
        request = _Request(job, asyncio.get_running_loop().create_future())
        self._waiting.append(request)
        self._dispatch()
        parsed = await request.future
        if isinstance(parsed, Unreadable) and parsed.traceback:
            log.debug("Cannot parse %s\n%s", body.url, parsed.traceback.rstrip())
        if isinstance(parsed, Document):
            parsed.page.site, parsed.page.readers = site.label, list(site.readers)
        return parsed

    async def close(self) -> None:
        workers, self._workers = self._workers, {}
        for request in (*self._waiting, *(request for worker in workers for request in worker.requests)):
            request.future.cancel()
        self._waiting.clear()
        for task in workers.values():
            task.cancel()
        await asyncio.gather(*workers.values(), return_exceptions=True)

    def _collect(self, results: list[tuple[_Request, Parsed]]) -> None:
        is_new_batch = results and not self._batch
        self._batch += results
        self._dispatch()
        if not self._waiting:
            self._flush_batch()
        elif is_new_batch:
            asyncio.get_running_loop().call_later(_BATCH_SECONDS, self._flush_batch)

    def _flush_batch(self) -> None:
        batch, self._batch = self._batch, []
        for request, parsed in batch:
            request.set_result(parsed)

    def _dispatch(self) -> None:
        while self._waiting:
            request = self._waiting[0]
            if not request.future.done():  # its caller may have been cancelled
                self._start_worker_if_needed()
                with_room = [worker for worker in self._workers if worker.has_room_for(request)]
                if not with_room:
                    return
                min(with_room, key=lambda worker: len(worker.requests)).send(request)
            self._waiting.popleft()

    def _start_worker_if_needed(self) -> None:
        if len(self._workers) >= self._max_workers:
            return
        if sum(not worker.requests for worker in self._workers) < len(self._waiting):
            worker = _Worker(self._sites.limits, self._collect)
            self._workers[worker] = asyncio.create_task(self._supervise(worker))

    async def _supervise(self, worker: _Worker) -> None:
        """Run a worker, and deal with its unfinished requests when it ends."""
        try:
            status = await worker.run()
            cause = _describe_exit(status)
        except OSError as error:
            status, cause = None, str(error)
        self._workers.pop(worker, None)
        if worker.is_ready:
            self._failed_starts = 0
            self._requeue(worker.requests, status)
        else:
            self._record_failed_start(cause)
        self._dispatch()

    def _requeue(self, requests: deque[_Request], status: int | None) -> None:
        """Queue a dead worker's requests again. Only the first can be to blame, and it gets a few attempts."""
        if requests and status == -signal.SIGALRM:
            seconds = requests[0].job.limits.parse_seconds
            requests[0].set_result(
                Unreadable("failed", f"Parsing took more than {seconds:g} s (limits.parse_seconds).")
            )
        elif requests and status != 0:
            requests[0].crashes += 1
            was_killed = status in (-signal.SIGKILL, -signal.SIGTERM)
            if requests[0].crashes >= (_MAX_ATTEMPTS_WHEN_KILLED if was_killed else _MAX_ATTEMPTS):
                requests[0].set_result(Unreadable("failed", f"Its parser kept crashing ({_describe_exit(status)})."))
        self._waiting.extendleft(reversed(requests))

    def _record_failed_start(self, cause: str) -> None:
        self._failed_starts += 1
        if self._failed_starts < _MAX_FAILED_STARTS:
            return
        self._failed_starts = 0
        self._max_workers = max(1, len(self._workers))
        if self._workers:
            return
        message = f"Cannot start a parser process ({cause}). Check free memory, or install crawlbus again."
        while self._waiting:
            if not (future := self._waiting.popleft().future).done():
                future.set_exception(CrawlbusError(message))


def _describe_exit(status: int | None) -> str:
    return f"signal {-status}" if status is not None and status < 0 else f"exit status {status}"
