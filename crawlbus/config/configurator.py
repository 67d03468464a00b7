"""Builds services and components from a configuration: each once, and after the services that it asks for."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast, get_args

from crawlbus.config.components import Wire, class_of, is_enabled
from crawlbus.config.errors import InvalidConfigError, ProblemList, suggest, suggest_or_list
from crawlbus.config.layers import Config, Key, dotted, split_key
from crawlbus.config.parameters import (
    REQUIRED,
    Parameter,
    alternatives,
    describe,
    is_own_class,
    is_record,
    parameters_of,
    settings_of,
    takes_any_key,
)
from crawlbus.config.registry import (
    COMPONENTS,
    HALVES,
    KINDS,
    OWN_SERVICES,
    SERVICES,
    TABLES,
    is_built_in,
    load_class,
    name_of,
)
from crawlbus.config.secrets import looks_secret, scrub, strings_in
from crawlbus.config.values import read_value
from crawlbus_shared.errors import ConfigError, CrawlbusError, SettingError
from crawlbus_shared.settings import Origins

Service = TypeVar("Service")

_NAMES_FOR_SEEDS = ("url", "urls", "seed", "seeds", "start_urls")


@dataclass
class Part:
    """A service or component that was built."""

    cls: type
    table: Key | None
    instance: Any = None
    settings: dict[str, Any] = field(default_factory=dict)  # those that the configuration gave
    needs: set[str] = field(default_factory=set)  # the services behind it, however indirectly
    secrets: list[str] = field(default_factory=list)

    @property
    def is_built_in(self) -> bool:
        return is_built_in(self.cls)


class Configurator:
    def __init__(self, config: Config, given: Iterable[object] = ()) -> None:
        """`given` are services that exist already."""
        self.config = config
        self.parts: list[Part] = []  # in dependency order
        origins = Origins(self._label_of)
        self._services = {name_of(type(it)): Part(type(it), None, it) for it in (origins, *given)}
        self._components: dict[Key, Part] = {}
        self._under_way: list[Key] = []

    def service(self, cls: type[Service]) -> Service:
        return cast(Service, self.service_part(name_of(cls)).instance)

    def service_part(self, name: str) -> Part:
        if name not in self._services:
            table = SERVICES[name]
            key = None if table is None else (table,) if table else ()
            wiring = COMPONENTS if table in HALVES else TABLES if table == "" else ()
            self._services[name] = self._build(load_class(name), key, reserved=wiring)
            self._services[name].needs.add(name)
            self.parts.append(self._services[name])
        return self._services[name]

    def component(self, cls: type, table: Key) -> Part:
        if table not in self._components:
            if table in self._under_way:
                circle = " needs ".join(map(dotted, [*self._under_way[self._under_way.index(table) :], table]))
                raise self.config.mistake(table, f"{circle}, so none can be built first. Break the circle.")
            self._under_way.append(table)
            try:
                self._components[table] = self._build(cls, table, reserved=("type", "enabled"))
            finally:
                self._under_way.pop()
            self.parts.append(self._components[table])
        return self._components[table]

    def settings_of(self, cls: type) -> dict[str, Parameter]:
        return {name: it for name, it in settings_of(cls).items() if not self._own_services_for(cls, it)}

    def read_settings(self, cls: type, table: Key, reserved: Iterable[str] = ()) -> dict[str, Any]:
        declared, mistakes, settings = self.settings_of(cls), ProblemList(), {}
        if "tables" in declared and name_of(cls) in SERVICES:
            return {"tables": self._named_tables(declared["tables"], table)}
        given = self.config.table(table)
        for name in given:
            with mistakes.gathering():
                if name in reserved:
                    continue
                if name not in declared and not takes_any_key(cls):
                    raise self.unknown_key((*table, name), [*declared, *reserved])
                annotation = declared[name].annotation if name in declared else Any
                settings[name] = read_value(self.config, (*table, name), annotation)
        for name, parameter in declared.items():
            is_misspelt = any(suggest(other, [name]) for other in given.keys() - declared.keys() - set(reserved))
            if parameter.default is REQUIRED and name not in given and not is_misspelt:
                mistakes.add(self.config.mistake(table, _missing(parameter)))
        mistakes.raise_any()
        return settings

    def unknown_key(self, key: Key, known: list[str]) -> InvalidConfigError:
        name = str(key[-1])
        if name in ("data", "task"):
            hint = " Move it above the first [table] of the file."
        elif name in _NAMES_FOR_SEEDS and key[:-1] in ((), ("fetcher",)):
            hint = ' Seeds come from a source: sources = ["urls"] in [fetcher], and urls = ["…"] in [sources.urls].'
        elif key[0] not in KINDS and not suggest(name, known) and (home := _table_with_key(name)):
            hint = f" It belongs in [{home}]." if len(key) == 1 else f" Did you mean '{name}' in [{home}]?"
        else:
            hint = suggest_or_list(name, known)
        return self.config.mistake(key, f"there is no such key.{hint}")

    def refusal(self, part: Part, error: ConfigError) -> ConfigError:
        """Adds where the setting came from. What a part with a `path` refuses on opening is that file."""
        table = part.table or ()
        if not isinstance(error, SettingError):
            is_configured = "path" in part.settings and not self.config.origin(table).is_argument
            return self.config.mistake((*table, "path"), scrub(str(error), part.secrets)) if is_configured else error
        key: Key = (*table, *split_key(error.key))
        for name in sorted(self.config.table(table), key=len):  # a host's name holds dots
            if f"{error.key}.".startswith(f"{name}."):
                key = (*table, name, *split_key(error.key[len(name) :].lstrip(".")))
        if isinstance(entries := self.config.get(key), list):
            key = next(((*key, place) for place, entry in enumerate(entries) if f"'{entry}'" in error.problem), key)
        return self.config.mistake(key, scrub(error.problem, part.secrets).rstrip(".") + ".")

    def _label_of(self, key: str) -> str:
        """A number in the key is a position in a list."""
        return self.config.origin(tuple(int(part) if part.isdecimal() else part for part in split_key(key))).label

    def _own_services_for(self, owner: type, parameter: Parameter) -> dict[str, type]:
        """The entries of [services] whose class fits the parameter. Of several, the one with its name wins."""
        kinds = tuple(kind for kind in alternatives(parameter.annotation) if is_own_class(kind))
        found = {}
        for name in self.config.table((OWN_SERVICES,)) if kinds and not is_built_in(owner) else ():
            wire = Wire(OWN_SERVICES, name, self.config.origin((OWN_SERVICES, name)))
            with suppress(InvalidConfigError):  # named when that table is checked
                if is_enabled(self.config, wire) and set(kinds) & set((cls := class_of(self.config, wire)).__mro__):
                    found[name] = cls
        return {parameter.name: found[parameter.name]} if parameter.name in found else found

    def _service_for(self, part: Part, parameter: Parameter) -> Part | None:
        if parameter.service:
            return self.service_part(parameter.service)
        fitting = self._own_services_for(part.cls, parameter)
        if len(fitting) > 1:
            problem = f"the services {' and '.join(fitting)} all fit '{parameter.name}'. Name the parameter after one."
            raise self.config.mistake(part.table or (), problem)
        return next((self.component(cls, (OWN_SERVICES, name)) for name, cls in fitting.items()), None)

    def _named_tables(self, parameter: Parameter, table: Key) -> dict[str, Any]:
        cls = get_args(alternatives(parameter.annotation)[0])[1]
        tables, mistakes = {}, ProblemList()
        for name in self.config.table(table):
            with mistakes.gathering():
                self._refuse_split_name(cls, (*table, name))
                tables[name] = self._build(cls, (*table, name)).instance
        mistakes.raise_any()
        return tables

    def _refuse_split_name(self, cls: type, table: Key) -> None:
        """TOML reads [hosts.example.org] as a table inside a table."""
        declared = settings_of(cls)
        for name, value in self.config.table(table).items():
            if isinstance(value, dict) and name not in declared and not suggest(name, declared):
                example = dotted((*table[:-1], "example.org"))
                raise self.config.mistake((*table, name), f"put a name with dots in quotes, as in [{example}].")

    def _build(self, cls: type, table: Key | None, reserved: Iterable[str] = ()) -> Part:
        part, services, mistakes = Part(cls, table), {}, ProblemList()
        parameters = parameters_of(cls)
        for name, parameter in parameters.items():
            with mistakes.gathering():
                if service := self._service_for(part, parameter):
                    services[name] = service.instance
                    part.needs |= service.needs
        if table is not None:
            with mistakes.gathering():
                part.settings = self.read_settings(cls, table, reserved)
        mistakes.raise_any()
        for name, value in part.settings.items():
            if looks_secret(name) or (name in parameters and parameters[name].is_secret):
                part.secrets += strings_in(value)
        part.instance = self._construct(part, services)
        return part

    def _construct(self, part: Part, services: dict[str, Any]) -> Any:
        try:
            return part.cls(**services, **part.settings)
        except SettingError as error:
            raise self.refusal(part, error) from None
        except CrawlbusError as error:
            problem = str(error)
        except Exception as error:
            if part.is_built_in:
                raise
            problem = f"{name_of(part.cls)} could not be built: {error!r}."
        raise self.config.mistake(part.table or (part.cls.__name__,), scrub(problem, part.secrets), of_machine=True)


def _missing(parameter: Parameter) -> str:
    kind = next(iter(alternatives(parameter.annotation)), Any)
    as_service = f'a [{OWN_SERVICES}.{parameter.name}] table with type = "{name_of(kind)}"'
    problem = f"the key '{parameter.name}' is missing."
    if not is_own_class(kind):
        return f"{problem} Set it to {describe(parameter.annotation)}."
    return f"{problem} Set it to a table, or add {as_service}." if is_record(kind) else f"it needs {as_service}."


def _table_with_key(name: str) -> str | None:
    return next((table for cls, table in SERVICES.items() if table and name in settings_of(load_class(cls))), None)
