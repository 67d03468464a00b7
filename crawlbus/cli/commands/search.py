"""Implements `crawlbus search`. It must start quickly, so nothing here imports asyncio, rich or the fetcher."""

import argparse
import os
import re
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import BinaryIO

from crawlbus import output
from crawlbus.cli.options import add_json, configure, whole_number
from crawlbus.config.errors import suggest
from crawlbus.web.highlights import split_at_marks
from crawlbus_indexer.catalog.catalog import Catalog
from crawlbus_indexer.search.request import MATCH_MODES, SearchRequest
from crawlbus_indexer.search.results import Hit, Results
from crawlbus_indexer.search.service import SearchService
from crawlbus_indexer.settings import SearchSettings
from crawlbus_shared.errors import ConfigError
from crawlbus_shared.workspace import Workspace

_INDENT = "    "
_MAX_WIDTH = 110
_MAX_VERSIONS = 3  # of a hit, that a terminal shows with their URLs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s QUERY [options]"
    parser.epilog = 'A query may hold "a phrase", OR, NOT, -word, (groups), prefix*, title:, site:, lang: and type:.'
    add = parser.add_argument
    add("words", nargs="*", metavar="QUERY", help="Several words need no quotes. All that follows -- is query.")
    add("--limit", type=whole_number(1, 10_000), default=10, metavar="N", help="Show this many hits. Default: 10.")
    add("--offset", type=whole_number(0, 10**9), default=0, metavar="N", help="Skip this many hits.")
    add("--match", choices=MATCH_MODES, default="auto", help="With all, every word must match, even in a question.")
    add("--all-versions", action="store_true", help="Show each version of a page as a hit of its own.")
    add("--queries", metavar="FILE", help="One query a line; - is standard input.")
    add_json(parser)


def parse(parser: argparse.ArgumentParser, arguments: list[str]) -> argparse.Namespace:
    """Takes only this command's own options as options, so that -draft and --force can be searched for."""
    known, options, words = parser._option_string_actions, list[str](), list[str]()
    rest = iter(arguments)
    for argument in rest:
        if argument == "--":
            words += rest
        elif argument in known:
            value = None if known[argument].nargs == 0 else next(rest, None)
            options.append(argument if value is None else f"{argument}={value}")
        elif argument.partition("=")[0] in known or re.match(r"-D[a-z][\w.]*=", argument):  # not -DWITH_FOO=1
            options.append(argument)
        else:
            if argument.startswith("--") and (hint := suggest(argument, known)):
                output.show_message(f"warning: searching for {argument}, which is not an option.{hint}")
            words.append(argument)
    args = parser.parse_args(options)
    args.words = words
    if bool(words) == (args.queries is not None):
        parser.error("give a query, or --queries FILE")
    return args


def run(args: argparse.Namespace) -> int:
    configurator = configure(args)
    typed = os.fsencode(" ".join(args.words)).decode(errors="replace")
    queries = [typed] if args.queries is None else _read_queries(args.queries)
    workspace = configurator.service(Workspace)
    with closing(SearchService(workspace, configurator.service(SearchSettings))) as service:
        for query in queries:
            results = service.search(
                SearchRequest(query, args.limit, args.offset, match=args.match, all_versions=args.all_versions)
            )
            if args.json:
                output.show_json(results.to_dict())
                sys.stdout.flush()
                continue
            if args.queries is not None:
                print(output.TextStyle().bold(f"Query: {query}"))
            _show(results, args.offset)
    if not args.json:
        _mention_backlog(workspace)
    return 0


def _mention_backlog(workspace: Workspace) -> None:
    with Catalog(workspace) as catalog:
        if waiting := catalog.backlog().pages:
            pages = output.count(waiting, "page")
            output.show_message(f"The index is behind by {pages}. It catches up whenever `crawl` or `index` runs.")


def _read_queries(name: str) -> Iterator[str]:
    """Opens the file at once, but reads it line by line, so that a person or a program can wait for each answer."""
    from crawlbus_shared.text_files import open_text

    def read(file: BinaryIO) -> Iterator[str]:
        with _explain_read_errors(name):
            # A byte order mark may start a later line, where two files were joined.
            yield from filter(None, (line.lstrip("\ufeff").removesuffix("\x1a").strip() for line in open_text(file)))

    with _explain_read_errors(name):
        return read(sys.stdin.buffer if name == "-" else Path(name).open("rb"))


@contextmanager
def _explain_read_errors(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ConfigError(f"Cannot read the queries in {name}: {error.strerror}.") from None


def _show(results: Results, offset: int) -> None:
    """Prints hits to standard output and remarks to standard error, so that a pipe gets only hits."""
    style = output.TextStyle()
    if results.partial and results.hits and not results.question:
        output.show_message("No page has all of the words. These are the best partial matches.")
    for number, hit in enumerate(results.hits, offset + 1):
        print(style.dim(f"{number}.".ljust(len(_INDENT) - 1)), f"\n{_INDENT}".join(_hit_lines(hit, style)), end="\n\n")
    sys.stdout.flush()
    last = offset + len(results.hits)
    if not results.total:
        output.show_message("No page matches.")
    elif not results.hits:
        output.show_message(f"Only {output.count(results.total, 'hit')}; give a lower --offset.")
    elif last < results.total:
        output.show_message(f"Hits {offset + 1} to {last} of {results.total:,}. For more, add --offset {last}.")
    else:
        output.show_message(f"{output.count(results.total, 'hit')}.")
    if results.suggestion:
        output.show_message(f"Did you mean: {output.one_line(results.suggestion)}")


def _hit_lines(hit: Hit, style: output.TextStyle) -> list[str]:
    title, section = style.bold(hit.short_title or hit.title or hit.url), hit.section
    facts = ", ".join(filter(None, (hit.site.title if hit.site else "", hit.modified_day)))
    about = style.dim(f"  ({facts})") if facts else ""
    if not output.is_terminal(sys.stdout):  # whole lines, for grep and cut
        lines = [hit.url, f"§ {section.title}  {section.url}" if section else "", hit.snippet]
        lines += (f"Also in {other.version}  {other.url}" for other in hit.versions)
        return [title + about, *(output.one_line(line) for line in lines if line)]
    if section and section.title and section.title not in (hit.title, hit.short_title):
        title += style.dim(f"  § {section.title}")
    lines = [title + about, style.link(section.url if section else hit.url), *_snippet_lines(hit, style)]
    lines += (
        f"{style.dim(f'Also in {other.version}')}  {style.link(other.url)}" for other in hit.versions[:_MAX_VERSIONS]
    )
    if older := hit.versions[_MAX_VERSIONS:]:
        lines.append(style.dim(f"Also in {', '.join(other.version for other in older)}"))
    return lines


def _snippet_lines(hit: Hit, style: output.TextStyle) -> list[str]:
    snippet = output.one_line(hit.snippet)
    width = max(min(os.get_terminal_size().columns or _MAX_WIDTH, _MAX_WIDTH) - len(_INDENT), 20)
    highlights = hit.highlights if len(snippet) == len(hit.snippet) else []
    rows = re.finditer(rf"\S.{{0,{width - 1}}}(?= |$)|\S+", snippet)
    return [_highlight(row, highlights, style) for row in rows]


def _highlight(row: re.Match[str], highlights: list[tuple[int, int]], style: output.TextStyle) -> str:
    pieces = split_at_marks(row[0], [(start - row.start(), end - row.start()) for start, end in highlights])
    return "".join(style.mark(text) if is_marked else text for text, is_marked in pieces)
