"""Parses in worker processes, so that all cores work and a file that hangs or crashes its parser costs only itself."""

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

from crawlbus_fetcher.parsers.base import FRAME_LENGTH, Body, Job, Parsed, Unreadable, encode_frame
from crawlbus_fetcher.parsers.robots_meta import agent_name
from crawlbus_fetcher.settings import Limits
from crawlbus_fetcher.sites import Sites
from crawlbus_shared.errors import CrawlbusError

log = logging.getLogger(__name__)

_MOST_WORKERS = 8  # one event loop cannot feed more
_MOST_FAILED_STARTS = 5
_TRIES = 2
_TRIES_WHEN_KILLED = 4  # whoever killed one worker may have killed the next one too
# Small pages queue at a worker, which then need not wait for the event loop between two of them.
_MOST_QUEUED = 48
_SMALL_PAGE_BYTES = 512 * 1024
# While pages wait for a worker, results are passed on in groups, which then share the frontier's transactions.
_GROUP_SECONDS = 0.1

_decoder: msgspec.msgpack.Decoder[Parsed] = msgspec.msgpack.Decoder(Parsed)


@dataclass
class _Request:
    job: Job
    answer: asyncio.Future[Parsed]
    crashes: int = 0

    @property
    def is_quick(self) -> bool:
        content = self.job.body.content
        return len(content) < _SMALL_PAGE_BYTES and not content.startswith((b"%PDF", b"PK", b"\x1f\x8b"))

    def settle(self, parsed: Parsed) -> None:
        if not self.answer.done():
            self.answer.set_result(parsed)


class _Worker(asyncio.SubprocessProtocol):
    """The pool's end of one process."""

    def __init__(self, limits: Limits, on_answers: Callable[[list[tuple[_Request, Parsed]]], None]) -> None:
        self.requests: deque[_Request] = deque()  # the process is at the first
        self.is_ready = False
        self._limits = limits
        self._on_answers = on_answers
        self._received = bytearray()
        self._ended = asyncio.Event()
        self._input: asyncio.WriteTransport

    async def run(self) -> int | None:
        """Lasts as long as the process, and gives its exit status. Cancelling it kills the process."""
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
                with suppress(ProcessLookupError):
                    transport.kill()
                await self._ended.wait()
            transport.close()

    def has_room_for(self, request: _Request) -> bool:
        if not self.is_ready or self._input.is_closing() or len(self.requests) >= _MOST_QUEUED:
            return False
        return not self.requests or (request.is_quick and self.requests[0].is_quick)

    def send(self, request: _Request) -> None:
        try:
            data = encode_frame(request.job)
        except UnicodeError:
            request.settle(Unreadable("failed", "Its URL or one of its headers is not valid Unicode."))
            return
        self.requests.append(request)
        self._input.write(data)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        received, answers = self._received, []
        received += data
        while len(received) >= FRAME_LENGTH.size:
            end = FRAME_LENGTH.size + FRAME_LENGTH.unpack_from(received)[0]
            if len(received) < end:
                break
            if self.is_ready:
                answers.append((self.requests.popleft(), _decoder.decode(received[FRAME_LENGTH.size : end])))
            self.is_ready = True
            del received[:end]
        self._on_answers(answers)

    def connection_lost(self, exc: Exception | None) -> None:
        self._ended.set()


class ParserPool:
    def __init__(self, sites: Sites) -> None:
        self._sites = sites
        self._agent = agent_name(sites.settings.user_agent)
        self._most_workers = min(_usable_cores(), _MOST_WORKERS)
        self._workers: dict[_Worker, asyncio.Task[None]] = {}
        self._waiting: deque[_Request] = deque()
        self._group: list[tuple[_Request, Parsed]] = []
        self._failed_starts = 0

    async def parse(self, body: Body) -> Parsed:
        """No content makes this raise. It raises CrawlbusError only when no process can be started."""
        site = self._sites.for_url(body.url)
        job = Job(body, site.limits, self._agent, dict(site.fields), site.content, site.ignore)
        request = _Request(job, asyncio.get_running_loop().create_future())
        self._waiting.append(request)
        self._hand_out()
        parsed = await request.answer
        if isinstance(parsed, Unreadable) and parsed.traceback:
            log.debug("Cannot parse %s\n%s", body.url, parsed.traceback.rstrip())
        return parsed

    async def close(self) -> None:
        workers, self._workers = self._workers, {}
        for request in (*self._waiting, *(request for worker in workers for request in worker.requests)):
            request.answer.cancel()
        self._waiting.clear()
        for task in workers.values():
            task.cancel()
        await asyncio.gather(*workers.values(), return_exceptions=True)

    def _collect(self, answers: list[tuple[_Request, Parsed]]) -> None:
        is_new_group = answers and not self._group
        self._group += answers
        self._hand_out()
        if not self._waiting:
            self._pass_group_on()
        elif is_new_group:
            asyncio.get_running_loop().call_later(_GROUP_SECONDS, self._pass_group_on)

    def _pass_group_on(self) -> None:
        group, self._group = self._group, []
        for request, parsed in group:
            request.settle(parsed)

    def _hand_out(self) -> None:
        while self._waiting:
            request = self._waiting[0]
            if not request.answer.done():  # its caller may have been cancelled
                self._grow()
                with_room = [worker for worker in self._workers if worker.has_room_for(request)]
                if not with_room:
                    return
                min(with_room, key=lambda worker: len(worker.requests)).send(request)
            self._waiting.popleft()

    def _grow(self) -> None:
        if len(self._workers) >= self._most_workers:
            return
        if sum(not worker.requests for worker in self._workers) < len(self._waiting):
            worker = _Worker(self._sites.limits, self._collect)
            self._workers[worker] = asyncio.create_task(self._supervise(worker))

    async def _supervise(self, worker: _Worker) -> None:
        try:
            status = await worker.run()
            cause = _describe_exit(status)
        except OSError as error:
            status, cause = None, str(error)
        self._workers.pop(worker, None)
        if worker.is_ready:
            self._failed_starts = 0
            self._take_back(worker.requests, status)
        else:
            self._note_failed_start(cause)
        self._hand_out()

    def _take_back(self, requests: deque[_Request], status: int | None) -> None:
        """Only the first request can be to blame. It is tried again, since the cause may have been outside."""
        if requests and status == -signal.SIGALRM:
            seconds = requests[0].job.limits.parse_seconds
            requests[0].settle(Unreadable("failed", f"Parsing took more than {seconds:g} s (limits.parse_seconds)."))
        elif requests and status != 0:
            requests[0].crashes += 1
            was_killed = status in (-signal.SIGKILL, -signal.SIGTERM)
            if requests[0].crashes >= (_TRIES_WHEN_KILLED if was_killed else _TRIES):
                requests[0].settle(Unreadable("failed", f"Its parser kept crashing ({_describe_exit(status)})."))
        self._waiting.extendleft(reversed(requests))

    def _note_failed_start(self, cause: str) -> None:
        self._failed_starts += 1
        if self._failed_starts < _MOST_FAILED_STARTS:
            return
        self._failed_starts = 0
        self._most_workers = max(1, len(self._workers))
        if self._workers:
            return
        message = f"Cannot start a parser process ({cause}). Check free memory, or install crawlbus again."
        while self._waiting:
            if not (answer := self._waiting.popleft().answer).done():
                answer.set_exception(CrawlbusError(message))


def _describe_exit(status: int | None) -> str:
    return f"signal {-status}" if status is not None and status < 0 else f"exit status {status}"


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
