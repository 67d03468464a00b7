"""Counts outcomes for the summary, and notices when no seed could be fetched."""

import logging
from collections import Counter

from crawlbus_fetcher.filters.dead_ends import looks_like_sign_in
from crawlbus_fetcher.frontier.enqueue import directory_of
from crawlbus_fetcher.frontier.models import REFUSALS, Cause, Entry, Outcome
from crawlbus_fetcher.frontier.results import Result
from crawlbus_fetcher.hosts import disregard_advice
from crawlbus_shared.advice import advise
from crawlbus_shared.items import Page
from crawlbus_shared.progress import Progress

log = logging.getLogger(__name__)

SIGN_IN_REMEDY = "give this host a login, username and password under [hosts], or a cookie_file"
_MAX_WARNINGS = 10
_MAX_SEEDS_NAMED = 5
_MAX_SEEDS_FOLLOWED = 1000


def _explain(outcome: Outcome) -> str:
    return f"{outcome.detail}; {disregard_advice('robots')}" if outcome.reason == "robots" else outcome.detail


def _is_fetched(outcome: Outcome) -> bool:
    return (outcome.reason in ("indexed", "noindex") or outcome.is_sitemap) and not outcome.is_sign_in


class CrawlStats:
    """Updates the run's progress, and logs the first few failures of each round."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self.start_round()

    def start_round(self) -> None:
        self.pages = 0
        self._warnings = self._large_sitemaps = self._seed_redirects = self._bad_seeds = 0
        self._new_rules: set[str] = set()
        self._seed_problems: list[str] = []
        self._redirected_seeds: dict[str, str] = {}
        self._broken_links: set[str] = set()
        self.seed_hosts: set[str] = set()
        self.denying_hosts: set[str] = set()  # that answered 401, 403 or with a sign-in page
        self.failing_hosts: set[str] = set()
        self.seeds_left_out: list[str] = []  # fetched, but not for the index
        self.any_seed_fetched = self.has_removed_pages = False

    def record_fetch(self, lease: Entry, result: Result) -> None:
        """Counts a finished fetch, whether or not the removal guard holds its report."""
        outcome = result.outcome
        if lease.sitemap:
            if outcome.reason == "too-large":
                self._name_large_sitemap(lease.url, outcome.detail)
            elif lease.via and outcome.reason in ("failed", "not-found"):  # one that was only guessed need not exist
                self._warn(f"The sitemap {lease.url} could not be read: {outcome.detail}")
            return
        is_page = outcome.reason == "indexed" and result.report is not None
        self.pages += is_page
        self._progress.pages += is_page
        self._progress.fetched += outcome.reason not in REFUSALS
        if outcome.is_denied or outcome.is_sign_in:
            self.denying_hosts.add(lease.host)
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
            self.failing_hosts.add(lease.host)
        elif outcome.reason != "indexed" or new is None:
            progress.skipped[outcome.reason] += 1
            if old and not new:
                progress.changes["removed"] += 1
                self.has_removed_pages = True
            if outcome.cause is Cause.UPGRADE:
                self._log_new_rule(lease.url, outcome.detail)
            if outcome.reason == "not-found":
                self.count_broken_link(lease.url, bool(lease.via))
        else:
            progress.changes["new" if not old else "unchanged" if old.digest == new.digest else "changed"] += 1

    def count_broken_link(self, url: str, is_linked: bool) -> None:
        """Counts a missing page as a broken link, or takes that back when nothing links to it any more."""
        if is_linked and url not in self._broken_links:
            self._broken_links.add(url)
            self._progress.changes["broken links"] += 1
        elif not is_linked and url in self._broken_links:
            self._broken_links.remove(url)
            self._progress.changes -= Counter(["broken links"])

    def take_redirected_seeds(self) -> list[tuple[str, str]]:
        """Returns each seed, with its target, whose redirect is not known to have ended in a page or a failure."""
        seeds, self._redirected_seeds = self._redirected_seeds, {}
        return list(seeds.items())

    def record_redirect_end(self, seed: str, url: str, outcome: Outcome) -> None:
        """Counts a seed by the outcome of the URL at which its redirects end."""
        if _is_fetched(outcome):
            self.any_seed_fetched = True
        else:
            self._record_bad_seed(seed, f"it redirects to {url}: {_explain(outcome)}")

    def seed_failure(self) -> str | None:
        """Returns an error message if seeds were tried and none could be fetched."""
        if self.any_seed_fetched or not self._bad_seeds:
            return None
        more = self._bad_seeds - len(self._seed_problems)
        lines = self._seed_problems + [f"and {more} more"] * bool(more)
        return "No seed could be fetched. Mend the cause and run again:" + "".join(f"\n  {line}" for line in lines)

    def _record_seed(self, lease: Entry, result: Result) -> None:
        outcome, seed = result.outcome, lease.redirect_chain[0] if lease.redirect_chain else lease.url
        self._redirected_seeds.pop(seed, None)
        if len(self.seed_hosts) < _MAX_SEEDS_FOLLOWED:
            self.seed_hosts.add(lease.host)
        if outcome.target is not None:
            self._record_seed_redirect(seed, lease, result)
        elif _is_fetched(outcome) or result.links is not None:
            self.any_seed_fetched = True
            self._warn_of_other_case(lease.url, result)
            if isinstance(page := result.report, Page) and not (page.text or page.links or page.unread):
                self._warn(f"The seed {lease.url} has no text and no links. Check what a browser shows there.")
            if outcome.reason != "indexed" and len(self.seeds_left_out) < _MAX_SEEDS_NAMED:
                self.seeds_left_out.append(f"{lease.url}: {outcome.detail}")
        elif seed != lease.url and outcome.is_sign_in:
            self.record_redirect_end(seed, lease.url, outcome)
        else:
            self._record_bad_seed(lease.url, _explain(outcome))

    def _warn_of_other_case(self, seed: str, result: Result) -> None:
        """Names a link that is out of scope only for its letter case, as happens on a server that ignores case."""
        directory = directory_of(seed).lower()
        outside = (link.url for link in result.candidates if link.refusal and link.refusal.reason == "scope")
        if url := next((url for url in outside if directory_of(url).lower().startswith(directory)), None):
            self._warn(f"{url} is not crawled, since the seed {seed} has other letter case. Spell the seed like it.")

    def _record_seed_redirect(self, seed: str, lease: Entry, result: Result) -> None:
        (candidate,), detail = result.candidates, result.outcome.detail
        if candidate.refusal is None:
            if len(self._redirected_seeds) < _MAX_SEEDS_FOLLOWED:
                self._redirected_seeds[seed] = candidate.url
            if candidate.defines_scope and not directory_of(lease.url).startswith(directory_of(candidate.url)):
                self._log_seed_redirect(lease.url, candidate.url)
        elif looks_like_sign_in(candidate.url):
            self._record_bad_seed(lease.url, f"{detail}, which looks like a sign-in page; {SIGN_IN_REMEDY}")
        else:
            refusal = f"which is not crawled: {candidate.refusal.detail}"
            self._record_bad_seed(lease.url, f"{detail}, {refusal}. Give that URL as the seed if you want it")

    def _record_bad_seed(self, url: str, problem: str) -> None:
        self._bad_seeds += 1
        if len(self._seed_problems) < _MAX_SEEDS_NAMED:
            self._seed_problems.append(f"{url}: {problem}")
        self._warn(f"The seed {url} gave no page: {problem}")

    def _log_new_rule(self, url: str, detail: str) -> None:
        if detail not in self._new_rules and len(self._new_rules) < _MAX_WARNINGS:
            self._new_rules.add(detail)
            log.warning("A built-in rule that is new in this version removes %s and pages like it: %s.", url, detail)

    def _name_large_sitemap(self, url: str, detail: str) -> None:
        """Names it even after many other warnings, since nothing else tells of the pages that it lists."""
        self._large_sitemaps += 1
        warn = log.warning if self._large_sitemaps <= _MAX_WARNINGS else self._warn
        warn(f"The sitemap {url} is not read: {detail.rstrip('.')}. Raise that limit to reach its pages.")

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
