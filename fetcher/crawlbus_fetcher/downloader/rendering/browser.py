"""Starts Chromium when it is first needed, and again after a crash. Ends it when it has been idle for a while."""

import asyncio
import logging
import os
import shutil
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING

from crawlbus_fetcher.downloader.rendering.base import Loader, TabError

if TYPE_CHECKING:
    from playwright.async_api import Browser as Chromium
    from playwright.async_api import Playwright, StorageState

    from crawlbus_fetcher.downloader.rendering.tab import Tab

log = logging.getLogger(__name__)

_PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
_UNWANTED_FEATURES = (
    # Our list replaces Playwright's, so these repeat what matters of that.
    *("HttpsUpgrades", "HttpsFirstBalancedModeAutoEnable", "MediaRouter", "OptimizationHints", "Translate"),
    *("PaintHolding", "LensOverlay", "AimEnabled", "NetworkTimeServiceQuerying"),
    # These spend a process or a frame on each page, or on parts of a window that nobody sees.
    *("RenderDocument", "ProactivelySwapBrowsingInstance", "BackForwardCache", "SpareRendererForSitePerProcess"),
    *("WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "PreloadTopChromeWebUI", "InitialWebUI"),
)
_FLAGS = (
    # Requests are answered by our downloader. These leave the browser no way to make one by itself.
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--disable-quic",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",  # the headless shell's name for it
    "--blink-settings=imagesEnabled=false",
    "--js-flags=--max-old-space-size=512",
    "--disable-gpu",
    f"--disable-features={','.join(_UNWANTED_FEATURES)}",
)
_IDLE_SECONDS = 60
_OPEN_TIMEOUT = 90
_CLOSE_TIMEOUT = 3


class NoBrowserError(Exception):
    """Raised when no browser can be started. Its message says how to get one, as a clause in lower case."""


class Browser:
    """Owns one Chromium. Playwright is imported only when the first tab is opened."""

    def __init__(self) -> None:
        self.storage: StorageState = {"origins": []}  # what each new tab starts with in localStorage
        self.session_storage: dict[str, dict[str, str]] = {}  # and in sessionStorage, by origin
        self.on_close: Callable[[], None] = lambda: None
        self._users = 0
        self._idle_timer: asyncio.Task[None] | None = None
        self._playwright: Playwright | None = None
        self._chromium: Chromium | None = None
        self._problem = ""
        self._lock = asyncio.Lock()

    async def start(self) -> None:
        """Starts the browser unless it is running. Raises NoBrowserError."""
        async with self._lock:
            if not self._problem and not (self._chromium and self._chromium.is_connected()):
                await self._stop()
                self._problem = await self._start()
            if self._problem:
                raise NoBrowserError(self._problem)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Keeps the browser from being ended as idle."""
        self._users += 1
        if self._idle_timer:
            self._idle_timer.cancel()
        try:
            yield
        finally:
            self._users -= 1
            if not self._users:
                self._idle_timer = asyncio.create_task(self._close_when_idle())

    async def open_tab(self, has_storage: bool = True) -> "Tab":
        """Opens a tab that shares nothing with any other. Raises NoBrowserError, or TabError if the browser dies."""
        with suppress(TabError):  # the news of a crash may not have arrived yet
            return await self._open_tab(has_storage)
        return await self._open_tab(has_storage)

    @asynccontextmanager
    async def tab(self, loader: Loader) -> AsyncIterator["Tab"]:
        """Lends a new tab with empty storage, whose requests all go to `loader`."""
        with self.in_use():
            tab = await self.open_tab(has_storage=False)
            tab.loader = loader
            try:
                yield tab
            finally:
                await tab.close()

    async def close(self) -> None:
        """Ends the browser. The next tab starts it again."""
        if self._idle_timer:
            self._idle_timer.cancel()
        await self._close()

    async def _close_when_idle(self) -> None:
        await asyncio.sleep(_IDLE_SECONDS)
        await asyncio.shield(self._close())

    async def _close(self) -> None:
        self.on_close()
        async with self._lock:
            await self._stop()

    async def _open_tab(self, has_storage: bool) -> "Tab":
        """Opens a tab, and gives up a browser that cannot."""
        await self.start()
        from crawlbus_fetcher.downloader.rendering.tab import Tab

        chromium = self._chromium
        assert chromium is not None
        try:
            async with asyncio.timeout(_OPEN_TIMEOUT):
                if has_storage:
                    return await Tab.open(chromium, self.storage, self.session_storage)
                return await Tab.open(chromium, {"origins": []}, {})
        except (TabError, TimeoutError) as error:
            if self._chromium is chromium:
                self._chromium = None
            raise TabError(str(error) or "the browser does not respond") from None

    async def _stop(self) -> None:
        playwright, self._playwright, self._chromium, self._problem = self._playwright, None, None, ""
        if playwright:
            with suppress(TimeoutError):  # both end by themselves when our process does
                await asyncio.wait_for(playwright.stop(), _CLOSE_TIMEOUT)

    async def _start(self) -> str:
        """Launches the first browser that works, and returns what is wrong if none does."""
        programs = [path for name in _PROGRAMS if (path := shutil.which(name))]
        install = f"{sys.executable} -m playwright install --with-deps --only-shell chromium"
        if find_spec("playwright") is None:
            return 'in the crawlbus folder, run: pip install ".[render]"' + ("" if programs else f" && {install}")
        from playwright.async_api import Error, async_playwright

        self._playwright = await async_playwright().start()
        # Chromium refuses its sandbox to root, and many containers lack the namespaces for it.
        for has_sandbox in (True, False) if os.geteuid() else (False,):
            for program in (*programs, None):  # None is Playwright's own
                try:
                    self._chromium = await self._playwright.chromium.launch(
                        executable_path=program,
                        args=_FLAGS,
                        ignore_default_args=["--disable-popup-blocking"],
                        chromium_sandbox=has_sandbox,
                        handle_sigint=False,
                    )
                except Error as error:
                    log.debug("Cannot start %s: %s", program or "Playwright's Chromium", error)
                    continue
                if not has_sandbox:
                    cause = "this system does not allow it" if os.geteuid() else "crawlbus runs as root"
                    log.warning("Chromium draws pages without its sandbox, because %s.", cause)
                return ""
        await self._stop()
        return f"{programs[0]} does not start, so run: {install}" if programs else f"to get a browser, run: {install}"
