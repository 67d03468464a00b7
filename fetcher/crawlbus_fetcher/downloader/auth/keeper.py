"""Keeps one host signed in: starts a session, notices its end, and starts the next one once for all requests."""

import asyncio
import logging
import math
import re
import time
from dataclasses import replace
from typing import Protocol

from crawlbus_fetcher.downloader.auth.errors import RefusedError, SignInError
from crawlbus_fetcher.downloader.auth.probe import Probe
from crawlbus_fetcher.downloader.auth.session import Session
from crawlbus_fetcher.downloader.auth.walls import Answer, Suspicion, Walls
from crawlbus_fetcher.downloader.base import Downloader, Request
from crawlbus_fetcher.downloader.response import Download, DownloadError
from crawlbus_fetcher.frontier.politeness import backoff
from crawlbus_fetcher.lru import LruDict
from crawlbus_shared.urls import host_of, path_of

log = logging.getLogger(__name__)

_MAX_FORBIDDEN = 10_000
_ASSET = re.compile("script|css")  # these are often public


class SignIn(Protocol):
    """A way to get a session."""

    pause: float  # seconds from a failure to the next try

    async def start(self, probe: Probe, wall: Answer | None) -> Session:
        """Signs in, or raises DownloadError. `wall` is what the URL that waits for it gave without a live session."""


class SessionKeeper:
    """Downloads from one host with a session."""

    def __init__(self, downloader: Downloader, sign_in: SignIn, walls: Walls, retries: int) -> None:
        self._downloader, self._sign_in, self._walls, self._retries = downloader, sign_in, walls, retries
        self._probe = Probe(downloader, walls)
        self._lock = asyncio.Lock()
        self._session: Session | None = None
        self._starting: asyncio.Task[Session | None] | None = None
        self._has_started = False
        self._failure, self._failed_until = "", 0.0
        self._forbidden = LruDict[bool](_MAX_FORBIDDEN)  # URLs that even a new session did not open

    async def download(self, request: Request) -> Download:
        while True:
            session, answer = self._session, None
            if session and not session.has_expired:
                download, answer = await self._send(session, request)
                if not answer.suspicion or request.url in self._forbidden:
                    return download
            elif path_of(request.url) == "/robots.txt":  # a page is a better test of a new session
                download, answer = await self._send(Session(), request, is_signed_in=False)
                if answer.suspicion is not Suspicion.STRONG and download.status != 403:
                    return download
            async with self._lock:
                if self._session is not session:
                    continue
                if session and answer and not session.has_expired and not await self._probe.has_ended(session, answer):
                    return download
                return await self._renew(request, answer)

    async def _send(self, session: Session, request: Request, is_signed_in: bool = True) -> tuple[Download, Answer]:
        download = await session.send(self._downloader, request)
        answer = await self._walls.judge(request, download)
        if is_signed_in and not answer.suspicion and download.status in (200, 304) and request.method == "GET":
            self._forbidden.pop(request.url, None)
            if not _ASSET.search(download.content_type or "") and path_of(request.url) != "/robots.txt":
                self._probe.last_open = request.url
        if request.is_page:
            download.script_cookies = tuple(session.cookies.for_scripts(request.url))
        return session.hide_in(download, request.url), answer

    async def _renew(self, request: Request, wall: Answer | None) -> Download:
        """Signs in and repeats the request while the others wait, so that no request causes a second sign-in."""
        self._session = None
        if time.monotonic() < self._failed_until:
            raise SignInError(self._failure)
        if self._starting is None or self._starting.done():
            self._starting = asyncio.create_task(self._start_for(request, wall))
        # A drawn page gives its requests up. The sign-in goes on, or a refusal of the password would go unnoticed.
        if (session := await asyncio.shield(self._starting)) is None:
            raise SignInError(self._failure)
        # Waiting for memory here could wait for a request that itself waits for the lock.
        download, answer = await self._send(session, replace(request, reserve=None))
        if answer.suspicion is Suspicion.STRONG:
            self._forbidden.put(request.url, True)
        return download

    async def _start_for(self, request: Request, wall: Answer | None) -> Session | None:
        """Starts the next session, or notes why that failed."""
        if wall is None and not self._has_started and request.method == "GET":
            wall = await self._look(request.url)
        try:
            self._session = await self._start(wall if request.method == "GET" else None)
        except SignInError as error:
            pause = math.inf if isinstance(error, RefusedError) else self._sign_in.pause
            self._failure, self._failed_until = error.detail, time.monotonic() + pause
            return None
        log.log(logging.DEBUG if self._has_started else logging.INFO, "Signed in to %s.", host_of(request.url))
        self._has_started = True
        return self._session

    async def _look(self, url: str) -> Answer | None:
        try:
            return await self._probe.ask(url, Session())
        except DownloadError:
            return None

    async def _start(self, wall: Answer | None) -> Session:
        attempt = 0
        while True:
            try:
                return await self._sign_in.start(self._probe, wall)
            except SignInError:
                raise
            except DownloadError as error:
                if error.kind not in ("unreachable", "interrupted") or attempt >= self._retries:
                    raise SignInError(error.detail) from None
            await asyncio.sleep(backoff(attempt))
            attempt += 1
