"""Adds the layer of configuration behind `crawl`, `fetch`, `index`, `feed` and `inspect`.

A preset changes only how reports or links get from one half to the other. It keeps the user's other components.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from crawlbus.config.components import ComponentRef, component_refs, is_enabled, set_component_refs, type_of
from crawlbus.config.layers import Config, Origin
from crawlbus_shared.errors import ConfigError

_BROKER_URL = ("broker", "url")
_BROKER_HINT = "--broker URL (or CRAWLBUS_BROKER)"


class _ComponentList:
    """An editable copy of a half's sources or storages."""

    def __init__(self, config: Config, half: str, kind: str, command: str) -> None:
        self._config, self._half, self._kind = config, half, kind
        self._origin = Origin(f"crawlbus {command}", is_argument=True)
        config.table((kind,))  # `add` would silently replace what is no table
        self.refs = [ref for ref in component_refs(config, half, kind) if is_enabled(config, ref)]

    def has(self, *types: str) -> bool:
        return any(type_of(self._config, ref) in types for ref in self.refs)

    def drop(self, *types: str) -> None:
        self.refs = [ref for ref in self.refs if type_of(self._config, ref) not in types]

    def keep_only(self, *types: str) -> None:
        self.refs = [ref for ref in self.refs if type_of(self._config, ref) in types]

    def ensure(self, type: str) -> None:
        if not self.has(type):
            self.refs.append(ComponentRef(self._kind, type, self._origin))

    def add(self, name: str, flag: str | None, **table: object) -> None:
        origin = Origin(flag, is_argument=True) if flag else self._origin
        self._config.set((self._kind, name), table, origin)
        self.refs.append(ComponentRef(self._kind, name, origin))

    def add_files(self, type: str, flag: str | None, paths: Sequence[str]) -> None:
        for path in dict.fromkeys(paths):
            self.add(f"file {path}", flag, type=type, path=path)

    def save(self) -> None:
        set_component_refs(self._config, self._half, self._kind, self.refs, self._origin)


@contextmanager
def _editing(config: Config, half: str, command: str) -> Iterator[tuple[_ComponentList, _ComponentList]]:
    """Yield a half's sources and storages, and save them afterwards."""
    sources, storages = (_ComponentList(config, half, kind, command) for kind in ("sources", "storages"))
    yield sources, storages
    sources.save()
    storages.save()


def preset_crawl(config: Config, seeds: Sequence[str], url_files: Sequence[str]) -> None:
    """Run both halves in one process: pages go straight to the indexer's storages, not to the broker."""
    with _editing(config, "fetcher", "crawl") as (sources, storages):
        if not storages.has("index"):
            sources.drop("url-queue")
            storages.drop("amqp")
            storages.refs += _ComponentList(config, "indexer", "storages", "crawl").refs
            storages.ensure("index")
        _add_seeds(sources, seeds, url_files)


def preset_fetch(config: Config, seeds: Sequence[str], url_files: Sequence[str], to: str | None) -> None:
    """Run the fetcher alone, sending pages to the broker or a file."""
    with _editing(config, "fetcher", "fetch") as (sources, storages):
        storages.drop("index")
        if to:
            storages.add_files("jsonl", "--to", [to])
        if _has_broker_flag(config) or (config.get(_BROKER_URL) and not storages.has("jsonl")):
            storages.ensure("amqp")
        elif to:
            storages.drop("amqp")
        if not storages.refs:
            problem = f"Say where the pages go: {_BROKER_HINT} or --to FILE.jsonl. `crawl` indexes them itself."
            raise ConfigError(problem)
        _add_seeds(sources, seeds, url_files)
        if not sources.refs and config.get(("sites",)) is None and storages.has("amqp"):
            sources.ensure("url-queue")


def preset_index(config: Config, files: Sequence[str]) -> None:
    """Run the indexer alone, reading pages from the broker or from files."""
    with _editing(config, "indexer", "index") as (sources, storages):
        if _has_broker_flag(config) or (config.get(_BROKER_URL) and not sources.refs and not files):
            sources.keep_only("amqp")
            sources.ensure("amqp")
        elif files:
            sources.keep_only()
        sources.add_files("jsonl", "--from", files)
        if not sources.refs:
            raise ConfigError(f"Say where the pages come from: {_BROKER_HINT} or --from FILE.jsonl.")
        storages.ensure("index")


def preset_feed(config: Config, files: Sequence[str]) -> None:
    """Publish the URLs in files to the broker."""
    with _editing(config, "feeder", "feed") as (sources, storages):
        sources.add_files("url-file", None, files)
        if not sources.refs:
            raise ConfigError("Name a file of URLs, or - for standard input.")
        if not config.get(_BROKER_URL):
            raise ConfigError(f"Say where the URLs go: {_BROKER_HINT}. With no broker, use `crawl --urls FILE`.")
        storages.ensure("url-queue")


def preset_inspect(config: Config, url: str) -> None:
    """Store nothing, and keep only the sources that list seeds. The URL comes from the last of them."""
    with _editing(config, "fetcher", "inspect") as (sources, storages):
        sources.keep_only("urls", "url-file")
        storages.keep_only()
        _add_seeds(sources, [url], [])
    config.set(("fetcher", "frontier"), "memory", Origin("crawlbus inspect", is_argument=True))


def _add_seeds(sources: _ComponentList, seeds: Sequence[str], url_files: Sequence[str]) -> None:
    if seeds or url_files:
        sources.drop("url-queue")  # given seeds, a run ends when they are crawled
    if seeds:
        sources.add("command line", None, type="urls", urls=list(seeds))
    sources.add_files("url-file", "--urls", url_files)


def _has_broker_flag(config: Config) -> bool:
    return config.origin(_BROKER_URL).is_argument
