import argparse
import time
from dataclasses import asdict

from crawlbus.cli.options import add_frontier, add_json, configure, read_config
from crawlbus.config.configurator import Configurator
from crawlbus.config.presets import preset_crawl
from crawlbus.config.remembered import keep_scope_flags
from crawlbus.diagnostics.typed_urls import candidate_urls
from crawlbus.diagnostics.why import UrlDiagnosis, explain, find_exclusion
from crawlbus.output import duration, show, show_json, show_rows
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.passwords import mask_passwords
from crawlbus_shared.urls import is_web_url

_FORECASTS = {
    "keep": "A refresh with this configuration would keep it.",
    "remove": "A refresh with this configuration would remove it: {}.",
    "add": "A refresh with this configuration would fetch it.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("url", metavar="URL")
    add_json(parser)
    add_frontier(parser)


def run(args: argparse.Namespace) -> int:
    configurator = configure(args)
    answer = explain(lambda: configurator, candidate_urls(args.url))
    if args.files or args.defines:
        _add_forecast(answer, args)
    if args.json:
        show_json(asdict(answer))
    else:
        _show(answer)
    return 0


def _add_forecast(answer: UrlDiagnosis, args: argparse.Namespace) -> None:
    """Adds what a crawl with the given configuration would do to the URL."""
    from crawlbus.runtime.job import plan_job  # slow to import, and most calls name no file
    from crawlbus.runtime.preview import preview_url

    if answer.reason in ("unknown", "removed", "queued") or not is_web_url(answer.url):
        return
    config = read_config(args)
    try:
        preset_crawl(config, [], [])
        keep_scope_flags(config, args.files)
        forecast = preview_url(plan_job(config, ["fetcher", "indexer"]), answer.url, answer.via)
    except CrawlbusError as error:  # the indexer's machine has no frontier, and need not hold the fetcher's secrets
        answer.unchecked.append(mask_passwords(f"what this configuration would do to it ({error})"))
        if answer.indexed and (exclusion := find_exclusion(Configurator(config), answer.url)):
            answer.notes.append(_FORECASTS["remove"].format(exclusion))
        return
    if forecast and forecast.action in _FORECASTS:
        answer.notes.append(_FORECASTS[forecast.action].format(forecast.detail))


def _show(answer: UrlDiagnosis) -> None:
    show(f"{answer.url} is {'indexed' if answer.indexed else 'not indexed'}.")
    rows = [("Reason:", answer.reason + (f": {answer.detail}" if answer.detail else ""))]
    if answer.via:
        rows.append(("Linked from:", answer.via))
    if answer.tried_at:
        rows.append(("Last tried:", _when(answer.tried_at)))
    rows += [("Note:", note) for note in answer.notes]
    rows += [("Not checked:", what) for what in answer.unchecked]
    show_rows(rows)


def _when(moment: float) -> str:
    try:
        return f"{time.strftime('%Y-%m-%d %H:%M:%S %Z', time.localtime(moment))}, {duration(time.time() - moment)} ago"
    except (OverflowError, OSError, ValueError):  # another program's report may give any number
        return str(moment)
