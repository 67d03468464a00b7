"""Validates the tables that a job does not use, so that their errors are found early."""

import os

from crawlbus.config.components import ComponentRef, class_of, component_refs, is_enabled
from crawlbus.config.configurator import Configurator
from crawlbus.config.errors import ProblemList
from crawlbus.config.layers import Key, dotted
from crawlbus.config.registry import COMPONENTS, HALVES, SERVICES, TYPED_TABLES, name_of
from crawlbus_shared.settings import is_built_in


def check_tables(configurator: Configurator, problems: ProblemList, *, check_environment: bool) -> None:
    """Add the problems of every table to `problems`.

    Without `check_environment`, an unset variable or a missing module passes, since another machine may have it.
    """
    config = configurator.config
    scratch = Configurator(config)  # what it builds is never opened
    for service, table in SERVICES.items():
        if table == "" or table in config.tree:
            with problems.collect(environmental=check_environment):
                scratch.service_binding(service)
    with problems.collect():
        for name in config.table(("feeder",)).keys() - COMPONENTS.keys():
            problems.add(scratch.unknown_key(("feeder", name), list(COMPONENTS)))
    _check_shared_paths(configurator, problems)
    built = {binding.table for binding in configurator.bindings}
    for ref in _all_refs(scratch, problems, check_environment):
        if (ref.kind, ref.name) not in built:
            _check_component(scratch, ref, problems, check_environment)


def _check_shared_paths(configurator: Configurator, problems: ProblemList) -> None:
    """Report storages that would write to the same file or index."""
    writers: dict[str, Key] = {}
    indexes = [
        binding.table or ()
        for binding in configurator.bindings
        if name_of(binding.cls) == COMPONENTS["storages"]["index"]
    ]
    for table in indexes[1:]:
        problem = f"{dotted(indexes[0])} is the task's index too. List one name, or use a second --task."
        problems.add(configurator.config.error(table, problem))
    for binding in configurator.bindings:
        table, path = binding.table or (), binding.settings.get("path")
        is_writer = binding.is_built_in and table[:1] == ("storages",) and path
        if is_writer and (first := writers.setdefault(os.path.realpath(str(path)), table)) != table:
            problem = f"{dotted(first)} writes there too. Give each storage its own path."
            problems.add(configurator.config.error((*table, "path"), problem))


def _all_refs(scratch: Configurator, problems: ProblemList, check_environment: bool) -> list[ComponentRef]:
    config, refs = scratch.config, []
    for kind in TYPED_TABLES:
        for half in HALVES if kind in COMPONENTS else ():
            with problems.collect(environmental=check_environment):
                refs += component_refs(config, half, kind)
        with problems.collect():
            refs += [ComponentRef(kind, name, config.origin((kind, name))) for name in config.table((kind,))]
    return refs


def _check_component(scratch: Configurator, ref: ComponentRef, problems: ProblemList, check_environment: bool) -> None:
    table, cls = (ref.kind, ref.name), None
    with problems.collect(environmental=False):
        check_environment = is_enabled(scratch.config, ref) and check_environment
    with problems.collect(environmental=check_environment):
        cls = class_of(scratch.config, ref)
        scratch.read_settings(cls, table, reserved=("type", "enabled"))
    if cls and is_built_in(cls):  # a user's constructor might do work
        with problems.collect(environmental=False):
            scratch.component(cls, table)
