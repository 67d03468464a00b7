"""Writes a running command's messages to standard error, as text or as JSON lines."""

import json
import logging
import sys
from contextlib import ExitStack, suppress
from datetime import UTC, datetime

from crawlbus import output
from crawlbus_shared import PACKAGES
from crawlbus_shared.passwords import mask_passwords

restore_logging = ExitStack()  # undoes `use_json` and `lower_level` at the end of its `with` block


class _JsonHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        fields = {"exception": logging.Formatter().formatException(record.exc_info)} if record.exc_info else {}
        try:
            _write(json_line(record.getMessage(), record.levelname.lower(), record.name, **fields))
        except (TypeError, ValueError):
            self.handleError(record)


def is_json() -> bool:
    return any(isinstance(handler, _JsonHandler) for handler in logging.getLogger().handlers)


def use_json() -> None:
    """Switches logging to JSON lines until `restore_logging` ends."""
    if is_json():
        return
    root = logging.getLogger()
    restore_logging.callback(setattr, root, "handlers", root.handlers)
    root.handlers = [_JsonHandler()]
    lower_level(logging.INFO)
    logging.captureWarnings(True)
    restore_logging.callback(logging.captureWarnings, False)


def lower_level(level: int) -> None:
    """Lets our own messages of this level through, until `restore_logging` ends."""
    for logger in map(logging.getLogger, PACKAGES):
        restore_logging.callback(logger.setLevel, logger.level)
        logger.setLevel(min(level, logger.getEffectiveLevel()))


def log_message(message: str, level: str = "info", **fields: object) -> None:
    """Writes a message in the current log format. `fields` appear only in JSON."""
    if is_json():
        _write(json_line(message, level, "crawlbus", **fields))
    else:
        output.show_message(message if level == "info" else f"{level}: {message}")


def json_line(message: str, level: str, logger: str, **fields: object) -> str:
    """Formats a log line as ASCII JSON, so that no text of a page can end the line or control a terminal."""
    moment = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    values = {"time": moment, "level": level, "logger": logger, "message": message, **fields}
    masked = {name: mask_passwords(value) if isinstance(value, str) else value for name, value in values.items()}
    return json.dumps(masked) + "\n"


def _write(line: str) -> None:
    with suppress(OSError):  # a reader that went away must not end a crawl
        sys.stderr.write(line)
        sys.stderr.flush()
