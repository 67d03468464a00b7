"""Drives one tab: answers its requests through a loader, and reads its page."""

import asyncio
import base64
import json
import resource
import time
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from typing import Any, TypeVar

import msgspec
from playwright.async_api import Browser, CDPSession, Error, Page, StorageState

from crawlbus_fetcher.downloader.rendering.base import BrowserRequest, Loader, Snapshot, TabError
from crawlbus_fetcher.downloader.response import Download
from crawlbus_shared.urls import absolute

_Result = TypeVar("_Result")

_SCRIPT = "".join(files(__package__).joinpath(name).read_text("utf-8") for name in ("snapshot.js", "settle.js"))
_RESTORE = """for (const [key, value] of Object.entries(%s[location.origin] ?? {}))
    if (sessionStorage.getItem(key) === null) sessionStorage.setItem(key, value)"""
_ASSETS = ("Script", "Stylesheet")
_DATA = ("XHR", "Fetch", "Preflight")
_POLICY = "img-src data:; media-src 'none'; font-src 'none'; frame-src 'none'; object-src 'none'; manifest-src 'none'"
_OWN_REQUEST_HEADERS = ("user-agent", "accept-encoding", "content-length", "host", "connection", "sec-ch-", "if-")
_OWN_RESPONSE_HEADERS = (b"content-encoding", b"content-length", b"transfer-encoding", b"link", b"www-authenticate")
_MAX_MEMORY = 2 * 1024**3
_QUIET_SECONDS = 0.05
_CLOSE_TIMEOUT = 5


class Tab:
    """A page in a browser context of its own. While `loader` is None, it can load nothing.

    No method has a timeout, since a script may block any of them. The caller sets one.
    """

    def __init__(self, page: Page, session: CDPSession, frame_id: str) -> None:
        self.page = page
        self.loader: Loader | None = None
        self._session, self._frame_id = session, frame_id
        self._answers: dict[asyncio.Task[None], bool] = {}  # and whether the page's script cannot watch the request
        self._last_unwatched = 0.0
        self._is_blank = self._is_new = True
        self._redirects: dict[str, int] = {}
        self._failure: asyncio.Future[BaseException] = asyncio.get_running_loop().create_future()
        self._has_navigated = asyncio.Event()
        page.on("framenavigated", lambda frame: None if frame.parent_frame else self._has_navigated.set())
        session.on("Fetch.requestPaused", self._on_request)
        page.on("crash", lambda _: self._fail(TabError("its tab crashed, probably for lack of memory")))
        page.on("close", lambda _: self._fail(TabError("the browser crashed")))

    @classmethod
    async def open(cls, browser: Browser, storage: StorageState, session_storage: dict[str, dict[str, str]]) -> "Tab":
        with _as_tab_error():
            context = await browser.new_context(
                accept_downloads=False,
                service_workers="block",
                storage_state=storage if storage["origins"] else None,
                viewport={"width": 1280, "height": 1024},
            )
            page = await context.new_page()
            context.on("page", _close_popup)
            await page.add_init_script(f"(() => {{{_SCRIPT}}})()")
            if session_storage:
                await page.add_init_script(_RESTORE % json.dumps(session_storage))
            # Playwright's own routes would let the browser follow a redirect by itself.
            session = await context.new_cdp_session(page)
            tree = await session.send("Page.getFrameTree")
            await session.send("Fetch.enable")
            # Painting the window takes half of a page's time. The page itself still counts as visible.
            window = (await session.send("Browser.getWindowForTarget"))["windowId"]
            await session.send("Browser.setWindowBounds", {"windowId": window, "bounds": {"windowState": "minimized"}})
            await _limit_memory(page)
        return cls(page, session, tree["frameTree"]["frame"]["id"])

    @property
    def is_usable(self) -> bool:
        return not self._failure.done()

    async def goto(self, url: str) -> None:
        """Loads a URL, and returns once its page has replaced the old one."""
        with _as_tab_error():
            if "#" in url:  # or only the fragment might change, and the old page would stay
                await self.clear()
            self._is_blank = False
            await self._navigate(url)
            if self._is_new:  # it may have moved to another process
                self._is_new = False
                await _limit_memory(self.page)

    async def clear(self) -> None:
        """Leaves the page, which ends its scripts."""
        if not self._is_blank:
            with _as_tab_error():
                await self._navigate("about:blank")
            self._is_blank = True

    async def snapshot(self, max_length: int) -> Snapshot:
        """Waits up to a second for the page to settle, and reads it. Its HTML is cut soon after `max_length`."""
        call = {"expression": f"__crawlbus({max_length})", "awaitPromise": True, "returnByValue": True}
        while True:
            try:
                reply = await self._unless_failed(self._session.send("Runtime.evaluate", call))
                snapshot = msgspec.convert(reply["result"].get("value"), Snapshot)
            except (Error, msgspec.ValidationError):  # it went to another page meanwhile
                await asyncio.sleep(_QUIET_SECONDS)
                continue
            if any(self._answers.values()) or time.monotonic() - self._last_unwatched < _QUIET_SECONDS:
                snapshot.is_settled = snapshot.is_idle = False
            return snapshot

    async def local_storage(self) -> StorageState:
        """Returns what scripts have put into localStorage, in the form of `Browser.storage`."""
        with _as_tab_error():
            return {"origins": (await self.page.context.storage_state())["origins"]}

    async def session_storage(self) -> dict[str, str]:
        """Returns what scripts have put into the sessionStorage of the page's origin."""
        with _as_tab_error():
            return dict(await self.page.evaluate("Object.entries(sessionStorage)"))

    def detach(self) -> None:
        """Abandons the requests in flight, and refuses all further ones."""
        self.loader = None
        self._redirects.clear()
        for task in self._answers:
            task.cancel()

    async def close(self) -> None:
        self.detach()
        with suppress(TabError, TimeoutError), _as_tab_error():
            await asyncio.wait_for(self.page.context.close(), _CLOSE_TIMEOUT)

    async def _navigate(self, url: str) -> None:
        self._has_navigated.clear()
        if "errorText" not in await self._unless_failed(self._session.send("Page.navigate", {"url": url})):
            await self._unless_failed(self._has_navigated.wait())  # which the old page's scripts can hold up

    async def _unless_failed(self, step: Awaitable[_Result]) -> _Result:
        """Awaits a step, or else a failure, since a crashed tab never answers."""
        reply = asyncio.ensure_future(step)
        endings: list[asyncio.Future[Any]] = [reply, self._failure]
        try:
            await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
        finally:
            if not reply.cancel():
                reply.exception()  # or asyncio would log it
        if self._failure.done():
            raise self._failure.result()
        return reply.result()

    def _fail(self, error: BaseException) -> None:
        if not self._failure.done():
            self._failure.set_result(error)

    def _on_request(self, event: dict[str, Any]) -> None:
        task = asyncio.create_task(self._answer(event, self.loader))
        self._answers[task] = event["resourceType"] not in _DATA
        task.add_done_callback(self._on_answered)

    def _on_answered(self, task: asyncio.Task[None]) -> None:
        if self._answers.pop(task):
            self._last_unwatched = time.monotonic()
        if not task.cancelled() and (error := task.exception()):
            self._fail(error)  # the loader's, which the tab's user must see

    async def _answer(self, event: dict[str, Any], loader: Loader | None) -> None:
        request, request_id = self._read_request(event), event["requestId"]
        download = await loader(request) if request and loader else None
        with suppress(TabError), _as_tab_error():  # the page has given the request up
            if request and download:
                if download.is_redirect:
                    self._redirects[request_id] = request.redirects + 1
                await self._session.send("Fetch.fulfillRequest", {"requestId": request_id} | _reply(request, download))
            else:
                await self._session.send("Fetch.failRequest", {"requestId": request_id, "errorReason": "Aborted"})

    def _read_request(self, event: dict[str, Any]) -> BrowserRequest | None:
        """Converts a paused request, unless it is of a kind that is never loaded."""
        sent, kind = event["request"], event["resourceType"]
        is_navigation = kind == "Document" and event["frameId"] == self._frame_id
        if not (is_navigation or kind in _ASSETS or kind in _DATA) or (url := absolute(sent["url"])) is None:
            return None
        headers = {name.lower(): value for name, value in sent["headers"].items()}
        if headers.get("accept", "").startswith(("text/event-stream", "image/")):
            return None
        return BrowserRequest(
            url,
            sent["method"],
            {name: value for name, value in headers.items() if not name.startswith(_OWN_REQUEST_HEADERS)},
            b"".join(base64.b64decode(part.get("bytes", "")) for part in sent.get("postDataEntries", ())),
            is_navigation,
            kind in _ASSETS,
            sent.get("urlFragment", ""),
            self._redirects.pop(event.get("redirectedRequestId", ""), 0),
        )


async def _close_popup(page: Page) -> None:
    with suppress(Error):
        await page.close()


async def _limit_memory(page: Page) -> None:
    """Caps the memory of each tab's process. The limit on a script's heap leaves out its buffers and the DOM."""
    assert page.context.browser is not None
    session = await page.context.browser.new_browser_cdp_session()
    for process in (await session.send("SystemInfo.getProcessInfo"))["processInfo"]:
        if process["type"] == "renderer" and process["id"]:  # 0, until it has started, would mean this process
            with suppress(ProcessLookupError, PermissionError):
                resource.prlimit(process["id"], resource.RLIMIT_DATA, (_MAX_MEMORY, _MAX_MEMORY))
    await session.detach()


def _reply(request: BrowserRequest, download: Download) -> dict[str, Any]:
    lines = [b"%b: %b" % pair for pair in download.headers.raw if pair[0].lower() not in _OWN_RESPONSE_HEADERS]
    lines += [f"Set-Cookie: {cookie}".encode(errors="surrogateescape") for cookie in download.script_cookies]
    if request.is_navigation:
        lines.append(f"Content-Security-Policy: {_POLICY}".encode())
    return {
        "responseCode": download.status,
        "responsePhrase": "-",  # Chromium refuses an unusual status that has none
        "binaryResponseHeaders": base64.b64encode(b"\0".join(lines)).decode(),
        "body": base64.b64encode(download.body).decode(),
    }


@contextmanager
def _as_tab_error() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not isinstance(error, Error) and type(error) is not Exception:  # the latter when Playwright's driver dies
            raise
        raise TabError(f"the browser failed ({str(error).splitlines()[0]})") from None
