import asyncio
import base64
import json
import os
import select
import socket
import ssl
import threading
from contextlib import suppress

import pytest
import trustme

from crawlbus_fetcher.downloader.base import Request
from crawlbus_fetcher.downloader.http import HttpDownloader
from crawlbus_fetcher.hosts import Hosts
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_fetcher.sites import Sites
from support.command import QUICK

try:
    from uvloop import new_event_loop
except ImportError:
    from asyncio import new_event_loop


@pytest.fixture(autouse=True)
def _no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def client(cleanup):
    """Make a downloader, and return a blocking function that downloads a URL."""
    runner = cleanup.enter_context(asyncio.Runner(loop_factory=new_event_loop))

    def make(hosts=None, timeout=60, **options):
        settings = FetcherSettings(timeout=timeout)
        http = HttpDownloader(settings, Sites(settings, Hosts(hosts)), **options)
        runner.run(http.open())
        cleanup.callback(lambda: runner.run(http.close()))

        def get(url, limit=2**20, allow_private=True, **more):
            return runner.run(http.download(Request(url, lambda _: limit, allow_private, **more)))

        return get

    return make


@pytest.fixture
def get(client):
    return client()


@pytest.fixture
def raw_server(cleanup):
    """Start a server that hands each connection, and the head of its first request, to a function. Return its URL."""

    def start(handle):
        listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
        cleanup.callback(_wake, listener)

        def serve(connection):
            with connection, suppress(OSError):
                handle(connection, connection.recv(65536))

        def accept():
            with suppress(OSError):
                while True:
                    threading.Thread(target=serve, args=(listener.accept()[0],), daemon=True).start()

        threading.Thread(target=accept, daemon=True).start()
        return f"http://127.0.0.1:{listener.getsockname()[1]}/"

    return start


def _wake(listener):
    with suppress(OSError):
        listener.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def fetch(machine):
    """Run the command, and return the last report on each URL. `machine.jobs[-1]` has what it printed."""

    def run(*arguments, status=0):
        machine.run("fetch", *QUICK, *arguments, "--to", "out.jsonl", status=status)
        reports = map(json.loads, (machine.folder / "out.jsonl").read_bytes().splitlines())
        return {report["url"]: report for report in reports if "url" in report}

    return run


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture
def ca_file(authority, tmp_path):
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    return tmp_path / "ca.pem"


@pytest.fixture
def secure_site(website, authority):
    def start(name="127.0.0.1", page="inside"):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(name).configure_cert(context)
        return website({"/": page}, tls=context)

    return start


@pytest.fixture
def proxy(raw_server):
    """Start a proxy for ann with the password p@ss. It answers plain requests itself, and tunnels to loopback."""
    heads = []

    def handle(connection, head):
        heads.append(head.decode())
        if base64.b64encode(b"ann:p@ss") not in head:
            connection.sendall(b"HTTP/1.1 407 Who\r\nConnection: close\r\n\r\n")
        elif head.startswith(b"GET"):
            connection.sendall(b"HTTP/1.1 200 OK\r\n\r\nproxied")
        else:
            with socket.create_connection(("127.0.0.1", int(head.split()[1].rpartition(b":")[2]))) as far:
                connection.sendall(b"HTTP/1.0 200 Connected\r\n\r\n")
                other = {connection: far, far: connection}
                while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)

    return raw_server(handle).replace("//", "//ann:p%40ss@"), heads
