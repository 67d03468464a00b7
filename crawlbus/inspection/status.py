"""The state of a task, from whichever of its frontier, index and broker can be reached."""

import asyncio
import fcntl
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
    workspace, settings = configurator.service(Workspace), configurator.service(FetcherSettings)
    workspace.check_format()
    frontier = frontier_status(workspace, settings)
    if frontier is not None:
        # Of a shared frontier's fetchers, only its last activity tells.
        frontier["running"] = _is_locked(workspace.folder / "frontier.lock") if settings.frontier == "sqlite" else None
    return {"frontier": frontier, "index": index_status(workspace), "broker": _broker_status(configurator)}


def _is_locked(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _broker_status(configurator: Configurator) -> dict[str, Any] | None:
    if not configurator.config.get(("broker", "url")):
        return None
    try:
        return dict(asyncio.run(configurator.service_part(BROKER).instance.queue_depths()))
    except CrawlbusError as error:  # the rest of the status is worth most when the broker is away
        return {"error": str(error)}
