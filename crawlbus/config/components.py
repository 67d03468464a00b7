"""Resolves the names in a list of sources, filters or storages to classes."""

import inspect
import re
import sys
from typing import NamedTuple

from crawlbus.config.errors import InvalidConfigError, Problem, suggest, suggest_or_list
from crawlbus.config.layers import Config, Origin, RawText
from crawlbus.config.registry import COMPONENTS, USER_SERVICES, load_class
from crawlbus.config.values import read_value

_METHODS = {"sources": "read", "filters": "__call__", "storages": "store"}
_SIGNATURES = {
    "sources": "async def read(self)",
    "filters": "def __call__(self, item)",
    "storages": "async def store(self, batch)",
}


class ComponentRef(NamedTuple):
    """A reference to a component: one name in a `sources`, `filters` or `storages` list."""

    kind: str
    name: str
    origin: Origin

    def __str__(self) -> str:
        return f"{self.kind.removesuffix('s')} {self.name}"

    def error(self, problem: str) -> InvalidConfigError:
        return InvalidConfigError(Problem(f"{self.origin.label}: {problem}"))


def component_refs(config: Config, half: str, kind: str) -> list[ComponentRef]:
    """Return the entries of one list, such as `fetcher.sources`, without repeats."""
    key = (half, kind)
    written = config.table((half,)).get(kind)
    if written is None:
        return []
    names = read_value(config, key, list[str])
    if isinstance(written, RawText):  # -D fetcher.storages=[index,archive], whose quotes a shell took
        names = re.findall(r"[^][,\s]+", names[0])
    refs = {name: ComponentRef(kind, name, config.nearest_origin((*key, place))) for place, name in enumerate(names)}
    return list(refs.values())


def set_component_refs(config: Config, half: str, kind: str, refs: list[ComponentRef], origin: Origin) -> None:
    """Replace a list, keeping the origin of each entry."""
    values = {half: {kind: [ref.name for ref in refs]}}
    config.merge(values, lambda key: refs[key[-1]].origin if isinstance(key[-1], int) else origin)


def type_of(config: Config, ref: ComponentRef) -> str:
    """Return the component's `type`, which defaults to its name."""
    table = (ref.kind, ref.name)
    config.table(table[:1])
    return str(read_value(config, (*table, "type"), str)) if "type" in config.table(table) else ref.name


def is_enabled(config: Config, ref: ComponentRef) -> bool:
    key = (ref.kind, ref.name, "enabled")
    return config.get(key) is None or bool(read_value(config, key, bool))


def class_of(config: Config, ref: ComponentRef) -> type:
    """Load the component's class, built in or the user's."""
    name, built_in, table = type_of(config, ref), COMPONENTS.get(ref.kind, {}), (ref.kind, ref.name)
    if name in built_in:
        return load_class(built_in[name])
    if ":" in name:
        return _import_class(config, ref, name)
    remedy = "For your own class, write module:Class."
    if re.fullmatch(r"[\w.]+\.[A-Z]\w*", name):
        built_in, remedy = {}, f"Did you mean '{':'.join(name.rsplit('.', 1))}'?"
    if config.get((*table, "type")) is not None:
        raise config.error((*table, "type"), f"there is no type '{name}'.{suggest_or_list(name, built_in)} {remedy}")
    if config.get(table) is not None:
        raise config.error(table, f"the key 'type' is missing.{suggest_or_list(name, built_in)} {remedy}")
    hint = suggest_or_list(name, [*built_in, *config.table(table[:1])])
    raise ref.error(f"the {ref} is neither built in nor described by a [{ref.kind}.{name}] table.{hint}")


def _import_class(config: Config, ref: ComponentRef, name: str) -> type:
    key = (ref.kind, ref.name, "type")
    origin = ref.origin if config.get(key) is None else config.origin(key)
    module, _, attribute = name.partition(":")

    def import_error(problem: str, environmental: bool = False) -> InvalidConfigError:
        return InvalidConfigError(Problem(f"{origin.label}: {ref}: {problem}", environmental))

    if not re.fullmatch(r"\w[\w.-]*:\w+", name) or module.endswith(".py"):
        raise import_error("write the type as module:Class, such as my_filters:NoDrafts for a class in my_filters.py.")
    try:
        cls = load_class(name, beside=origin.folder)
    except (Exception, SystemExit) as error:
        if isinstance(error, AttributeError) and module in sys.modules:
            raise import_error(
                f"{module} has no '{attribute}'.{suggest(attribute, dir(sys.modules[module]))}"
            ) from None
        is_missing = isinstance(error, ModuleNotFoundError) and module.startswith(error.name or "?")
        remedy = "Put it beside the configuration file, or on PYTHONPATH." if is_missing else "Mend it."
        raise import_error(
            f"cannot import {module}: {type(error).__name__}: {error}. {remedy}", environmental=True
        ) from None
    if ref.kind == USER_SERVICES:
        if not isinstance(cls, type):
            raise import_error(f"{name} must be a class.")
        return cls
    method = getattr(cls, _METHODS[ref.kind]) if _METHODS[ref.kind] in dir(cls) else None
    if not isinstance(cls, type) or not method or inspect.iscoroutinefunction(method) == (ref.kind == "filters"):
        raise import_error(f"{name} must be a class with the method `{_SIGNATURES[ref.kind]}`.")
    return cls
