import argparse
import shlex

from crawlbus.cli.options import configure
from crawlbus.diagnostics.typed_urls import candidate_urls
from crawlbus.output import count, show, show_message
from crawlbus_fetcher.hosts import Hosts
from crawlbus_indexer.catalog.models import catalog_url
from crawlbus_indexer.catalog.removals import count_pages_under, explain_removals, is_removed_alone
from crawlbus_indexer.catalog.stats import copies_of, explain_url
from crawlbus_indexer.engines.access import ServerAccess
from crawlbus_indexer.maintenance import remove, remove_prefix
from crawlbus_indexer.settings import IndexerSettings
from crawlbus_shared.advice import advise
from crawlbus_shared.errors import ConfigError
from crawlbus_shared.passwords import mask_passwords
from crawlbus_shared.workspace import Workspace

_MAX_COPIES_SHOWN = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("urls", nargs="+", metavar="URL")
    parser.add_argument("--prefix", action="store_true", help="Take out all that lies under each URL, now and later.")
    parser.add_argument("--undo", action="store_true", help="Let these pages back in.")


def run(args: argparse.Namespace) -> int:
    configurator = configure(args)
    workspace, access = configurator.service(Workspace), configurator.service(IndexerSettings).access
    try:
        hosts = configurator.service(Hosts)
    except ConfigError as error:  # the indexer's machine need not hold the fetcher's secrets
        show_message(f"warning: host synonyms are not applied: {error}")
        hosts = Hosts()
    if args.prefix:
        prefixes = [_look_up_prefix(workspace, hosts, text) for text in args.urls]
        return max(_remove_prefix(workspace, prefix, args.undo, access) for prefix in prefixes)
    known = dict(_look_up(workspace, hosts, text, args.undo) for text in args.urls)
    return _restore(workspace, list(known), access) if args.undo else _remove(workspace, known, access)


def _remove(workspace: Workspace, known: dict[str, bool], access: ServerAccess) -> int:
    copies = {url: copies_of(workspace, url) for url in known}
    changed = set(remove(workspace, list(known), access=access))
    for url, was_known in known.items():
        if url not in changed:
            show(f"{url} is removed already.")
            continue
        show(f"Removed {url}" if was_known else f"{url} is not in the index, and will be kept out.")
        if others := [copy for copy in copies[url] if copy not in known]:
            more = f" and {len(others) - _MAX_COPIES_SHOWN:,} more" if len(others) > _MAX_COPIES_SHOWN else ""
            show(f"  A copy takes its place, unless you remove it too: {' '.join(others[:_MAX_COPIES_SHOWN])}{more}")
    return 0


def _restore(workspace: Workspace, urls: list[str], access: ServerAccess) -> int:
    changed = set(remove(workspace, urls, True, access))
    still_out = explain_removals(workspace, urls)
    for url in urls:
        if url in still_out:
            show_message(f"error: {url} stays out. It was {still_out[url]}.")
        else:
            show(f"Restored {url}" if url in changed else f"{url} was not removed.")
    return 1 if still_out else 0


def _remove_prefix(workspace: Workspace, prefix: str, undo: bool, access: ServerAccess) -> int:
    changed = remove_prefix(workspace, prefix, undo, access)
    if not undo:
        if changed is None:
            show(f"All that lies under {prefix} is removed already.")
        elif changed:
            show(f"Removed {count(len(changed), 'page')} under {prefix}. New pages there will be kept out too.")
        else:
            show(f"No page under {prefix} is in the index. New pages there will be kept out.")
        return 0
    if wider := explain_removals(workspace, [start := prefix.removesuffix("*")]).get(start):
        show_message(f"warning: {start} stays out. It was {wider}.")
    if changed is None:
        show(f"The prefix {prefix} was not removed.")
    else:
        show(f"Restored {count(len(changed), 'page')} under {prefix}.")
    if still_out := count_pages_under(workspace, prefix)[1]:
        show(f"  Still out, one by one or under another prefix: {count(still_out, 'page')}.")
    return 1 if still_out and changed is None else 0


def _look_up(workspace: Workspace, hosts: Hosts, text: str, undo: bool) -> tuple[str, bool]:
    """Returns the URL that the text means, and whether the catalog knows it."""
    urls = [catalog_url(hosts.resolve(url)) for url in candidate_urls(text)]
    known = next((url for url in urls if explain_url(workspace, url)), None)
    # Earlier releases took a * for a part of the URL, so such a mark can still be cleared.
    if text.rstrip().endswith("*") and not (undo and known and is_removed_alone(workspace, known)):
        command = advise(f"remove --prefix {shlex.quote(_without_star(urls[0]))}{' --undo' * undo}", workspace)
        raise ConfigError(f"A * is no wildcard here. For all that lies under a URL, run {command}.")
    return known or urls[0], known is not None


def _look_up_prefix(workspace: Workspace, hosts: Hosts, text: str) -> str:
    """Returns the prefix that the text means. Without a scheme, that with stored pages wins."""
    if "*" in text.rstrip().rstrip("*") or "#" in text.replace("#/", ""):
        raise ConfigError(f"'{mask_passwords(text)}' is not the start of a URL. For a pattern, use --exclude.")
    star = "*" * text.rstrip().endswith("*")
    urls = [catalog_url(hosts.resolve(url)) for url in candidate_urls(text.rstrip().rstrip("*"))]
    prefixes = [_without_star(url + star) for url in urls]
    return next((prefix for prefix in prefixes if count_pages_under(workspace, prefix)[0]), prefixes[0])


def _without_star(prefix: str) -> str:
    """Drops a final *, unless it stands within a name, where it changes the meaning."""
    start = prefix.rstrip("*")
    return prefix if start[-1].isalnum() else start
