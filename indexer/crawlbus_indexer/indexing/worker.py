"""Keeps the index in step with the catalog, in a process of its own so that indexing has its own core.

It ends when its standard input does. The first line there is the history of earlier crashes, and each further one asks
it to catch up at once. It answers in lines of JSON.
"""

import gc
import os
import signal
import sys
import threading
import time
import traceback
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from crawlbus_indexer.catalog.catalog import Catalog
from crawlbus_indexer.indexing.crashes import CrashHistory, CrashWatch
from crawlbus_shared.advice import set_current_task
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.workspace import Workspace

if TYPE_CHECKING:
    from crawlbus_indexer.indexing.updater import IndexUpdater

OUT_OF_MEMORY = 12  # an exit status
_MAX_TRACEBACK = 8000  # characters; the parent reads lines of up to 64 kB
_MAX_URL = 4000
_POLL_INTERVAL = 0.25
_MAX_BATCH_DELAY = 2.5  # how long a page waits for others to share its commit, while more keep coming


class WorkerMessage(msgspec.Struct, omit_defaults=True):
    """Reports to the parent process. An empty message says that the index is open."""

    applied: int = 0  # changes that have just become searchable
    committing: list[int] | None = None  # the stamps of the pages that a crash from now on may be due to
    left_out: str = ""  # the URL of a page that kept ending the worker
    warning: str = ""
    error: str = ""
    traceback: str = ""  # of a bug


def main(data: str, task: str, engine: str) -> None:
    # A signal to the whole process group is the parent's to act on.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    gc.set_threshold(200_000)  # a batch makes millions of objects, and no cycles
    if not (history := sys.stdin.buffer.readline()).endswith(b"\n"):
        return
    watch = CrashWatch(
        msgspec.json.decode(history, type=CrashHistory),
        on_commit=lambda stamps: _send(WorkerMessage(committing=stamps)),
        on_left_out=lambda url: _send(WorkerMessage(left_out=url[:_MAX_URL])),
    )
    hurry = threading.Event()
    threading.Thread(target=_listen, args=(hurry,), daemon=True).start()
    try:
        set_current_task(workspace := Workspace(Path(data), task))
        _run(workspace, engine or None, hurry, watch)
    except CrawlbusError as error:
        _send(WorkerMessage(error=str(error)))
    except MemoryError:
        os._exit(OUT_OF_MEMORY)  # a new worker may succeed
    except BaseException:  # a panic of Tantivy is no Exception
        _send(WorkerMessage(traceback=traceback.format_exc()[-_MAX_TRACEBACK:]))
    os._exit(1)


def _run(workspace: Workspace, engine: str | None, hurry: threading.Event, watch: CrashWatch) -> None:
    # The parent imports this module for its messages, and needs none of these.
    from crawlbus_indexer.indexing.errors import DamagedIndexError
    from crawlbus_indexer.indexing.updater import IndexUpdater

    with (
        Catalog(workspace) as catalog,
        IndexUpdater(workspace, catalog, lambda text: _send(WorkerMessage(warning=text)), watch=watch) as updater,
    ):
        if catalog.documents():
            updater.open(engine)
        else:  # an index may be left over from a catalog that was moved away
            updater.rebuild(engine)
        try:
            _apply_changes(catalog, updater, hurry)
        except DamagedIndexError as error:
            _send(WorkerMessage(warning=f"{error.problem} Rebuilding it from the catalog."))
            updater.rebuild()
            _apply_changes(catalog, updater, hurry)


def _apply_changes(catalog: Catalog, updater: "IndexUpdater", hurry: threading.Event) -> None:
    _send(WorkerMessage())
    updater.merge_segments()
    while True:
        _wait_for_batch(catalog, hurry)
        applied = updater.apply_next_batch()
        _send(WorkerMessage(applied))
        if not (waiting := catalog.backlog().pages):
            hurry.clear()
        elif hurry.is_set():
            continue
        updater.merge_segments(pages_waiting=waiting > 0)


def _wait_for_batch(catalog: Catalog, hurry: threading.Event) -> None:
    """Waits until a batch is full, pages have waited long enough or stopped coming, or the parent asks."""
    waiting, since, last_growth = 0, 0.0, 0.0
    while True:
        backlog, now = catalog.backlog(), time.monotonic()
        if backlog.pages != waiting:
            waiting, since, last_growth = backlog.pages, since or now, now
        is_due = waiting and (now - since >= _MAX_BATCH_DELAY or now - last_growth >= 3 * _POLL_INTERVAL)
        if is_due or backlog.batches >= 1 or hurry.wait(_POLL_INTERVAL):
            return


def _listen(hurry: threading.Event) -> None:
    while os.read(sys.stdin.fileno(), 1024):
        hurry.set()
    os._exit(0)  # at any moment: a commit is atomic, and what is dirty stays so


def _send(message: WorkerMessage) -> None:
    try:
        os.write(sys.stdout.fileno(), msgspec.json.encode(message) + b"\n")
    except BrokenPipeError:
        os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
