"""Holds what a sign-in gives: cookies or a token. Neither ever leaves the process's memory."""

import math
import re
import time
from dataclasses import dataclass, field, replace

from crawlbus_fetcher.downloader.base import Downloader, Request
from crawlbus_fetcher.downloader.response import Download
from crawlbus_fetcher.downloader.sessions import CookieStore

_SESSION_NAME = re.compile(r"(?!.*[cx]srf).*(?:sess|sid|auth|token|login|jwt)", re.I)
_RANDOM_VALUE = re.compile(r"(?=.*\d)[!-~]{16,}")
_TEXT_TYPE = re.compile(r"text/|.*(?:html|json)")


@dataclass(eq=False)
class Session:
    """Has a jar of its own, so that a late reply to an earlier session cannot change this one's cookies."""

    cookies: CookieStore = field(default_factory=lambda: CookieStore(is_sign_in=True), repr=False)
    token: str = field(default="", repr=False)
    expires: float = math.inf  # by time.monotonic()

    @property
    def has_expired(self) -> bool:
        return time.monotonic() >= self.expires

    async def send(self, downloader: Downloader, request: Request) -> Download:
        headers = {**request.headers, "Authorization": f"Bearer {self.token}"} if self.token else request.headers
        return await downloader.download(replace(request, cookies=self.cookies, headers=headers))

    def hide_in(self, download: Download, url: str) -> Download:
        """Masks the session where a response repeats it, so that no report or archive holds it."""
        pairs = ((cookie.name, cookie.value or "") for cookie in self.cookies.for_url(url))
        values = [(name, value) for name, value in pairs if _RANDOM_VALUE.fullmatch(value)]
        keys = [value for name, value in values if _SESSION_NAME.match(name)]
        if len(self.token) >= 8:
            keys.append(self.token)
        download.secrets += (*keys, *(value for _, value in values))
        if _TEXT_TYPE.match(download.content_type or "text/html"):
            for key in keys:
                download.body = download.body.replace(key.encode(), b"***")
        return download
