"""Crawls and refreshes a site while processes are killed. The tests and benchmarks/soak.py share it."""

import json
import os
import shutil
import signal
import time
import uuid
from collections import Counter

from faults.changing_site import TROUBLES
from faults.processes import WORKERS, children, is_running
from support.command import QUICK
from support.waiting import eventually

# "Alone" spares the workers, which must then end by themselves.
CRAWL_VICTIMS = ("crawl", "crawl alone", *WORKERS)
SPLIT_VICTIMS = ("fetcher", "fetcher alone", "indexer", "indexer alone", *WORKERS, "broker")

CRAWL_NIGHTS = (*TROUBLES, "restored catalog")
SPLIT_NIGHTS = (*CRAWL_NIGHTS, "deleted queue")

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
        self._flags, self._answered_at_start, self._night = (), 0, None
        self.kills, self.faults, self.nights = Counter(), Counter(), Counter()
        self.kills_after_progress = 0  # those for which the fetcher had got new pages since it last started
        self.rounds = self.pages = 0

    def run(self, victims, kills_per_round=_KILLS_PER_ROUND, nights=()):
        """Goes on until every victim was hit and every bad night has passed.

        The first round crawls and the others refresh. One of the `nights` comes before each refresh.
        """
        self._victims, self._kills_per_round, nights = list(victims), kills_per_round, list(nights)
        self._checked_round()
        while self._victims or nights:
            if nights:
                self._bad_night(nights.pop(0))
            self._site.change()
            self._checked_round()

    def _checked_round(self, status=0):
        due, later = self._victims[: self._kills_per_round], self._victims[self._kills_per_round :]
        self._victims = later + self._round(due, status)
        self.rounds += 1
        if faults := self._site.compare(self._machines[self._indexing], "--task", self._task):
            self.faults += faults
            print(f"Task {self._task}, round {self.rounds}, last bad night {self._night}: {dict(faults)}", flush=True)
        self.pages += len(self._site.pages)

    def _bad_night(self, night):
        """Leaves the index as it was, or behind the fetcher, for the next round to bring up to date."""
        self._night = night
        self.nights[night] += 1
        if night in TROUBLES:
            self._site.start_trouble(night)
            self._flags = "--retries", 0
            self._checked_round(status=1)
            self._flags = ()
        elif night == "restored catalog":
            self._restore_catalog()
        else:
            self._site.change()
            self._machines["fetcher"].run(*self._commands["fetcher"], timeout=_TIMEOUT)
            with self._rabbit.channel() as channel:
                channel.queue_delete(f"crawlbus.{self._task}.documents")

    def _restore_catalog(self):
        machine = self._machines[self._indexing]
        catalog = next(machine.folder.rglob("catalog.sqlite"))
        backup = shutil.copy(catalog, machine.folder / "backup")
        self._site.change()
        self._checked_round()
        shutil.copy(backup, catalog)
        machine.run("reindex", "--task", self._task)
        if self._rabbit:
            self._run_indexer_until_done()  # it notices the restore, and tells the fetcher

    def _round(self, victims, status):
        """Returns the victims that were not running at their moment."""
        self._status = status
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
            has_progressed = len(self._site.answered) > self._answered_at_start
            if self._kill(victim):
                self.kills[victim] += 1
                self.kills_after_progress += has_progressed
            else:
                missed.append(victim)
        self._site.allow()
        self._jobs[self._fetching].wait(status, _TIMEOUT)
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
            job.wait(self._status)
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
        flags = self._flags if name == self._fetching else ()
        if name == self._fetching:
            self._answered_at_start = len(self._site.answered)
        self._jobs[name] = self._machines[name].start(*self._commands[name], *flags)

    def _drain(self):
        """The indexer ran as a service, and may have used up the fetcher's end marker."""
        service = self._jobs["indexer"]
        assert service.process.poll() is None, f"the indexer ended by itself\n{service.stderr}"
        service.process.terminate()
        service.wait(None)
        self._run_indexer_until_done()

    def _run_indexer_until_done(self):
        publish(self._rabbit, self._task, {"kind": "end"})
        self._machines["indexer"].run(*self._commands["indexer"], "--until-done", timeout=_TIMEOUT)
