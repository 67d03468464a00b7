"""Signals in states that tests/cli does not reach. A stop that misses its deadline says "without waiting"."""

import os
import signal
import subprocess

import pytest

from faults.processes import WORKERS, children, is_running
from support.command import QUICK
from support.waiting import eventually, unused_port


def stop(job, number=signal.SIGINT):
    """Signals the whole group, as a terminal and systemd do."""
    workers = children(job)
    os.killpg(job.process.pid, number)
    assert "without waiting" not in job.wait(128 + number).stderr
    assert not any(map(is_running, workers))


def test_stop_while_site_and_workers_hang(changing_site, machine):
    site = changing_site(40)
    site.allow(20)
    job = machine.start("crawl", site.url, *QUICK)
    eventually(lambda: site.held and children(job, WORKERS["index worker"]), 120)
    for worker in children(job):
        os.kill(worker, signal.SIGSTOP)
    stop(job, signal.SIGTERM)
    site.allow()
    machine.crawl(site.url)
    assert not site.compare(machine)


def test_stop_while_waiting_for_stdin(machine):
    job = machine.start("index", "--from", "-", stdin=subprocess.PIPE)
    with job.process.stdin:
        eventually(lambda: (machine.folder / "crawlbus-data/tasks/default/index.json").exists(), 120)
        stop(job)


@pytest.mark.extended
def test_stop_while_feed_waits_for_broker(machine):
    job = machine.start("feed", machine.save("urls.txt", "http://127.0.0.1/"), "--broker", _nowhere())
    eventually(lambda: "Waiting" in job.stderr, 120)
    stop(job)


@pytest.mark.extended
def test_stop_at_random_moments(changing_site, machine, rng):
    site = changing_site(400)
    for moment in sorted(rng.sample(range(1, 350), 10)):
        moment = max(moment, len(site.answered) + 1)
        site.allow(moment + 3)
        asked = site.requests.total()
        job = machine.start("crawl", site.url, *QUICK)
        eventually(lambda: len(site.answered) >= moment and site.requests.total() > asked, 120)  # noqa: B023
        stop(job, rng.choice([signal.SIGINT, signal.SIGTERM]))
        site.abort_held_requests()
    site.allow()
    machine.crawl(site.url)
    assert not site.compare(machine)


def _nowhere():
    return f"amqp://127.0.0.1:{unused_port()}/"


INTERRUPTED_MODULE = """
import os, signal, time
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores Ctrl-C

class Field:
    def __set_name__(self, *_):
        os.kill(os.getpid(), signal.{name})
        time.sleep(60)

{statement}
"""


@pytest.mark.parametrize("statement", ["Field().__set_name__()", "class Record: field = Field()"])
@pytest.mark.parametrize(("module", "name"), [("argparse", "SIGINT"), ("sqlite3", "SIGINT"), ("sqlite3", "SIGTERM")])
def test_signal_while_modules_load(machine, module, name, statement):
    machine.save(f"{module}.py", INTERRUPTED_MODULE.format(name=name, statement=statement))
    assert "Stopped" in machine.run("search", "word", status=128 + signal.Signals[name]).stderr
