"""Names the hosts that have stopped answering: in the log, in the run's progress, and in the frontier for `status`."""

import asyncio
import logging
from dataclasses import dataclass
from itertools import islice

from crawlbus_fetcher.downloader.silence import SilenceTracker
from crawlbus_fetcher.frontier import silent_hosts
from crawlbus_fetcher.frontier.frontier import Frontier
from crawlbus_shared.progress import Progress

log = logging.getLogger(__name__)

MIN_SILENCE_SECONDS = 15
_CHECK_INTERVAL = 1
_MAX_HOSTS = 100
_MAX_WARNINGS = 10  # at one time; the progress line counts the rest


@dataclass
class SilentHostMonitor:
    """Publishes the downloader's silent hosts, for as long as they have URLs left to fetch."""

    tracker: SilenceTracker
    frontier: Frontier
    progress: Progress

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_CHECK_INTERVAL)
            await self.check()

    async def check(self) -> None:
        before, silent = self.progress.silent_hosts, self.tracker.silent_for(MIN_SILENCE_SECONDS)
        if not silent and not before:
            return
        awaited = await self.frontier.apply(silent_hosts.with_work_left, list(silent))
        for host in silent.keys() - awaited:
            self.tracker.forget(host)
        now = dict(islice(((host, seconds) for host, seconds in silent.items() if host in awaited), _MAX_HOSTS))
        await self.frontier.apply(silent_hosts.publish, now, before.keys() - now.keys())
        self.progress.silent_hosts = now
        for host in islice(now, _MAX_WARNINGS):
            if host not in before:
                log.warning(
                    "%s has sent no answer for %.0f s. Check that it is up; its pages stay indexed.", host, now[host]
                )
