"""A program written against a release keeps working: every surface may only grow."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import certifi

from released import surface
from released.sites import MANUAL


def test_every_public_name_keeps_its_members(sample):
    assert surface.lost(sample.read("python-api.json")["members"], surface.python_api()["members"]) == {}


def test_every_call_takes_the_arguments_that_it_took_and_needs_no_more(sample):
    calls = surface.python_api()["calls"]
    for name, was in sample.read("python-api.json")["calls"].items():
        now = calls[name]
        assert now["positional"][: len(was["positional"])] == was["positional"], name
        assert set(was["named"]) <= set(now["named"]), name
        assert set(now["required"]) <= set(was["required"]), name


def test_every_command_keeps_its_flags(sample, machine):
    was = sample.read("flags.json")
    assert surface.lost(was, surface.flags(machine, list(was))) == {}


def test_every_configuration_key_and_built_in_component_is_accepted(sample, machine):
    shutil.copy(sample.folder / "every-key.toml", machine.folder)
    shutil.copy(certifi.where(), machine.folder / "ca.pem")
    machine.run("config", "-c", "every-key.toml")


def test_routes_metrics_and_json_keys_stay(sample, machine):
    sample.copy("whoosh")
    assert surface.lost(sample.read("answers.json"), surface.answers(machine)) == {}


def test_the_components_and_the_search_program_from_the_guide_of_a_release_work(sample, machine, proxy):
    for name, source in sample.read("programs.json").items():
        machine.save(name, source)
    for number, title in enumerate(["Printer jam", "Draft on the printer", "Lost key"], start=1):
        proxy.routes[f"{MANUAL}/ticket/{number}"] = f"<title>{title}</title><p>{title}, ticket {number}</p>"
    machine.env["TRACKER"] = MANUAL
    machine.run("run", "-c", "mine.toml", "-D", "fetcher.delay=0")

    with closing(sqlite3.connect(machine.folder / "crawlbus-data/tasks/default/titles.sqlite")) as db:
        assert db.execute("SELECT title FROM titles ORDER BY url").fetchall() == [
            ("Printer jam",),
            (None,),
            ("Lost key",),
        ]
    why = machine.ask("why", f"{MANUAL}/ticket/2")
    assert why["reason"] == "filtered" and "it is a draft" in why["detail"]
    printed = subprocess.check_output([sys.executable, "find.py"], cwd=machine.folder, env=machine.env, text=True)
    assert printed == f"Printer jam {MANUAL}/ticket/1\n"
