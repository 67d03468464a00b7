"""Prints a command's output, with escape sequences removed."""

import io
import json
import logging
import os
import re
import sys
from collections.abc import Iterable, Sequence

from crawlbus_shared import PACKAGES
from crawlbus_shared.passwords import mask_passwords

UNCOUNTED_LINKS = "More URLs are out of scope than are recorded or counted."
# Control characters, and those that reverse the direction of text or break a line.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_BOLD, _DIM, _LINK, _MARK, _RESET = "\x1b[1m", "\x1b[2m", "\x1b[36m", "\x1b[1;33m", "\x1b[0m"


def one_line(text: str) -> str:
    """Replaces control characters with spaces, so that offsets stay valid."""
    return _UNSAFE.sub(" ", text)


def clean(text: str) -> str:
    """Applies `one_line` to each line of the text."""
    return "\n".join(map(one_line, text.split("\n")))


def show(text: str = "") -> None:
    """Prints a result on standard output."""
    sys.stdout.write(clean(text) + "\n")


def show_message(text: str) -> None:
    """Prints progress, a warning or an error on standard error, without any password that it quotes."""
    try:
        sys.stderr.write(mask_passwords(clean(text)) + "\n")
        sys.stderr.flush()
    except OSError:  # a closed stream must not end a crawl
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def show_json(value: object) -> None:
    """Prints a value as one line of JSON."""
    is_utf8 = (sys.stdout.encoding or "").lower() == "utf-8"
    line = json.dumps(value, ensure_ascii=not is_utf8)
    sys.stdout.write(_UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", line) + "\n")


def show_rows(rows: Iterable[Sequence[object]], indent: str = "  ") -> None:
    """Prints rows in aligned columns, with numbers aligned to the right."""
    table = list(rows)
    cells = [[f"{cell:,}" if isinstance(cell, int) else one_line(str(cell)) for cell in row] for row in table]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        columns = zip(row, widths, table[-1], strict=True)
        padded = (cell.rjust(width) if isinstance(last, int) else cell.ljust(width) for cell, width, last in columns)
        show(indent + "  ".join(padded).rstrip())


def count(number: int, noun: str) -> str:
    """Formats a number with its noun, such as "1 page" or "1,200 pages"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    for size, unit in ((86400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{max(seconds, 0):.{1 if seconds < 10 else 0}f} s"


def is_terminal(stream: object) -> bool:
    return isinstance(stream, io.TextIOBase) and stream.isatty() and os.environ.get("TERM") != "dumb"


class TextStyle:
    """Makes text safe, and colours it when standard output is a terminal."""

    def __init__(self) -> None:
        self.is_coloured = is_terminal(sys.stdout) and not os.environ.get("NO_COLOR")

    def _apply(self, escape: str, text: str) -> str:
        return f"{escape}{one_line(text)}{_RESET}" if self.is_coloured else one_line(text)

    def bold(self, text: str) -> str:
        return self._apply(_BOLD, text)

    def dim(self, text: str) -> str:
        return self._apply(_DIM, text)

    def link(self, text: str) -> str:
        return self._apply(_LINK, text)

    def mark(self, text: str) -> str:
        return self._apply(_MARK, text)


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        is_ours = record.name.partition(".")[0] in PACKAGES
        if record.levelno < logging.WARNING and not is_ours:
            return
        try:
            if record.levelno == logging.DEBUG or (is_ours and record.exc_info and record.levelno >= logging.ERROR):
                text = self.format(record).replace("\n", "\n  ")  # a traceback keeps its lines
            else:
                cause = f" ({record.exc_info[1]!r})" if record.exc_info and record.exc_info[1] else ""
                text = one_line(record.getMessage() + cause)
            show_message(f"{record.levelname.lower()}: {text}")
        except (TypeError, ValueError):
            self.handleError(record)


def prepare_streams() -> None:
    """Makes the standard streams safe to write to, and sends logged warnings to standard error."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed, as some service managers leave it
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115, PTH123
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    root = logging.getLogger()
    if not any(isinstance(handler, _StderrHandler) for handler in root.handlers):
        root.addHandler(_StderrHandler())
    for library in ("pika", "httpx", "httpcore"):  # their failures are reported by the components, with a remedy
        logging.getLogger(library).setLevel(logging.CRITICAL + 1)
