"""Adds the layer of configuration that a task remembers from its last run."""

import logging
import shlex
from collections.abc import Sequence
from contextlib import suppress

from crawlbus.config.components import component_refs, type_of
from crawlbus.config.configurator import Configurator
from crawlbus.config.layers import Config, Origin
from crawlbus_fetcher.filters.scope import SCOPE_KEYS
from crawlbus_fetcher.frontier.out_of_scope import SCOPE_NOTE
from crawlbus_fetcher.frontier.status import read_note
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_shared.errors import ConfigError
from crawlbus_shared.workspace import Workspace

log = logging.getLogger(__name__)


def keep_scope_flags(config: Config, files: Sequence[str] = ()) -> None:
    """Applies the last run's --include, --exclude, --allow-host and --ocr, if this run says nothing about its scope.

    It does if it has seeds, one of those flags, or configuration `files`.
    """
    with suppress(ConfigError):  # the command reports it with the other mistakes
        has_seeds = any(type_of(config, ref) != "url-queue" for ref in component_refs(config, "fetcher", "sources"))
        has_seeds |= config.get(("sites",)) is not None
        if not files and not has_seeds and all(config.get(("fetcher", key)) is None for key in SCOPE_KEYS):
            configurator = Configurator(config)
            workspace, settings = configurator.service(Workspace), configurator.service(FetcherSettings)
            _apply(config, read_note(workspace, settings, SCOPE_NOTE, dict[str, list[str] | bool]) or {})


def _apply(config: Config, remembered: dict[str, list[str] | bool]) -> None:
    kept = []
    for key, values in remembered.items():
        flag = f"--{key.replace('_', '-')}"
        if values and config.get(("fetcher", key)) is None:
            config.set(("fetcher", key), values, Origin(flag, is_argument=True))
            kept += [f"{flag} {shlex.quote(value)}" for value in values] if isinstance(values, list) else [flag]
    if kept:
        log.warning("Keeping the last run's %s. To clear that, name the seeds again.", " ".join(kept))
