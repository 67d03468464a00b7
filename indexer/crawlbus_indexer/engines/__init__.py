"""Loads an engine by name, or OpenSearch by URL. Each fits `protocol.Engine`, and is imported only when used."""

from importlib import import_module
from typing import TYPE_CHECKING, cast

from crawlbus_indexer.engines.access import NO_ACCESS, ServerAccess, is_server
from crawlbus_indexer.engines.shards import ShardedEngine
from crawlbus_shared.errors import CrawlbusError, SettingError
from crawlbus_shared.extras import require_extra

if TYPE_CHECKING:
    from crawlbus_indexer.engines.protocol import Engine

DEFAULT_ENGINE = "whoosh"
_LIBRARIES = {"whoosh": "whoosh", "tantivy": "tantivy", "opensearch": "opensearchpy"}


def check_engine(name: str) -> None:
    if name not in ("whoosh", "tantivy") and not is_server(name):
        raise SettingError("engine", "use whoosh, tantivy or the URL of OpenSearch, such as http://localhost:9200")


def check_installed(name: str) -> None:
    kind = "opensearch" if is_server(name) else name
    if kind not in _LIBRARIES:
        raise CrawlbusError("This index uses an engine that this release does not know: upgrade crawlbus.")
    try:
        require_extra(kind, _LIBRARIES[kind])
    except SettingError as error:
        raise CrawlbusError(f"The {kind} engine is not installed: {error.problem}") from None


def load_engine(name: str, access: ServerAccess = NO_ACCESS, owner: str = "") -> "Engine":
    """Loads an engine. To write to a server, `owner` must tell this task and data folder from all others."""
    check_installed(name)
    if is_server(name):
        from crawlbus_indexer.engines.opensearch.engine import OpenSearchEngine

        return OpenSearchEngine(name, access, owner)
    engine = cast("Engine", import_module(f"{__name__}.{name}"))
    return ShardedEngine(engine) if name == "tantivy" else engine
