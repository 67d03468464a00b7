"""Builds each service and component of a configuration once, after the services that it depends on."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated, Any, TypeVar, cast, get_args

from crawlbus.config.components import ComponentRef, class_of, is_enabled
from crawlbus.config.errors import InvalidConfigError, ProblemList, closest_match, suggest_or_list
from crawlbus.config.layers import Config, Key, dotted, split_key
from crawlbus.config.parameters import (
    REQUIRED,
    Parameter,
    alternatives,
    describe,
    is_record,
    is_user_class,
    parameters_of,
    settings_of,
    takes_any_key,
)
from crawlbus.config.registry import (
    COMPONENTS,
    HALVES,
    SERVICES,
    TABLES,
    TYPED_TABLES,
    USER_SERVICES,
    load_class,
    name_of,
)
from crawlbus.config.secrets import looks_secret, scrub, strings_in
from crawlbus.config.values import read_value
from crawlbus_shared.errors import ConfigError, CrawlbusError, ListEntryError, SettingError
from crawlbus_shared.items import MAX_BOOST, MIN_BOOST
from crawlbus_shared.settings import Origins, SiteBoosts, is_built_in, setting

Service = TypeVar("Service")

_SEED_KEY_GUESSES = ("url", "urls", "seed", "seeds", "start_urls")


@dataclass
class Binding:
    """A service or component instance, with the class and settings that it was built from."""

    cls: type
    table: Key | None
    instance: Any = None
    settings: dict[str, Any] = field(default_factory=dict)  # those that the configuration gave
    needs: set[str] = field(default_factory=set)  # the services behind it, however indirectly
    secrets: list[str] = field(default_factory=list)
    services: list["Binding"] = field(default_factory=list)  # those that its constructor took

    @property
    def is_built_in(self) -> bool:
        return is_built_in(self.cls)


class Configurator:
    """Builds objects from a configuration, passing services and settings to their constructors."""

    def __init__(self, config: Config, given: Iterable[object] = ()) -> None:
        """Start with the service instances in `given`, and build the others on demand."""
        self.config = config
        self.bindings: list[Binding] = []  # in dependency order
        own = Origins(self._label_of), SiteBoosts(self._site_boosts)
        self._services = {name_of(type(it)): Binding(type(it), None, it) for it in (*own, *given)}
        self._components: dict[Key, Binding] = {}
        self._in_progress: list[Key] = []

    def service(self, cls: type[Service]) -> Service:
        return cast(Service, self.service_binding(name_of(cls)).instance)

    def service_binding(self, name: str) -> Binding:
        if name not in self._services:
            table = SERVICES[name]
            key = None if table is None else (table,) if table else ()
            wiring = COMPONENTS if table in HALVES else TABLES if table == "" else ()
            self._services[name] = self._build(load_class(name), key, reserved=wiring)
            self._services[name].needs.add(name)
            self.bindings.append(self._services[name])
        return self._services[name]

    def component(self, cls: type, table: Key) -> Binding:
        if table not in self._components:
            if table in self._in_progress:
                circle = " needs ".join(map(dotted, [*self._in_progress[self._in_progress.index(table) :], table]))
                raise self.config.error(table, f"{circle}, so none can be built first. Break the circle.")
            self._in_progress.append(table)
            try:
                self._components[table] = self._build(cls, table, reserved=("type", "enabled"))
            finally:
                self._in_progress.pop()
            self.bindings.append(self._components[table])
        return self._components[table]

    def settings_of(self, cls: type) -> dict[str, Parameter]:
        return {name: it for name, it in settings_of(cls).items() if not self._user_services_for(cls, it)}

    def read_settings(self, cls: type, table: Key, reserved: Iterable[str] = ()) -> dict[str, Any]:
        """Convert a table to the constructor arguments of `cls`, ignoring the `reserved` keys."""
        declared, problems, settings = self.settings_of(cls), ProblemList(), {}
        if "tables" in declared and name_of(cls) in SERVICES:
            return {"tables": self._named_tables(declared["tables"], table)}
        given = self.config.table(table)
        for name in given:
            with problems.collect():
                if name in reserved:
                    continue
                if name not in declared and not takes_any_key(cls):
                    raise self.unknown_key((*table, name), [*declared, *reserved])
                annotation = declared[name].annotation if name in declared else Any
                settings[name] = read_value(self.config, (*table, name), annotation)
        for name, parameter in declared.items():
            is_misspelt = any(closest_match(other, [name]) for other in given.keys() - declared.keys() - set(reserved))
            if parameter.default is REQUIRED and name not in given and not is_misspelt:
                problems.add(self.config.error(table, _missing(parameter)))
        problems.raise_if_any()
        return settings

    def unknown_key(self, key: Key, known: list[str]) -> InvalidConfigError:
        """Return the error for an unknown key, with a suggestion."""
        name = str(key[-1])
        if name in ("data", "task"):
            hint = " Move it above the first [table] of the file."
        elif name in _SEED_KEY_GUESSES and key[:-1] in ((), ("fetcher",)):
            hint = ' Seeds come from a source: sources = ["urls"] in [fetcher], and urls = ["…"] in [sources.urls].'
        elif key[0] not in TYPED_TABLES and not closest_match(name, known) and (home := _table_with_key(name)):
            hint = f" It belongs in [{home}]." if len(key) == 1 else f" Did you mean '{name}' in [{home}]?"
        else:
            hint = suggest_or_list(name, known)
        return self.config.error(key, f"there is no such key.{hint}")

    def locate_error(self, binding: Binding, error: ConfigError) -> ConfigError:
        """Add the origin of the setting at fault to an error. One that names no setting is blamed on `path`."""
        table = binding.table or ()
        if not isinstance(error, SettingError):
            is_configured = "path" in binding.settings and not self.config.origin(table).is_argument
            return self.config.error((*table, "path"), scrub(str(error), binding.secrets)) if is_configured else error
        key: Key = (*table, *split_key(error.key))
        for name in sorted(self.config.table(table), key=len):  # a host's name holds dots
            if f"{error.key}.".startswith(f"{name}."):
                key = (*table, name, *split_key(error.key[len(name) :].lstrip(".")))
        entries = self.config.get(key)
        if isinstance(error, ListEntryError) and isinstance(entries, list) and error.entry in entries:
            key = (*key, entries.index(error.entry))
        return self.config.error(key, scrub(error.problem, binding.secrets).rstrip(".") + ".")

    def _label_of(self, key: str) -> str:
        """Return the origin of a dotted key, in which a number is a position in a list."""
        return self.config.origin(tuple(int(part) if part.isdecimal() else part for part in split_key(key))).label

    def _site_boosts(self) -> dict[str, float]:
        boost = Annotated[float, setting("", ge=MIN_BOOST, le=MAX_BOOST)]
        return {
            name: read_value(self.config, ("sites", name, "boost"), boost)
            if "boost" in self.config.table(("sites", name))
            else 1
            for name in self.config.table(("sites",))
        }

    def _user_services_for(self, owner: type, parameter: Parameter) -> dict[str, type]:
        """Find the entries of [services] whose class fits the parameter, preferring the one with its name."""
        kinds = tuple(kind for kind in alternatives(parameter.annotation) if is_user_class(kind))
        found = {}
        for name in self.config.table((USER_SERVICES,)) if kinds and not is_built_in(owner) else ():
            ref = ComponentRef(USER_SERVICES, name, self.config.origin((USER_SERVICES, name)))
            with suppress(InvalidConfigError):  # named when that table is checked
                if is_enabled(self.config, ref) and set(kinds) & set((cls := class_of(self.config, ref)).__mro__):
                    found[name] = cls
        return {parameter.name: found[parameter.name]} if parameter.name in found else found

    def _service_for(self, binding: Binding, parameter: Parameter) -> Binding | None:
        if parameter.service:
            return self.service_binding(parameter.service)
        fitting = self._user_services_for(binding.cls, parameter)
        if len(fitting) > 1:
            problem = f"the services {' and '.join(fitting)} all fit '{parameter.name}'. Name the parameter after one."
            raise self.config.error(binding.table or (), problem)
        return next((self.component(cls, (USER_SERVICES, name)) for name, cls in fitting.items()), None)

    def _named_tables(self, parameter: Parameter, table: Key) -> dict[str, Any]:
        cls = get_args(alternatives(parameter.annotation)[0])[1]
        tables, problems = {}, ProblemList()
        for name in self.config.table(table):
            with problems.collect():
                self._check_dotted_name(cls, (*table, name))
                tables[name] = self._build(cls, (*table, name)).instance
        problems.raise_if_any()
        return tables

    def _check_dotted_name(self, cls: type, table: Key) -> None:
        """Reject [hosts.example.org], which TOML reads as nested tables."""
        declared = settings_of(cls)
        for name, value in self.config.table(table).items():
            if isinstance(value, dict) and name not in declared and not closest_match(name, declared):
                if table[0] == "sites":
                    raise self.config.error((*table, name), "a site's name is one word, as in [sites.handbook].")
                example = dotted((*table[:-1], "example.org"))
                raise self.config.error((*table, name), f"put a name with dots in quotes, as in [{example}].")

    def _build(self, cls: type, table: Key | None, reserved: Iterable[str] = ()) -> Binding:
        binding, services, problems = Binding(cls, table), {}, ProblemList()
        parameters = parameters_of(cls)
        for name, parameter in parameters.items():
            with problems.collect():
                if service := self._service_for(binding, parameter):
                    services[name] = service.instance
                    binding.needs |= service.needs
                    binding.services.append(service)
        if table is not None:
            with problems.collect():
                binding.settings = self.read_settings(cls, table, reserved)
        problems.raise_if_any()
        for name, value in binding.settings.items():
            if looks_secret(name) or (name in parameters and parameters[name].is_secret):
                binding.secrets += strings_in(value)
        binding.instance = self._construct(binding, services)
        return binding

    def _construct(self, binding: Binding, services: dict[str, Any]) -> Any:
        try:
            return binding.cls(**services, **binding.settings)
        except SettingError as error:
            raise self.locate_error(binding, error) from None
        except CrawlbusError as error:
            problem = str(error)
        except Exception as error:
            if binding.is_built_in:
                raise
            problem = f"{name_of(binding.cls)} could not be built: {error!r}."
        raise self.config.error(
            binding.table or (binding.cls.__name__,), scrub(problem, binding.secrets), environmental=True
        )


def _missing(parameter: Parameter) -> str:
    kind = next(iter(alternatives(parameter.annotation)), Any)
    as_service = f'a [{USER_SERVICES}.{parameter.name}] table with type = "{name_of(kind)}"'
    problem = f"the key '{parameter.name}' is missing."
    if not is_user_class(kind):
        return f"{problem} Set it to {describe(parameter.annotation)}."
    return f"{problem} Set it to a table, or add {as_service}." if is_record(kind) else f"it needs {as_service}."


def _table_with_key(name: str) -> str | None:
    return next((table for cls, table in SERVICES.items() if table and name in settings_of(load_class(cls))), None)
