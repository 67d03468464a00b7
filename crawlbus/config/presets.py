"""`crawl`, `fetch`, `index` and `feed`: each is one more layer of configuration, over the user's own.

A preset changes only how reports or links get from one half to the other. Everything else that is wired stays.
"""

from collections.abc import Sequence

from crawlbus.config.components import Wire, is_enabled, rewire, type_of, wires_of
from crawlbus.config.layers import Config, Origin
from crawlbus_shared.errors import ConfigError

_BROKER_URL = ("broker", "url")
_GIVE_BROKER = "--broker URL (or CRAWLBUS_BROKER)"


class _List:
    """A half's sources or storages, while a preset changes them."""

    def __init__(self, config: Config, half: str, kind: str, command: str) -> None:
        self._config, self._half, self._kind = config, half, kind
        self._origin = Origin(f"crawlbus {command}", is_argument=True)
        config.table((kind,))  # `add` would silently replace what is no table
        self.wires = [wire for wire in wires_of(config, half, kind) if is_enabled(config, wire)]

    def has(self, *types: str) -> bool:
        return any(type_of(self._config, wire) in types for wire in self.wires)

    def drop(self, *types: str) -> None:
        self.wires = [wire for wire in self.wires if type_of(self._config, wire) not in types]

    def keep_only(self, *types: str) -> None:
        self.wires = [wire for wire in self.wires if type_of(self._config, wire) in types]

    def ensure(self, type: str) -> None:
        if not self.has(type):
            self.wires.append(Wire(self._kind, type, self._origin))

    def add(self, name: str, flag: str | None, **table: object) -> None:
        origin = Origin(flag, is_argument=True) if flag else self._origin
        self._config.set((self._kind, name), table, origin)
        self.wires.append(Wire(self._kind, name, origin))

    def add_files(self, type: str, flag: str | None, paths: Sequence[str]) -> None:
        for path in dict.fromkeys(paths):
            self.add(f"file {path}", flag, type=type, path=path)

    def save(self) -> None:
        rewire(self._config, self._half, self._kind, self.wires, self._origin)


def preset_crawl(config: Config, seeds: Sequence[str], url_files: Sequence[str]) -> None:
    """Both halves in one: what the configuration would send over the broker goes to the indexer's storages."""
    sources, storages = _List(config, "fetcher", "sources", "crawl"), _List(config, "fetcher", "storages", "crawl")
    if not storages.has("index"):
        sources.drop("url-queue")
        storages.drop("amqp")
        storages.wires += _List(config, "indexer", "storages", "crawl").wires
        storages.ensure("index")
    _add_seeds(sources, seeds, url_files)
    sources.save()
    storages.save()


def preset_fetch(config: Config, seeds: Sequence[str], url_files: Sequence[str], to: str | None) -> None:
    sources, storages = _List(config, "fetcher", "sources", "fetch"), _List(config, "fetcher", "storages", "fetch")
    storages.drop("index")
    if to:
        storages.add_files("jsonl", "--to", [to])
    if _has_broker_flag(config) or (config.get(_BROKER_URL) and not storages.has("jsonl")):
        storages.ensure("amqp")
    elif to:
        storages.drop("amqp")
    if not storages.wires:
        raise ConfigError(f"Say where the pages go: {_GIVE_BROKER} or --to FILE.jsonl. `crawl` indexes them itself.")
    _add_seeds(sources, seeds, url_files)
    if not sources.wires and storages.has("amqp"):
        sources.ensure("url-queue")
    sources.save()
    storages.save()


def preset_index(config: Config, files: Sequence[str]) -> None:
    sources, storages = _List(config, "indexer", "sources", "index"), _List(config, "indexer", "storages", "index")
    if _has_broker_flag(config) or (config.get(_BROKER_URL) and not sources.wires and not files):
        sources.keep_only("amqp")
        sources.ensure("amqp")
    elif files:
        sources.keep_only()
    sources.add_files("jsonl", "--from", files)
    if not sources.wires:
        raise ConfigError(f"Say where the pages come from: {_GIVE_BROKER} or --from FILE.jsonl.")
    storages.ensure("index")
    sources.save()
    storages.save()


def preset_feed(config: Config, files: Sequence[str]) -> None:
    sources, storages = _List(config, "feeder", "sources", "feed"), _List(config, "feeder", "storages", "feed")
    sources.add_files("url-file", None, files)
    if not sources.wires:
        raise ConfigError("Name a file of URLs, or - for standard input.")
    if not config.get(_BROKER_URL):
        raise ConfigError(f"Say where the URLs go: {_GIVE_BROKER}. With no broker, use `crawl --urls FILE`.")
    storages.ensure("url-queue")
    sources.save()
    storages.save()


def _add_seeds(sources: _List, seeds: Sequence[str], url_files: Sequence[str]) -> None:
    if seeds or url_files:
        sources.drop("url-queue")  # given seeds, a run ends when they are crawled
    if seeds:
        sources.add("command line", None, type="urls", urls=list(seeds))
    sources.add_files("url-file", "--urls", url_files)


def _has_broker_flag(config: Config) -> bool:
    return config.origin(_BROKER_URL).label == "--broker"
