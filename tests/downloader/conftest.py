import asyncio
import json
import os
import socket
import threading
from contextlib import suppress

import pytest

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
