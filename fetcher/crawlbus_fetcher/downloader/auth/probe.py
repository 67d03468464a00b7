"""Tells a session that has ended from a page that is missing or forbidden, by asking for a page that was open."""

from contextlib import suppress

from crawlbus_fetcher.downloader.auth.forms import SIGN_OUT
from crawlbus_fetcher.downloader.auth.session import Session
from crawlbus_fetcher.downloader.auth.walls import Answer, Suspicion, Walls, html_limit
from crawlbus_fetcher.downloader.base import Downloader, Request
from crawlbus_fetcher.downloader.response import DownloadError
from crawlbus_shared.urls import absolute, origin_of


class Probe:
    """Keeps one URL of a host that is known to open with a session, and not without."""

    def __init__(self, downloader: Downloader, walls: Walls) -> None:
        self._downloader, self._walls = downloader, walls
        self.last_open: str | None = None  # the last URL that a session opened, which may be public
        self._private: Answer | None = None  # what the private URL gives without a session

    async def ask(self, url: str, session: Session) -> Answer:
        """Requests a URL of the host only to see how it answers."""
        download = await session.send(self._downloader, _request(url))
        if download.status >= 500 or download.status == 429:
            raise DownloadError("interrupted", f"the server answered {download.status} when the session was checked")
        answer = await self._walls.judge(_request(url), download)
        target = absolute(download.location or "", url) if download.is_redirect else None
        if answer.suspicion is Suspicion.WEAK and target and await self._shows_form(url, target, session):
            return answer._replace(suspicion=Suspicion.STRONG)
        return answer

    async def _shows_form(self, url: str, target: str, session: Session) -> bool:
        """Tells whether a redirect leads to a sign-in page whose address does not give it away."""
        if origin_of(target) != origin_of(url) or SIGN_OUT.search(target):
            return False
        return await self._walls.is_sign_in_page(target, await session.send(self._downloader, _request(target)))

    async def has_ended(self, session: Session, answer: Answer) -> bool:
        """Tells whether a suspicious answer means the end of the session. If in doubt, a demand to sign in does."""
        if (url := self.last_open) and (self._private is None or self._private.suspicion < answer.suspicion):
            self.last_open = None
            self._keep(await self.ask(url, Session()))
        if private := self._private:
            now = await self.ask(private.url, session)
            if _is_closed(private, now):
                return True
            if now.suspicion:  # the page has been deleted or moved
                self._private = None
            elif private.suspicion >= answer.suspicion:
                return False
        return answer.suspicion is Suspicion.STRONG

    async def test(self, session: Session, wall: Answer | None) -> tuple[Suspicion, Suspicion]:
        """Tries a new session on what was closed before. Returns the strongest wall it passes, and that stops it."""
        passed = stopped = Suspicion.NONE
        for before in {each.url: each for each in (self._private, wall) if each and each.suspicion}.values():
            with suppress(DownloadError):
                now = await self.ask(before.url, session)
                if not now.suspicion:
                    passed = max(passed, before.suspicion)
                    self._keep(before)
                elif now.suspicion is Suspicion.STRONG or (before is self._private and _is_closed(before, now)):
                    stopped = max(stopped, now.suspicion)
            if passed is Suspicion.STRONG:
                break
        return passed, stopped

    @property
    def knows_private_page(self) -> bool:
        return self._private is not None

    def forget(self) -> None:
        self._private = None

    def _keep(self, without_session: Answer) -> None:
        if without_session.suspicion > (self._private.suspicion if self._private else Suspicion.NONE):
            self._private = without_session


def _request(url: str) -> Request:
    return Request(url, html_limit, allow_private=True, truncate=True, error_bodies=True)


def _is_closed(before: Answer, now: Answer) -> bool:
    return now.suspicion is Suspicion.STRONG or now == before
