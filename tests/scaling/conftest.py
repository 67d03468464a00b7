import json
import threading
from contextlib import closing
from functools import partial

import pytest

from crawlbus_fetcher.frontier.status import frontier_status
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_shared.workspace import Workspace
from support.redis import Redis
from support.waiting import eventually


class Gate:
    """Holds back the answers of the routes that it guards, so that a test need not race a crawl."""

    def __init__(self):
        self._is_open = threading.Event()
        self.open, self.shut = self._is_open.set, self._is_open.clear

    def guard(self, routes, *paths):
        return routes | {path: partial(self._answer, routes[path]) for path in paths or routes}

    def _answer(self, route, visit):
        self._is_open.wait()
        return route(visit) if callable(route) else route


class Fleet:
    """Fetchers on machines of their own, with one Redis. Each writes a file, and names itself in its requests."""

    def __init__(self, machines, server):
        self.redis, self._machines, self._files = server, machines, []
        self.flags = "--frontier", server.url
        self.desk = machines("desk")

    def start(self, *arguments, **options):
        number = len(self._files)
        machine = self._machines(f"fetcher{number}")
        self._files.append(machine.folder / "out.jsonl")
        flags = *self.flags, "--to", "out.jsonl", "--user-agent", f"bot/{number}"
        return machine.start("fetch", *arguments, *flags, **options)

    def run(self, count, gate, *arguments, status=0):
        """Keeps the gate shut until all have joined."""
        gate.shut()
        jobs = [self.start(*arguments) for _ in range(count)]
        self.wait_for(count)
        gate.open()
        return [job.wait(status) for job in jobs]

    def status(self):
        return self.desk.ask("status", *self.flags)["frontier"]

    def reports(self, kind):
        lines = [line for file in self._files if file.exists() for line in file.read_bytes().split(b"\n")[:-1]]
        return [report for report in map(json.loads, lines) if report["kind"] == kind]

    def pages(self):
        return sorted({"/" + report["url"].split("/", 3)[3] for report in self.reports("page")})

    def wait_for(self, count):
        where = Workspace(self.desk.folder), FetcherSettings(frontier=self.redis.url)
        eventually(lambda: (frontier_status(*where) or {}).get("fetchers") == count, timeout=90)


@pytest.fixture
def gate():
    made = Gate()
    yield made
    made.open()


@pytest.fixture
def fleets(machines, cleanup):
    return lambda *options, **more: Fleet(machines, cleanup.enter_context(closing(Redis(*options, **more))))


@pytest.fixture
def fleet(fleets):
    return fleets()
