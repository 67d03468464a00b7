"""Hashes the settings that a page is stored under. A page with another hash is fetched and sent again in full."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from crawlbus_fetcher.hosts import HostSettings
from crawlbus_fetcher.sites import Sites, SiteSettings
from crawlbus_shared import __version__
from crawlbus_shared.secret_tags import secret_tag

# The fields of SiteSettings that decide what is read from a page, or that travel with it.
_READING = ("limits", "fields", "content", "ignore", "render", "ocr", "disregard", "name", "readers")
# The fields of HostSettings that say who asks; never a password.
_IDENTITY = ("username", "headers", "cookies", "login", "cookie_file", "client_cert", "client_id", "scope")
_MAX_CACHED = 2000


class SettingsHashes:
    """Gives each URL the hash of its site's settings, its host's credentials, the page filters and the storages."""

    def __init__(self, sites: Sites, components: Iterable[str] = ()) -> None:
        """Takes the identities of the page filters, in their order, and of the storages as `components`."""
        self._sites = sites
        self._common = [__version__, sites.settings.user_agent, *components]
        self._generation = 0
        self._cache: dict[int, tuple[SiteSettings, str]] = {}  # by id(), which holding the object keeps unique

    def for_url(self, url: str) -> str:
        site = self._sites.for_url(url)
        if id(site) not in self._cache:
            if len(self._cache) >= _MAX_CACHED:
                self._cache.clear()
            self._cache[id(site)] = site, self._compute(site)
        return self._cache[id(site)][1]

    def set_generation(self, generation: int) -> None:
        """Changes every hash if the storages' generation has changed, which it does when one of them loses pages."""
        if generation != self._generation:
            self._generation = generation
            self._cache.clear()

    def _compute(self, site: SiteSettings) -> str:
        public = repr([self._generation, self._common, [getattr(site, name) for name in _READING]])
        return hashlib.blake2b(f"{public} {_identity_tag(site.access, public)}".encode(), digest_size=6).hexdigest()


def _identity_tag(access: HostSettings, salt: str) -> str:
    values = [getattr(access, name) for name in _IDENTITY]
    values = [value.name if isinstance(value, Path) else value for value in values]  # fetchers keep them anywhere
    if not any(values):
        return ""
    return secret_tag(repr([sorted(value.items()) if isinstance(value, dict) else value for value in values]), salt)
