"""Runs what the Compose file runs, without containers."""

import os
import re
import subprocess
from pathlib import Path

import yaml

from support.command import EXECUTABLE
from support.waiting import eventually, unused_port
from support.website import tree

COMPOSE = Path(__file__).parents[2] / "compose"
SERVICES = yaml.safe_load((COMPOSE / "compose.yaml").read_text())["services"]


def start(name, machine):
    service = SERVICES[name]
    outside, inside, _ = service["volumes"][0].split(":")
    return machine.start(*[word.replace(inside, str(COMPOSE / outside)) for word in service["command"]])


def is_healthy(name, machine, **changes):
    env = machine.env | {"PATH": f"{EXECUTABLE.parent}{os.pathsep}{os.environ['PATH']}"} | changes
    return subprocess.run(["sh", "-c", SERVICES[name]["healthcheck"]["test"][1]], env=env).returncode == 0


def test_the_services_crawl_what_is_fed_later_and_stop_on_sigterm(machines, website, rabbit, tmp_path):
    fetcher, indexer, pages = machines("fetcher"), machines("indexer"), tree(2)
    for machine in (fetcher, indexer):
        machine.env |= {"CRAWLBUS_BROKER": rabbit.url, "CRAWLBUS_DATA": str(machine.folder / "volume")}
    jobs = [start("fetcher", fetcher), start("indexer", indexer)]
    (tmp_path / "urls.txt").write_text(website(pages).url)
    with (tmp_path / "urls.txt").open() as urls:
        fetcher.start("feed", "-", stdin=urls).wait()
    eventually(lambda: "/n1" in indexer.run("search", "token1", status=None).stdout, timeout=90)

    assert is_healthy("fetcher", fetcher) and is_healthy("indexer", indexer)
    assert not is_healthy("indexer", indexer, CRAWLBUS_BROKER=f"amqp://127.0.0.1:{unused_port()}/")
    for job in jobs:
        job.process.terminate()
    for job in jobs:
        job.wait(0)


def test_nothing_runs_as_root_is_published_or_has_a_default_password():
    assert re.findall(r"^USER (\S+)", (COMPOSE / "Dockerfile").read_text(), re.MULTILINE) == ["10001"]
    for service in SERVICES.values():
        assert "ports" not in service and service["healthcheck"] and service["volumes"]
        assert "${RABBITMQ_PASSWORD:?" in str(service["environment"])
