"""Kills processes at random while they crawl and refresh a site, and compares the index with the site.

Bad nights come between the refreshes: walls, outages, restored catalogs and deleted queues. It needs what the tests
need, RabbitMQ included. It exits with 1 if a page is lost, duplicated or outdated.
"""

import argparse
import itertools
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

import rig  # makes the code of the tests importable

# isort: split

from faults.changing_site import ChangingSite
from faults.kill_loop import CRAWL_NIGHTS, CRAWL_VICTIMS, SPLIT_NIGHTS, SPLIT_VICTIMS, KillLoop
from support.command import Machine
from support.rabbit import Rabbit

# The broker is hit less often than the others, since it takes as long to start as ten of them.
SPLIT_MIX = [victim for victim in SPLIT_VICTIMS if victim != "broker"] * 4 + ["broker"]
SHAPES = {"crawl": (list(CRAWL_VICTIMS), CRAWL_NIGHTS), "split": (SPLIT_MIX, SPLIT_NIGHTS)}
SETUPS = list(itertools.product(SHAPES, ["whoosh", "tantivy"]))
FAULTS = ("lost", "duplicated", "outdated", "unverified")
COLUMNS = ("kills", "mid-crawl", "bad nights", "rounds", "pages", *FAULTS)
MAX_KILLS_PER_TASK = 125  # the site grows with each refresh, and first crawls need kills too


@dataclass
class Totals:
    row: Counter[str] = field(default_factory=Counter)
    victims: Counter[str] = field(default_factory=Counter)
    nights: Counter[str] = field(default_factory=Counter)

    def add(self, loop: KillLoop) -> None:
        self.row.update(loop.faults, kills=loop.kills.total(), rounds=loop.rounds, pages=loop.pages)
        self.row.update({"mid-crawl": loop.kills_after_progress, "bad nights": loop.nights.total()})
        self.victims += loop.kills
        self.nights += loop.nights


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000, help="in all (default: %(default)s)")
    parser.add_argument("--per-round", type=int, default=12, help="kills in each crawl (default: %(default)s)")
    parser.add_argument("--pages", type=int, default=200, help="of each site, at first (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=1, help="for victims, moments and edits (default: %(default)s)")
    args = parser.parse_args()
    if min(args.kills, args.per_round) < 1 or not 40 <= args.pages <= 5000:
        parser.error("give at least 1 kill, and from 40 to 5000 pages")
    return args


def shuffled(choices: list[str], rng: random.Random) -> Iterator[str]:
    """Yields the choices without end, each once before any comes again."""
    while True:
        yield from rng.sample(choices, len(choices))


def run_setup(shape: str, engine: str, kills: int, args: argparse.Namespace, folder: Path) -> Totals:
    rng, totals = random.Random(f"{args.seed} {shape} {engine}"), Totals()
    victims, nights = (shuffled(list(choices), rng) for choices in SHAPES[shape])
    with ExitStack() as stack:

        def make_machine(name: str) -> Machine:
            machine = Machine(folder / name)
            stack.callback(machine.shut_down)
            return machine

        rabbit = stack.enter_context(closing(Rabbit())) if shape == "split" else None
        for done in range(0, kills, MAX_KILLS_PER_TASK):
            count = min(kills - done, MAX_KILLS_PER_TASK)
            site = ChangingSite(args.pages, rng)
            stack.callback(site.stop)
            loop = KillLoop(site, rng, make_machine, engine, rabbit)
            night_count = (count - 1) // (2 * args.per_round)  # with the refresh after it, a night has two rounds
            loop.run(itertools.islice(victims, count), args.per_round, itertools.islice(nights, night_count))
            totals.add(loop)
    return totals


def show_row(name: str, cells: list[object]) -> None:
    print(f"{name:<16}" + "".join(f"{cell:>12}" for cell in cells), flush=True)


def show_counts(title: str, counts: Counter[str]) -> None:
    print(f"{title}: " + (", ".join(f"{name} {times}" for name, times in sorted(counts.items())) or "none"))


def main() -> int:
    args = parse_arguments()
    rig.prepare()
    folder, started = Path(tempfile.mkdtemp(prefix="crawlbus-soak-")), time.monotonic()
    print(f"Data and logs are in {folder}, and stay there after a failure.", file=sys.stderr)
    total = Totals()
    show_row("", list(COLUMNS))
    with ProcessPoolExecutor(len(SETUPS)) as pool:  # each setup spends much of its time waiting
        runs = {
            setup: pool.submit(run_setup, *setup, len(range(place, args.kills, len(SETUPS))), args, folder)
            for place, setup in enumerate(SETUPS[: args.kills])
        }
        for setup, run in runs.items():
            part = run.result()
            show_row(", ".join(setup), [part.row[column] for column in COLUMNS])
            total = Totals(total.row + part.row, total.victims + part.victims, total.nights + part.nights)
    show_row("all", [total.row[column] for column in COLUMNS])
    show_counts("Killed", total.victims)
    show_counts("Bad nights", total.nights)
    print(f"Took {time.monotonic() - started:.0f} s.")
    if any(total.row[fault] for fault in FAULTS):
        return 1
    shutil.rmtree(folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
