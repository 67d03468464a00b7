"""--semantic through the commands."""

import re
import signal

import pytest

from support.command import QUICK
from support.waiting import eventually, unused_port
from support.website import anchors

QUESTION = "how long are my holidays"
PAGES = {
    "/": f"<title>Start</title>{anchors('/leave', '/vpn')}",
    "/leave": "<title>Time off</title><p>Every employee has 28 days of paid vacation a year.",
    "/vpn": "<title>VPN setup</title><p>Install the client and import your profile to connect.",
}


def first(machine, *flags):
    return machine.ask("search", QUESTION, *flags)["hits"][0]["url"].rpartition("/")[2]


def test_the_task_remembers_semantic(machine, website):
    site = website(PAGES)
    machine.crawl(site.url, "--semantic")
    site.routes["/leave"], site.routes["/vpn"] = PAGES["/vpn"], PAGES["/leave"]
    machine.crawl(site.url)
    assert first(machine) == "vpn"
    assert "3 pages embedded with Xenova/all-MiniLM-L6-v2." in machine.run("status").stdout


def test_through_the_broker(machines, website, rabbit, task):
    indexer, flags = machines("indexer"), ("--broker", rabbit.url, "--task", task, "--until-done")
    machines("fetcher").run("fetch", website(PAGES).url, *QUICK, *flags)
    indexer.run("index", "--semantic", *flags)
    assert first(indexer, "--task", task) == "leave"


def test_without_a_network_the_pages_are_searchable_by_words(machine, website):
    site = website(PAGES)
    machine.env |= {"HF_ENDPOINT": f"http://127.0.0.1:{unused_port()}", "HF_HUB_CACHE": str(machine.folder / "cache")}
    error = machine.crawl(site.url, "--semantic", status=1).stderr
    assert re.search("error: Cannot use the model Xenova.*Hugging Face cannot be reached.*indexer.model", error)
    assert machine.hits("vacation") == ["/leave"]
    machine.crawl(site.url)


@pytest.mark.extended
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_words_come_first_and_a_stop_loses_nothing(machine, website, stop):
    filler = {f"/f{n}": "".join(f"<h2>Part {k}</h2><p>{f'filler {n} ' * 55}" for k in range(10)) for n in range(100)}
    site = website(PAGES | filler | {"/": anchors("/leave", *filler)})

    def status():
        index = machine.ask("status")["index"] or {}
        return index.get("documents") == 102 and index["semantic"]["embedded"] and index["semantic"]

    job = machine.start("crawl", site.url, *QUICK, "--semantic")
    before = eventually(status)
    assert machine.hits("vacation") == ["/leave"]
    job.process.send_signal(stop)
    job.wait(None)
    assert status()["embedded"] >= before["embedded"] and status()["unembedded"]
    machine.run("verify")
    machine.run("crawl", *QUICK)
    assert (status()["embedded"], first(machine)) == (102, "leave")
    machine.run("verify")
