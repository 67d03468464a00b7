"""Answers the challenges of Digest, NTLM and Negotiate, without trying a wrong password again."""

import time
from collections.abc import Callable
from dataclasses import replace
from itertools import count
from typing import Protocol

import httpx

from crawlbus_fetcher.downloader.auth.attempts import Attempts
from crawlbus_fetcher.downloader.auth.errors import RefusedError, SignInError
from crawlbus_fetcher.downloader.base import Downloader, Request
from crawlbus_fetcher.downloader.response import Download
from crawlbus_fetcher.hosts import HostSettings

_TRUST_SECONDS = 30  # after the password was last accepted


class Scheme(Protocol):
    """Authenticates the requests of one connection, one after the other."""

    async def open(self, request: Request, is_trusted: bool) -> Download:
        """Sends a request for the first time. It may carry credentials only if they are trusted."""

    async def answer(self, request: Request, challenge: Download, is_trusted: bool) -> Download | None:
        """Repeats the request with credentials. Returns None if the 401 does not offer this scheme."""


def with_authorization(request: Request, value: str | None) -> Request:
    return replace(request, headers={**request.headers, "Authorization": value}) if value else request


class Digest:
    """Leaves the protocol to httpx, which also reuses the last challenge."""

    def __init__(self, downloader: Downloader, access: HostSettings) -> None:
        self._downloader, self._credentials = downloader, (access.username or "", access.password or "")
        self._auth = httpx.DigestAuth(*self._credentials)

    async def open(self, request: Request, is_trusted: bool) -> Download:
        value = self._sign(request, None) if is_trusted else None
        return await self._downloader.download(with_authorization(request, value))

    async def answer(self, request: Request, challenge: Download, is_trusted: bool) -> Download | None:
        value = self._sign(request, challenge)
        return await self._downloader.download(with_authorization(request, value)) if value else None

    def _sign(self, request: Request, challenge: Download | None) -> str | None:
        try:
            steps = self._auth.auth_flow(httpx.Request(request.method, request.url))
            signed = next(steps)
            if challenge:
                offers = [("www-authenticate", offer) for offer in challenge.headers.get_list("www-authenticate")]
                signed = steps.send(httpx.Response(401, headers=offers, request=signed))
        except StopIteration:
            return None
        except (httpx.ProtocolError, httpx.InvalidURL, NotImplementedError, KeyError, ValueError) as error:
            self._auth = httpx.DigestAuth(*self._credentials)
            raise SignInError(f"its Digest challenge cannot be answered ({error})") from None
        value: str | None = signed.headers.get("authorization")
        return value


class Challenges:
    """Downloads from one host. Until the password is known to be good, only one request at a time may try it."""

    def __init__(self, host: str, access: HostSettings, new_scheme: Callable[[], Scheme], attempts: Attempts) -> None:
        self._host, self._access, self._new_scheme, self._attempts = host, access, new_scheme, attempts
        self._idle: list[tuple[int, Scheme]] = []
        self._channels = count(1)
        self._accepted_url: str | None = None  # the first that the password opened, with which each round begins
        self._trusted_until = 0.0

    async def download(self, request: Request) -> Download:
        channel, scheme = self._idle.pop() if self._idle else (next(self._channels), self._new_scheme())
        try:
            return await self._download(replace(request, channel=channel), scheme)
        finally:
            self._idle.append((channel, scheme))

    async def _download(self, request: Request, scheme: Scheme) -> Download:
        challenge = await scheme.open(request, self._is_trusted(request))
        if challenge.status != 401:
            return challenge
        download = None
        if self._is_trusted(request):
            download = await scheme.answer(request, challenge, is_trusted=True)
            if download is None or download.status != 401:
                return download or challenge
            self._trusted_until = 0
        username = self._access.username or ""
        is_domain_account = self._access.auth != "digest" and ("\\" in username or "@" in username)
        async with self._attempts.turn(username, "its domain" if is_domain_account else self._host):
            download = download or await scheme.answer(request, challenge, is_trusted=False)
            if download is None:
                return challenge
            if download.status != 401:
                self._accepted_url = self._accepted_url or request.url
            elif not await self._is_only_forbidden(request, scheme):
                whose = f"the password of {username}" if self._access.password else "the Kerberos ticket"
                raise RefusedError(f'{request.url} refused {whose}; check [hosts."{self._host}"]')
            self._trusted_until = time.monotonic() + _TRUST_SECONDS
            return download

    def _is_trusted(self, request: Request) -> bool:
        return time.monotonic() < self._trusted_until and request.url != self._accepted_url

    async def _is_only_forbidden(self, request: Request, scheme: Scheme) -> bool:
        """Tells a page that the account may not read from a password that has changed. Both give 401."""
        if self._accepted_url is None or self._accepted_url == request.url:
            return False
        check = Request(self._accepted_url, lambda _: 0, True, cookies=request.cookies, channel=request.channel)
        download = await scheme.open(check, is_trusted=False)
        if download.status == 401:
            download = await scheme.answer(check, download, is_trusted=False) or download
        return download.status != 401
