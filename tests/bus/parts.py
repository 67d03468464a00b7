"""Builds and drives the components without the command."""

import asyncio
import contextlib
import socket
import threading
from urllib.parse import urlsplit

from crawlbus_shared.amqp.broker import Broker
from crawlbus_shared.amqp.reports import AmqpSource, AmqpStorage
from crawlbus_shared.items import Page
from crawlbus_shared.pipeline import Batch
from crawlbus_shared.progress import Progress
from crawlbus_shared.settings import RunMode
from crawlbus_shared.workspace import Workspace


def page(number, text="some words", **more):
    return Page(url=f"http://site.test/{number}", version=1, title=f"Page {number}", text=text, **more)


def pages(count, start=0, **more):
    return [page(number, **more) for number in range(start, start + count)]


@contextlib.asynccontextmanager
async def opened(component):
    await component.open()
    try:
        yield component
    finally:
        await component.close()


async def store(storage, *batches):
    async with opened(storage):
        for items in batches:
            await storage.store(Batch(items))
    return storage


async def read_all(source, into=None):
    items = [] if into is None else into
    async with opened(source):
        while (batch := await source.read()) is not None:
            items += batch.items
            if hasattr(source, "acknowledge"):
                await source.acknowledge()
    return items


async def until(probe, timeout=60):
    async with asyncio.timeout(timeout):
        while not probe():
            await asyncio.sleep(0.02)


class Bus:
    """One task on a broker."""

    def __init__(self, url, task, **settings):
        self.url, self.task = url, task
        self.broker = Broker(Workspace(task=task), url, **settings)
        self.topology, self.progress = self.broker.topology, Progress()

    def source(self, until_done=True, **settings):
        return AmqpSource(self.broker, self.progress, RunMode(until_done), **settings)

    def storage(self, **settings):
        return AmqpStorage(self.broker, self.progress, **settings)

    async def send(self, *batches):
        await store(self.storage(), *batches)

    async def receive(self, **settings):
        return await read_all(self.source(**settings))

    async def wait_for_reason(self, words):
        await until(lambda: any(words in reason for reason in self.progress.waiting.values()))

    async def wait_for_depths(self, documents=0, urls=0, dead_letters=0):
        """Waits for these queue depths, since the broker requeues messages a moment after their consumer left."""
        expected = {"documents": documents, "urls": urls, "dead_letters": dead_letters}
        for _ in range(200):
            if (depths := await self.broker.queue_depths()) == expected:
                return
            await asyncio.sleep(0.05)
        raise AssertionError(f"{depths} is not {expected}")


class TcpRelay:
    """A relay in front of a broker, so that a test can cut its own connections and leave the node alone."""

    def __init__(self, rabbit):
        self._port, self._sockets = rabbit.port, []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.url = rabbit.url.replace(urlsplit(rabbit.url).netloc, f"guest:guest@{self.address}")
        self.is_accepting = self.answers = True
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        self.is_accepting = False
        while self._sockets:
            _close_socket(self._sockets.pop())

    def close(self):
        self.cut()
        _close_socket(self._listener)

    def _accept(self):
        with contextlib.suppress(OSError):
            while client := self._listener.accept()[0]:
                if not self.is_accepting:
                    _close_socket(client)
                    continue
                server = socket.create_connection(("127.0.0.1", self._port))
                self._sockets += [client, server]
                threading.Thread(target=self._relay, args=(client, server, lambda: True), daemon=True).start()
                threading.Thread(target=self._relay, args=(server, client, lambda: self.answers), daemon=True).start()

    def _relay(self, source, target, passes):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                if passes():
                    target.sendall(data)
        with contextlib.suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)


def _close_socket(end):
    with contextlib.suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
    end.close()
