"""Explains why a URL is or is not in the index, from the catalog and the frontier together."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from crawlbus.config.configurator import Configurator
from crawlbus.config.errors import ProblemList
from crawlbus.config.layers import Origin
from crawlbus.config.wiring import Wiring
from crawlbus.diagnostics.status import crawl_status
from crawlbus.diagnostics.url_variants import url_variants
from crawlbus.output import count, duration
from crawlbus_fetcher.filters.scope import Scope, ScopeFilter, directories_above, exclusion_reason
from crawlbus_fetcher.frontier import notes, out_of_scope, rounds, site_notes
from crawlbus_fetcher.frontier import status as frontier
from crawlbus_fetcher.frontier.enqueue import known_scope
from crawlbus_fetcher.frontier.frontier import Frontier
from crawlbus_fetcher.frontier.referrers import Referrer, Routes
from crawlbus_fetcher.frontier.transaction import Transaction
from crawlbus_fetcher.hosts import Hosts
from crawlbus_fetcher.robots.stored import is_disallowed
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_fetcher.sites import Sites, SiteSettings
from crawlbus_indexer.catalog import stats as catalog
from crawlbus_indexer.catalog.catalog import has_catalog
from crawlbus_shared.advice import advise
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.items import Link
from crawlbus_shared.passwords import mask_page_text, mask_passwords
from crawlbus_shared.pipeline import Drop, apply_filters
from crawlbus_shared.progress import Progress
from crawlbus_shared.settings import Origins
from crawlbus_shared.urls import host_of, is_web_url
from crawlbus_shared.workspace import Workspace

_NOT_FETCHED = ("scope", "filtered", "depth", "robots")  # verdicts that are void once the URL is queued
_ROBOTS_NOTE = "The site's robots.txt disallows it, so no crawl fetches it until that file allows it or is disregarded."


@dataclass
class UrlDiagnosis:
    """What `why --json` prints."""

    url: str
    indexed: bool = False
    reason: str = "unknown"
    detail: str = "no crawled page links to it, and it was never a seed"
    via: str | None = None
    tried_at: float | None = None
    notes: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)


def explain(new_configurator: Callable[[], Configurator], urls: list[str]) -> UrlDiagnosis:
    """Explains the first of the URLs that the task knows of, or else the first of all."""
    answers = [_explain_url(new_configurator(), url) for url in urls]
    return next((answer for answer in answers if answer.reason != "unknown"), answers[0])


def _explain_url(configurator: Configurator, url: str) -> UrlDiagnosis:
    workspace, settings = configurator.service(Workspace), configurator.service(FetcherSettings)
    workspace.check_format()
    answer = UrlDiagnosis(url)
    _apply_synonyms(answer, configurator)
    stored = catalog.explain_url(workspace, answer.url)
    has_index = has_catalog(workspace)
    if not has_index:
        answer.unchecked.append(f"the index, since task '{workspace.task}' has none in {workspace.data}")
    crawled, crawl = _query_frontier(answer, workspace, settings)
    if crawled and crawl:
        answer.notes += _notes_on_queued_url(crawl, host_of(answer.url))
    if stored or crawled:
        _merge(answer, stored, crawled, has_index)
        if crawled:
            _check_referrer(answer, workspace, settings)
        if answer.reason in ("scope", "depth", "filtered") and _is_disallowed(answer.url, configurator):
            answer.notes.append(_ROBOTS_NOTE)
    else:
        if answer.unchecked:
            answer.detail = "there is no record of it here"
        if answer.url.startswith("http"):
            _explain_unknown_url(answer, configurator, crawl)
    # A user's filter, another program's report or a server's error may quote a password.
    answer.detail, answer.notes = mask_page_text(answer.detail), [*map(mask_page_text, answer.notes)]
    answer.unchecked = [*map(mask_passwords, answer.unchecked)]
    return answer


def _explain_unknown_url(answer: UrlDiagnosis, configurator: Configurator, crawl: dict[str, Any] | None) -> None:
    """Says what keeps the crawl from a URL that it has no record of, and advises only what would work."""
    workspace, settings = configurator.service(Workspace), configurator.service(FetcherSettings)
    referrer, is_complete = _find_referrer(answer, workspace, settings) if crawl else (None, True)
    if referrer:
        answer.via = referrer.url
    if referrer and referrer.is_nofollow:
        answer.detail = f"{answer.via} links to it, but that page says nofollow, so its links are not followed"
    elif referrer or not is_complete:
        if outside := _scope_refusal(answer.url, configurator):
            answer.reason, answer.detail = outside.reason, outside.detail
        elif referrer:
            answer.detail = f"{answer.via} leads to it, but it was not queued"
        else:
            answer.detail = "it was never a seed, and the crawl has no record of it"
    is_refused = _predict_refusal(answer, configurator)
    if variant := _suggest_indexed_variant(answer.url, workspace):
        answer.notes += variant
    elif crawl and _is_disallowed(answer.url, configurator):
        answer.notes.append(_ROBOTS_NOTE)
    elif not is_refused and answer.reason == "unknown":
        answer.notes += _notes_on_unknown_url(crawl, host_of(answer.url), bool(referrer and not referrer.is_nofollow))


def _scope_refusal(url: str, configurator: Configurator) -> Drop | None:
    """Judges a link that has no record by the task's seeds and the last run's flags."""
    workspace, settings = configurator.service(Workspace), configurator.service(FetcherSettings)

    def judge(tx: Transaction) -> Link | Drop | None:
        flags = notes.load(tx, out_of_scope.SCOPE_NOTE, dict[str, Any]) or {}
        if any(out_of_scope.has_other_rules(tx.crawl, host) for host in rounds.get_hosts(tx, [host_of(url)])):
            flags = {}  # they have not been applied to this host
        elif not out_of_scope.had_scope(tx):
            return None
        last = replace(settings, include=flags.get("include", []), allow_host=flags.get("allow_host", []), exclude=[])
        scope = Scope(last, Frontier(workspace, last, Progress()), Sites(last))
        scope.sites.use(site_notes.load(tx))
        scope.assume(known_scope(tx, [host_of(url)], directories_above(url)))
        return ScopeFilter(scope, last, configurator.service(Origins))(Link(url, via=url))

    verdict = frontier.inspect_frontier(workspace, settings, judge)
    return verdict if isinstance(verdict, Drop) else None


def _check_referrer(answer: UrlDiagnosis, workspace: Workspace, settings: FetcherSettings) -> None:
    """Replaces the page that first led to the URL, if its link has gone since."""
    via, url = answer.via, answer.url
    if via and not frontier.inspect_frontier(workspace, settings, lambda tx: Routes(tx).exists(via, url)):
        referrer, is_complete = _find_referrer(answer, workspace, settings)
        answer.via = referrer.url if referrer else None
        if not referrer and is_complete:
            answer.notes.append("No crawled page links to it any more.")


def _find_referrer(
    answer: UrlDiagnosis, workspace: Workspace, settings: FetcherSettings
) -> tuple[Referrer | None, bool]:
    """Returns a page that links to the URL, and whether every page was searched. It notes a search that gave up."""
    found = frontier.find_referrers(workspace, settings, [answer.url], 1)
    referrer = next(iter(found.by_url[answer.url]), None)
    if not (referrer or found.is_complete):
        searched = count(frontier.MAX_SEARCHED_PAGES, "page")
        answer.unchecked.append(f"the links beyond those of the first {searched}, which have none to it")
    return referrer, found.is_complete


def _is_disallowed(url: str, configurator: Configurator) -> bool:
    workspace, settings = configurator.service(Workspace), configurator.service(FetcherSettings)
    if not is_web_url(url) or "robots.txt" in _site_settings(configurator, url).disregard:
        return False
    with suppress(CrawlbusError):  # a frontier that is away is already named as unchecked
        return bool(frontier.inspect_frontier(workspace, settings, partial(is_disallowed, url=url)))
    return False


def _apply_synonyms(answer: UrlDiagnosis, configurator: Configurator) -> None:
    try:
        main = configurator.service(Hosts).resolve(answer.url)
    except CrawlbusError as error:  # the indexer's machine need not hold the fetcher's secrets
        answer.unchecked.append(f"host synonyms ({error})")
        return
    if main != answer.url:
        answer.notes.append(f"The host of {answer.url} is a synonym, so this is about the main host.")
        answer.url = main


def _query_frontier(
    answer: UrlDiagnosis, workspace: Workspace, settings: FetcherSettings
) -> tuple[frontier.Explanation | None, dict[str, Any] | None]:
    """Returns the frontier's record of the URL and, if the URL is queued or unknown, the crawl's status."""
    try:
        crawled = frontier.explain_url(workspace, settings, answer.url)
        if crawled and crawled.reason != "queued":
            return crawled, None
        crawl = crawl_status(workspace, settings)
    except CrawlbusError as error:
        answer.unchecked.append(f"the frontier ({error})")
        return None, None
    if crawl is None:
        answer.unchecked.append("the frontier, which knows what is queued, since there is none here")
    return crawled, crawl


def _suggest_indexed_variant(url: str, workspace: Workspace) -> list[str]:
    for other in url_variants(url):
        if (stored := catalog.explain_url(workspace, other)) and stored.indexed:
            return [f"Did you mean {other}? That is indexed."]
    return []


def _notes_on_unknown_url(crawl: dict[str, Any] | None, host: str, is_linked: bool) -> Iterator[str]:
    """Yields advice on a URL that the crawl has not discovered. One that `is_linked` is known to be in scope."""
    if crawl is None:
        return
    if not is_linked and all(known["host"] != host for known in crawl["hosts"]):
        yield f"The crawl has fetched nothing from {host}. Give it a seed there, or --allow-host."
    elif crawl["queued"]:
        yield f"The crawl is unfinished, with {count(crawl['queued'], 'URL')} queued, and may yet find it."
    else:
        yield "To bring it in, give it as a seed."


def _notes_on_queued_url(crawl: dict[str, Any], host: str) -> Iterator[str]:
    for pause in crawl["backing_off"]:
        if pause["host"] == host:
            yield f"Its host is left alone for {duration(pause['seconds'])} more, since {pause['cause']}."
    if not crawl["running"]:
        yield f"No crawl is running. Run {advise('crawl')} or {advise('fetch')} again to go on."


def _merge(
    answer: UrlDiagnosis, stored: catalog.Explanation | None, crawled: frontier.Explanation | None, has_index: bool
) -> None:
    known = [record for record in (stored, crawled) if record]
    verdict = known[-1] if _prefer_frontier_record(stored, crawled) else known[0]
    answer.reason, answer.detail = verdict.reason, verdict.detail
    answer.indexed = bool(stored and stored.indexed)
    answer.via = verdict.via or next((record.via for record in known if record.via), None)
    answer.tried_at = max((record.tried_at for record in known if record.tried_at), default=None)
    if verdict is crawled and crawled.reason == "indexed":
        if has_index:
            answer.reason, answer.detail = "queued", "it was fetched, and its report has not reached this index"
        else:
            answer.indexed, answer.detail = True, crawled.detail or "it was fetched and handed on to be indexed"
    elif stored and crawled and stored.indexed and crawled.reason != "indexed":
        answer.notes.append(f"The fetcher's last word on it is '{crawled.reason}': {crawled.detail}.")


def _prefer_frontier_record(stored: catalog.Explanation | None, crawled: frontier.Explanation | None) -> bool:
    if not stored or not crawled or stored.indexed or stored.reason == "removed":
        return False
    if crawled.reason == "queued":
        return stored.reason in _NOT_FETCHED
    # A page that the indexer holds back, as a duplicate or by a filter, stays so while it is unchanged.
    return crawled.version > stored.version and (
        crawled.reason != "indexed" or stored.reason in ("failed", "not-found")
    )


def _predict_refusal(answer: UrlDiagnosis, configurator: Configurator) -> bool:
    """Adds the rule that would refuse a link to the URL. Returns whether it would refuse a seed too."""
    try:
        exclusion = find_exclusion(configurator, answer.url)
        refusal = exclusion or _filter_refusal(answer.url, configurator)
    except CrawlbusError as error:
        answer.unchecked.append(f"the filters ({error})")
        return False
    if refusal:
        answer.detail += f"; a crawl would refuse it: {refusal}"
    return exclusion is not None


def find_exclusion(configurator: Configurator, url: str) -> str | None:
    """Explains which `exclude` pattern of [fetcher] or of the URL's site matches it, if any does."""
    general = exclusion_reason(url, configurator.service(FetcherSettings), configurator.service(Origins))
    drop = _site_settings(configurator, url).exclusion(url)
    return general or (drop.detail if drop else None)


def _site_settings(configurator: Configurator, url: str) -> SiteSettings:
    """Returns the URL's settings, by the configured sites or else the task's."""
    with suppress(CrawlbusError):  # a missing secret or frontier is already named as unchecked
        sites, workspace = configurator.service(Sites), configurator.service(Workspace)
        if sites.given is None:
            sites.use(frontier.inspect_frontier(workspace, sites.settings, site_notes.load) or sites.current)
        return sites.for_url(url)
    return SiteSettings()


def _filter_refusal(url: str, configurator: Configurator) -> str | None:
    # Scope depends on the seeds, which only a crawl reads.
    configurator.config.set(("filters", "scope", "enabled"), False, Origin("crawlbus why"))
    problems = ProblemList()
    rules = Wiring(configurator, problems).filters("fetcher", with_defaults=True)
    problems.raise_if_any()
    verdict = apply_filters(Link(url, via=url, depth=1), rules)  # as a link, since seeds pass some filters
    return verdict.detail if isinstance(verdict, Drop) else None
