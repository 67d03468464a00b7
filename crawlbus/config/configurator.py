"""Builds services and components from a configuration: each once, and after the services that it asks for."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast, get_args

from crawlbus.config.layers import Config, Key, dotted, split_key
from crawlbus.config.mistakes import Mistakes, MistakesError, suggest, suggest_or_list
from crawlbus.config.parameters import (
    REQUIRED,
    Parameter,
    alternatives,
    describe,
    parameters_of,
    settings_of,
    takes_any_key,
)
from crawlbus.config.registry import COMPONENTS, HALVES, SERVICES, TABLES, is_built_in, load_class, name_of
from crawlbus.config.secrets import looks_secret, scrub, strings_in
from crawlbus.config.values import read_value
from crawlbus_shared.errors import CrawlbusError, SettingError
from crawlbus_shared.settings import Origins

Service = TypeVar("Service")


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
        origins = Origins(lambda key: config.origin(split_key(key)).label)
        self._services = {name_of(type(it)): Part(type(it), None, it) for it in (origins, *given)}
        self._components: dict[Key, Part] = {}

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
            self._components[table] = self._build(cls, table, reserved=("type", "enabled"))
            self.parts.append(self._components[table])
        return self._components[table]

    def read_settings(self, cls: type, table: Key, reserved: Iterable[str] = ()) -> dict[str, Any]:
        declared, mistakes, settings = settings_of(cls), Mistakes(), {}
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
                problem = f"the key '{name}' is missing. Set it to {describe(parameter.annotation)}."
                mistakes.add(self.config.mistake(table, problem))
        mistakes.raise_any()
        return settings

    def unknown_key(self, key: Key, known: list[str]) -> MistakesError:
        name = str(key[-1])
        if name in ("data", "task"):
            hint = " Move it above the first [table] of the file."
        elif len(key) == 1 and not suggest(name, known) and (home := _table_with_key(name)):
            hint = f" It belongs in [{home}]."
        else:
            hint = suggest_or_list(name, known)
        return self.config.mistake(key, f"there is no such key.{hint}")

    def refusal(self, part: Part, error: SettingError) -> MistakesError:
        """Adds where the setting came from."""
        table = part.table or ()
        key: Key = (*table, *split_key(error.key))
        for name in self.config.table(table):  # a host's name holds dots
            if error.key.startswith(f"{name}."):
                key = (*table, name, *split_key(error.key[len(name) :].lstrip(".")))
        return self.config.mistake(key, scrub(error.problem, part.secrets).rstrip(".") + ".")

    def _named_tables(self, parameter: Parameter, table: Key) -> dict[str, Any]:
        cls = get_args(alternatives(parameter.annotation)[0])[1]
        tables, mistakes = {}, Mistakes()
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
        part, services, mistakes = Part(cls, table), {}, Mistakes()
        parameters = parameters_of(cls)
        for name, parameter in parameters.items():
            if parameter.service:
                with mistakes.gathering():
                    service = self.service_part(parameter.service)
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


def _table_with_key(name: str) -> str | None:
    return next((table for cls, table in SERVICES.items() if table and name in settings_of(load_class(cls))), None)
