"""Made-up sites: one of any size in a folder, and many small ones that answer slowly."""

import asyncio
import itertools
import multiprocessing
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

import uvloop

_CHILDREN = 8
_VOCABULARY = 200_000
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


def write_site(folder: Path, size: int) -> None:
    """Pages of 300 words in three sections, with 8 links down a tree and 10 at random. Words follow Zipf's law."""
    chance = random.Random(0)
    vocabulary = ["".join(chance.choices(_SYLLABLES, k=chance.randint(2, 4))) for _ in range(_VOCABULARY)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, _VOCABULARY + 1)))

    def words(count: int) -> str:
        return " ".join(chance.choices(vocabulary, cum_weights=weights, k=count))

    folder.mkdir()
    for number in range(size):
        sections = "".join(f'<h2 id="s{part}">{words(3)}</h2><p>{words(97)}</p>' for part in range(3))
        targets = [*_children(number, size), *chance.choices(range(size), k=10)]
        links = "".join(f'<li><a href="p{target}.html">{vocabulary[target % _VOCABULARY]}</a>' for target in targets)
        page = f'<!doctype html><html lang="en"><title>{words(4)}</title><main>{sections}<ul>{links}</ul></main>'
        (folder / f"p{number}.html").write_text(page)


@contextmanager
def slow_hosts(latencies: Sequence[float], pages: int) -> Iterator[list[str]]:
    """Serves one host for each latency, in a process of their own, and yields their seeds."""
    here, there = multiprocessing.Pipe()
    server = multiprocessing.Process(target=_serve, args=(latencies, pages, there), daemon=True)
    server.start()
    try:
        yield [f"http://127.0.0.1:{port}/0" for port in here.recv()]
    finally:
        server.kill()
        server.join()


def _children(number: int, size: int) -> range:
    return range(_CHILDREN * number + 1, min(_CHILDREN * (number + 1) + 1, size))


def _serve(latencies: Sequence[float], pages: int, ports: Connection) -> None:
    async def listen() -> None:
        servers = [await asyncio.start_server(partial(_answer, wait, pages), "127.0.0.1", 0) for wait in latencies]
        ports.send([server.sockets[0].getsockname()[1] for server in servers])
        await asyncio.Event().wait()

    uvloop.run(listen())


async def _answer(latency: float, pages: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    port = writer.get_extra_info("sockname")[1]
    with suppress(asyncio.IncompleteReadError, ConnectionError, RuntimeError):  # the client has gone
        while True:
            name = (await reader.readuntil(b"\r\n\r\n")).split()[1][1:].decode()
            await asyncio.sleep(latency)
            status, body = "404 Not Found", ""
            if name.isdigit():
                links = "".join(f'<a href="/{child}">page {child}</a> ' for child in _children(int(name), pages))
                status, body = "200 OK", f"<title>Page {name} at {port}</title><p>{'A small page. ' * 50}<p>{links}"
            head = f"HTTP/1.1 {status}\r\nContent-Type: text/html; charset=utf-8\r\nContent-Length: {len(body)}"
            writer.write(f"{head}\r\n\r\n{body}".encode())
    writer.close()
