import asyncio
import json
import os
import ssl

import pytest
import trustme

from crawlbus_fetcher.downloader.base import Request
from crawlbus_fetcher.downloader.http import HttpDownloader
from crawlbus_fetcher.downloader.stack import build_downloaders
from crawlbus_fetcher.hosts import Hosts, HostSettings
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_fetcher.sites import Sites
from crawlbus_shared.urls import host_of
from support.portal import PASSWORD, USER, Portal


@pytest.fixture(autouse=True)
def _no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def account(machine):
    """Writes a host's table, and returns the flags that use it."""

    def write(site, more="", **keys):
        table = "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in keys.items())
        return "-c", machine.folder / machine.save("hosts.toml", f'[hosts."{host_of(site.url + "/")}"]\n{table}{more}')

    return write


class Client:
    """The downloaders of a crawl, without the crawl."""

    def __init__(self, runner, site, tables, **options):
        self.runner, self._site = runner, site
        settings, hosts = FetcherSettings(retries=0), Hosts({name: HostSettings(**t) for name, t in tables.items()})

        async def is_named(url):
            return hosts.is_named(host_of(url))

        self._http = HttpDownloader(settings, Sites(settings, hosts), **options)
        runner.run(self._http.open())
        self._stack = build_downloaders(self._http, is_named)

    def get(self, path="/"):
        return self.runner.run(self.download(path))

    def get_all(self, paths):
        """Requests the paths at once. An error takes the place of its download."""

        async def gather():
            return await asyncio.gather(*map(self.download, paths), return_exceptions=True)

        return self.runner.run(gather())

    async def download(self, path):
        return await self._stack.plain.download(Request(self._site.url + path, lambda _: 2**20, allow_private=True))

    def close(self):
        self.runner.run(self._stack.close())
        self.runner.run(self._http.close())


@pytest.fixture
def client(cleanup):
    """Makes a Client from the keys of a site's table. `others` get empty tables."""
    runner = cleanup.enter_context(asyncio.Runner())

    def make(site, others=(), ca_file=None, **keys):
        made = Client(runner, site, {site.host: keys} | {other.host: {} for other in others}, ca_file=ca_file)
        cleanup.callback(made.close)
        return made

    return make


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture
def ca_file(authority, tmp_path):
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    return tmp_path / "ca.pem"


@pytest.fixture
def portals(website):
    """Starts a Portal, and returns it with its Website and the keys that sign in to it."""

    def start(*arguments, routes=None, tls=None, **options):
        portal = Portal(*arguments, **options)
        site = website(routes, portal, tls=tls)
        return portal, site, {"login": f"{site.url}/door", "username": USER, "password": PASSWORD}

    return start


@pytest.fixture
def server_tls(authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    return context
