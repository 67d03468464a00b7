"""Inspects one URL with the configuration's settings and what the task remembers, and changes nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from w3lib.encoding import html_to_unicode

from crawlbus.config.configurator import Configurator
from crawlbus.config.layers import Config
from crawlbus.config.presets import preset_inspect
from crawlbus.runtime.job import Job, plan_job, read_urls
from crawlbus.runtime.plugins import mask_secrets, wrap_filter
from crawlbus.runtime.runner import JobRunner
from crawlbus.runtime.signals import StopHandler
from crawlbus_fetcher.crawl.crawler import Crawler
from crawlbus_fetcher.crawl.inspection import Hop, Inspector, Verdict
from crawlbus_fetcher.filters.scope import directories_above
from crawlbus_fetcher.frontier import site_notes
from crawlbus_fetcher.frontier.enqueue import known_scope
from crawlbus_fetcher.frontier.models import Entry, entry_key
from crawlbus_fetcher.frontier.status import inspect_frontier
from crawlbus_fetcher.frontier.transaction import Transaction
from crawlbus_fetcher.parsers.html.repair import repair
from crawlbus_fetcher.parsers.html.selectors import select
from crawlbus_fetcher.settings import FetcherSettings
from crawlbus_fetcher.sites import Sites, SiteSettings
from crawlbus_indexer.catalog.removals import explain_removals
from crawlbus_shared.pipeline import Drop
from crawlbus_shared.urls import host_of
from crawlbus_shared.workspace import Workspace


@dataclass
class Selector:
    key: str  # content or ignore
    css: str
    matches: int


@dataclass
class Inspection:
    """What `inspect` found."""

    hops: list[Hop]  # all but the last are redirects
    site: SiteSettings
    selectors: list[Selector]
    refusals: dict[str, Drop]  # of the page's links
    messages: list[str]  # what a crawl's summary would say


async def inspect_url(config: Config, typed_url: str) -> Inspection:
    """Fetches the URL. It takes no lock, so it works beside a running crawl."""
    configurator = Configurator(config)
    workspace, stored_in = configurator.service(Workspace), configurator.service(FetcherSettings)
    workspace.check_format()
    preset_inspect(config, typed_url)
    job = plan_job(config, ["fetcher", "indexer"], needs_storages=False)
    crawler, filters = job.configurator.service(Crawler), [*map(wrap_filter, job.halves[0].filters)]
    sites, remembered = crawler.sites, inspect_frontier(workspace, stored_in, site_notes.load)
    if remembered:
        sites.use(remembered if sites.given is None else remembered.replaced_by(sites.given, sites.source))

    def stored_scope(urls: Sequence[str]) -> set[str] | None:
        return inspect_frontier(workspace, stored_in, partial(_stored_scope, sites=sites, urls=urls))

    url, seeds = await _url_and_seeds(job, sites)
    with mask_secrets(job.configurator.bindings):
        async with JobRunner(job, StopHandler(False)).opened(), crawler.url_fetcher(filters) as fetcher:
            inspector = Inspector(fetcher, filters, seeds, stored_scope)
            hops = await inspector.follow(url)
            refusals = await inspector.refusals(last := hops[-1])
    site = sites.for_url(last.url)
    entry = inspect_frontier(workspace, stored_in, lambda tx: tx.get(Entry, entry_key(last.url)))
    if entry and site.max_depth is not None:
        last.verdicts.append(Verdict("depth", not site.is_too_deep(entry.depth), site.explain_depth(entry.depth)))
    if cause := explain_removals(workspace, [last.url]).get(last.url):
        last.verdicts.append(Verdict("remove", False, f"it was {cause}"))
    return Inspection(hops, site, _count_matches(last, site), refusals, job.progress.notes + job.progress.failures)


async def _url_and_seeds(job: Job, sites: Sites) -> tuple[str, set[str]]:
    *sources, command_line = job.halves[0].link_sources
    (url,) = await read_urls([command_line])
    seeds = await read_urls(sources) + [seed for site in sites.current.sites for seed in site.seeds]
    return sites.hosts.resolve(url), set(map(sites.hosts.resolve, seeds))


def _stored_scope(tx: Transaction, sites: Sites, urls: Sequence[str]) -> set[str] | None:
    if not tx.crawl.round:
        return None
    urls = [url for url in urls if not sites.current.find_retired(url)]
    return known_scope(tx, set(map(host_of, urls)), {prefix for url in urls for prefix in directories_above(url)})


def _count_matches(hop: Hop, site: SiteSettings) -> list[Selector]:
    given = {key: css for key, css in (("content", site.content), ("ignore", site.ignore)) if css}
    if not (given and hop.download and hop.page and hop.page.content_type == "text/html"):
        return []
    markup = repair(html_to_unicode(hop.download.content_type, hop.download.body)[1], is_xml=False)
    return [Selector(key, css, len(select(markup, [css]))) for key, css in given.items()]
