"""`crawl URL` beside another process that writes the same task."""

import threading

import pytest

from support.command import QUICK
from support.waiting import eventually
from support.website import tree


def test_urls_go_to_a_running_service(cli, machine, website):
    first, second = website({"/": "stone"}), website(tree(3) | {"/listed/": "common"})
    text = f'data = "{machine.folder}/crawlbus-data"\n[fetcher]\nevery = "1d"\ndelay = 0\nexclude = ["draft"]'
    config = ("-c", machine.folder / machine.save("c.toml", text))
    machine.start("crawl", first.url, *config)
    eventually(lambda: first.fetched)

    for unfit in (["--depth", "0"], ["--every", "1h"], ["-D", "limits.redirects=1"]):
        assert f"leave out {unfit[0]}" in cli("crawl", second.url, *config, *unfit, status=1).stderr
    with_password = cli("crawl", second.url.replace("//", "//ann:s3cret@"), *config, status=1).stderr
    assert "credentials" in with_password
    assert "s3cret" not in with_password
    assert "exclude pattern" in cli("crawl", f"{second.url}/draft", *config, status=1).stderr
    assert "Another process" in cli("crawl", *config, status=1).stderr
    assert not second.visits

    urls = machine.folder / machine.save("urls.txt", f"{second.url}/listed/")
    assert "Handed 2 URLs" in cli("crawl", second.url, "--urls", urls, *config, *QUICK).stderr
    eventually(lambda: cli.ask("search", "common", *config)["total"] == 4)
    assert first.fetched == ["/"]


def test_a_one_off_crawl_takes_no_urls(cli, machine, website):
    release = threading.Event()
    busy, other = website({"/": lambda visit: release.wait(100) and "slow"}), website({"/": "stone"})
    crawl = machine.start("crawl", busy.url, *QUICK)
    eventually(lambda: busy.fetched)
    assert "Another process" in cli("crawl", other.url, "--data", machine.folder / "crawlbus-data", status=1).stderr
    release.set()
    crawl.wait()
    assert not other.visits


@pytest.mark.extended
def test_beside_an_indexer_on_a_broker_feed_is_named(machine, website, rabbit, task):
    machine.start("index", "--broker", rabbit.url, "--task", task)
    eventually((machine.folder / f"crawlbus-data/tasks/{task}/index-service.lock").exists)
    assert "crawlbus feed" in machine.crawl(website().url, "--task", task, status=1).stderr
