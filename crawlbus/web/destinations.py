"""Sends added URLs to the URL queue or the frontier, and describes what will fetch them."""

import shlex
from contextlib import suppress
from typing import NamedTuple

from starlette.concurrency import run_in_threadpool

from crawlbus.diagnostics.status import crawl_status
from crawlbus.web.task import TaskContext
from crawlbus_fetcher.crawl.seeds import add_seeds
from crawlbus_fetcher.hosts import Hosts
from crawlbus_shared.amqp.broker import Broker
from crawlbus_shared.amqp.urls import UrlQueueStorage
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.items import Link
from crawlbus_shared.pipeline import Batch
from crawlbus_shared.progress import Progress
from crawlbus_shared.workspace import Workspace


class Destination(NamedTuple):
    kind: str  # "queue" or "frontier"
    has_fetcher: bool | None  # whether a fetcher is running there; None when that cannot be told
    description: str


async def submit_urls(task: TaskContext, urls: list[str]) -> None:
    """Stores the URLs as seeds, and returns when they are durable."""
    if task.has_broker:
        storage = UrlQueueStorage(task.configurator().service(Broker), Progress())
        try:
            await storage.open()
            await storage.store(Batch([Link(url) for url in urls]))
        finally:
            await storage.close()
    else:
        await run_in_threadpool(_add_to_frontier, task, urls)
    task.urls_added += len(urls)
    task.status.invalidate()


async def describe_destination(task: TaskContext) -> Destination:
    """Describes what will fetch added URLs. An outage is no error here, since they may be stored already."""
    try:
        return await (_describe_queue(task) if task.has_broker else _describe_frontier(task))
    except CrawlbusError as error:
        return Destination(
            "queue" if task.has_broker else "frontier", None, f"Cannot tell what will fetch them. {error}"
        )


def _add_to_frontier(task: TaskContext, urls: list[str]) -> None:
    with suppress(CrawlbusError):  # this machine need not hold the secrets of [hosts]
        urls = list(dict.fromkeys(map(task.configurator().service(Hosts).resolve, urls)))
    add_seeds(task.workspace, task.fetcher, urls)


async def _describe_queue(task: TaskContext) -> Destination:
    broker = task.configurator().service(Broker)
    (queue,) = await broker.inspect([broker.topology.urls])
    if queue and queue.consumers:
        return Destination("queue", True, "A fetcher is listening on the URL queue, and will fetch them.")
    command = _command(task, "fetch --broker URL")
    return Destination("queue", False, f"No fetcher is listening. They wait on the URL queue until you run {command}.")


async def _describe_frontier(task: TaskContext) -> Destination:
    if task.fetcher.frontier == "memory":
        return Destination("frontier", False, "Nothing can fetch them, since the frontier is set to memory.")
    frontier = await run_in_threadpool(crawl_status, task.workspace, task.fetcher) or {}
    command = _command(task, "crawl" if task.fetcher.frontier == "sqlite" else "crawl --frontier URL")
    if frontier.get("running"):
        return Destination("frontier", True, f"The running crawl will fetch them. If it stops first, run {command}.")
    return Destination("frontier", False, f"No crawl is running. They wait in the frontier until you run {command}.")


def _command(task: TaskContext, start: str) -> str:
    workspace = task.workspace
    words = ["crawlbus", start]
    if not task.has_broker and workspace.data != Workspace.data:
        words += ["--data", shlex.quote(str(workspace.data))]
    if workspace.task != Workspace.task:
        words += ["--task", workspace.task]
    return f"`{' '.join(words)}` with your usual options"
