import argparse
from collections import defaultdict

from crawlbus.cli.crawl_options import add_crawl_options
from crawlbus.cli.options import add_index_options, add_json, read_config
from crawlbus.config.presets import preset_crawl
from crawlbus.config.remembered import keep_scope_flags
from crawlbus.output import count, show, show_json, show_message
from crawlbus.runtime.job import plan_job
from crawlbus.runtime.preview import Plan, preview_job
from crawlbus_fetcher.crawl.preview import Forecast
from crawlbus_shared.urls import host_of

_MAX_EXAMPLES = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_crawl_options(parser)
    add_index_options(parser)
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    config = read_config(args)
    preset_crawl(config, args.seeds, args.urls)
    keep_scope_flags(config, args.files)
    plan = preview_job(plan_job(config, ["fetcher", "indexer"]))
    if args.json:
        remove = [{"url": page.url, "detail": page.detail} | _site_of(page) for page in plan.remove]
        show_json({"remove": remove, "add": [{"url": page.url} | _site_of(page) for page in plan.add]})
    else:
        _show(plan)
    for warning in plan.warnings:
        show_message(f"warning: {warning}")
    return 0


def _site_of(page: Forecast) -> dict[str, str]:
    return {"site": page.site} if page.site else {}


def _show(plan: Plan) -> None:
    groups = defaultdict[str, dict[tuple[str, str], list[str]]](dict)
    for page in (*plan.remove, *plan.add):
        heading = f"Site {page.site}" if page.site else host_of(page.url)
        groups[heading].setdefault((page.action, page.detail), []).append(page.url)
    for heading, rules in sorted(groups.items()):
        show(heading)
        for (action, detail), urls in rules.items():
            if action == "remove":
                show(f"  Remove {count(len(urls), 'page')}: {detail}")
            else:
                show(f"  Add {count(len(urls), 'URL')}: {f'until now, {detail}' if detail else 'not yet fetched'}")
            for url in urls[:_MAX_EXAMPLES]:
                show(f"    {url}")
            if len(urls) > _MAX_EXAMPLES:
                show(f"    and {len(urls) - _MAX_EXAMPLES:,} more, which --json lists")
        show()
    added = count(len(plan.add), "URL") + (", with whatever those link to" if plan.add else "")
    show(f"A crawl would keep {count(plan.kept, 'page')}, remove {len(plan.remove):,}, and add {added}.")
