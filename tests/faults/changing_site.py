"""Serves a site that changes between crawls, can delay its responses, and checks an index against its pages."""

import json
import threading
import uuid
from collections import Counter

from support.website import Answer, Website, anchors

_FAN_OUT = 8

# What every page answers during a bad night, by the page's number.
TROUBLES = {
    "wall": lambda number: f"<title>Page {number}</title>Sign in to read this. Reference {uuid.uuid4().hex[:8]}",
    "empty site": lambda number: None,
    "outage": lambda number: Answer(status=500),
}


class ChangingSite:
    """Each page says "editionN", where N is the revision of the site in which it last changed."""

    def __init__(self, size, rng, words=60):
        self._rng, self._words, self._revision = rng, words, 0
        self._editions = dict.fromkeys(range(size), 0)  # None for a page that was removed
        self._condition, self._allowed = threading.Condition(), None
        self.answered, self.held = set(), set()  # numbers of pages, since the last change
        self._trouble = None
        self._server = Website(fallback=self._answer, latency=0.005)
        self.url = self._server.url

    def __len__(self):
        """How many URLs a crawl asks for."""
        return len(self._editions)

    @property
    def pages(self):
        return {self.url + _path(number): edition for number, edition in self._editions.items() if edition is not None}

    @property
    def requests(self):
        return Counter(_number(path) for path in self._server.fetched if not _is_probe(path))

    def change(self):
        """Edits, removes, restores and adds pages. Removals stay below the removal guard, and are all leaves."""
        self._revision += 1
        self.start_trouble(None)
        size = len(self)
        for number, edition in self._editions.items():
            if self._rng.random() < (0.5 if edition is None else 0.3):
                self._editions[number] = self._revision
        for number in self._rng.sample(range(size // 2, size), size // 20):
            self._editions[number] = None
        for number in range(size, size + size // 20):
            self._editions[number] = self._editions[(number - 1) // _FAN_OUT] = self._revision

    def start_trouble(self, name):
        """Makes every page answer with one of TROUBLES until the next change."""
        self._trouble = TROUBLES.get(name)
        self.answered.clear()

    def allow(self, pages=None):
        """Makes requests wait once that many pages have been served. None lifts the limit."""
        with self._condition:
            self._allowed = pages
            self._condition.notify_all()

    def abort_held_requests(self):
        """Ends the waiting requests of a client that was killed, so that they do not count as answered."""
        with self._condition:
            self.held = set()
            self._condition.notify_all()

    def compare(self, machine, *flags):
        """Counts what is wrong with the index. Searches go through the engine, and `verify` reads all of it."""
        queries = machine.save(
            "editions.txt", "".join(f"edition{revision}\n" for revision in range(self._revision + 1))
        )
        answers = machine.run("search", "--queries", queries, "--limit", 10000, "--json", *flags).stdout.splitlines()
        found, repeats = set(), 0
        for edition, answer in enumerate(map(json.loads, answers)):
            if not answer["partial"]:
                urls = {hit["url"] for hit in answer["hits"]}
                found |= {(url, edition) for url in urls}
                repeats += answer["total"] - len(urls)
        wanted = set(self.pages.items())
        return +Counter(
            lost=len(wanted - found),
            duplicated=repeats + len(found) - len(dict(found)),
            outdated=len(found - wanted),
            unverified=machine.run("verify", *flags, status=None).status,
        )

    def stop(self):
        self.allow()
        self._server.stop()

    def _answer(self, visit):
        if _is_probe(visit.path):
            return None
        number = _number(visit.path)
        if not self._wait_until_allowed(number):
            raise ConnectionResetError
        if (edition := self._editions.get(number)) is None:
            return None
        if self._trouble:
            return self._trouble(number)
        if visit.headers["If-None-Match"] == f'"{edition}"':
            return Answer(status=304)
        children = [child for child in range(_FAN_OUT * number + 1, _FAN_OUT * (number + 1) + 1) if child < len(self)]
        filler = " ".join(f"w{hash((number, edition, place)) % 5000}" for place in range(self._words))
        html = f"<title>Page {number}</title><p>edition{edition} {filler}</p>{anchors(*map(_path, children))}"
        return Answer(html, headers={"ETag": f'"{edition}"'})

    def _wait_until_allowed(self, number):
        with self._condition:
            held = self.held
            while self._allowed is not None and len(self.answered) >= self._allowed and number not in self.answered:
                held.add(number)
                self._condition.wait()
                if held is not self.held:
                    return False
            held.discard(number)
            self.answered.add(number)
            return True


def _path(number):
    return f"/{number or ''}"


def _is_probe(path):
    """Tells the check for soft 404s, which the title "Page 404" prompts."""
    return path.startswith("/crawlbus")


def _number(path):
    return int(path[1:] or 0)
