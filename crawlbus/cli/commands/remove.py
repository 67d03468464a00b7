import argparse

from crawlbus.cli.options import configure
from crawlbus.diagnostics.typed_urls import candidate_urls
from crawlbus.output import show, show_message
from crawlbus_fetcher.hosts import Hosts
from crawlbus_indexer.catalog.stats import copies_of, explain_url
from crawlbus_indexer.maintenance import remove
from crawlbus_indexer.settings import IndexerSettings
from crawlbus_shared.errors import ConfigError
from crawlbus_shared.workspace import Workspace

_MAX_COPIES_SHOWN = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("urls", nargs="+", metavar="URL")
    parser.add_argument("--undo", action="store_true", help="Let these pages back in.")


def run(args: argparse.Namespace) -> int:
    configurator = configure(args)
    workspace = configurator.service(Workspace)
    try:
        hosts = configurator.service(Hosts)
    except ConfigError as error:  # the indexer's machine need not hold the fetcher's secrets
        show_message(f"warning: host synonyms are not applied: {error}")
        hosts = Hosts()
    known = dict(_look_up(workspace, hosts, text) for text in args.urls)
    copies = {url: [] if args.undo else copies_of(workspace, url) for url in known}
    changed = set(remove(workspace, list(known), args.undo, configurator.service(IndexerSettings).access))
    for url, was_known in known.items():
        if url not in changed:
            show(f"{url} {'was not removed' if args.undo else 'is removed already'}.")
        elif args.undo:
            show(f"Restored {url}")
        else:
            show(f"Removed {url}" if was_known else f"{url} is not in the index, and will be kept out.")
            if others := [copy for copy in copies[url] if copy not in known]:
                more = f" and {len(others) - _MAX_COPIES_SHOWN:,} more" if len(others) > _MAX_COPIES_SHOWN else ""
                show(
                    f"  A copy takes its place, unless you remove it too: {' '.join(others[:_MAX_COPIES_SHOWN])}{more}"
                )
    return 0


def _look_up(workspace: Workspace, hosts: Hosts, text: str) -> tuple[str, bool]:
    urls = [hosts.resolve(url) for url in candidate_urls(text)]
    return next(((url, True) for url in urls if explain_url(workspace, url)), (urls[0], False))
