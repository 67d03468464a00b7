"""Gets access tokens with OAuth 2's client credentials grant."""

import base64
import math
import time
from dataclasses import dataclass
from urllib.parse import quote_plus

from oauthlib.oauth2 import BackendApplicationClient, OAuth2Error

from crawlbus_fetcher.downloader.auth.errors import SignInError
from crawlbus_fetcher.downloader.auth.probe import Probe
from crawlbus_fetcher.downloader.auth.session import Session
from crawlbus_fetcher.downloader.auth.walls import Answer, Suspicion
from crawlbus_fetcher.downloader.base import Downloader, Request
from crawlbus_fetcher.downloader.response import Download, DownloadError
from crawlbus_fetcher.hosts import HostSettings
from crawlbus_shared.urls import absolute

_MAX_BYTES = 1024 * 1024
_LIFETIME_USED = 0.9


@dataclass
class ClientCredentials:
    """Gets the sessions of a host that has `token_url`."""

    access: HostSettings
    downloader: Downloader
    pause: float = 30

    def __post_init__(self) -> None:
        self._url = absolute(self.access.token_url or "") or ""
        self._in_body = False  # every server should take the secret in a header, but some do not

    async def start(self, probe: Probe, wall: Answer | None) -> Session:
        asked_at, download = time.monotonic(), await self._ask(self._in_body)
        if download.status in (400, 401, 403):
            other = await self._ask(not self._in_body)
            if other.status == 200:
                download, self._in_body = other, not self._in_body
        if download.status >= 500 or download.status == 429:
            raise DownloadError("unreachable", f"{self._url} answered {download.status}")
        session = self._read(download, asked_at)
        if wall and wall.suspicion is Suspicion.STRONG:
            await probe.test(session, wall)  # so that it learns of a URL that needs the token
        return session

    async def _ask(self, in_body: bool) -> Download:
        name, secret = self.access.client_id or "", self.access.client_secret or ""
        headers = {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"}
        body = BackendApplicationClient(name).prepare_request_body(
            scope=self.access.scope, include_client_id=in_body, client_secret=secret if in_body else None
        )
        if not in_body:
            pair = f"{quote_plus(name)}:{quote_plus(secret)}"  # RFC 6749, section 2.3.1
            headers["Authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
        request = Request(self._url, lambda _: _MAX_BYTES, True, False, "POST", headers, body.encode(), None, True)
        try:
            return await Session().send(self.downloader, request)
        except DownloadError as error:
            raise DownloadError(error.kind, f"{error.detail} (asking for {self._url})") from None

    def _read(self, download: Download, asked_at: float) -> Session:
        try:
            token = BackendApplicationClient("").parse_request_body_response(download.body.decode())
            value, lifetime = token["access_token"], float(token.get("expires_in") or math.inf)
            if value and value.isascii() and value.isprintable():
                return Session(token=value, expires=asked_at + lifetime * _LIFETIME_USED)
            code = ""
        except OAuth2Error as error:  # its description might repeat the secret
            code = "" if error.error == "missing_token" else f", {str(error.error)[:40]}"
        except (ValueError, TypeError, AttributeError):
            code = ""
        raise SignInError(
            f"{self._url} gave no token (status {download.status}{code}); "
            "check token_url, client_id, client_secret and scope"
        )
