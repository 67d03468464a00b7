"""Runs what the Compose file runs, without containers. Only paths and ports are changed."""

import os
import re
import subprocess
from pathlib import Path

import httpx
import pytest
import yaml

from support.command import EXECUTABLE
from support.waiting import eventually, unused_port
from support.website import tree

COMPOSE = Path(__file__).parents[2] / "compose"
SERVICES = yaml.safe_load((COMPOSE / "compose.yaml").read_text())["services"]
TOKEN = "0123456789abcdef"
PATH = f"{EXECUTABLE.parent}{os.pathsep}{os.environ['PATH']}"


class Container:
    def __init__(self, name, machine, **environment):
        self.machine, self._service, self.port = machine, SERVICES[name], unused_port()
        assert environment.keys() == self._service["environment"].keys()
        volume = self._service["volumes"][-1].removesuffix(":/data")
        data = machine.folder / volume if name == "fetcher" else machine.folder.parent / f"{volume}-volume"
        machine.env |= environment | {"CRAWLBUS_DATA": str(data), "PATH": PATH}
        self.command = self._adapted(self._service["command"])

    def is_healthy(self):
        kind, *words = self._adapted(self._service["healthcheck"]["test"])
        command = words if kind == "CMD" else ["sh", "-c", *words]
        return subprocess.run(command, env=self.machine.env, capture_output=True).returncode == 0

    def _adapted(self, words):
        outside, inside, _ = self._service["volumes"][0].split(":")
        changes = {
            "9100": str(self.port),
            "8080": str(self.port),
            inside: str(COMPOSE / outside),
            "--requirepass": f"--bind 127.0.0.1 --port {self.port} --requirepass",
            "redis-cli": f"redis-cli -p {self.port}",
            "$$": "$",
        }
        pattern = "|".join(map(re.escape, changes))
        return [re.sub(pattern, lambda match: changes[match[0]], word) for word in words]


def start_redis(machine, cleanup):
    redis = Container("redis", machine, REDISCLI_AUTH="secret")
    server = cleanup.enter_context(subprocess.Popen(redis.command, cwd=machine.folder, env=machine.env))
    cleanup.callback(server.kill)
    eventually(redis.is_healthy)
    return f"redis://:secret@127.0.0.1:{redis.port}"


@pytest.mark.parametrize("profile", ["redis", pytest.param(None, marks=pytest.mark.extended)])
def test_the_services_crawl_what_is_fed_later_and_stop_on_sigterm(machines, website, rabbit, cleanup, profile):
    frontier = start_redis(machines("redis"), cleanup) if profile else "sqlite"
    containers = [Container("indexer", indexer := machines("indexer"), CRAWLBUS_BROKER=rabbit.url)]
    for name in ("one", "two") if profile else ("one",):
        containers.append(
            Container("fetcher", fetcher := machines(name), CRAWLBUS_BROKER=rabbit.url, FRONTIER=frontier)
        )
    settings = {"CRAWLBUS_TOKEN": TOKEN if profile else "", "SERVER_NAME": "search.test", "FRONTIER": frontier}
    containers.append(serve := Container("serve", machines("serve"), CRAWLBUS_BROKER=rabbit.url, **settings))
    jobs, site = [container.machine.start(*container.command) for container in containers], website(tree(2))
    with (fetcher.folder / fetcher.save("urls.txt", site.url)).open() as urls:
        fetcher.start("feed", "-", stdin=urls).wait()
    eventually(lambda: len(site.fetched) == 2, timeout=90)
    eventually(lambda: "/n1" in indexer.run("search", "token1", status=None).stdout, timeout=90)
    eventually(lambda: not profile or any("stands by" in job.stderr for job in jobs), timeout=90)

    for container in containers:
        eventually(container.is_healthy)
    assert fetcher.ask("status", "-c", COMPOSE / "config/fetcher.toml")["frontier"]["done"] == 2
    headers = {"Host": "search.test", "Authorization": f"Bearer {TOKEN}"}
    with httpx.Client(base_url=f"http://127.0.0.1:{serve.port}", headers=headers, trust_env=False, timeout=90) as web:
        assert web.get("/api/search?q=token1").json()["hits"][0]["url"] == f"{site.url}/n1"
        added = web.post("/api/urls", content=(other := website(tree(1))).url)
        assert added.status_code == (202 if profile else 403)
        if profile:
            eventually(lambda: other.fetched, timeout=90)
            assert "No crawl here" not in web.get("/monitor").raise_for_status().text
    for job in jobs:
        job.process.terminate()
    for job in jobs:
        assert "appendonly" not in job.wait(0).stderr
    assert site.fetched == ["/", "/n1"]


def test_a_service_without_its_broker_is_unhealthy(machine):
    indexer = Container("indexer", machine, CRAWLBUS_BROKER=f"amqp://127.0.0.1:{unused_port()}/")
    job = machine.start(*indexer.command)
    eventually(lambda: "Waiting" in job.stderr, timeout=90)
    assert not indexer.is_healthy()


def test_redis_does_not_start_without_a_password(machine):
    command = Container("redis", machine, REDISCLI_AUTH="").command
    done = subprocess.run(command, cwd=machine.folder, env=machine.env, capture_output=True, text=True, timeout=30)
    assert done.returncode and "put REDIS_PASSWORD in compose/.env" in done.stderr


def test_nothing_runs_as_root_is_published_beyond_loopback_or_has_a_default_password():
    published = {name: service["ports"] for name, service in SERVICES.items() if "ports" in service}
    assert published == {"serve": ["${SERVE_ADDRESS:-127.0.0.1:8080}:8080"]}
    assert SERVICES["serve"]["environment"]["CRAWLBUS_TOKEN"] == "${CRAWLBUS_TOKEN:-}"
    assert re.findall(r"^USER (\S+)", (COMPOSE / "Dockerfile").read_text(), re.MULTILINE) == ["10001"]
    for name, service in SERVICES.items():
        assert service["healthcheck"] and service["volumes"]
        assert "build" in service or service["user"] == name
        assert name == "redis" or "${RABBITMQ_PASSWORD:?" in str(service["environment"])
