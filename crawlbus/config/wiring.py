"""Connects the sources, filters and storages that a configuration lists, and checks that they fit."""

import inspect
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from crawlbus.config.components import Wire, class_of, is_enabled, type_of, wires_of
from crawlbus.config.configurator import Configurator, Part
from crawlbus.config.errors import ProblemList
from crawlbus.config.layers import DEFAULT
from crawlbus.config.parameters import alternatives, resolve_annotation
from crawlbus.config.registry import STANDING_FILTERS
from crawlbus_shared.items import REPORT_TYPES, Link, Page
from crawlbus_shared.pipeline import NamedFilter

log = logging.getLogger(__name__)


class WiredComponent(NamedTuple):
    wire: Wire
    part: Part
    label: str  # such as "storage archive, site.toml:12"


@dataclass
class Half:
    name: str
    link_sources: list[WiredComponent] = field(default_factory=list)
    report_sources: list[WiredComponent] = field(default_factory=list)
    rules: list[NamedFilter] = field(default_factory=list)
    storages: list[WiredComponent] = field(default_factory=list)

    @property
    def sources(self) -> list[WiredComponent]:
        return self.link_sources + self.report_sources

    @property
    def crawls(self) -> bool:
        """A fetcher with no source at all goes on with what its frontier knows."""
        return self.name == "fetcher" and bool(self.link_sources or not self.report_sources)


class Wiring:
    """Gathers in `mistakes` whatever is wrong, and goes on."""

    def __init__(self, configurator: Configurator, mistakes: ProblemList) -> None:
        self._configurator, self._config, self._mistakes = configurator, configurator.config, mistakes

    def half(self, name: str) -> Half:
        half = Half(name)
        for source in self._build_all(name, "sources"):
            yields_links = Link in getattr(source.part.instance, "produces", () if name == "indexer" else (Link,))
            (half.link_sources if yields_links else half.report_sources).append(source)
        half.rules = self.rules(name, standing=half.crawls)
        half.storages = self._build_all(name, "storages")
        for source in half.sources:
            for storage in half.storages:
                with self._mistakes.gathering():
                    self._check_fit(half, source, storage)
        return half

    def rules(self, half: str, *, standing: bool = False) -> list[NamedFilter]:
        first = [Wire("filters", name, DEFAULT) for name in STANDING_FILTERS] if standing else []
        rules = []
        for wire, part, label in self._build_all(half, "filters", first):
            takes = taken_by(part.cls) or ((Page,) if half == "indexer" else (Link,))
            if (only := {"feeder": Link, "indexer": Page}.get(half)) and only not in takes:
                noun = "links" if only is Page else "pages"
                self._mistakes.add(
                    wire.mistake(f"the {wire} takes {noun}, and [{half}] has none. Move it to [fetcher].")
                )
            rules.append(NamedFilter(part.instance, label, takes))
        return rules

    def _build_all(self, half: str, kind: str, first: Sequence[Wire] = ()) -> list[WiredComponent]:
        wires, built = {wire.name: wire for wire in first}, []
        with self._mistakes.gathering():
            wires |= {wire.name: wire for wire in wires_of(self._config, half, kind)}
        for wire in wires.values():
            with self._mistakes.gathering():
                if is_enabled(self._config, wire):
                    built.append(self._build(wire))
        return built

    def _build(self, wire: Wire) -> WiredComponent:
        table = (wire.kind, wire.name)
        cls = class_of(self._config, wire)
        if self._config.get(table) is None and wire.origin is not DEFAULT:
            self._config.set(table, {}, wire.origin)  # so that a missing key is blamed on the line that names it
        origin = self._config.origin(table)
        label = f"built-in {wire}" if origin is DEFAULT else f"{wire}, {origin.label}"
        return WiredComponent(wire, self._configurator.component(cls, table), label)

    def _check_fit(self, half: Half, source: WiredComponent, storage: WiredComponent) -> None:
        gives: Sequence[type] = getattr(source.part.instance, "produces", REPORT_TYPES)
        if source in half.link_sources:
            gives = REPORT_TYPES if half.name == "fetcher" else (Link,)
        takes = getattr(storage.part.instance, "accepts", REPORT_TYPES)
        pair = f"[{half.name}] wires the {source.wire} ({source.wire.origin.label}) to the {storage.wire}"
        if not set(gives) & set(takes):
            if Link in gives:
                problem = "which takes reports, not links. List the source in [fetcher], which fetches links."
            elif Link in takes:
                problem = "which takes links, not reports. Only [feeder] can store links."
            else:
                problem = "which accepts none of its items."
            raise storage.wire.mistake(f"{pair}, {problem}")
        if getattr(storage.part.instance, "wants_responses", False) and half.name != "feeder":
            self._check_bodies(source, storage, pair)

    def _check_bodies(self, source: WiredComponent, storage: WiredComponent, pair: str) -> None:
        """Reports carry bodies only if their sender says so, and the sender may be configured elsewhere."""
        carrier = type_of(self._config, source.wire)
        if carrier not in ("amqp", "jsonl") or type_of(self._config, storage.wire) == "amqp":
            return
        senders = [
            wire for wire in wires_of(self._config, "fetcher", "storages") if type_of(self._config, wire) == carrier
        ]
        if any(self._config.get(("storages", wire.name, "responses")) for wire in senders):
            return
        remedy = "List it in [fetcher]" + (
            ", or set responses = true in [storages.amqp]." if carrier == "amqp" else "."
        )
        if senders:
            raise storage.wire.mistake(f"{pair}, which needs response bodies, and the fetcher sends none. {remedy}")
        log.warning(
            "%s: %s, which needs response bodies. If they are missing: %s", storage.wire.origin.label, pair, remedy
        )


def taken_by(filter: type) -> tuple[type, ...]:
    """What the annotation of the filter's parameter names. Empty when it does not say."""
    parameters = inspect.signature(filter.__call__).parameters
    item = next((parameter for name, parameter in parameters.items() if name != "self"), None)
    kinds = alternatives(resolve_annotation(item.annotation, filter)) if item else []
    return tuple(kind for kind in (Link, Page) if kind in kinds)
