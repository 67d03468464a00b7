"""Runs in a process of the search pool, and keeps the index open between calls."""

import logging
import signal
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from logging.handlers import QueueHandler
from pathlib import Path
from queue import SimpleQueue
from typing import Generic, TypeVar

from crawlbus_indexer.catalog.catalog import has_catalog
from crawlbus_indexer.search.service import SearchService
from crawlbus_indexer.settings import SearchSettings
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.parent import die_with_parent
from crawlbus_shared.workspace import Workspace

T = TypeVar("T")

_services: dict[Path, SearchService] = {}
_records: SimpleQueue[logging.LogRecord] = SimpleQueue()
_handler = QueueHandler(_records)


@dataclass
class Answer(Generic[T]):
    value: T | None  # None while the task has no index
    records: list[logging.LogRecord]  # for the parent to log


def prepare() -> None:
    die_with_parent()
    # A signal to the whole process group is the parent's to act on.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    logging.getLogger("crawlbus_indexer").addHandler(_handler)


def run_call(workspace: Workspace, settings: SearchSettings, call: Callable[[SearchService], T]) -> Answer[T]:
    prepare()  # another call may have taken the process that was prepared for this one
    try:
        if not has_catalog(workspace):
            return Answer(None, [])
        if workspace.folder not in _services:
            _services[workspace.folder] = SearchService(workspace, settings)
        return Answer(call(_services[workspace.folder]), [_records.get() for _ in range(_records.qsize())])
    except CrawlbusError as error:
        raise CrawlbusError(str(error)) from None  # not every subclass can be unpickled
    except (OSError, MemoryError):
        raise
    except BaseException:  # a panic of Tantivy is no Exception, and pickling drops a traceback
        raise RuntimeError(f"A search process failed:\n{traceback.format_exc()}") from None
