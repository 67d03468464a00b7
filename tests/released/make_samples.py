"""Stores the samples of the installed version in a new folder. Run it at each release, and never edit older samples.

    PYTHONPATH=tests .venv/bin/python -m released.make_samples tests/released/samples/2

It needs the `dev` extra, redis-server and RabbitMQ.
"""

import json
import re
import shutil
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from released import servers, surface
from released.sites import FETCHED_BEFORE_THE_STOP, MANUAL, STORAGES, TREE, serve_sites
from support.command import Machine
from support.rabbit import Rabbit
from support.redis import Redis

HERE = Path(__file__).resolve().parent


def make(out, machine, redis, rabbit):
    def save(name, value):
        (out / name).write_text(json.dumps(value, indent=1) + "\n")

    def keep(folder, name):
        shutil.copytree(machine.folder / folder, out / name, ignore=shutil.ignore_patterns("*.lock", "*-shm"))

    def crawl_a_part(*flags):
        before = len(proxy.fetched)
        machine.run("crawl", f"{TREE}/", "--delay", 0, "--max-pages", FETCHED_BEFORE_THE_STOP, *flags)
        return proxy.fetched[before:]

    proxy = serve_sites(machine)
    for engine in ("whoosh", "tantivy"):
        machine.run("crawl", f"{MANUAL}/", "--delay", 0, "--engine", engine, "--data", engine)
        machine.run("remove", f"{MANUAL}/secret", "--data", engine)
        keep(engine, engine)

    fetched = {
        "sqlite": crawl_a_part("--data", "half-sqlite"),
        "redis": crawl_a_part("--data", "half-redis", "--frontier", redis.url),
    }
    keep("half-sqlite", "half-sqlite")
    keep("half-redis", "half-redis")
    save("half-fetched.json", fetched)
    save("redis.json", servers.dump_redis(redis))

    (machine.folder / "files").mkdir()
    machine.run("run", "-c", machine.save("storages.toml", STORAGES), "--data", "files/data")
    keep("files", "files")

    machine.run("fetch", f"{MANUAL}/", "--delay", 0, "--broker", rabbit.url, "--data", "fetcher")
    machine.run("feed", machine.save("urls.txt", f"{TREE}/\n{MANUAL}/\n"), "--broker", rabbit.url)
    save("broker.json", servers.dump_layout(rabbit))
    save("reports.json", servers.take_messages(rabbit, "crawlbus.default.documents"))
    save("fed-urls.json", servers.take_messages(rabbit, "crawlbus.default.urls"))

    shutil.copytree(out / "whoosh", machine.folder / "crawlbus-data")
    save("answers.json", surface.answers(machine))
    save("flags.json", surface.flags(machine, surface.commands(machine)))
    save("python-api.json", surface.python_api())
    shutil.copy(HERE / "every-key.toml", out)
    guide = (HERE.parents[1] / "docs/guides/extending.md").read_text()
    save("programs.json", dict(re.findall(r"(?s)```\w+\n# (\S+)\n(.*?)```", guide)))
    proxy.stop()

    for file in filter(Path.is_file, out.rglob("*")):
        for path in (machine.folder, HERE.parents[1], sys.prefix):
            assert str(path).encode() not in file.read_bytes(), f"{file} holds the path {path}"


if __name__ == "__main__":
    target = Path(sys.argv[1])
    target.mkdir(parents=True)
    with ExitStack() as stack:
        made = Machine(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        stack.callback(made.shut_down)
        stack.callback((own_redis := Redis()).close)
        stack.callback((own_rabbit := Rabbit()).close)
        make(target, made, own_redis, own_rabbit)
