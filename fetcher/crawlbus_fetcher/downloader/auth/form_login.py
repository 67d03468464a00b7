"""Signs in through a form, and decides whether that has worked."""

from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass

from crawlbus_fetcher.downloader.auth.attempts import Attempts
from crawlbus_fetcher.downloader.auth.cookie_file import read_export
from crawlbus_fetcher.downloader.auth.errors import RefusedError, SignInError
from crawlbus_fetcher.downloader.auth.flow import Flow, shown
from crawlbus_fetcher.downloader.auth.forms import FormPage
from crawlbus_fetcher.downloader.auth.probe import Probe
from crawlbus_fetcher.downloader.auth.session import Session
from crawlbus_fetcher.downloader.auth.walls import Answer, Suspicion, Walls
from crawlbus_fetcher.downloader.base import Downloader, IsNamed
from crawlbus_fetcher.downloader.rendering.browser import Browser, NoBrowserError
from crawlbus_fetcher.downloader.response import DownloadError
from crawlbus_fetcher.hosts import HostSettings
from crawlbus_fetcher.settings import Render
from crawlbus_shared.urls import host_of

_MAX_UNCLEAR_TRIES = 2
_USE_COOKIES = "sign in with a browser, and give its exported cookies as cookie_file"


@dataclass
class FormLogin:
    """Gets the sessions of a host that has `login`."""

    host: str
    access: HostSettings
    downloader: Downloader
    walls: Walls
    attempts: Attempts
    is_named: IsNamed
    browser: Browser
    render: Render
    pause: float = 30

    def __post_init__(self) -> None:
        self._unclear_tries = 0  # in a row, that broke off after the password was sent
        self._is_doubtful = False  # nothing showed that the last password was accepted

    async def start(self, probe: Probe, wall: Answer | None) -> Session:
        async with AsyncExitStack() as turn:
            if self._is_doubtful and wall and not probe.knows_private_page:
                raise RefusedError(self._still_closed)

            async def take_turn(server: str) -> None:
                await turn.enter_async_context(self.attempts.turn(self.access.username or "", server))

            export = read_export(self.access.cookie_file) if self.access.cookie_file else None
            flow = Flow(self.host, self.access, self.downloader, self.walls, self.is_named, take_turn, export)
            if export:
                export.copy_to(flow.session.cookies, self.host)
                if (await probe.test(flow.session, wall))[0]:
                    return flow.session
            try:
                await self._sign_in(flow, probe, wall)
            except DownloadError as error:
                if isinstance(error, RefusedError) or not flow.has_typed_password:
                    raise
                if not (await probe.test(flow.session, wall))[0]:  # perhaps only the page after it is broken
                    self._unclear_tries += 1
                    if self._unclear_tries >= _MAX_UNCLEAR_TRIES:
                        raise RefusedError(error.detail) from None
                    raise
            self._unclear_tries = 0
            return flow.session

    async def _sign_in(self, flow: Flow, probe: Probe, wall: Answer | None) -> None:
        page, asks_again = await flow.follow(flow.login, may_type=self.render != "always"), None
        if not flow.has_typed_password:
            is_inside = page.offers_sign_out and not (page.is_brief or page.password_form)
            if is_inside or (await probe.test(flow.session, wall))[0] is Suspicion.STRONG:
                return  # the provider knew the visitor, by an exported cookie or a Kerberos ticket
            if page.download.status >= 400 and not page.has_scripts:
                raise SignInError(f"{shown(page.url)} answered {page.download.status}; check login")
            if page.has_scripts or self.render == "always":
                page, asks_again = await self._use_browser(flow, page)
        if not flow.has_typed_password:
            raise SignInError(self._explain_no_password(flow, page))
        refusal = await self._find_refusal(flow, page, asks_again)
        passed, stopped = await probe.test(flow.session, wall)
        if wall and stopped and not passed and not refusal:  # the host may have yet to ask the provider who this is
            with suppress(DownloadError):
                await flow.follow(wall.url, may_type=False)
            passed, stopped = await probe.test(flow.session, wall)
        if passed is Suspicion.STRONG:
            return
        if refusal:
            raise RefusedError(refusal)
        if stopped is Suspicion.STRONG and not passed and not await self._is_signed_in(flow, page, probe):
            raise RefusedError(self._still_closed)
        has_changed = passed or flow.password_status != 200 or page.download.set_cookie or page.offers_sign_out
        self._is_doubtful = asks_again is None and not has_changed
        if stopped and not passed:
            probe.forget()

    async def _use_browser(self, flow: Flow, page: FormPage) -> tuple[FormPage, bool]:
        """Starts again in the browser. Returns the last page, and whether that still asks for the password."""
        problem = f"{shown(page.url)} has no sign-in form that works without JavaScript; check login or"
        if self.render == "never":
            raise SignInError(f"{problem}, since render is set to never, crawl with --render auto")
        try:
            await self.browser.start()
        except NoBrowserError as error:
            raise SignInError(f"{problem}, {error}") from None
        from crawlbus_fetcher.downloader.auth.browser_flow import BrowserFlow

        flow.restart()
        in_browser = BrowserFlow(flow, self.browser)
        return await in_browser.run(), in_browser.asks_again

    async def _find_refusal(self, flow: Flow, page: FormPage, asks_again: bool | None) -> str | None:
        if page.asks_for_second_factor:
            return f"{shown(page.url)} asks for a second factor; {_USE_COOKIES}"
        is_error = flow.password_status >= 400
        hint = ', or set render = "always" if scripts send the form' if asks_again is None and page.has_scripts else ""
        if asks_again is None:
            asks_again = not page.offers_sign_out and await self.walls.asks_again(page)
        if not (is_error or asks_again or (page.says_refused and not page.offers_sign_out)):
            return None
        is_quotable = page.complaint and (self.access.password or "") not in page.complaint
        reason = f' ("{page.complaint}")' if is_quotable else f" (status {flow.password_status})" if is_error else ""
        return f"{shown(page.url)} refused the password of {self.access.username}{reason}; {self._remedy}{hint}"

    async def _is_signed_in(self, flow: Flow, page: FormPage, probe: Probe) -> bool:
        """Tells from the page after the sign-in whether it worked, when the URL that was wanted is forbidden."""
        if page.offers_sign_out:
            return True
        if host_of(page.url) != self.host:
            return False
        return (await probe.test(flow.session, await probe.ask(page.url, Session())))[0] is Suspicion.STRONG

    @property
    def _still_closed(self) -> str:
        return f"{self.host} still asks for a sign-in after the form was sent; {self._remedy}"

    @property
    def _remedy(self) -> str:
        return f'check username and password in [hosts."{self.host}"]'

    def _explain_no_password(self, flow: Flow, page: FormPage) -> str:
        if page.password_form:
            return (
                f"the form at {shown(page.url)} would put the password in a URL, or has no name for it; {_USE_COOKIES}"
            )
        if flow.has_typed_name:
            return f"{shown(page.url)} did not ask for a password after the name; check username, or {_USE_COOKIES}"
        return f"{shown(page.url)} has no sign-in form; set login to the page that has it, or {_USE_COOKIES}"
