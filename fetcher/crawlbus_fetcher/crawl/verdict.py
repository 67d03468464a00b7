"""Judges a round at its end: it has failed if no seed could be fetched, it indexed no page, or a host shut it out."""

import logging
from collections import Counter

from crawlbus_fetcher.crawl.stats import SIGN_IN_REMEDY, CrawlStats
from crawlbus_fetcher.frontier import rounds
from crawlbus_fetcher.frontier.frontier import Frontier
from crawlbus_fetcher.frontier.models import Entry, FrontierConfig, entry_key, host_queue
from crawlbus_fetcher.frontier.removal_guard import is_mass_removal
from crawlbus_fetcher.frontier.transaction import Transaction
from crawlbus_fetcher.hosts import disregard_advice
from crawlbus_fetcher.site_list import Site, SiteList

log = logging.getLogger(__name__)

_MAX_REDIRECTS = 20
_REMEDIES = {
    "noindex": f"Remove that directive or, {disregard_advice('noindex')}.",
    "robots": f"Allow crawlbus in the site's robots.txt or, {disregard_advice('robots')}.",
    "scope": "Give a seed in the pages' own directory, or use --include or --allow-host.",
    "depth": "Raise --depth.",
    "filtered": "Change the exclude pattern or the filter that drops them.",
    "too-large": "Raise the limits under [limits].",
    "unsupported": "Give a seed that is a page or a document in a supported format, or that links to some.",
    "not-found": "Check the seed's links.",
    "failed": "Mend the cause of the failures.",
}


def judge_round(tx: Transaction, config: FrontierConfig, stats: CrawlStats, is_shared: bool) -> None:
    """Stores why the round failed, if it did, for the summary and for `status`."""
    for seed, target in stats.take_redirected_seeds():
        if (end := _end_of_redirects(tx, target)) and end.latest:
            stats.record_redirect_end(seed, end.url, end.latest)
    crawl = tx.crawl
    rounds.record_seed_results(tx, stats.any_seed_fetched, stats.seed_failure())
    is_emptied_on_purpose = config.allow_removals and stats.has_removed_pages
    if not (crawl.seed_failure or crawl.guard_failures or stats.pages or is_emptied_on_purpose):
        # Other fetchers may have had other seeds, and a resumed run may have had none.
        hosts = [] if is_shared else rounds.get_hosts(tx, stats.seed_hosts)
        counts = sum((Counter(host.counts) for host in hosts), Counter[str]()) or Counter(crawl.counts)
        if not counts["indexed"]:
            crawl.seed_failure = _explain_empty(counts, stats.seeds_left_out)


def add_failures(tx: Transaction, failures: list[str]) -> None:
    """Stores failures that this fetcher met, so that `status` shows them too."""
    tx.crawl.guard_failures = list(dict.fromkeys([*tx.crawl.guard_failures, *failures]))


async def explain_denials(frontier: Frontier, stats: CrawlStats) -> list[str]:
    """Names each host that denies access to many of its indexed pages, or to all that its seeds lead to."""
    failures = []
    for host in await frontier.apply(rounds.get_hosts, sorted(stats.denying_hosts)):
        if not is_mass_removal(host.counts.get("failed", 0), host.copies):
            continue
        stale = missing = seeds = 0
        async for entries in frontier.scan(host_queue("fetched", host.name)):
            for entry in entries:
                if (last := entry.latest) is None:
                    continue
                if last.copy:  # the removal guard reports sign-in pages in their place
                    stale += last.is_denied
                    seeds += entry.seed
                elif not entry.seed:
                    missing += last.is_denied or last.is_sign_in
        remedy = f"To get in, {SIGN_IN_REMEDY}. If those pages are not meant for the index, use --exclude."
        if is_mass_removal(stale, host.copies):
            problem = f"answered 401 or 403 for {stale:,} of its {host.copies:,} pages, whose old copies were kept"
            failures.append(f"{host.name} {problem}. {remedy}")
        elif 0 < seeds == host.copies and is_mass_removal(missing, missing + seeds):
            failures.append(f"{host.name} gave only its seeds, and denied access to {missing:,} pages. {remedy}")
    return failures


async def warn_of_empty_sites(frontier: Frontier, site_list: SiteList) -> None:
    """Names each site that has no page, which the pages of the others would hide."""
    for site in site_list.sites if len(site_list.sites) > 1 else ():
        seed = await frontier.apply(_end_of_redirects, site.table.url)
        if seed and seed.latest and not seed.copy and not await _has_pages(frontier, site_list, site):
            cause = f"{seed.url}: {seed.latest.detail.rstrip('.')}. {_REMEDIES.get(seed.latest.reason, '')}"
            log.warning("The site '%s' has no page. %s", site.name, cause.strip())


async def _has_pages(frontier: Frontier, site_list: SiteList, site: Site) -> bool:
    for host in site.hosts:
        async for entries in frontier.scan(host_queue("fetched", host)):
            if any(entry.copy and site_list.find(entry.url) is site for entry in entries):
                return True
    return False


def _end_of_redirects(tx: Transaction, url: str) -> Entry | None:
    for _ in range(_MAX_REDIRECTS):
        entry = tx.get(Entry, entry_key(url))
        if entry is None or entry.latest is None or entry.latest.target is None:
            return entry
        url = entry.latest.target
    return None


def _explain_empty(counts: Counter[str], seeds: list[str]) -> str:
    reasons = [(reason, count) for reason, count in counts.most_common() if reason in _REMEDIES]
    if not reasons:
        return "\n  ".join(
            ["No page was indexed, since the seeds led to none. Give the URL of a page as a seed.", *seeds]
        )
    outcomes = ", ".join(f"{count:,} {reason}" for reason, count in reasons)
    # Most pages link to something outside the scope, so that says little beside another reason.
    cause = next((reason for reason, _ in reasons if reason != "scope"), "scope")
    return "\n  ".join([f"No page was indexed ({outcomes}).", *seeds, _REMEDIES[cause]])
