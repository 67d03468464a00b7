"""The process that keeps the index in step with the catalog, so that indexing has a core of its own.

It ends when its standard input does. A line there asks it to catch up at once. It answers in lines of JSON.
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

from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.workspace import Workspace

if TYPE_CHECKING:
    from crawlbus_indexer.catalog.catalog import Catalog
    from crawlbus_indexer.indexing.updater import Follower

_MAX_TRACEBACK = 8000  # characters; the parent reads lines of up to 64 kB
_POLL_SECONDS = 0.25
_GATHER_SECONDS = 2.5  # how long a page waits for others to share its commit, while more keep coming


class News(msgspec.Struct, omit_defaults=True):
    """Reports to the parent process. A message with no warning, error or traceback says that the index is open."""

    followed: int = 0  # changes that have just become searchable
    warning: str = ""
    error: str = ""
    traceback: str = ""  # of a bug


def main(data: str, task: str, engine: str) -> None:
    # A signal to the whole process group is the parent's to act on.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    gc.set_threshold(200_000)  # a batch makes millions of objects, and no cycles
    hurry = threading.Event()
    threading.Thread(target=_listen, args=(hurry,), daemon=True).start()
    try:
        _run(Workspace(Path(data), task), engine or None, hurry)
    except CrawlbusError as error:
        _tell(News(error=str(error)))
    except MemoryError:
        raise  # a new worker may succeed
    except BaseException:  # a panic of Tantivy is no Exception
        _tell(News(traceback=traceback.format_exc()[-_MAX_TRACEBACK:]))
    os._exit(1)


def _run(workspace: Workspace, engine: str | None, hurry: threading.Event) -> None:
    # The parent imports this module for its messages, and needs none of these.
    from crawlbus_indexer.catalog.catalog import Catalog
    from crawlbus_indexer.indexing.errors import DamagedIndexError
    from crawlbus_indexer.indexing.updater import Follower

    with (
        Catalog(workspace) as catalog,
        Follower(workspace, catalog, lambda text: _tell(News(warning=text))) as follower,
    ):
        if catalog.documents():
            follower.open(engine)
        else:  # an index may be left over from a catalog that was moved away
            follower.rebuild(engine)
        try:
            _follow(catalog, follower, hurry)
        except DamagedIndexError as error:
            _tell(News(warning=f"{error.problem} Rebuilding it from the catalog."))
            follower.rebuild()
            _follow(catalog, follower, hurry)


def _follow(catalog: "Catalog", follower: "Follower", hurry: threading.Event) -> None:
    _tell(News())
    follower.tidy()
    while True:
        _wait_for_batch(catalog, hurry)
        followed = follower.follow()
        _tell(News(followed))
        if not (waiting := catalog.backlog().pages):
            hurry.clear()
        elif hurry.is_set():
            continue
        follower.tidy(pages_wait=waiting > 0)


def _wait_for_batch(catalog: "Catalog", hurry: threading.Event) -> None:
    waiting, since, last_growth = 0, 0.0, 0.0
    while True:
        backlog, now = catalog.backlog(), time.monotonic()
        if backlog.pages != waiting:
            waiting, since, last_growth = backlog.pages, since or now, now
        is_due = waiting and (now - since >= _GATHER_SECONDS or now - last_growth >= 3 * _POLL_SECONDS)
        if is_due or backlog.batches >= 1 or hurry.wait(_POLL_SECONDS):
            return


def _listen(hurry: threading.Event) -> None:
    while os.read(sys.stdin.fileno(), 1024):
        hurry.set()
    os._exit(0)  # at any moment: a commit is atomic, and what is dirty stays so


def _tell(news: News) -> None:
    try:
        os.write(sys.stdout.fileno(), msgspec.json.encode(news) + b"\n")
    except BrokenPipeError:
        os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
