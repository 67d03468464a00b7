"""Counts outcomes for the summary, and notices when no seed could be fetched."""

import logging
from collections import Counter

from crawlbus_fetcher.frontier.enqueue import directory_of
from crawlbus_fetcher.frontier.models import REFUSALS, Cause, Entry, Outcome
from crawlbus_fetcher.frontier.results import Result
from crawlbus_shared.advice import advise
from crawlbus_shared.progress import Progress

log = logging.getLogger(__name__)

_MAX_WARNINGS = 10
_MAX_SEEDS_NAMED = 5


class CrawlStats:
    """Updates the run's progress, and logs the first few failures of each round."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self.start_round()

    def start_round(self) -> None:
        self.pages = 0
        self._warnings = self._seed_redirects = self._bad_seeds = 0
        self._new_rules: set[str] = set()
        self._seed_problems: list[str] = []
        self.any_seed_fetched = False

    def record_fetch(self, lease: Entry, result: Result) -> None:
        """Counts a finished fetch, whether or not the removal guard holds its report."""
        outcome = result.outcome
        if lease.sitemap:
            if lease.via and outcome.reason in ("failed", "not-found", "too-large"):
                self._warn(f"The sitemap {lease.url} could not be read: {outcome.detail}")
            return
        is_page = outcome.reason == "indexed" and result.report is not None
        self.pages += is_page
        self._progress.pages += is_page
        self._progress.fetched += outcome.reason not in REFUSALS
        if lease.seed:
            self._record_seed(lease, result)
        elif outcome.reason == "failed":
            self._warn(f"{lease.url} failed: {outcome.detail}")

    def record_outcome(self, lease: Entry, outcome: Outcome) -> None:
        """Counts an outcome that the removal guard does not hold, or holds no longer."""
        if lease.sitemap or outcome.is_sitemap:
            return
        progress, old, new = self._progress, lease.copy, outcome.copy
        if outcome.reason == "failed":
            progress.failed += 1
        elif outcome.reason != "indexed" or new is None:
            progress.skipped[outcome.reason] += 1
            if old and not new:
                progress.changes["removed"] += 1
            if outcome.cause is Cause.UPGRADE:
                self._log_new_rule(lease.url, outcome.detail)
            if outcome.reason == "not-found" and lease.via:
                progress.changes["broken links"] += 1
        else:
            progress.changes["new" if not old else "unchanged" if old.digest == new.digest else "changed"] += 1

    def discount_broken_links(self, count: int) -> None:
        """Takes back broken links that were counted before it was known that nothing links to them."""
        self._progress.changes -= Counter({"broken links": count})

    def seed_failure(self) -> str | None:
        """Returns an error message if seeds were tried and none could be fetched."""
        if self.any_seed_fetched or not self._bad_seeds:
            return None
        more = self._bad_seeds - len(self._seed_problems)
        lines = self._seed_problems + [f"and {more} more"] * bool(more)
        return "No seed could be fetched. Mend the cause and run again:" + "".join(f"\n  {line}" for line in lines)

    def _record_seed(self, lease: Entry, result: Result) -> None:
        outcome = result.outcome
        problem = outcome.detail
        if outcome.target is not None:
            (candidate,) = result.candidates
            if candidate.refusal is None:
                if candidate.seed and not directory_of(lease.url).startswith(directory_of(candidate.url)):
                    self._log_seed_redirect(lease.url, candidate.url)
                return
            problem += f", which is not crawled: {candidate.refusal.detail}. Give that URL as the seed if you want it"
        elif outcome.reason in ("indexed", "noindex") or outcome.is_sitemap or result.links is not None:
            self.any_seed_fetched = True
            return
        self._bad_seeds += 1
        if len(self._seed_problems) < _MAX_SEEDS_NAMED:
            self._seed_problems.append(f"{lease.url}: {problem}")
        self._warn(f"The seed {lease.url} gave no page: {problem}")

    def _log_new_rule(self, url: str, detail: str) -> None:
        if detail not in self._new_rules and len(self._new_rules) < _MAX_WARNINGS:
            self._new_rules.add(detail)
            log.warning("A built-in rule that is new in this version removes %s and pages like it: %s.", url, detail)

    def _log_seed_redirect(self, seed: str, target: str) -> None:
        self._seed_redirects += 1
        if self._seed_redirects <= _MAX_SEEDS_NAMED:
            log.info("%s redirects to %s, so its scope is now %s", seed, target, directory_of(target))

    def _warn(self, message: str) -> None:
        self._warnings += 1
        if self._warnings <= _MAX_WARNINGS:
            log.warning("%s", message)
        elif self._warnings == _MAX_WARNINGS + 1:
            log.warning("Further failures are only counted. %s explains each.", advise("why URL"))
