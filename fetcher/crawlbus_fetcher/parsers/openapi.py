"""Parses OpenAPI and Swagger descriptions, in JSON or YAML."""

import json
from typing import Any

import yaml

from crawlbus_fetcher.parsers.base import Job, ParseError
from crawlbus_fetcher.parsers.builder import PageBuilder
from crawlbus_fetcher.parsers.robots_meta import Directives
from crawlbus_fetcher.parsers.text import decode_text
from crawlbus_shared.items import Page

_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")
# The specification's own words say nothing about an API. Any other key is a name that its author chose.
_KEYWORDS = frozenset(
    """additionalProperties allOf anyOf basePath components contact content default description email enum example
    examples externalDocs flows headers host info items license name oneOf operationId parameters paths properties
    requestBody responses schema schemas scopes security securitySchemes servers summary tags termsOfService title url
    value version""".split()  # noqa: SIM905
)
_SYNTAX = frozenset({"$ref", "explode", "format", "in", "nullable", "openapi", "required", "style", "swagger", "type"})
_MAPS_OF_NAMES = ("properties", "example", "value")
_WITH_LINKS = ("description", "externalDocs", "termsOfService")  # other URLs are the API's own, and not to be called


def parse(job: Job, directives: Directives) -> Page:
    """Read the names and prose of an API, with a section for each operation and each schema."""
    source = decode_text(job.body)
    try:
        if source.lstrip().startswith("{"):
            api = json.loads(source, parse_int=str, parse_float=str, strict=False)
        else:
            api = yaml.load(source, yaml.CBaseLoader)  # which makes only strings, lists and dicts
        if not {"openapi", "swagger"} & _mapping(api).keys():
            raise ParseError("unsupported", "It is JSON or YAML, but not an OpenAPI description.")
        return _Reader(job).read(api)
    except (json.JSONDecodeError, yaml.YAMLError, RecursionError) as error:
        raise ParseError("failed", f"The OpenAPI description is damaged: {' '.join(str(error).split())}.") from error


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _string(value: object) -> str:
    return value if isinstance(value, str) else ""


class _Reader:
    def __init__(self, job: Job) -> None:
        self._builder = PageBuilder(job)
        self._seen: dict[int, object] = {}  # YAML's aliases can repeat a value billions of times

    def read(self, api: dict[str, Any]) -> Page:
        info, components = _mapping(api.get("info")), _mapping(api.get("components"))
        self._add(info)
        self._add({key: api[key] for key in ("servers", "tags", "externalDocs") if key in api})
        for group in ("paths", "webhooks"):
            for path, item in _mapping(api.get(group)).items():
                for method in filter(_mapping(item).__contains__, _METHODS):
                    self._add_section(f"{method.upper()} {path}", item[method])
                self._add({key: value for key, value in _mapping(item).items() if key not in _METHODS})
        for schemas in (components.get("schemas"), api.get("definitions")):
            for name, schema in _mapping(schemas).items():
                self._add_section(name, schema)
        self._builder.open_section("Components", level=0)
        components.pop("schemas", None)
        self._add({key: api[key] for key in api if key not in ("paths", "webhooks", "definitions")})
        return self._builder.build(_string(info.get("title")), description=_string(info.get("summary")), is_prose=False)

    def _add_section(self, title: str, value: object) -> None:
        self._builder.open_section(title, level=2)
        self._builder.add(title)
        self._add(value)

    def _add(self, value: object, key: str = "", has_links: bool = False) -> None:
        if isinstance(value, str):
            (self._builder.add_lines if has_links else self._builder.add)(value)
        elif isinstance(value, list):
            for item in self._unseen(value):
                self._add(item, key)
        elif isinstance(value, dict):
            are_names = key in _MAPS_OF_NAMES
            for name in self._unseen(value):
                if are_names or name not in _SYNTAX:
                    self._builder.add(name if are_names or name not in _KEYWORDS else "")
                    self._add(value[name], name, name in _WITH_LINKS or key == "externalDocs")

    def _unseen(self, values: list[Any] | dict[str, Any]) -> list[Any]:
        is_new = id(values) not in self._seen
        self._seen[id(values)] = values
        return list(values) if is_new else []
