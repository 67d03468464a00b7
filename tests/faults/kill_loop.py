"""Crawls and refreshes a site while processes are killed. The tests and benchmarks/soak.py share it."""

import json
import os
import signal
import time
import uuid
from collections import Counter

from faults.processes import WORKERS, children, is_running
from support.command import QUICK
from support.waiting import eventually

# "Alone" spares the workers, which must then end by themselves.
CRAWL_VICTIMS = ("crawl", "crawl alone", *WORKERS)
SPLIT_VICTIMS = ("fetcher", "fetcher alone", "indexer", "indexer alone", *WORKERS, "broker")

_KILLS_PER_ROUND = 8
_LEAD_PAGES = 30  # how far the crawl may run past the moment that was chosen
_TIMEOUT = 240


def publish(rabbit, task, *reports):
    """As another program would. A report is bytes, or the keys of its JSON."""
    with rabbit.channel() as channel:
        for report in reports:
            body = report if isinstance(report, bytes) else json.dumps({"format": 1} | report)
            channel.basic_publish(f"crawlbus.{task}.documents", "page", body, mandatory=True)


class KillLoop:
    """Kills processes of `fetch` and `index`, which share only a broker, or of `crawl` if there is no broker."""

    def __init__(self, site, rng, machines, engine, rabbit=None):
        self._site, self._rng, self._rabbit = site, rng, rabbit
        self._task = f"t{uuid.uuid4().hex[:12]}"
        task = "--task", self._task
        if rabbit:
            bus = "--broker", rabbit.url, *task
            self._commands = {
                "fetcher": ("fetch", site.url, *QUICK, *bus),
                "indexer": ("index", "--engine", engine, *bus),
            }
        else:
            self._commands = {"crawl": ("crawl", site.url, *QUICK, "--engine", engine, *task)}
        self._fetching, self._indexing = ("fetcher", "indexer") if rabbit else ("crawl", "crawl")
        self._machines = {name: machines(f"{name}-{self._task}") for name in self._commands}
        self._jobs = {}
        self.kills, self.faults = Counter(), Counter()
        self.rounds = self.pages = 0

    def run(self, victims, kills_per_round=_KILLS_PER_ROUND):
        """Goes on until every victim was hit. The first round crawls and the others refresh; each is compared."""
        victims = list(victims)
        while victims:
            if self.rounds:
                self._site.change()
            victims = victims[kills_per_round:] + self._round(victims[:kills_per_round])
            self.faults += self._site.compare(self._machines[self._indexing], "--task", self._task)
            self.rounds += 1
            self.pages += len(self._site.pages)

    def _round(self, victims):
        """Returns the victims that were not running at their moment."""
        size, missed = len(self._site), []
        # A moment is a number of pages answered. Those past the site's size fall in the work that ends a run.
        moments = sorted(min(self._rng.randrange(size + size // 8), size) for _ in victims)
        self._site.allow(0)
        for name in self._commands:
            self._start(name)
        for victim, moment in zip(victims, moments, strict=True):
            pause = self._rng.uniform(0, self._rng.choice([0.05, 0.3, 1.2]))
            if self._rng.random() < 0.8:  # otherwise it falls in the recovery from the kill before
                self._reach(moment)
            time.sleep(pause)
            if self._kill(victim):
                self.kills[victim] += 1
            else:
                missed.append(victim)
        self._site.allow()
        self._jobs[self._fetching].wait(timeout=_TIMEOUT)
        if self._rabbit:
            self._drain()
        return missed

    def _reach(self, moment):
        self._site.allow(moment + _LEAD_PAGES)
        fetching = self._jobs[self._fetching].process
        eventually(lambda: len(self._site.answered) >= moment or fetching.poll() is not None, _TIMEOUT)

    def _kill(self, victim):
        if victim == "broker":
            self._rabbit.restart()
            return True
        if victim in WORKERS:
            return self._kill_worker(self._fetching if victim == "parser" else self._indexing, WORKERS[victim])
        name, _, alone = victim.partition(" ")
        job = self._jobs[name]
        workers = children(job)
        job.process.kill() if alone else job.kill()
        if job.wait(None).status != -signal.SIGKILL:
            job.wait()
            assert name == self._fetching, f"the indexer ended by itself\n{job.stderr}"
            return False
        self._start(name)  # at once, as a service manager would: no lock may be left
        eventually(lambda: not any(map(is_running, workers)))
        return True

    def _kill_worker(self, name, module):
        for pid in children(self._jobs[name], module)[:1]:
            try:
                os.kill(pid, signal.SIGKILL)
            except ProcessLookupError:
                return False
            return True
        return False

    def _start(self, name):
        self._jobs[name] = self._machines[name].start(*self._commands[name])

    def _drain(self):
        """The indexer ran as a service, and may have used up the fetcher's end marker."""
        service = self._jobs["indexer"]
        assert service.process.poll() is None, f"the indexer ended by itself\n{service.stderr}"
        service.process.terminate()
        service.wait(None)
        publish(self._rabbit, self._task, {"kind": "end"})
        self._machines["indexer"].run(*self._commands["indexer"], "--until-done", timeout=_TIMEOUT)
