"""Walks through a sign-in whose form is drawn by scripts, in a tab whose requests all pass through the flow."""

import asyncio
import json
import re
import time
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import unquote, unquote_plus

import httpx
import msgspec
from playwright.async_api import Error, Locator

from crawlbus_fetcher.downloader.auth.cookie_file import Cookie, Export
from crawlbus_fetcher.downloader.auth.errors import SignInError
from crawlbus_fetcher.downloader.auth.flow import PASSING_FAILURES, Flow, shown
from crawlbus_fetcher.downloader.auth.forms import OTHER_BUTTON, SEARCH, SIGN_IN, USER_NAME, FormPage
from crawlbus_fetcher.downloader.auth.walls import MAX_PAGE_BYTES
from crawlbus_fetcher.downloader.rendering.base import BrowserRequest, TabError
from crawlbus_fetcher.downloader.rendering.browser import Browser
from crawlbus_fetcher.downloader.rendering.drawing import CONTENT_TYPE
from crawlbus_fetcher.downloader.rendering.tab import Tab
from crawlbus_fetcher.downloader.response import Download, DownloadError
from crawlbus_shared.urls import absolute, host_of, origin_of

_TIMEOUT = 120
_MAX_STEPS = 8
_MAX_REQUESTS = 1000
_MAX_SCRIPT_BYTES = 32 * 1024 * 1024
_MAX_IDLE_SECONDS, _MAX_UNSETTLED_SECONDS = 1, 10  # that a page gets to show something new
_GO_ON = re.compile(rf"{SIGN_IN.pattern}|\b(?:next|continue|submit|enter|go|ok|yes|allow|accept)\b", re.I)
_CONTROLS = "input:visible, button:visible, [role=button]:visible, a[href]:visible"
_DESCRIBE = """controls => controls.map(each => {
    const isLink = each.matches("a:not([role=button])");
    const type = each.localName === "input" || each.form ? each.type : isLink ? "link" : "button";
    const caption = each.localName !== "input" ? each.textContent : /submit|button/.test(type) ? each.value : "";
    const words = [each.name, each.id, each.autocomplete, each.placeholder, each.ariaLabel, caption].join(" ");
    const form = controls.findIndex(other => each.form && other.form === each.form);
    return [each.readOnly ? "readonly" : type, words, form];
})"""


class _Control(NamedTuple):
    """A field, button or link that a visitor sees."""

    locator: Locator
    type: str
    words: str
    form: int  # the same for the controls of one form, and -1 outside any

    @property
    def is_button(self) -> bool:
        return self.type in ("submit", "button", "image") and not OTHER_BUTTON.search(self.words)


@dataclass
class BrowserFlow:
    """One try at a sign-in in the browser. It fills the flow's session."""

    flow: Flow
    browser: Browser

    def __post_init__(self) -> None:
        self.asks_again = False  # the last page still shows a password field
        self._form_host = ""  # of the page that has the password, until the tab leaves it
        self._token = ""  # that the scripts send to the host
        self._requests = self._in_flight = 0

    async def run(self) -> FormPage:
        """Returns the page at which the sign-in ends. Raises NoBrowserError or DownloadError."""
        _, mark, route = (self.flow.access.login or "").partition("#")
        try:
            async with asyncio.timeout(_TIMEOUT), self.browser.tab(self._load) as tab:
                await tab.goto(self.flow.login + mark + route)
                page = await self._follow(tab)
                await self._keep_session(tab)
                return page
        except TimeoutError:
            raise DownloadError("interrupted", f"the scripts of the sign-in did not finish in {_TIMEOUT} s") from None
        except TabError as error:
            raise DownloadError("interrupted", str(error)) from None
        except Error:  # its message may repeat what was typed
            raise DownloadError("interrupted", "the browser could not fill in the form") from None

    async def _follow(self, tab: Tab) -> FormPage:
        page, controls = await self._wait(tab, [])
        for _ in range(_MAX_STEPS):
            if not await self._act(page, controls):
                break
            page, controls = await self._wait(tab, controls)
        self.asks_again = sum(control.type == "password" for control in controls) == 1
        return page

    async def _act(self, page: FormPage, controls: list[_Control]) -> bool:
        """Does what the page asks for, and tells whether there was anything to do."""
        flow = self.flow
        passwords = [control for control in controls if control.type == "password"]
        texts = [each for each in controls if each.type in ("text", "email", "tel") and not SEARCH.search(each.words)]
        name = next((text for text in texts if USER_NAME.search(text.words)), texts[0] if texts else None)
        buttons = [control for control in controls if control.is_button and _GO_ON.search(control.words)]
        if flow.has_typed_password:  # "Stay signed in?", or a request for consent
            buttons = [] if passwords or texts or host_of(page.url) == flow.host else buttons
        elif len(passwords) == 1 or (name and len(texts) == 1 and not passwords and not flow.has_typed_name):
            await self._fill(page, controls, name, next(iter(passwords), None))
            return True
        else:
            buttons += [control for control in controls if control.type == "link"]
            buttons = [] if flow.has_typed_name else [button for button in buttons if SIGN_IN.search(button.words)]
        if buttons:
            await buttons[0].locator.click(no_wait_after=True)
        return bool(buttons)

    async def _fill(
        self, page: FormPage, controls: list[_Control], name: _Control | None, password: _Control | None
    ) -> None:
        flow, last = self.flow, password or name
        assert last
        flow.walls.learn_place(flow.host, page.url)
        flow.has_typed_name = True
        if name:
            await name.locator.fill(flow.access.username or "")
        if password:
            await flow.permit_password(page.url, page.url)
            self._form_host = host_of(page.url)
            await password.locator.fill(flow.access.password or "")
        buttons = [each for each in controls[controls.index(last) :] if each.is_button and each.form == last.form]
        buttons = [each for each in buttons if each.type == "submit" or _GO_ON.search(each.words)]
        if button := min(
            buttons, key=lambda each: (each.type != "submit", not _GO_ON.search(each.words)), default=None
        ):
            await button.locator.click(no_wait_after=True)
        else:
            await last.locator.press("Enter", no_wait_after=True)

    async def _wait(self, tab: Tab, before: list[_Control]) -> tuple[FormPage, list[_Control]]:
        """Waits until the page has settled with other fields than before, or is unlikely to change any more."""
        started = last_busy = time.monotonic()
        while True:
            snapshot, found = await tab.snapshot(MAX_PAGE_BYTES), tab.page.locator(_CONTROLS)
            try:
                described = await found.evaluate_all(_DESCRIBE)
            except Error:  # it went to another page meanwhile
                continue
            controls, now = [_Control(found.nth(n), *each) for n, each in enumerate(described)], time.monotonic()
            is_new = bool(controls) and _fields(controls) != _fields(before)
            started = now if self._in_flight else started
            last_busy = last_busy if snapshot.is_idle else now
            is_late = now - last_busy > _MAX_IDLE_SECONDS or now - started > _MAX_UNSETTLED_SECONDS
            if is_late or (is_new and snapshot.is_settled):
                download = Download(
                    200, httpx.Headers({"content-type": CONTENT_TYPE}), snapshot.html.encode(errors="replace")
                )
                return FormPage(absolute(tab.page.url) or self.flow.login, download), controls

    async def _load(self, request: BrowserRequest) -> Download | None:
        flow, self._requests = self.flow, self._requests + 1
        is_named = await flow.is_named(request.url)
        if self._requests > _MAX_REQUESTS or not self._may_send(request, is_named):
            return None
        is_password = bool(self._form_host and request.body and not flow.password_status)
        is_password = is_password and (request.is_navigation or self._holds_password(request))
        is_awaited = request.is_navigation or is_password
        self._in_flight += is_awaited
        try:
            download = await flow.download(request.for_downloader(_MAX_SCRIPT_BYTES, is_named))
        except DownloadError as error:
            if isinstance(error, SignInError):
                raise
            if is_awaited:
                raise DownloadError(error.kind, f"{error.detail} (asking for {shown(request.url)})") from None
            return None
        finally:
            self._in_flight -= is_awaited
        if is_awaited and download.status in PASSING_FAILURES:
            raise DownloadError("unreachable", f"{shown(request.url)} answered {download.status}")
        if is_password:
            flow.password_status = download.status
        if request.is_navigation and download.status not in (307, 308):
            self._form_host = ""
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme == "Bearer" and flow.has_typed_password and host_of(request.url) == flow.host:
            self._token = token
        return download

    def _may_send(self, request: BrowserRequest, is_named: bool) -> bool:
        """Keeps the page that has the password from sending anything where the password may not go."""
        if not self._form_host:
            return True
        is_downgrade = self.flow.login.startswith("https:") and not request.url.startswith("https:")
        host, password = host_of(request.url), self.flow.access.password or ""
        if request.is_navigation and f"={password}&" in f"{unquote_plus(request.url)}&":
            raise SignInError(f"the form at {self._form_host} would put the password in a URL")
        if not is_downgrade and (is_named or host == self._form_host):
            return True
        if not self._holds_password(request):
            return not request.body and (request.is_navigation or request.is_asset or request.method == "OPTIONS")
        if is_downgrade:
            raise SignInError(
                f"the sign-in leads to {shown(request.url)}, and the password is not sent over plain http"
            )
        raise SignInError(
            f"the form at {self._form_host} sends the password to another host. "
            f'If that is right, add an empty [hosts."{host}"] table'
        )

    def _holds_password(self, request: BrowserRequest) -> bool:
        sent, password = f"{request.url} {request.body.decode(errors='replace')}", self.flow.access.password or ""
        in_json = json.dumps(password, ensure_ascii=False)[1:-1]
        return in_json in sent or any(password in text for text in (sent, unquote(sent), unquote_plus(sent)))

    async def _keep_session(self, tab: Tab) -> None:
        """Takes over what scripts have stored. The cookies that servers set are in the session already."""
        flow = self.flow
        cookies = [cookie for cookie in await tab.page.context.cookies() if not cookie["httpOnly"]]
        Export(msgspec.convert(cookies, list[Cookie])).copy_to(flow.session.cookies, flow.host)
        flow.session.token = self._token
        if (url := absolute(tab.page.url)) and host_of(url) == flow.host:
            self.browser.session_storage[origin_of(url)] = await tab.session_storage()
        stored = [each for each in (await tab.local_storage())["origins"] if host_of(f"{each['origin']}/") == flow.host]
        others = [each for each in self.browser.storage["origins"] if host_of(f"{each['origin']}/") != flow.host]
        self.browser.storage = {"origins": [*others, *stored]}


def _fields(controls: list[_Control]) -> list[str]:
    """Describes what a page asks for. A button's caption changes while it waits, so it counts only on its own."""
    fields = [f"{each.type} {each.words}" for each in controls if each.type in ("text", "email", "tel", "password")]
    return fields or [each.words for each in controls]
