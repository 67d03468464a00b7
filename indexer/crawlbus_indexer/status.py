"""Describes a task's catalog and index for `crawlbus status`."""

from typing import Any

from crawlbus_indexer.catalog.stats import catalog_status
from crawlbus_indexer.engines import DEFAULT_ENGINE
from crawlbus_indexer.indexing.generations import current_if_readable
from crawlbus_indexer.semantic.checks import semantic_status
from crawlbus_shared.workspace import Workspace


def index_status(workspace: Workspace) -> dict[str, Any] | None:
    """Returns the `index` member of the status, or None when the task has no catalog."""
    if (status := catalog_status(workspace)) is None:
        return None
    status["semantic"] = semantic_status(workspace)
    generation = current_if_readable(workspace)
    return {"documents": status["documents"], "engine": generation.engine if generation else DEFAULT_ENGINE} | status
