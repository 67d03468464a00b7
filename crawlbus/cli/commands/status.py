import argparse
import time
from collections.abc import Mapping, Sequence
from typing import Any

from crawlbus.cli.options import add_broker, add_frontier, add_json, configure
from crawlbus.diagnostics.status import gather_status, other_tasks, reasons_in
from crawlbus.output import UNCOUNTED_LINKS, count, duration, one_line, show, show_json, show_rows
from crawlbus_shared.advice import advise
from crawlbus_shared.workspace import Workspace

_MAX_ROWS = 10
_NEXT_LINE = "\n        "


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_json(parser)
    add_broker(parser)
    add_frontier(parser)


def run(args: argparse.Namespace) -> int:
    configurator = configure(args)
    status = gather_status(configurator)
    if args.json:
        show_json(status)
        return 0
    workspace = configurator.service(Workspace)
    frontier, index, broker = status["frontier"], status["index"], status["broker"]
    show(f"Task '{workspace.task}' in {workspace.data}")
    no_crawl = "".join(f"could not check {what}." for what in status["unchecked"]) or "none here."
    show(f"Crawl:  {_crawl_state(frontier) if frontier else no_crawl}")
    show(f"Index:  {_index_state(index) if index else 'none here.'}")
    if index and index["semantic"]:
        show(f"Model:  {_semantic_state(index['semantic'], index['running'])}")
    if broker:
        show(f"Broker: {_broker_state(broker)}")
    if frontier or index:
        _show_details(status)
    elif tasks := other_tasks(workspace):
        show(f"Name one of this folder's tasks with --task: {', '.join(tasks)}.")
    else:
        show(f"Start with {advise('crawl URL')}, or point --data and --task at an earlier crawl.")
    return 0


def _crawl_state(frontier: Mapping[str, Any]) -> str:
    if frontier["running"]:
        state = f"running on {count(fetchers, 'fetcher')}" if (fetchers := frontier.get("fetchers")) else "running"
        state += ", with nothing left to fetch" if frontier["finished"] else ""
    elif frontier["failures"]:
        state = "failed"
    elif frontier["finished"]:
        state = "finished"
    else:
        state = "unfinished, and not running"
    numbers = f"{frontier['done']:,} done, {frontier['queued']:,} queued, {frontier['failed']:,} failed"
    lines = [f"{state}. {numbers}."]
    if frontier["last_activity"]:
        lines[0] += f" Last active {duration(time.time() - frontier['last_activity'])} ago."
    if not frontier["running"] and not frontier["finished"]:
        lines.append(f"Run {advise('crawl')} or {advise('fetch')} again to go on.")
    lines += [line for failure in frontier["failures"] for line in failure.split("\n")]
    lines += map(one_line, frontier["outages"])
    for host in frontier["silent_hosts"][:_MAX_ROWS]:
        lines.append(f"{host['host']} has sent no answer for {duration(host['seconds'])}.")
    if frontier["held"] and not frontier["failures"]:
        lines.append(f"{count(frontier['held'], 'removal')} held back; --allow-removals lets them through.")
    return _NEXT_LINE.join(lines)


def _index_state(index: Mapping[str, Any]) -> str:
    waiting = f", {index['unindexed']:,} stored but not yet searchable" if index["unindexed"] else ""
    state = f"{count(index['documents'], 'page')} searchable with {index['engine']}{waiting}."
    if index["running"]:
        return f"{state} An indexer is running."
    return f"{state} No indexer is running; the next run finishes them." if waiting else state


def _semantic_state(semantic: Mapping[str, Any], is_running: bool) -> str:
    if semantic["error"]:
        return one_line(semantic["error"])
    state = f"{count(semantic['embedded'], 'page')} embedded with {one_line(semantic['model'])}"
    if not semantic["unembedded"]:
        return f"{state}."
    return f"{state}, {semantic['unembedded']:,} to go.{'' if is_running else ' The next run finishes them.'}"


def _broker_state(broker: Mapping[str, Any]) -> str:
    if "error" in broker:
        return one_line(broker["error"])
    hint = f" {advise('dead-letters')} lists them." if broker["dead_letters"] else ""
    waiting = f"{count(broker['urls'], 'URL')} and {count(broker['documents'], 'report')} waiting"
    lines = [f"{waiting}, {count(broker['dead_letters'], 'dead letter')}.{hint}"]
    if broker["urls"] and not broker["fetchers"]:
        lines.append(f"No fetcher takes the URLs; start {advise('fetch')}.")
    if broker["documents"] and not broker["indexers"]:
        lines.append(f"No indexer takes the reports; start {advise('index')}.")
    return _NEXT_LINE.join(lines)


def _show_details(status: dict[str, Any]) -> None:
    frontier, index, reasons = status["frontier"], status["index"], reasons_in(status)
    sites = [
        (
            site["title"],
            site["name"],
            site["every"] or "",
            "" if site["pages"] is None else site["pages"],
            "(retired)" if site["retired"] else site["url"] or "",
        )
        for site in status["sites"]
    ]
    _show_table(("Site", "Name", "Every", "Pages", "URL"), sites, maximum=len(sites))
    _show_table(("Reason", "URLs"), reasons.most_common(), maximum=len(reasons))
    if frontier and frontier["unrecorded_links"]:
        show(UNCOUNTED_LINKS)
    if frontier:
        hosts = [(host["host"], host["done"], host["queued"], host["failed"]) for host in frontier["hosts"]]
        _show_table(("Host", "Done", "Queued", "Failed"), sorted(hosts, key=lambda row: -sum(row[1:])))
        pauses = [(host["host"], duration(host["seconds"]), host["cause"]) for host in frontier["backing_off"]]
        _show_table(("Backing off", "For", "Cause"), pauses)
    else:
        _show_table(("Host", "Pages"), [(host or "(files)", pages) for host, pages in index["hosts"].items()])
    broken = [(link["url"], link["detail"], link["via"] or "") for link in (frontier or index)["broken_links"]]
    _show_table(("Broken link", "Answer", "Linked from"), broken)


def _show_table(heading: Sequence[str], rows: Sequence[Sequence[object]], maximum: int = _MAX_ROWS) -> None:
    if rows:
        show()
        show_rows([heading, *rows[:maximum]], indent="")
    if len(rows) > maximum:
        show(f"… and {len(rows) - maximum:,} more, which --json lists.")
