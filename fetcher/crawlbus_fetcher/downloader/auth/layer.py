"""Signs in to the hosts whose tables ask for it, as a layer over the HTTP downloader."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from crawlbus_fetcher.downloader.auth.attempts import Attempts
from crawlbus_fetcher.downloader.auth.challenges import Challenges, Digest, Scheme
from crawlbus_fetcher.downloader.auth.cookie_file import CookieFile, read_export
from crawlbus_fetcher.downloader.auth.errors import SignInError
from crawlbus_fetcher.downloader.auth.form_login import FormLogin
from crawlbus_fetcher.downloader.auth.keeper import SessionKeeper, SignIn
from crawlbus_fetcher.downloader.auth.walls import Walls
from crawlbus_fetcher.downloader.base import Downloader, IsNamed, Request
from crawlbus_fetcher.downloader.rendering.browser import Browser
from crawlbus_fetcher.downloader.response import Download
from crawlbus_fetcher.frontier import sign_ins
from crawlbus_fetcher.frontier.frontier import Frontier
from crawlbus_fetcher.sites import Sites, SiteSettings
from crawlbus_shared.errors import ConfigError
from crawlbus_shared.urls import host_of


class _ByHost:
    """Hands each request to the downloader that `build` makes for its host's table, and else to the one below."""

    def __init__(
        self, below: Downloader, sites: Sites, build: Callable[[str, SiteSettings], Downloader | None]
    ) -> None:
        self._below, self._sites, self._build = below, sites, build
        self._by_table: dict[int, Downloader] = {}

    async def download(self, request: Request) -> Download:
        site = self._sites.for_url(request.url)
        if request.anonymous or not site.access.signs_in:
            return await self._below.download(request)
        if (downloader := self._by_table.get(id(site.access))) is None:
            downloader = self._by_table[id(site.access)] = self._build(host_of(request.url), site) or self._below
        return await downloader.download(request)


@dataclass
class SigningIn:
    """Puts sessions above challenges, since a sign-in may pass through a host that asks for Kerberos."""

    http: Downloader
    sites: Sites
    is_named: IsNamed
    frontier: Frontier | None
    browser: Browser

    def __post_init__(self) -> None:
        self._attempts = Attempts(self.frontier)
        self._challenges = _ByHost(self.http, self.sites, self._build_challenges)
        self._sessions = _ByHost(self._challenges, self.sites, self._build_keeper)
        try:
            for table in self.sites.hosts.tables.values():
                if table.cookie_file:
                    read_export(table.cookie_file)  # so that a bad file stops the run before it starts
        except SignInError as error:
            raise ConfigError(f"{error.detail[0].upper()}{error.detail[1:]}.") from None

    async def download(self, request: Request) -> Download:
        try:
            return await self._sessions.download(request)
        except SignInError as error:
            host = host_of(request.url)
            if self.frontier:
                await self.frontier.apply(sign_ins.add_failure, f"Cannot sign in to {host}: {error.detail}.")
            raise SignInError(f"the sign-in failed: {error.detail.partition('. ')[0]}") from None

    async def close(self) -> None:
        await self._attempts.close()

    def _build_challenges(self, host: str, site: SiteSettings) -> Downloader | None:
        new_scheme: Callable[[], Scheme]
        if site.access.auth == "basic":
            return None
        if site.access.auth == "digest":
            new_scheme = partial(Digest, self.http, site.access)
        else:
            from crawlbus_fetcher.downloader.auth.negotiate import Negotiate

            new_scheme = partial(Negotiate, self.http, host, site.access)
        return Challenges(host, site.access, new_scheme, self._attempts)

    def _build_keeper(self, host: str, site: SiteSettings) -> Downloader | None:
        access, below, walls = site.access, self._challenges, Walls(site)
        sign_in: SignIn
        if access.login:
            sign_in = FormLogin(host, access, below, walls, self._attempts, self.is_named, self.browser, site.render)
        elif access.token_url:
            from crawlbus_fetcher.downloader.auth.oauth import ClientCredentials

            sign_in = ClientCredentials(access, below)
        elif access.cookie_file:
            sign_in = CookieFile(host, access.cookie_file)
        else:
            return None
        return SessionKeeper(below, sign_in, walls, site.retries)
