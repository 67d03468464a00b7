"""Describes a filter or a storage by its configured values, so that a refresh notices when it has changed."""

import hashlib
import inspect
import re
import sys
from contextlib import suppress
from pathlib import Path
from types import ModuleType

from crawlbus.config.configurator import Binding
from crawlbus.config.registry import name_of
from crawlbus.config.secrets import looks_secret, mask_text, strings_in
from crawlbus_shared.secret_tags import secret_tag

_PASSWORD_NAME = re.compile(r"passw|passphrase|(?<![a-z])(pass|pwd|pw|pin)(?![a-z])", re.IGNORECASE)


def settings_identity(binding: Binding) -> str:
    """Returns the class and settings of a component. Passwords are left out, and other secrets become tags."""
    name = name_of(binding.cls)
    return f"{name} {_describe(binding.settings, name, binding.secrets)}"


def filter_identity(binding: Binding) -> str:
    """Adds what else a user's filter depends on: its code, the files that its settings name, and its services."""
    parts = [settings_identity(binding)]
    if not binding.is_built_in:
        values = [it for value in binding.settings.values() for it in (value if isinstance(value, list) else [value])]
        files = [*_source_files(sys.modules[binding.cls.__module__]), *(it for it in values if isinstance(it, Path))]
        parts += map(_digest_of, files)
        parts += (filter_identity(service) for service in binding.services if not service.is_built_in)
    return " ".join(parts)


def _describe(value: object, salt: str, secrets: list[str]) -> object:
    if isinstance(value, dict):
        return [
            (key, _tag(inner, salt) if looks_secret(str(key)) else _describe(inner, salt, secrets))
            for key, inner in sorted(value.items())
            if not _PASSWORD_NAME.search(str(key))
        ]
    if isinstance(value, list | tuple):
        return [_describe(inner, salt, secrets) for inner in value]
    if isinstance(value, set | frozenset):
        return sorted(str(_describe(inner, salt, secrets)) for inner in value)
    if isinstance(value, str):
        return _tag(value, salt) if value in secrets else mask_text(value)
    if attributes := getattr(value, "__dict__", None) if type(value).__repr__ is object.__repr__ else None:
        return _describe(attributes, salt, secrets)
    return repr(value)


def _tag(value: object, salt: str) -> str:
    return secret_tag(repr(sorted(strings_in(value)) or value), salt)


def _source_files(module: ModuleType) -> list[Path]:
    """Returns the files of a module and of those that it imports from its own folder, however indirectly."""
    found, waiting = set[Path](), [module]
    folder = Path(getattr(module, "__file__", None) or "").parent
    while waiting:
        current = waiting.pop()
        if (file := getattr(current, "__file__", None)) and (path := Path(file)) not in found and path.parent == folder:
            found.add(path)
            waiting += filter(None, map(inspect.getmodule, vars(current).values()))
            with suppress(OSError, UnicodeError):  # a constant does not know the module that it was imported from
                names = re.findall(r"(?m)^from +([\w.]+) +import", path.read_text())
                waiting += filter(None, map(sys.modules.get, names))
    return sorted(found)


def _digest_of(path: Path) -> str:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return ""
