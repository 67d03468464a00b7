"""Kills processes at random while they crawl and refresh a site, and compares the index with the site.

It needs what the tests need, RabbitMQ included. It exits with 1 if a page is lost, duplicated or outdated.
"""

import argparse
import itertools
import random
import shutil
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

import rig  # makes the code of the tests importable

# isort: split

from faults.changing_site import ChangingSite
from faults.kill_loop import CRAWL_VICTIMS, SPLIT_VICTIMS, KillLoop
from support.command import Machine
from support.rabbit import Rabbit

SHAPES = {"crawl": CRAWL_VICTIMS, "split": SPLIT_VICTIMS}
SETUPS = list(itertools.product(SHAPES, ["whoosh", "tantivy"]))
COLUMNS = ("kills", "rounds", "pages", "lost", "duplicated", "outdated", "unverified")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100, help="in all (default: %(default)s)")
    parser.add_argument("--pages", type=int, default=500, help="of each site, at first (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=1, help="for victims, moments and edits (default: %(default)s)")
    args = parser.parse_args()
    if args.kills < 1 or not 40 <= args.pages <= 5000:
        parser.error("give at least 1 kill, and from 40 to 5000 pages")
    return args


def run_kills(shape: str, engine: str, kills: int, pages: int, rng: random.Random, folder: Path) -> KillLoop:
    victims = list(itertools.islice(itertools.cycle(SHAPES[shape]), kills))
    rng.shuffle(victims)
    with ExitStack() as stack:

        def make_machine(name: str) -> Machine:
            machine = Machine(folder / name)
            stack.callback(machine.shut_down)
            return machine

        site = ChangingSite(pages, rng)
        stack.callback(site.stop)
        rabbit = stack.enter_context(closing(Rabbit())) if shape == "split" else None
        loop = KillLoop(site, rng, make_machine, engine, rabbit)
        loop.run(victims)
    return loop


def show_row(name: str, cells: list[object]) -> None:
    print(f"{name:<16}" + "".join(f"{cell:>12}" for cell in cells), flush=True)


def main() -> int:
    args = parse_arguments()
    rig.prepare()
    folder = Path(tempfile.mkdtemp(prefix="crawlbus-soak-"))
    print(f"Data and logs are in {folder}, and stay there after a failure.", file=sys.stderr)
    total, victims, faults = Counter[str](), Counter[str](), 0
    show_row("", list(COLUMNS))
    for place, (shape, engine) in enumerate(SETUPS[: args.kills]):
        kills, rng = len(range(place, args.kills, len(SETUPS))), random.Random(f"{args.seed} {shape} {engine}")
        loop = run_kills(shape, engine, kills, args.pages, rng, folder)
        row = loop.faults + Counter(kills=loop.kills.total(), rounds=loop.rounds, pages=loop.pages)
        show_row(f"{shape}, {engine}", [row[column] for column in COLUMNS])
        total, victims, faults = total + row, victims + loop.kills, faults + loop.faults.total()
    show_row("all", [total[column] for column in COLUMNS])
    print("Killed: " + ", ".join(f"{victim} {times}" for victim, times in sorted(victims.items())))
    if faults:
        return 1
    shutil.rmtree(folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
