"""The `crawlbus` command. To add a command, write a module in `crawlbus.cli.commands` and list it in COMMANDS."""

import argparse
import logging
import os
import signal
import sys
from collections.abc import Collection, Sequence
from importlib import import_module
from types import FrameType
from typing import NoReturn

from crawlbus import __version__, output
from crawlbus.cli import unwrap_interrupts
from crawlbus.config.errors import suggest
from crawlbus.failures import explain_failure
from crawlbus.runtime import logs
from crawlbus_shared.advice import set_current_task

COMMANDS = {
    "crawl": "Fetch and index a site in one go, with no server.",
    "search": "Search the index.",
    "status": "Show how far the crawl and the index have come.",
    "why": "Explain why a URL is or is not in the index.",
    "inspect": "Fetch one URL as a crawl would, and show what was read. Nothing is stored.",
    "plan": "Show what a crawl would remove and add, with no request made.",
    "serve": "Start the web front end: search, a monitor, and a form for URLs.",
    "searches": "Show what people searched for, and what found nothing.",
    "mcp": "Let an assistant search and read the index, on the standard streams.",
    "tree": "Print the crawl as a tree by discovery.",
    "graph": "Export the link graph as JSON, DOT, GraphML or an HTML page.",
    "fetch": "Run the fetcher alone, into a broker or a file.",
    "index": "Run the indexer alone, from a broker or a file.",
    "feed": "Put the URLs of files on the broker's URL queue.",
    "run": "Run whatever the configuration wires together.",
    "config": "Check the configuration, and show each value with its origin.",
    "reindex": "Rebuild the index from the catalog, with no request made.",
    "verify": "Compare the index with the catalog.",
    "remove": "Take pages out of the index and keep them out.",
    "backup": "Write the task into one file, also while it is being crawled.",
    "restore": "Make a task from a backup.",
    "reset": "Forget a task's crawl progress. The index stays.",
    "dead-letters": "List or replay the messages that were set aside.",
}

_EXAMPLE = """\
to start:
  crawlbus crawl https://example.org/docs/
  crawlbus search some words

`crawlbus COMMAND --help` lists a command's options."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        output.show_message(f"{self.prog}: {message}\nSee `{self.prog} --help`.")
        self.exit(2)


class _Terminated(KeyboardInterrupt):
    """Raised on SIGTERM, so that it ends a short command just as Ctrl-C does."""


def main(argv: Sequence[str] | None = None) -> int:
    output.prepare_streams()
    with logs.restore_logging:
        return _run(argv)


def _run(argv: Sequence[str] | None) -> int:
    previous = signal.signal(signal.SIGTERM, _raise_terminated)
    try:
        with unwrap_interrupts():
            status = _dispatch(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
    except KeyboardInterrupt as interrupt:
        logs.log_message("Stopped. Run the command again to go on.")
        return 128 + (signal.SIGTERM if isinstance(interrupt, _Terminated) else signal.SIGINT)
    except BrokenPipeError:  # as in `crawlbus search … | head`
        _flush_or_discard_stdout()
        return 128 + signal.SIGPIPE
    except Exception as error:
        if (failure := explain_failure(error)) is None:
            if not logs.is_json():
                raise
            logging.getLogger("crawlbus").exception("This is a bug in crawlbus.")
            return 1
        logs.log_message(str(failure), "error")
        _flush_or_discard_stdout()
        return failure.exit_status
    finally:
        signal.signal(signal.SIGTERM, previous)
        set_current_task(None)
    return status


def _raise_terminated(number: int, frame: FrameType | None) -> NoReturn:
    raise _Terminated


def _flush_or_discard_stdout() -> None:
    """Flushes standard output, or discards it, so that Python's own flush at exit cannot fail."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _dispatch(argv: list[str]) -> int:
    if not argv or argv[0] not in COMMANDS:
        return _run_without_command(argv)
    from crawlbus.cli.options import add_common_options  # slow enough for a Ctrl-C to land in it

    name, *arguments = argv
    command = import_module(f"crawlbus.cli.commands.{name.replace('-', '_')}")
    parser = _Parser(prog=f"crawlbus {name}", description=COMMANDS[name], allow_abbrev=False)
    command.add_arguments(parser)
    add_common_options(parser)
    status: int = command.run(getattr(command, "parse", _parse)(parser, arguments))
    return status


def _parse(parser: argparse.ArgumentParser, arguments: list[str]) -> argparse.Namespace:
    options, joined = parser._option_string_actions, list[str]()
    for argument in arguments:
        awaits_value = joined and joined[-1] in options and options[joined[-1]].nargs is None
        if awaits_value and argument.startswith("-") and argument.partition("=")[0] not in options:
            joined[-1] += f"={argument}"  # as in --exclude -draft
        else:
            joined.append(argument)
    args, unknown = parser.parse_known_intermixed_args(joined)
    if unknown:
        word = unknown[0].partition("=")[0]
        parser.error(f"unknown argument {word}.{_hint_for(word, options)}")
    return args


def _hint_for(word: str, options: Collection[str]) -> str:
    if word == "--config" or word.endswith(".toml"):
        return " Name a configuration file with -c."
    if "--from" in options and not word.startswith("-"):
        return " Name a file of reports with --from."
    return suggest(word, options)


def _run_without_command(argv: list[str]) -> int:
    first = argv[0] if argv else "--help"
    if first == "--version":
        output.show(f"crawlbus {__version__}")
        return 0
    if first == "help" and argv[1:]:
        return _dispatch([argv[1], "--help"])
    if first in ("-h", "--help", "help"):
        listing = "\n".join(f"  {name:<14}{summary}" for name, summary in COMMANDS.items())
        usage = f"usage: crawlbus COMMAND [options]\n\ncommands:\n{listing}\n\n{_EXAMPLE}"
        (output.show if argv else output.show_message)(usage)
        return 0 if argv else 2
    if first.startswith("-"):
        problem = "options go after the command's name."
    else:
        problem = f"there is no command '{first}'.{suggest(first, COMMANDS)}"
    _Parser(prog="crawlbus").error(problem)
