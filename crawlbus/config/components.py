"""From a name in a list of sources, filters or storages to its class."""

import inspect
import re
import sys
from typing import NamedTuple

from crawlbus.config.errors import InvalidConfigError, Problem, suggest, suggest_or_list
from crawlbus.config.layers import Config, Origin, RawText
from crawlbus.config.registry import COMPONENTS, OWN_SERVICES, load_class
from crawlbus.config.values import read_value

_METHODS = {"sources": "read", "filters": "__call__", "storages": "store"}
_SIGNATURES = {
    "sources": "async def read(self)",
    "filters": "def __call__(self, item)",
    "storages": "async def store(self, batch)",
}


class Wire(NamedTuple):
    """One entry of a half's `sources`, `filters` or `storages`."""

    kind: str
    name: str
    origin: Origin

    def __str__(self) -> str:
        return f"{self.kind.removesuffix('s')} {self.name}"

    def mistake(self, problem: str) -> InvalidConfigError:
        return InvalidConfigError(Problem(f"{self.origin.label}: {problem}"))


def wires_of(config: Config, half: str, kind: str) -> list[Wire]:
    key = (half, kind)
    written = config.table((half,)).get(kind)
    if written is None:
        return []
    names = read_value(config, key, list[str])
    if isinstance(written, RawText):  # -D fetcher.storages=[index,archive], whose quotes a shell took
        names = re.findall(r"[^][,\s]+", names[0])
    wires = {name: Wire(kind, name, config.nearest_origin((*key, place))) for place, name in enumerate(names)}
    return list(wires.values())


def rewire(config: Config, half: str, kind: str, wires: list[Wire], origin: Origin) -> None:
    """Replaces a list. Each entry keeps its own origin."""
    values = {half: {kind: [wire.name for wire in wires]}}
    config.merge(values, lambda key: wires[key[-1]].origin if isinstance(key[-1], int) else origin)


def type_of(config: Config, wire: Wire) -> str:
    """A table without `type`, like a name without a table, is the type of that name."""
    table = (wire.kind, wire.name)
    config.table(table[:1])
    return str(read_value(config, (*table, "type"), str)) if "type" in config.table(table) else wire.name


def is_enabled(config: Config, wire: Wire) -> bool:
    key = (wire.kind, wire.name, "enabled")
    return config.get(key) is None or bool(read_value(config, key, bool))


def class_of(config: Config, wire: Wire) -> type:
    name, built_in, table = type_of(config, wire), COMPONENTS.get(wire.kind, {}), (wire.kind, wire.name)
    if name in built_in:
        return load_class(built_in[name])
    if ":" in name:
        return _import_class(config, wire, name)
    own = "For your own class, write module:Class."
    if re.fullmatch(r"[\w.]+\.[A-Z]\w*", name):
        built_in, own = {}, f"Did you mean '{':'.join(name.rsplit('.', 1))}'?"
    if config.get((*table, "type")) is not None:
        raise config.mistake((*table, "type"), f"there is no type '{name}'.{suggest_or_list(name, built_in)} {own}")
    if config.get(table) is not None:
        raise config.mistake(table, f"the key 'type' is missing.{suggest_or_list(name, built_in)} {own}")
    hint = suggest_or_list(name, [*built_in, *config.table(table[:1])])
    raise wire.mistake(f"the {wire} is neither built in nor described by a [{wire.kind}.{name}] table.{hint}")


def _import_class(config: Config, wire: Wire, name: str) -> type:
    key = (wire.kind, wire.name, "type")
    origin = wire.origin if config.get(key) is None else config.origin(key)
    module, _, attribute = name.partition(":")

    def mistake(problem: str, of_machine: bool = False) -> InvalidConfigError:
        return InvalidConfigError(Problem(f"{origin.label}: {wire}: {problem}", of_machine))

    if not re.fullmatch(r"\w[\w.-]*:\w+", name) or module.endswith(".py"):
        raise mistake("write the type as module:Class, such as my_filters:NoDrafts for a class in my_filters.py.")
    try:
        cls = load_class(name, beside=origin.folder)
    except (Exception, SystemExit) as error:
        if isinstance(error, AttributeError) and module in sys.modules:
            raise mistake(f"{module} has no '{attribute}'.{suggest(attribute, dir(sys.modules[module]))}") from None
        is_missing = isinstance(error, ModuleNotFoundError) and module.startswith(error.name or "?")
        remedy = "Put it beside the configuration file, or on PYTHONPATH." if is_missing else "Mend it."
        raise mistake(f"cannot import {module}: {type(error).__name__}: {error}. {remedy}", of_machine=True) from None
    if wire.kind == OWN_SERVICES:
        if not isinstance(cls, type):
            raise mistake(f"{name} must be a class.")
        return cls
    method = getattr(cls, _METHODS[wire.kind]) if _METHODS[wire.kind] in dir(cls) else None
    if not isinstance(cls, type) or not method or inspect.iscoroutinefunction(method) == (wire.kind == "filters"):
        raise mistake(f"{name} must be a class with the method `{_SIGNATURES[wire.kind]}`.")
    return cls
