"""Checks the tables that a job does not use, so that a mistake in one does not wait for the day it is needed."""

import os

from crawlbus.config.components import Wire, class_of, is_enabled, wires_of
from crawlbus.config.configurator import Configurator
from crawlbus.config.errors import ProblemList
from crawlbus.config.layers import Key, dotted
from crawlbus.config.registry import COMPONENTS, HALVES, KINDS, SERVICES, is_built_in, name_of


def check_tables(configurator: Configurator, mistakes: ProblemList, *, for_this_machine: bool) -> None:
    """Unless `for_this_machine`, an unset variable or a missing module passes: the other half may have them."""
    config = configurator.config
    spare = Configurator(config)  # what it builds is never opened
    for service, table in SERVICES.items():
        if table == "" or table in config.tree:
            with mistakes.gathering(of_machine=for_this_machine):
                spare.service_part(service)
    with mistakes.gathering():
        for name in config.table(("feeder",)).keys() - COMPONENTS.keys():
            mistakes.add(spare.unknown_key(("feeder", name), list(COMPONENTS)))
    _refuse_shared_files(configurator, mistakes)
    built = {part.table for part in configurator.parts}
    for wire in _all_wires(spare, mistakes, for_this_machine):
        if (wire.kind, wire.name) not in built:
            _check_component(spare, wire, mistakes, for_this_machine)


def _refuse_shared_files(configurator: Configurator, mistakes: ProblemList) -> None:
    writers: dict[str, Key] = {}
    indexes = [part.table or () for part in configurator.parts if name_of(part.cls) == COMPONENTS["storages"]["index"]]
    for table in indexes[1:]:
        problem = f"{dotted(indexes[0])} is the task's index too. List one name, or use a second --task."
        mistakes.add(configurator.config.mistake(table, problem))
    for part in configurator.parts:
        table, path = part.table or (), part.settings.get("path")
        is_writer = part.is_built_in and table[:1] == ("storages",) and path
        if is_writer and (first := writers.setdefault(os.path.realpath(str(path)), table)) != table:
            problem = f"{dotted(first)} writes there too. Give each storage its own path."
            mistakes.add(configurator.config.mistake((*table, "path"), problem))


def _all_wires(spare: Configurator, mistakes: ProblemList, for_this_machine: bool) -> list[Wire]:
    config, wires = spare.config, []
    for kind in KINDS:
        for half in HALVES if kind in COMPONENTS else ():
            with mistakes.gathering(of_machine=for_this_machine):
                wires += wires_of(config, half, kind)
        with mistakes.gathering():
            wires += [Wire(kind, name, config.origin((kind, name))) for name in config.table((kind,))]
    return wires


def _check_component(spare: Configurator, wire: Wire, mistakes: ProblemList, for_this_machine: bool) -> None:
    table, cls = (wire.kind, wire.name), None
    with mistakes.gathering(of_machine=False):
        for_this_machine = is_enabled(spare.config, wire) and for_this_machine
    with mistakes.gathering(of_machine=for_this_machine):
        cls = class_of(spare.config, wire)
        spare.read_settings(cls, table, reserved=("type", "enabled"))
    if cls and is_built_in(cls):  # a user's constructor might do work
        with mistakes.gathering(of_machine=False):
            spare.component(cls, table)
