"""Merges the layers of a configuration and records where each value came from."""

import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from crawlbus.config.errors import InvalidConfigError, Problem

Key: TypeAlias = tuple[str | int, ...]

_KEY_PART = re.compile(r"""\s*(?:"([^"]*)"|'([^']*)'|([^.]+?))\s*(?:\.|$)""")


class Origin(NamedTuple):
    """The place where a value was set."""

    label: str  # "site.toml:12", "--depth", "-D"
    folder: Path = Path()  # what its paths are relative to
    has_variables: bool = False  # whether ${NAME} reads the environment
    is_argument: bool = False  # the user typed a flag or an argument, and may not know the key behind it


DEFAULT = Origin("default")


class RawText(str):
    """Untyped text from a flag or a variable, which is converted to the type of its setting."""


class Config:
    def __init__(self) -> None:
        self.tree: dict[str, Any] = {}
        self._origins: dict[Key, Origin] = {}

    def merge(self, values: Mapping[str, Any], origin_of: Callable[[Key], Origin]) -> None:
        """Merge in a layer. Tables are merged, and other values are replaced."""
        self._merge(self.tree, values, (), origin_of)

    def set(self, key: Key, value: object, origin: Origin) -> None:
        nested: Any = value
        for part in reversed(key):
            nested = {part: nested}
        self.merge(nested, lambda key: origin)

    def _merge(
        self, table: dict[str, Any], values: Mapping[str, Any], at: Key, origin_of: Callable[[Key], Origin]
    ) -> None:
        for name, value in values.items():
            key = (*at, name)
            if isinstance(value, dict) and isinstance(table.get(name), dict):
                self._merge(table[name], value, key, origin_of)
                continue
            if name in table:
                self._origins = {old: origin for old, origin in self._origins.items() if old[: len(key)] != key}
            table[name] = value
            self._record(key, value, origin_of)

    def _record(self, key: Key, value: object, origin_of: Callable[[Key], Origin]) -> None:
        self._origins[key] = origin_of(key)
        if isinstance(value, dict | list):
            for name, inner in value.items() if isinstance(value, dict) else enumerate(value):
                self._record((*key, name), inner, origin_of)

    def get(self, key: Key) -> Any:
        """Return the value as it was written, or None."""
        value: Any = self.tree
        for part in key:
            value = value.get(part) if isinstance(value, dict) else None
        return value

    def table(self, key: Key) -> dict[str, Any]:
        value = self.get(key)
        if value is not None and not isinstance(value, dict):
            raise self.error(key, f"this must be a table, written [{dotted(key)}].")
        return value or {}

    def origin(self, key: Key) -> Origin:
        return self._origins.get(key, DEFAULT)

    def nearest_origin(self, key: Key) -> Origin:
        """Return the origin of the key or, if it is not set, of the nearest table around it."""
        return next((self._origins[key[:end]] for end in range(len(key), 0, -1) if key[:end] in self._origins), DEFAULT)

    def error(self, key: Key, problem: str, *, environmental: bool = False) -> InvalidConfigError:
        """Return an error that names the key and where it was set."""
        origin = self.nearest_origin(key)
        if origin is DEFAULT:
            where = dotted(key)
        else:
            where = origin.label if origin.is_argument else f"{origin.label}: {dotted(key)}"
        return InvalidConfigError(Problem(f"{where}: {problem}", environmental))


def dotted(key: Key) -> str:
    """Format a key as TOML spells it, without list positions."""
    names = (part for part in key if isinstance(part, str))
    return ".".join(name if re.fullmatch(r"[\w-]+", name) else json.dumps(name, ensure_ascii=False) for name in names)


def split_key(text: str) -> tuple[str, ...]:
    return tuple("".join(groups) for groups in _KEY_PART.findall(text))
