"""A web crawler and search engine, split by a message broker.

The names in `__all__` are the public API. Every submodule, and every `crawlbus_*` package, is internal.
"""

from crawlbus_shared import __version__

TYPE_CHECKING = False  # importing typing is slow enough for a Ctrl-C to land in it, before the command can catch one

if TYPE_CHECKING:
    from crawlbus_fetcher.hosts import Hosts
    from crawlbus_indexer.search.index import Document, Hit, Index, Results, open_index
    from crawlbus_shared.errors import ConfigError, CrawlbusError, SettingError
    from crawlbus_shared.items import End, Failed, Gone, Link, Outlink, Page, Response, Section
    from crawlbus_shared.logs import Logs
    from crawlbus_shared.pipeline import Batch, Drop
    from crawlbus_shared.workspace import Workspace

__all__ = [
    "Batch",
    "ConfigError",
    "CrawlbusError",
    "Document",
    "Drop",
    "End",
    "Failed",
    "Gone",
    "Hit",
    "Hosts",
    "Index",
    "Link",
    "Logs",
    "Outlink",
    "Page",
    "Response",
    "Results",
    "Section",
    "SettingError",
    "Workspace",
    "__version__",
    "open_index",
]

# Imported on first use, so that no command pays for a half that it does not run.
_EXPORTS_BY_MODULE = {
    "crawlbus_fetcher.hosts": ("Hosts",),
    "crawlbus_indexer.search.index": ("Document", "Hit", "Index", "Results", "open_index"),
    "crawlbus_shared.errors": ("ConfigError", "CrawlbusError", "SettingError"),
    "crawlbus_shared.items": ("End", "Failed", "Gone", "Link", "Outlink", "Page", "Response", "Section"),
    "crawlbus_shared.logs": ("Logs",),
    "crawlbus_shared.pipeline": ("Batch", "Drop"),
    "crawlbus_shared.workspace": ("Workspace",),
}

if not TYPE_CHECKING:  # a type checker should still flag a misspelt name

    def __getattr__(name: str) -> object:
        from importlib import import_module

        for module, names in _EXPORTS_BY_MODULE.items():
            if name in names:
                return getattr(import_module(module), name)
        raise AttributeError(f"module 'crawlbus' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
