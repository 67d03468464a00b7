"""Renders a validated configuration as TOML, with each value's origin and with secrets masked."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

from crawlbus.config.components import ComponentRef, class_of, component_refs, is_enabled
from crawlbus.config.configurator import Configurator
from crawlbus.config.layers import DEFAULT, Config, Key, dotted
from crawlbus.config.parameters import REQUIRED, Parameter, alternatives, settings_of
from crawlbus.config.registry import COMPONENTS, DEFAULT_FILTERS, HALVES, SERVICES, USER_SERVICES, load_class
from crawlbus.config.secrets import MASK, looks_secret, mask_text, mask_user_info, strings_in
from crawlbus.config.values import VARIABLE, read_value

_COMMENT_COLUMN = 44
_COMPONENT_KEYS = {"type": Parameter("type", str), "enabled": Parameter("enabled", bool)}
_WIRING_KEYS = {kind: Parameter(kind, list[str]) for kind in COMPONENTS}


def describe_config(configurator: Configurator) -> Iterator[str]:
    config = configurator.config
    for service, name in SERVICES.items():
        if name is not None:
            yield from _service(config, (name,) if name else (), settings_of(load_class(service)))
    yield from _table(config, ("feeder",), _WIRING_KEYS)
    for name in config.table((USER_SERVICES,)):
        yield from _component(configurator, ComponentRef(USER_SERVICES, name, DEFAULT), is_used=True)
    for kind in COMPONENTS:
        listed = [ref.name for half in HALVES for ref in component_refs(config, half, kind)]
        used = [*DEFAULT_FILTERS, *listed] if kind == "filters" else listed
        for name in dict.fromkeys([*used, *config.table((kind,))]):
            yield from _component(configurator, ComponentRef(kind, name, DEFAULT), is_used=name in used)


def _service(config: Config, table: Key, declared: dict[str, Parameter]) -> Iterator[str]:
    if "tables" in declared:
        cls = get_args(alternatives(declared["tables"].annotation)[0])[1]
        for name in config.table(table):
            given = {key: value for key, value in settings_of(cls).items() if key in config.table((*table, name))}
            yield from _table(config, (*table, name), given)
    else:
        yield from _table(config, table, (_WIRING_KEYS if table and table[0] in HALVES else {}) | declared)


def _component(configurator: Configurator, ref: ComponentRef, is_used: bool) -> Iterator[str]:
    config, table = configurator.config, (ref.kind, ref.name)
    if not is_enabled(config, ref):  # its variables and its module need not exist
        yield from _table(config, table, {"enabled": _COMPONENT_KEYS["enabled"]})
        return
    declared = _COMPONENT_KEYS | configurator.settings_of(class_of(config, ref))
    declared |= {name: Parameter(name, Any) for name in config.table(table) if name not in declared}
    yield from _table(config, table, declared, "" if is_used else f"not used: no half lists it in `{ref.kind}`")


def _table(config: Config, table: Key, declared: Mapping[str, Parameter], remark: str = "") -> Iterator[str]:
    lines = [line for name, parameter in declared.items() for line in _setting(config, (*table, name), parameter)]
    if table and (lines or remark or table[0] == "hosts"):
        yield ""
        yield _commented(f"[{dotted(table)}]", remark) if remark else f"[{dotted(table)}]"
    yield from lines


def _setting(config: Config, key: Key, parameter: Parameter) -> Iterator[str]:
    if config.get(key) is not None:
        value = read_value(config, key, parameter.annotation)
        yield from _entries(config, key, len(key) - 1, value, parameter.is_secret)
    elif parameter.default is not REQUIRED and parameter.default is not None:
        value = MASK if parameter.default and _may_be_secret(key) else parameter.default
        yield _commented(f"{dotted(key[-1:])} = {as_toml(value)}", DEFAULT.label)


def _entries(config: Config, key: Key, depth: int, value: object, is_secret: bool) -> Iterator[str]:
    """Render a value. A table takes a line for each entry, since each may come from another layer."""
    is_secret = is_secret or _may_be_secret(key)
    if isinstance(value, dict) and value:
        for name, inner in value.items():
            yield from _entries(config, (*key, name), depth, inner, is_secret)
        return
    origin = config.nearest_origin(key)
    written = " ".join(strings_in(config.get(key))) if origin.has_variables else ""
    variables = list(dict.fromkeys(filter(None, VARIABLE.findall(written))))
    is_hidden = (is_secret or any(map(looks_secret, variables))) and not isinstance(value, bool | Path)
    comment = ", ".join([origin.label, *(f"${{{name}}}" for name in variables)])
    if key == ("indexer", "engine"):
        value = mask_user_info(str(value))
    yield _commented(f"{dotted(key[depth:])} = {as_toml(MASK if is_hidden else value)}", comment)


def _may_be_secret(key: Key) -> bool:
    is_plain_host_key = len(key) == 3 and key[0] == "hosts" and key[2] in ("auth", "token_url")
    return looks_secret(str(key[-1])) and not is_plain_host_key


def _commented(text: str, comment: str) -> str:
    return f"{text:<{_COMMENT_COLUMN}}  # {comment}"


def as_toml(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return repr(value)
    if isinstance(value, list | tuple | set | frozenset):
        return f"[{', '.join(map(as_toml, value))}]"
    if fields := getattr(value, "__dataclass_fields__", None) or getattr(value, "__struct_fields__", None):
        value = {name: getattr(value, name) for name in fields}
    if isinstance(value, dict):
        pairs = (f"{dotted((str(k),))} = {as_toml(MASK if looks_secret(str(k)) else v)}" for k, v in value.items())
        return f"{{{', '.join(pairs)}}}"
    return json.dumps(mask_text(str(value)), ensure_ascii=False)
