"""Hands the URLs of a `crawl` command to the service that already writes its task."""

import asyncio
from collections.abc import Sequence

from crawlbus.config.layers import split_key
from crawlbus.diagnostics.removed import describe_removed
from crawlbus.diagnostics.status import crawl_status, is_locked
from crawlbus.output import count
from crawlbus.runtime.job import Job, read_urls
from crawlbus.runtime.logs import log_message
from crawlbus_fetcher.crawl.seeds import add_seeds
from crawlbus_fetcher.filters.scope import exclusion_reason
from crawlbus_fetcher.hosts import Hosts
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_shared.advice import advise
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.settings import Origins
from crawlbus_shared.workspace import Workspace

_TABLES = ("fetcher", "indexer", "hosts", "sites", "limits", "fields", "http", "filters")
# Leaving these to the service changes how fast the pages come, and not which.
_PACE = ("delay", "per_host", "concurrency", "timeout", "retries", "order")
_WIRING = ("sources", "storages", "frontier")


def is_beside_service(job: Job) -> bool:
    """Tells whether a service holds the task's frontier or index."""
    folder = job.configurator.service(Workspace).folder
    return any(is_locked(folder / f"{part}.lock") for part in ("frontier-service", "index-service"))


def hand_over(job: Job, defines: Sequence[str]) -> int:
    """Adds the URLs of the command line to the service's frontier, or says how to get them to the service."""
    configurator = job.configurator
    workspace, settings = configurator.service(Workspace), configurator.service(FetcherSettings)
    busy = f"Another process is writing task '{workspace.task}' in {workspace.data}, and it is a service"
    if not _shares_frontier(workspace, settings):
        raise CrawlbusError(
            f"{busy}. If it reads from a broker, send the URLs with {advise('feed FILE --broker URL')}. "
            "If its frontier is in Redis, give this command the same --frontier. Otherwise add them to its seeds."
        )
    if unfit := _settings_given(job, defines):
        raise CrawlbusError(
            f"{busy}, which keeps its own settings. To hand it the URLs, leave out {' and '.join(unfit)}. "
            "To change its settings, restart it; or use another --task."
        )
    sources = [source for source in job.halves[0].link_sources if source.ref.origin.is_argument]
    urls = list(dict.fromkeys(map(configurator.service(Hosts).resolve, asyncio.run(read_urls(sources)))))
    if not urls:
        raise CrawlbusError("There is no URL to hand to the running service.")
    excluded = {url: why for url in urls if (why := exclusion_reason(url, settings, configurator.service(Origins)))}
    for url, why in excluded.items():
        log_message(f"{url} is left out: {why}.", "error")
    if urls := [url for url in urls if url not in excluded]:
        add_seeds(workspace, settings, urls)
        for sentence in describe_removed(configurator, urls):
            log_message(sentence, "warning")
        log_message(
            f"Handed {count(len(urls), 'URL')} to the running service, which crawls by its own settings. "
            f"Nothing is fetched yet: {advise('why URL')} shows how that goes."
        )
    return 0 if urls else 1


def _shares_frontier(workspace: Workspace, settings: FetcherSettings) -> bool:
    if settings.frontier == "sqlite":
        return is_locked(workspace.folder / "frontier-service.lock")
    return bool((crawl_status(workspace, settings) or {}).get("running"))


def _settings_given(job: Job, defines: Sequence[str]) -> list[str]:
    """Names what the command line sets, and the service would not follow."""
    config, found = job.configurator.config, []
    for table in _TABLES:
        for key in config.table((table,)):
            origin = config.origin((table, key))
            if origin.is_argument and key not in _PACE + _WIRING:
                found.append(f"the credentials or settings for {key}" if table == "hosts" else origin.label)
    for name in (define.partition("=")[0] for define in defines):
        if (parts := split_key(name))[0] in _TABLES and parts[-1] not in (*_PACE, "frontier"):
            found.append(f"-D {name}")
    return list(dict.fromkeys(found))
