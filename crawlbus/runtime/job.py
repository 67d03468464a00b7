"""Plans a job: builds and checks the halves that a command runs, without starting them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from crawlbus.config.checking import check_tables
from crawlbus.config.components import component_refs, is_enabled, type_of
from crawlbus.config.configurator import Binding, Configurator
from crawlbus.config.errors import ProblemList
from crawlbus.config.layers import Config
from crawlbus.config.registry import BROKER, HALVES
from crawlbus.config.seeds import move_passwords_to_hosts
from crawlbus.config.wiring import Half, WiredComponent, Wiring
from crawlbus.runtime.settings import MonitorSettings
from crawlbus_shared.progress import Progress
from crawlbus_shared.settings import RunMode

CRAWLER = "crawlbus_fetcher.crawl.crawler:Crawler"


@dataclass
class Job:
    configurator: Configurator
    halves: list[Half]

    @property
    def progress(self) -> Progress:
        return self.configurator.service(Progress)

    @property
    def crawls(self) -> bool:
        return any(half.crawls for half in self.halves)

    @property
    def indexes(self) -> bool:
        config = self.configurator.config
        return any(type_of(config, storage.ref) == "index" for half in self.halves for storage in half.storages)

    @property
    def is_service(self) -> bool:
        """Whether it is meant to run until it is stopped."""
        config = self.configurator.config
        schedules = [("fetcher", "every"), *(("sites", name, "every") for name in config.table(("sites",)))]
        if self.crawls and any(map(config.get, schedules)):
            return True
        return not self.configurator.service(RunMode).until_done and any(
            getattr(source.binding.instance, "endless", False) or type_of(config, source.ref) == "amqp"
            for half in self.halves
            for source in half.sources
        )

    @property
    def serves_metrics(self) -> bool:
        """Whether to open the metrics port. A feed does not, since it may share a fetcher's configuration."""
        is_feed = all(half.name == "feeder" for half in self.halves)
        return not is_feed and self.configurator.service(MonitorSettings).metrics_port is not None

    @property
    def opening_order(self) -> list[Binding]:
        """Return the bindings in dependency order, with the broker last, so that local errors do not wait for it."""
        return sorted(self.configurator.bindings, key=lambda binding: BROKER in binding.needs)


def plan_job(config: Config, only: Sequence[str] = (), *, until_done: bool = False, needs_storages: bool = True) -> Job:
    """Wires every half that has sources, or `only` the first of those named. The others lend it their filters."""
    configurator, problems = Configurator(config, [RunMode(until_done)]), ProblemList()
    with problems.collect(environmental=False):
        move_passwords_to_hosts(config)
    wiring = Wiring(configurator, problems)
    job = Job(configurator, [])
    for name in only[:1] or [half for half in HALVES if _has_input(config, half, problems)]:
        if needs_storages and not _has_components(config, name, "storages", problems):
            example = "url-queue" if name == "feeder" else "index"
            problems.add(config.error((name, "sources"), f'nothing stores their items. Add storages = ["{example}"].'))
        job.halves.append(wiring.half(name))
    for name in only[1:]:
        job.halves[0].filters += wiring.filters(name)
    _reject_file_loops(job, problems)
    if job.crawls:
        with problems.collect():
            configurator.service_binding(CRAWLER)
    check_tables(configurator, problems, check_environment=not only)
    problems.raise_if_any()
    return job


async def read_urls(sources: Sequence[WiredComponent]) -> list[str]:
    """Reads sources of links to their end, outside a crawl."""
    urls = []
    for source in (wired.binding.instance for wired in sources):
        if hasattr(source, "open"):
            await source.open()
        try:
            while batch := await source.read():
                urls += [link.url for link in batch.items]
        finally:
            if hasattr(source, "close"):
                await source.close()
    return urls


def _reject_file_loops(job: Job, problems: ProblemList) -> None:
    """Rejects a job that reads a file that it also writes, since it would miss the end or never reach it."""
    written = {_path_of(storage): storage for half in job.halves for storage in half.storages}
    for source in (source for half in job.halves for source in half.sources):
        if (path := _path_of(source)) and path in written:
            problem = f"the {source.ref} reads the file that the {written[path].ref} writes."
            problems.add(source.ref.error(f"{problem} Use two files, or two runs."))


def _path_of(wired: WiredComponent) -> str | None:
    path = wired.binding.settings.get("path") if wired.binding.is_built_in else None
    return os.path.realpath(path) if path and str(path) != "-" else None


def _has_input(config: Config, half: str, problems: ProblemList) -> bool:
    """Tells whether a half has sources. Sites count where the fetcher is wired, as an indexer may share their file."""
    if half == "fetcher" and config.get(("sites",)) and config.get((half, "storages")):
        return True
    return _has_components(config, half, "sources", problems)


def _has_components(config: Config, half: str, kind: str, problems: ProblemList) -> bool:
    with problems.collect():
        return any(is_enabled(config, ref) for ref in component_refs(config, half, kind))
    return kind == "storages"  # the list's mistake is recorded, and this answer avoids a second error
