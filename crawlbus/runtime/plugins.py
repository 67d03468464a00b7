"""Wraps users' own components, to validate their items and to report their exceptions in one sentence."""

import asyncio
import logging
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from msgspec import ValidationError, convert, structs

from crawlbus.config.configurator import Binding
from crawlbus.config.identities import settings_identity
from crawlbus.config.secrets import scrub
from crawlbus.config.wiring import WiredComponent
from crawlbus.failures import explain_failure
from crawlbus_shared.errors import ConfigError, CrawlbusError
from crawlbus_shared.items import REPORT_TYPES, Item, Link, Page
from crawlbus_shared.pipeline import Batch, NamedFilter
from crawlbus_shared.serialization import MAX_VERSION
from crawlbus_shared.settings import is_built_in
from crawlbus_shared.urls import normalize_typed

log = logging.getLogger(__name__)

Checked = TypeVar("Checked", bound=Item)


@contextmanager
def translate_plugin_errors(binding: Binding, label: str) -> Iterator[None]:
    """Turns an exception in a user's component into a CrawlbusError. Built-in ones' pass as they are."""
    try:
        yield
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        # A task group takes a stray cancellation for success, and the batch would be acknowledged unstored.
        if binding.is_built_in or isinstance(error, CrawlbusError) or _is_task_cancelled(error):
            raise
        frames = list(traceback.walk_tb(error.__traceback__))
        own = [(frame, line) for frame, line in frames if frame.f_globals.get("__name__") == binding.cls.__module__]
        where = "".join(f" at {Path(frame.f_code.co_filename).name}:{line}" for frame, line in own[-1:])
        cause = f"{type(error).__name__}: {error}".rstrip(".: ")
        raise CrawlbusError(f"The {label}, failed{where}: {cause}. Mend it and run again.") from error


def _is_task_cancelled(error: BaseException) -> bool:
    task = asyncio.current_task()
    return isinstance(error, asyncio.CancelledError) and task is not None and task.cancelling() > 0


@contextmanager
def mask_secrets(bindings: Iterable[Binding]) -> Iterator[None]:
    """Removes the secrets of users' components from error messages, which may quote a token."""
    try:
        yield
    except Exception as error:
        if failure := explain_failure(error):
            secrets = [secret for binding in bindings if not binding.is_built_in for secret in binding.secrets]
            if (scrubbed := scrub(str(failure), secrets)) != str(failure):
                raise (ConfigError if isinstance(failure, ConfigError) else CrawlbusError)(scrubbed) from None
        raise


def wrap_plugin(wired: WiredComponent, *, yields_links: bool = False) -> Any:
    return wired.binding.instance if wired.binding.is_built_in else _PluginProxy(wired, yields_links)


def wrap_filter(rule: NamedFilter) -> NamedFilter:
    def validating_filter(item: Link | Page) -> object:
        verdict = rule.filter(item)
        return _validate(verdict) if isinstance(verdict, Page) else verdict

    return rule if is_built_in(type(rule.filter)) or Page not in rule.takes else replace(rule, filter=validating_filter)


def _validate(item: Checked) -> Checked:
    """Checks the types of an item's fields, since a title of None would otherwise fail far from its cause."""
    kind = type(item)
    try:
        checked = convert(structs.asdict(item), kind)
    except ValidationError as error:
        raise TypeError(f"it gave a {kind.__name__} with a wrong value: {error}".replace("`$.", "`")) from None
    if not 0 <= getattr(checked, "version", 0) <= MAX_VERSION:
        raise ValueError(f"it gave a {kind.__name__} whose version is not from 0 to {MAX_VERSION}")
    return checked


class _PluginProxy:
    def __init__(self, wired: WiredComponent, yields_links: bool) -> None:
        self._binding, self._label = wired.binding, wired.label
        self._item_types = (Link,) if yields_links else REPORT_TYPES

    def __getattr__(self, name: str) -> Any:
        return getattr(self._binding.instance, name)

    @property
    def identity(self) -> str:
        """The storage's own identity, or else one that changes with its class and its settings."""
        own: str | None = getattr(self._binding.instance, "identity", None)
        return own or f"{self._binding.table} {settings_identity(self._binding)}"

    async def store(self, batch: Batch) -> None:
        with translate_plugin_errors(self._binding, self._label):
            await self._binding.instance.store(batch)

    async def acknowledge(self) -> None:
        if acknowledge := getattr(self._binding.instance, "acknowledge", None):
            with translate_plugin_errors(self._binding, self._label):
                await acknowledge()

    async def read(self) -> Batch | None:
        with translate_plugin_errors(self._binding, self._label):
            batch = await self._binding.instance.read()
            if batch is not None and not isinstance(batch, Batch):
                raise TypeError(f"read() must return a Batch or None, not {type(batch).__name__}")
            return None if batch is None else Batch([item for raw in batch.items if (item := self._validate_item(raw))])

    def _validate_item(self, item: Item) -> Item | None:
        if not isinstance(item, self._item_types):
            expected = " or ".join(kind.__name__ for kind in self._item_types)
            raise TypeError(f"it gave a {type(item).__name__}, where its `produces` or its half calls for {expected}")
        item = _validate(item)
        if not isinstance(item, Link):
            return item
        if url := normalize_typed(item.url):
            return structs.replace(item, url=url)
        log.warning("Skipped %s from the %s: it is not an http(s) URL.", item.url, self._label)
        return None
