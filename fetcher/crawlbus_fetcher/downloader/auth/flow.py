"""Walks through a sign-in as a visitor would, from the `login` URL. It decides where the password may go."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from crawlbus_fetcher.downloader.auth.cookie_file import Export
from crawlbus_fetcher.downloader.auth.errors import SignInError
from crawlbus_fetcher.downloader.auth.forms import Form, FormPage, Submission
from crawlbus_fetcher.downloader.auth.session import Session
from crawlbus_fetcher.downloader.auth.walls import Walls, html_limit
from crawlbus_fetcher.downloader.base import Downloader, IsNamed, Request
from crawlbus_fetcher.downloader.response import Download, DownloadError
from crawlbus_fetcher.hosts import HostSettings, hostname_of
from crawlbus_shared.urls import host_of, origin_of

_MAX_STEPS = 30
PASSING_FAILURES = (429, 502, 503, 504)


def shown(url: str) -> str:
    """Returns a URL without the parts that may hold a ticket or a session."""
    return url.partition("?")[0].partition(";")[0]


@dataclass
class Flow:
    """One try at a sign-in, with the new session that it fills."""

    host: str
    access: HostSettings
    downloader: Downloader
    walls: Walls
    is_named: IsNamed
    take_turn: Callable[[str], Awaitable[None]]  # waits until the password may be tried at this host
    export: Export | None

    def __post_init__(self) -> None:
        assert self.access.login_url
        self.login = self.access.login_url
        self.restart()

    def restart(self) -> None:
        self.session = Session()
        self.has_typed_name = self.has_typed_password = False
        self.password_status = 0  # of the response to the password
        self._hosts = set[str]()

    async def download(self, request: Request) -> Download:
        """Sends any request of the sign-in, with its cookies."""
        if (host := host_of(request.url)) not in self._hosts:
            self._hosts.add(host)
            if self.export:
                self.export.copy_to(self.session.cookies, host)
        session = self.session if host == self.host else Session(self.session.cookies)  # the token is the host's
        return await session.send(self.downloader, request)

    async def follow(self, url: str, may_type: bool) -> FormPage:
        """Follows redirects and forms from a URL, and returns the page that asks for nothing more that can be given."""
        step, referrer, seen = Submission(url), "", set[Submission]()
        for _ in range(_MAX_STEPS):
            page = await self._send(step, referrer)
            if page.download.status in (307, 308) and step.body and page.redirect:
                self._check_repeat(step.url, page.redirect)
                step = step._replace(url=page.redirect)
                continue
            following = await self._next_step(page, may_type)
            if not page.download.is_redirect:
                if following in seen:
                    return page
                referrer = page.url
            if following is None:
                return page
            seen.add(step := following)
        raise SignInError(f"the sign-in goes round in circles, at {shown(step.url)}")

    async def permit_password(self, page_url: str, action: str) -> None:
        """Raises SignInError unless the password may be typed on this page, and sent to `action`."""
        for url in (page_url, action):
            if self.login.startswith("https:") and not url.startswith("https:"):
                raise SignInError(f"the sign-in leads to {shown(url)}, and the password is not sent over plain http")
        host = host_of(action)
        if page_url != self.login and host != host_of(page_url) and not await self.is_named(action):
            raise SignInError(
                f"the form at {shown(page_url)} sends the password to another host. "
                f'If that is right, add an empty [hosts."{host}"] table'
            )
        await self.take_turn(host)
        self.has_typed_password = True

    async def _send(self, step: Submission, referrer: str) -> FormPage:
        headers = {"Content-Type": step.content_type, "Origin": origin_of(referrer)} if step.method == "POST" else {}
        if referrer:  # as browsers send it; some defences against forged requests insist on it
            headers["Referer"] = referrer if origin_of(referrer) == origin_of(step.url) else f"{origin_of(referrer)}/"
        is_named = await self.is_named(step.url)
        request = Request(step.url, html_limit, is_named, True, step.method, headers, step.body, error_bodies=True)
        try:
            download = await self.download(request)
        except SignInError:
            raise
        except DownloadError as error:
            raise DownloadError(error.kind, f"{error.detail} (asking for {shown(step.url)})") from None
        if self.has_typed_password and not self.password_status:
            self.password_status = download.status
        if download.status in PASSING_FAILURES:
            raise DownloadError("unreachable", f"{shown(step.url)} answered {download.status}")
        return FormPage(step.url, download)

    def _check_repeat(self, url: str, target: str) -> None:
        """Lets a redirect repeat a form only at the same origin, or at its https twin."""
        is_upgrade = url.startswith("http:") and target.startswith("https:")
        is_twin = is_upgrade and hostname_of(host_of(url)) == hostname_of(host_of(target))
        if self.password_status in (307, 308) and origin_of(url) != origin_of(target) and not is_twin:
            raise SignInError(f"{shown(url)} passes the password on to {shown(target)}, where it is not sent")

    async def _next_step(self, page: FormPage, may_type: bool) -> Submission | None:
        if page.download.is_redirect:
            return Submission(page.redirect) if page.redirect else None
        if form := page.self_posting_form:
            return form.submit()
        if may_type and not self.has_typed_password:
            if form := page.password_form or (None if self.has_typed_name else page.name_form):
                return None if form.needs_scripts else await self._fill(form)
            if form := page.button_form:
                return form.submit()
            target = page.redirect or page.sign_in_link
            return Submission(target) if target else None
        is_provider = host_of(page.url) != self.host
        if is_provider and not any(form.passwords or form.texts for form in page.forms) and (form := page.button_form):
            return form.submit()  # "Stay signed in?", or a request for consent
        return Submission(page.redirect) if page.redirect else None

    async def _fill(self, form: Form) -> Submission:
        assert form.action
        self.walls.learn(self.host, form)
        self.has_typed_name = True
        if form.passwords:
            await self.permit_password(form.page.url, form.action)
        return form.submit(self.access.username or "", self.access.password or "")
