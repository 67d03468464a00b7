"""Inspects a constructor for the services and settings that it takes."""

import dataclasses
import inspect
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import Enum
from pathlib import Path
from types import NoneType, SimpleNamespace, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

from msgspec import Meta

from crawlbus.config.registry import SERVICES, name_of

REQUIRED = inspect.Parameter.empty
_TYPE_NAMES: dict[object, str] = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "a string",
    Path: "a path",
    re.Pattern: "a regular expression",
    Any: "a value",
}
_BOUNDS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}


class Parameter(NamedTuple):
    name: str
    annotation: Any
    default: Any = REQUIRED

    @property
    def service(self) -> str | None:
        return next((name_of(kind) for kind in alternatives(self.annotation) if name_of(kind) in SERVICES), None)

    @property
    def description(self) -> str:
        return next((meta.description for meta in _metadata(self.annotation) if meta.description), "")

    @property
    def is_secret(self) -> bool:
        return any((meta.extra or {}).get("secret") for meta in _metadata(self.annotation))


def parameters_of(cls: type) -> dict[str, Parameter]:
    found = {}
    factories = {field.name: field.default_factory for field in getattr(cls, "__dataclass_fields__", {}).values()}
    for name, parameter in _signature(cls).items():
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            factory = factories.get(name, dataclasses.MISSING)
            default = parameter.default if factory is dataclasses.MISSING else factory()
            found[name] = Parameter(name, resolve_annotation(parameter.annotation, cls), default)
    return found


def settings_of(cls: type) -> dict[str, Parameter]:
    return {name: parameter for name, parameter in parameters_of(cls).items() if not parameter.service}


def takes_any_key(cls: type) -> bool:
    return any(parameter.kind is parameter.VAR_KEYWORD for parameter in _signature(cls).values())


def _signature(cls: type) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(cls).parameters
    except ValueError:  # a class written in C need not tell
        return {}


def resolve_annotation(annotation: Any, owner: type) -> Any:
    """Evaluate an annotation. One that is missing, or imported only for type checkers, becomes Any."""
    if annotation is REQUIRED:
        return Any
    if not isinstance(annotation, str):
        return annotation
    import crawlbus

    names = {name: getattr(crawlbus, name) for name in crawlbus.__all__ if name in annotation}
    for cls in reversed(owner.__mro__):
        names |= getattr(sys.modules.get(cls.__module__), "__dict__", {})
    try:
        return get_type_hints(SimpleNamespace(__annotations__={"it": annotation}), names, include_extras=True)["it"]
    except (NameError, AttributeError, TypeError):
        return Any


def alternatives(annotation: Any) -> list[Any]:
    """Return the types that an annotation allows, except None."""
    if get_origin(annotation) is Annotated:
        return alternatives(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [kind for member in get_args(annotation) for kind in alternatives(member)]
    return [] if annotation in (None, NoneType) else [annotation]


def _metadata(annotation: Any) -> Iterator[Meta]:
    if get_origin(annotation) in (Annotated, Union, UnionType):
        for member in get_args(annotation):
            yield from (member,) if isinstance(member, Meta) else _metadata(member)


def path_resolver_of(annotation: Any) -> Callable[[str, Path], str] | None:
    """Return the setting's function, if any, that resolves a path inside its text against a folder."""
    return next(filter(None, ((meta.extra or {}).get("anchor") for meta in _metadata(annotation))), None)


def is_list(kind: Any) -> bool:
    return (get_origin(kind) or kind) in (list, tuple, set, frozenset, Sequence)


def is_mapping(kind: Any) -> bool:
    return (get_origin(kind) or kind) in (dict, Mapping)


def is_record(kind: Any) -> bool:
    return dataclasses.is_dataclass(kind) or hasattr(kind, "__struct_fields__")


def is_user_class(kind: Any) -> bool:
    """Return whether the type could be a user's service, and not a plain value or a choice."""
    is_plain = not isinstance(kind, type) or kind in _TYPE_NAMES or kind.__module__ in ("builtins", "datetime")
    return not (is_plain or issubclass(kind, Enum) or is_list(kind) or is_mapping(kind))


def choices_of(annotation: Any) -> list[str]:
    literals = (kind for kind in alternatives(annotation) if get_origin(kind) is Literal)
    return [str(choice) for kind in literals for choice in get_args(kind)]


def describe(annotation: Any) -> str:
    """Describe the allowed values in words, such as "a whole number, at least 1"."""
    bounds = [
        f"{words} {bound}"
        for meta in _metadata(annotation)
        for name, words in _BOUNDS.items()
        if (bound := getattr(meta, name)) is not None
    ]
    return ", ".join([" or ".join(map(_describe_kind, alternatives(annotation))), *bounds])


def _describe_kind(kind: Any) -> str:
    if choices := choices_of(kind):
        return " or ".join(f'"{choice}"' for choice in choices)
    if is_list(kind):
        return f"a list of {_plural(describe(get_args(kind)[0]))}" if get_args(kind) else "a list"
    if is_mapping(kind) and get_args(kind):
        return f"a table of {_plural(describe(get_args(kind)[1]))}"
    if is_mapping(kind) or is_record(kind):
        return "a table"
    return _TYPE_NAMES.get(get_origin(kind) or kind) or getattr(kind, "__name__", str(kind))


def _plural(description: str) -> str:
    return re.sub(r"^a (whole number|regular expression|\w+)", r"\1s", description)
