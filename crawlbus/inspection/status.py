"""The state of a task, from whichever of its frontier, index and broker can be reached."""

import asyncio
import os
from pathlib import Path
from typing import Any

from crawlbus.config.configurator import Configurator
from crawlbus.config.registry import BROKER
from crawlbus_fetcher.frontier.inspection import frontier_status
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_indexer.inspection import index_status
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.workspace import Workspace


def gather_status(configurator: Configurator) -> dict[str, Any]:
    """The JSON of `status`."""
    workspace = configurator.service(Workspace)
    workspace.check_format()
    frontier = frontier_status(workspace, configurator.service(FetcherSettings))
    if frontier is not None:
        frontier = {"running": _is_locked(workspace.folder / "frontier.lock"), **frontier}
    return {"frontier": frontier, "index": index_status(workspace), "broker": _broker_status(configurator)}


def _is_locked(path: Path) -> bool:
    """Asks the kernel's list, since trying the lock could turn away a crawl that is just starting."""
    try:
        stat, locks = path.stat(), Path("/proc/locks").read_text()
    except OSError:
        return False
    return f" {os.major(stat.st_dev):02x}:{os.minor(stat.st_dev):02x}:{stat.st_ino} " in locks


def _broker_status(configurator: Configurator) -> dict[str, Any] | None:
    if not configurator.config.get(("broker", "url")):
        return None
    try:
        return dict(asyncio.run(configurator.service_part(BROKER).instance.queue_depths()))
    except CrawlbusError as error:  # the rest of the status is worth most when the broker is away
        return {"error": str(error)}
