import argparse
import asyncio
import textwrap
import time
from dataclasses import asdict
from typing import Any

import msgspec

from crawlbus.cli.crawl_options import add_fetcher_flags
from crawlbus.cli.options import add_json, read_config
from crawlbus.config.remembered import keep_scope_flags
from crawlbus.diagnostics.inspection import Inspection, Selector, inspect_url
from crawlbus.output import count, show, show_json, show_message, show_rows
from crawlbus_fetcher.crawl.inspection import Hop
from crawlbus_fetcher.typed_urls import is_file_name, quote_for_message, to_seed, unwrap
from crawlbus_shared.errors import ConfigError
from crawlbus_shared.items import Failed, Gone, Page
from crawlbus_shared.passwords import mask_page_text
from crawlbus_shared.serialization import encode_report

_READ = ("indexed", "noindex", "filtered")  # the outcomes of a page that was read, whether or not it is wanted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("url", metavar="URL")
    add_json(parser)
    add_fetcher_flags(parser)
    parser.add_argument("--verbose", action="store_true", help="Also log debug messages, such as a parser's traceback.")


def run(args: argparse.Namespace) -> int:
    if is_file_name(typed := unwrap(args.url)) or not to_seed(typed):
        raise ConfigError(f"{quote_for_message(typed)} is not a web address; write it like https://example.org/docs/")
    config = read_config(args)
    keep_scope_flags(config, args.files)
    found = asyncio.run(inspect_url(config, args.url))
    if args.json:
        show_json(_as_json(found))
    else:
        _show(found)
    for message in found.messages:
        show_message(message)
    last = found.hops[-1]
    outcome = last.result.outcome
    if outcome.is_sitemap or (last.page and not outcome.is_sign_in and outcome.reason in _READ):
        return 0
    show_message(f"error: {last.url} gave no page: {outcome.detail.rstrip('.')}.")
    return 1


def _as_json(found: Inspection) -> dict[str, Any]:
    """Returns the last URL's report, with what was read even if that report leaves it out."""
    last, read = found.hops[-1], dict[str, Any]()
    report, outcome = last.result.report, last.result.outcome
    assert isinstance(report, Page | Gone | Failed)
    if page := last.page:
        read = {"sections": [], "links": []} | msgspec.json.decode(encode_report(page))
    read |= msgspec.json.decode(encode_report(report))
    return read | {
        "reason": outcome.reason,
        "detail": mask_page_text(outcome.detail),
        "redirects": [
            {"url": hop.url, "status": hop.status, "target": hop.result.outcome.target} for hop in found.hops[:-1]
        ],
        "rules": [
            {"url": hop.url, "rule": rule, "passes": passes, "detail": mask_page_text(detail)}
            for hop in found.hops
            for rule, passes, detail in hop.verdicts
        ],
        "selectors": [*map(asdict, found.selectors)],
    }


def _show(found: Inspection) -> None:
    for hop in found.hops:
        _show_hop(hop)
    last = found.hops[-1]
    if page := last.page:
        _show_facts(page, found)
        show("\nSections:" if page.sections else "\nNo sections.")
        for section in page.sections:
            show(f"{'  ' * max(section.level, 1)}{section.title}{f'  #{section.anchor}' * bool(section.anchor)}")
        show(f"\nText:\n{textwrap.indent(page.text, '  ')}" if page.text else "\nNo text.")
        links = [
            (link.url, link.text, drop.reason if (drop := found.refusals.get(link.url)) else "") for link in page.links
        ]
        links += [(url, "", "nofollow") for url in (last.document.unfollowed if last.document else ())]
        show("\nLinks:" if links else "\nNo links.")
        for url, text, reason in links:
            show(f"  {url}  {text}".rstrip() + f"  [not followed: {reason}]" * bool(reason))


def _show_hop(hop: Hop) -> None:
    outcome = hop.result.outcome
    show(hop.url)
    rows = [
        (f"{rule}:", ("passes" if passes else "refuses") + f": {mask_page_text(detail)}" * bool(detail))
        for rule, passes, detail in hop.verdicts
    ]
    rows += [("Status:", str(hop.status))] if hop.status else []
    reason = "read" if outcome.reason == "indexed" else outcome.reason
    show_rows([*rows, ("Result:", reason + f": {mask_page_text(outcome.detail)}" * bool(outcome.detail))])
    show()


def _show_facts(page: Page, found: Inspection) -> None:
    download = found.hops[-1].download
    is_drawn = download is not None and download.drawing_seconds is not None
    facts = {
        "Title": page.title or "(none)",
        "Description": page.description,
        "Site": found.site.name,
        "Format": f"{page.content_type}, {count(page.size, 'byte')}{', drawn in a browser' * is_drawn}",
        "Language": page.language,
        "Changed": page.modified and time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(page.modified)),
        "Canonical": page.canonical,
        **{f"Field {name}": value for name, value in page.fields.items()},
        **{f"Selector {selector.key}": _describe(selector) for selector in found.selectors},
    }
    show_rows([(f"{name}:", value) for name, value in facts.items() if value], indent="")


def _describe(selector: Selector) -> str:
    if selector.matches:
        return f"{selector.css} matches {count(selector.matches, 'element')}"
    return f"{selector.css} matches nothing, so it has no effect"
