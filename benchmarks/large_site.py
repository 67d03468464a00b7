"""A made-up site of any size on 1,000 loopback hosts. Pages are put together when asked for, at little cost."""

import asyncio
import hashlib
import itertools
import multiprocessing
import random
import resource
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import c_long
from multiprocessing.synchronize import Event

import uvloop

HOSTS = 1000
_CHILDREN = 8
_VOCABULARY, _SENTENCES, _SENTENCE_WORDS = 300_000, 100_000, 20
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_DRAWS = struct.Struct("<32I")


class Corpus:
    """Sentences whose words follow Zipf's law, and the first three words of each as a name."""

    def __init__(self) -> None:
        chance = random.Random(0)
        vocabulary = ["".join(chance.choices(_SYLLABLES, k=chance.randint(2, 4))) for _ in range(_VOCABULARY)]
        weights = list(itertools.accumulate(1 / rank for rank in range(1, _VOCABULARY + 1)))
        cuts = [chance.choices(vocabulary, cum_weights=weights, k=_SENTENCE_WORDS) for _ in range(_SENTENCES)]
        self.sentences = [" ".join(words).capitalize() + "." for words in cuts]
        self.names = [" ".join(words[:3]) for words in cuts]

    def queries(self, count: int, seed: int = 0) -> list[str]:
        """Runs of one to three words."""
        chance = random.Random(seed)
        return [
            " ".join(sentence.lower().split()[chance.randrange(_SENTENCE_WORDS - 3) :][: chance.randint(1, 3)])
            for sentence in chance.sample(self.sentences, count)
        ]


class LargeSite:
    """Page n is on host n mod 1,000, and each host's pages form a tree.

    A page has about 200 words, one of them its own, so that the vocabulary grows with the site. It links to its
    children, its parent, three pages anywhere on the site, and three URLs of its own on hosts outside the site.
    """

    def __init__(self, corpus: Corpus, pages: int, port: int) -> None:
        self._corpus, self.pages, self._port = corpus, pages, port
        self._served = multiprocessing.RawValue(c_long)
        self.seeds = [self.url(number) for number in range(HOSTS)]

    @property
    def served(self) -> int:
        """The answers for pages so far, 304 included."""
        return self._served.value

    def url(self, number: int) -> str:
        return f"http://{_address(1, number % HOSTS)}:{self._port}/p{number}.html"

    def etag(self, number: int) -> str:
        return f'"{number}-{self.pages}"'

    @contextmanager
    def serving(self) -> Iterator[None]:
        forking = multiprocessing.get_context("fork")
        ready = forking.Event()
        server = forking.Process(target=lambda: uvloop.run(self._listen(ready)), daemon=True)
        server.start()
        try:
            while not ready.wait(0.1):
                if not server.is_alive():
                    raise SystemExit(f"The site could not be served on port {self._port}.")
            yield
        finally:
            server.kill()
            server.join()

    def answer(self, host: int, request: bytes) -> bytes:
        digits = request.split(maxsplit=2)[1].removeprefix(b"/p").removesuffix(b".html")
        if not digits.isdigit() or (number := int(digits)) >= self.pages or number % HOSTS != host:
            return b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n"
        self._served.value += 1
        tag = self.etag(number).encode()
        if tag in request:
            return b"HTTP/1.1 304 Not Modified\r\nETag: %s\r\n\r\n" % tag
        body = self._page(number).encode()
        head = b"HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\nETag: %s\r\nContent-Length: %d\r\n\r\n"
        return head % (tag, len(body)) + body

    def _page(self, number: int) -> str:
        draws = iter(_DRAWS.unpack(hashlib.shake_128(b"%d" % number).digest(_DRAWS.size)))
        place, host = divmod(number, HOSTS)

        def some(texts: list[str], count: int) -> str:
            return " ".join(texts[next(draws) % _SENTENCES] for _ in range(count))

        def name(target: int) -> str:
            return self._corpus.names[target * 7919 % _SENTENCES]

        places = [max(place - 1, 0) // _CHILDREN, *range(_CHILDREN * place + 1, _CHILDREN * (place + 1) + 1)]
        near = [target for other in places if (target := other * HOSTS + host) < self.pages]
        links = [(f"p{target}.html", name(target)) for target in near]
        links += [(self.url(target := next(draws) % self.pages), name(target)) for _ in range(3)]
        for part in range(3):
            outside = f"http://{_address(2, next(draws) % 10_000)}:{self._port}/articles/{number}-{part}.html"
            links.append((outside, some(self._corpus.names, 1)))
        title = f"{name(number)} {some(self._corpus.names, 1)}"
        sections = "".join(
            f'<h2 id="s{part}">{some(self._corpus.names, 1)}</h2><p>{some(self._corpus.sentences, 3)}</p>'
            for part in range(3)
        )
        items = "".join(f'<li><a href="{target}">{text}</a>' for target, text in links)
        return (
            f'<!doctype html><html lang="en"><title>{title}</title><main><h1>{title}</h1>'
            f"<p>Reference {number + 10_000_000}.</p>{sections}<ul>{items}</ul></main>"
        )

    async def _listen(self, ready: Event) -> None:
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        loop = asyncio.get_running_loop()
        for host in range(HOSTS):
            await loop.create_server(lambda host=host: _Connection(self, host), _address(1, host), self._port)
        ready.set()
        await asyncio.Event().wait()


class _Connection(asyncio.Protocol):
    def __init__(self, site: LargeSite, host: int) -> None:
        self._site, self._host, self._received = site, host, b""

    def connection_made(self, transport: asyncio.Transport) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        *requests, self._received = (self._received + data).split(b"\r\n\r\n")
        for request in requests:
            self._transport.write(self._site.answer(self._host, request))


def _address(network: int, host: int) -> str:
    return f"127.{network}.{host // 250}.{host % 250 + 1}"
