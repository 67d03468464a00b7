"""Connects the sources, filters and storages that a configuration lists, and checks that they fit."""

import inspect
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from crawlbus.config.components import ComponentRef, class_of, component_refs, is_enabled, type_of
from crawlbus.config.configurator import Binding, Configurator
from crawlbus.config.errors import ProblemList
from crawlbus.config.identities import filter_identity
from crawlbus.config.layers import DEFAULT
from crawlbus.config.parameters import alternatives, resolve_annotation
from crawlbus.config.registry import DEFAULT_FILTERS
from crawlbus_shared.items import REPORT_TYPES, Link, Page
from crawlbus_shared.pipeline import NamedFilter

log = logging.getLogger(__name__)


class WiredComponent(NamedTuple):
    ref: ComponentRef
    binding: Binding
    label: str  # such as "storage archive, site.toml:12"


@dataclass
class Half:
    """The components that one of [feeder], [fetcher] and [indexer] lists."""

    name: str
    link_sources: list[WiredComponent] = field(default_factory=list)
    report_sources: list[WiredComponent] = field(default_factory=list)
    filters: list[NamedFilter] = field(default_factory=list)
    storages: list[WiredComponent] = field(default_factory=list)
    has_sites: bool = False  # the configuration lists sites, which are seeds

    @property
    def sources(self) -> list[WiredComponent]:
        return self.link_sources + self.report_sources

    @property
    def crawls(self) -> bool:
        """Return whether this half crawls. A fetcher without sources continues from its frontier."""
        return self.name == "fetcher" and bool(self.link_sources or self.has_sites or not self.report_sources)


class Wiring:
    """Builds the components of each half, collecting errors in `problems` instead of raising them."""

    def __init__(self, configurator: Configurator, problems: ProblemList) -> None:
        self._configurator, self._config, self._problems = configurator, configurator.config, problems

    def half(self, name: str) -> Half:
        half = Half(name, has_sites=bool(self._config.get(("sites",))))
        for source in self._build_all(name, "sources"):
            yields_links = Link in getattr(source.binding.instance, "produces", () if name == "indexer" else (Link,))
            (half.link_sources if yields_links else half.report_sources).append(source)
        half.filters = self.filters(name, with_defaults=half.crawls)
        half.storages = self._build_all(name, "storages")
        for source in half.sources:
            for storage in half.storages:
                with self._problems.collect():
                    self._check_compatible(half, source, storage)
        return half

    def filters(self, half: str, *, with_defaults: bool = False) -> list[NamedFilter]:
        first = [ComponentRef("filters", name, DEFAULT) for name in DEFAULT_FILTERS] if with_defaults else []
        filters = []
        for ref, binding, label in self._build_all(half, "filters", first):
            takes = accepted_types(binding.cls) or ((Page,) if half == "indexer" else (Link,))
            if (only := {"feeder": Link, "indexer": Page}.get(half)) and only not in takes:
                noun = "links" if only is Page else "pages"
                self._problems.add(ref.error(f"the {ref} takes {noun}, and [{half}] has none. Move it to [fetcher]."))
            filters.append(
                NamedFilter(binding.instance, label, takes, filter_identity(binding) if Page in takes else "")
            )
        return filters

    def _build_all(self, half: str, kind: str, first: Sequence[ComponentRef] = ()) -> list[WiredComponent]:
        refs, built = {ref.name: ref for ref in first}, []
        with self._problems.collect():
            refs |= {ref.name: ref for ref in component_refs(self._config, half, kind)}
        for ref in refs.values():
            with self._problems.collect():
                if is_enabled(self._config, ref):
                    built.append(self._build(ref))
        return built

    def _build(self, ref: ComponentRef) -> WiredComponent:
        table = (ref.kind, ref.name)
        cls = class_of(self._config, ref)
        if self._config.get(table) is None and ref.origin is not DEFAULT:
            self._config.set(table, {}, ref.origin)  # so that a missing key is blamed on the line that names it
        origin = self._config.origin(table)
        label = f"built-in {ref}" if origin is DEFAULT else f"{ref}, {origin.label}"
        return WiredComponent(ref, self._configurator.component(cls, table), label)

    def _check_compatible(self, half: Half, source: WiredComponent, storage: WiredComponent) -> None:
        gives: Sequence[type] = getattr(source.binding.instance, "produces", REPORT_TYPES)
        if source in half.link_sources:
            gives = REPORT_TYPES if half.name == "fetcher" else (Link,)
        takes = getattr(storage.binding.instance, "accepts", REPORT_TYPES)
        pair = f"[{half.name}] wires the {source.ref} ({source.ref.origin.label}) to the {storage.ref}"
        if not set(gives) & set(takes):
            if Link in gives:
                problem = "which takes reports, not links. List the source in [fetcher], which fetches links."
            elif Link in takes:
                problem = "which takes links, not reports. Only [feeder] can store links."
            else:
                problem = "which accepts none of its items."
            raise storage.ref.error(f"{pair}, {problem}")
        if getattr(storage.binding.instance, "wants_responses", False) and half.name != "feeder":
            self._check_bodies(source, storage, pair)

    def _check_bodies(self, source: WiredComponent, storage: WiredComponent, pair: str) -> None:
        """Check that a storage that needs response bodies gets them. Only warn if the sender is unknown."""
        carrier = type_of(self._config, source.ref)
        if carrier not in ("amqp", "jsonl") or type_of(self._config, storage.ref) == "amqp":
            return
        senders = [
            ref for ref in component_refs(self._config, "fetcher", "storages") if type_of(self._config, ref) == carrier
        ]
        if any(self._config.get(("storages", ref.name, "responses")) for ref in senders):
            return
        remedy = "List it in [fetcher]" + (
            ", or set responses = true in [storages.amqp]." if carrier == "amqp" else "."
        )
        if senders:
            raise storage.ref.error(f"{pair}, which needs response bodies, and the fetcher sends none. {remedy}")
        log.warning(
            "%s: %s, which needs response bodies. If they are missing: %s", storage.ref.origin.label, pair, remedy
        )


def accepted_types(filter: type) -> tuple[type, ...]:
    """Return the item types that a filter's parameter is annotated with, if any."""
    parameters = inspect.signature(filter.__call__).parameters
    item = next((parameter for name, parameter in parameters.items() if name != "self"), None)
    kinds = alternatives(resolve_annotation(item.annotation, filter)) if item else []
    return tuple(kind for kind in (Link, Page) if kind in kinds)
