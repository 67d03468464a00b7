"""Writes the reference of keys and components: `python -m crawlbus.config.reference > docs/reference.md`."""

import inspect
from collections.abc import Iterator
from typing import get_args

from crawlbus.config.display import as_toml
from crawlbus.config.parameters import REQUIRED, Parameter, alternatives, describe, settings_of
from crawlbus.config.registry import COMPONENTS, DEFAULT_FILTERS, SERVICES, load_class
from crawlbus.config.wiring import accepted_types
from crawlbus_shared import __version__
from crawlbus_shared.items import REPORT_TYPES, Link

_INTRODUCTION = """\
# Reference of keys and components

<!-- Generated: python -m crawlbus.config.reference > docs/reference.md -->

[Configuration](configuration.md) explains how files, layers and wiring work. Beside the keys below, `[fetcher]`,
`[indexer]` and `[feeder]` take the lists `sources`, `filters` and `storages`, and every component's table takes
`type` and `enabled`."""


def render_reference() -> str:
    blocks = [_INTRODUCTION, "## Tables"]
    for service, table in SERVICES.items():
        if table is not None:
            blocks += _service(load_class(service), table)
    for kind, components in COMPONENTS.items():
        blocks.append(f"## {kind.capitalize()}")
        for name, path in components.items():
            cls = load_class(path)
            blocks += [
                f"### `{name}` {kind[:-1]}",
                f"{_summary(cls)} {_describe_items(kind, name, cls)}".strip(),
                *_keys(cls),
            ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _service(cls: type, table: str) -> list[str]:
    if tables := settings_of(cls).get("tables"):
        cls, table = get_args(alternatives(tables.annotation)[0])[1], f'{table}."NAME"'
    return [f"### `[{table}]`" if table else "### Top level", _summary(cls), *_keys(cls)]


def _summary(cls: type) -> str:
    text = inspect.cleandoc(cls.__doc__ or "")
    is_generated = text.startswith(f"{cls.__name__}(")  # what a dataclass gets when it has none
    return "" if is_generated else " ".join(text.partition("\n\n")[0].split())


def _describe_items(kind: str, name: str, cls: type) -> str:
    if kind == "sources":
        return "Gives links." if Link in getattr(cls, "produces", ()) else "Gives reports."
    if kind == "filters":
        always = " The fetcher runs it unless `enabled = false`." if name in DEFAULT_FILTERS else ""
        return f"Takes {'links' if Link in accepted_types(cls) else 'pages'}.{always}"
    if Link in getattr(cls, "accepts", REPORT_TYPES):
        return "Takes links."
    return "Takes reports, with their bodies." if getattr(cls, "wants_responses", False) is True else "Takes reports."


def _keys(cls: type) -> Iterator[str]:
    if rows := [_row(parameter) for parameter in settings_of(cls).values()]:
        yield "\n".join(["| Key | Value | Default | Meaning |", "|---|---|---|---|", *rows])


def _row(parameter: Parameter) -> str:
    if parameter.default is REQUIRED or parameter.default is None:
        default = "required" if parameter.default is REQUIRED else ""
    else:
        default = f"`{as_toml(parameter.default).replace(__version__, 'VERSION')}`"
    cells = (f"`{parameter.name}`", describe(parameter.annotation), default, parameter.description)
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


if __name__ == "__main__":
    print(render_reference(), end="")
