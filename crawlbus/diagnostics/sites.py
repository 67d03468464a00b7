"""Lists a task's named sites for the status, from its frontier and its catalog."""

from contextlib import suppress
from typing import Any

from crawlbus_fetcher.frontier import site_notes
from crawlbus_fetcher.frontier.status import read_note
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_fetcher.site_list import SiteList
from crawlbus_indexer.catalog.catalog import has_catalog
from crawlbus_indexer.catalog.sites import count_site_pages
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.workspace import Workspace


def sites_status(workspace: Workspace, settings: FetcherSettings, has_frontier: bool) -> list[dict[str, Any]]:
    """Returns a row for each site. What only the other half knows is None."""
    site_list = None
    with suppress(CrawlbusError):  # the status names a frontier that is away
        site_list = read_note(workspace, settings, site_notes.NOTE, SiteList) if has_frontier else None
    rows: dict[str, dict[str, Any]] = {}
    for label, pages in count_site_pages(workspace).items():
        known: dict[str, Any] = {"url": None, "every": None, "pages": pages, "retired": site_list is not None}
        rows[label.name] = {"name": label.name, "title": label.title or label.name, **known}
    for site in site_list.sites if site_list else ():
        name, table = site.name, site.table
        count = rows[name]["pages"] if name in rows else 0 if has_catalog(workspace) else None
        known = {"url": table.url, "every": table.every, "pages": count, "retired": False}
        rows[name] = {"name": name, "title": table.title or name, **known}
    return sorted(rows.values(), key=lambda row: row["title"].casefold())
