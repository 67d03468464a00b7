"""The engines by name. Each is a module that fits `protocol.Engine`, and is imported only when it is used."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, cast

from crawlbus_shared.errors import CrawlbusError, SettingError

if TYPE_CHECKING:
    from crawlbus_indexer.engines.protocol import Engine

DEFAULT_ENGINE = "whoosh"
_MODULES = {"whoosh": "crawlbus_indexer.engines.whoosh", "tantivy": "crawlbus_indexer.engines.tantivy"}


def check_engine(name: str) -> None:
    if name not in _MODULES:
        raise SettingError("engine", f"use {' or '.join(_MODULES)}")


def check_installed(name: str) -> None:
    if name not in _MODULES:
        raise CrawlbusError("This index uses an engine that this release does not know: upgrade crawlbus.")
    if find_spec(name) is None:
        raise CrawlbusError(f"The {name} engine is not installed. Install it with: pip install 'crawlbus[{name}]'")


def load_engine(name: str) -> "Engine":
    check_installed(name)
    return cast("Engine", import_module(_MODULES[name]))
