"""Lists the built-in services and components by import path, so that each is imported only when it is needed."""

import sys
from importlib import import_module
from pathlib import Path

# By class: the table that holds its settings, "" for the top level, or None when it has no settings.
SERVICES: dict[str, str | None] = {
    "crawlbus_shared.workspace:Workspace": "",
    "crawlbus_fetcher.settings:FetcherSettings": "fetcher",
    "crawlbus_fetcher.settings:Limits": "limits",
    "crawlbus_fetcher.downloader.http:HttpDownloader": "http",
    "crawlbus_fetcher.site_tables:SiteTables": "sites",
    "crawlbus_fetcher.hosts:Hosts": "hosts",
    "crawlbus_fetcher.fields:ExtraFields": "fields",
    "crawlbus_shared.amqp.broker:Broker": "broker",
    "crawlbus_shared.logs:Logs": "logs",
    "crawlbus_indexer.settings:IndexerSettings": "indexer",
    "crawlbus_indexer.settings:SearchSettings": "search",
    "crawlbus.web.settings:ServeSettings": "serve",
    "crawlbus.runtime.settings:MonitorSettings": "monitor",
    "crawlbus_fetcher.crawl.crawler:Crawler": None,
    "crawlbus_fetcher.frontier.frontier:Frontier": None,
    "crawlbus_fetcher.parsers.pool:ParserPool": None,
    "crawlbus_fetcher.filters.scope:Scope": None,
    "crawlbus_fetcher.sites:Sites": None,
    "crawlbus_shared.progress:Progress": None,
    "crawlbus_shared.settings:Origins": None,
    "crawlbus_shared.settings:RunMode": None,
    "crawlbus_shared.settings:SiteBoosts": None,
}

COMPONENTS: dict[str, dict[str, str]] = {
    "sources": {
        "urls": "crawlbus_fetcher.sources.url_list:UrlList",
        "url-file": "crawlbus_fetcher.sources.url_file:UrlFile",
        "url-queue": "crawlbus_shared.amqp.urls:UrlQueueSource",
        "amqp": "crawlbus_shared.amqp.reports:AmqpSource",
        "jsonl": "crawlbus_shared.jsonl:JsonlSource",
        "folder": "crawlbus_fetcher.sources.folder:FolderSource",
        "warc": "crawlbus_fetcher.sources.warc:WarcSource",
    },
    "filters": {
        "scope": "crawlbus_fetcher.filters.scope:ScopeFilter",
        "length": "crawlbus_fetcher.filters.length:Length",
        "paths": "crawlbus_fetcher.filters.dead_ends:DeadEnds",
        "traps": "crawlbus_fetcher.filters.traps.filter:Traps",
        "content-type": "crawlbus_shared.page_filters:ContentType",
        "size": "crawlbus_shared.page_filters:Size",
    },
    "storages": {
        "index": "crawlbus_indexer.storage:IndexStorage",
        "amqp": "crawlbus_shared.amqp.reports:AmqpStorage",
        "url-queue": "crawlbus_shared.amqp.urls:UrlQueueStorage",
        "jsonl": "crawlbus_shared.jsonl:JsonlStorage",
        "fetch-log": "crawlbus_shared.storages.logs:FetchLog",
        "link-log": "crawlbus_shared.storages.logs:LinkLog",
        "folder": "crawlbus_shared.storages.folder:FolderStorage",
        "warc": "crawlbus_shared.storages.warc:WarcStorage",
        "sql": "crawlbus_shared.storages.sql:SqlStorage",
    },
}

BROKER = "crawlbus_shared.amqp.broker:Broker"
DEFAULT_FILTERS = ("scope", "length", "paths", "traps")  # the fetcher runs them without being asked
HALVES = ("feeder", "fetcher", "indexer")  # the tables that list sources, filters and storages
USER_SERVICES = "services"  # the table of a user's services
TYPED_TABLES = (USER_SERVICES, *COMPONENTS)  # the tables whose entries have a `type`
TABLES = {*filter(None, SERVICES.values()), *TYPED_TABLES, *HALVES}


def name_of(cls: object) -> str:
    return f"{getattr(cls, '__module__', '')}:{getattr(cls, '__qualname__', '')}"


def load_class(name: str, beside: Path | None = None) -> type:
    """Import "module:Class". The folder `beside` is searched last, so that no file in it hides a library."""
    module, _, attribute = name.partition(":")
    if beside is not None and (folder := str(beside.resolve())) not in sys.path:
        sys.path.append(folder)
    found: type = getattr(import_module(module), attribute)
    return found
