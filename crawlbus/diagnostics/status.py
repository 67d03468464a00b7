"""Gathers a task's status from whichever of its frontier, index and broker can be reached."""

import asyncio
import fcntl
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crawlbus.config.configurator import Configurator
from crawlbus.config.registry import BROKER
from crawlbus.diagnostics.sites import sites_status
from crawlbus_fetcher.frontier.status import frontier_status
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_indexer.status import index_status
from crawlbus_shared.errors import CrawlbusError, NewerFormatError
from crawlbus_shared.passwords import mask_passwords
from crawlbus_shared.workspace import Workspace

if TYPE_CHECKING:
    from crawlbus_shared.amqp.broker import Broker


def gather_status(configurator: Configurator) -> dict[str, Any]:
    """Returns what `status --json` prints."""
    workspace, settings = configurator.service(Workspace), configurator.service(FetcherSettings)
    workspace.check_format()
    unchecked = []
    try:
        frontier = crawl_status(workspace, settings)
    except NewerFormatError:
        raise
    except CrawlbusError as error:  # a shared frontier may be away
        frontier = None
        unchecked.append(mask_passwords(f"the frontier ({error})"))
    if index := index_status(workspace):
        index["running"] = is_locked(workspace.folder / "index.lock")
    sites, broker = sites_status(workspace, settings, frontier is not None), _broker_status(configurator)
    return {"frontier": frontier, "index": index, "broker": broker, "sites": sites, "unchecked": unchecked}


def crawl_status(workspace: Workspace, settings: FetcherSettings) -> dict[str, Any] | None:
    if crawl := frontier_status(workspace, settings):
        is_local = settings.frontier == "sqlite"
        crawl["running"] = is_locked(workspace.folder / "frontier.lock") if is_local else bool(crawl.get("fetchers"))
        if not crawl["running"]:
            crawl["silent_hosts"] = []
    return crawl


def other_tasks(workspace: Workspace) -> list[str]:
    return sorted(path.name for path in workspace.folder.parent.glob("*/") if path != workspace.folder)


def is_locked(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _broker_status(configurator: Configurator) -> dict[str, Any] | None:
    if not configurator.config.get(("broker", "url")):
        return None
    broker = configurator.service_binding(BROKER).instance
    try:
        return asyncio.run(_query_broker(broker))
    except CrawlbusError as error:  # the rest of the status is worth most when the broker is away
        return {"error": mask_passwords(str(error))}


async def _query_broker(broker: "Broker") -> dict[str, Any]:
    """Returns the queues' depths and consumers. Of several report queues, that with the fewest consumers counts."""
    states = await broker.inspect([broker.topology.urls, *map(broker.topology.documents, broker.queues)])
    fetchers, *indexers = (state.consumers if state else 0 for state in states)
    return {**await broker.queue_depths(), "fetchers": fetchers, "indexers": min(indexers)}


def broken_links_in(status: dict[str, Any]) -> list[dict[str, Any]]:
    """Returns a status's broken links, without the seeds that were not found."""
    return [link for link in (status["frontier"] or status["index"] or {}).get("broken_links", []) if link["via"]]


def reasons_in(status: dict[str, Any]) -> Counter[str]:
    """Counts URLs by reason. Only the catalog knows duplicates, and only the frontier what was never fetched."""
    frontier, index = status["frontier"] or {}, status["index"] or {}
    reasons = Counter({**frontier.get("reasons", {}), **index.get("reasons", {})})
    if index:
        reasons["indexed"] = index["documents"]
    return +reasons
