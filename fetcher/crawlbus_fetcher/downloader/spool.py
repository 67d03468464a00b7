"""Holds a body while it is downloaded: a small one in memory, and a large one in a temporary file."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from crawlbus_fetcher.downloader.base import Reserve
from crawlbus_shared.errors import CrawlbusError

_MAX_BYTES_IN_MEMORY = 512 * 1024


@contextmanager
def open_spool() -> Iterator[IO[bytes]]:
    """Opens an empty buffer. Network errors must be translated before they reach this block's end."""
    try:
        with tempfile.SpooledTemporaryFile(_MAX_BYTES_IN_MEMORY) as spool:
            yield spool
    except OSError as error:
        raise CrawlbusError(
            f"Cannot write a download to the temporary folder: {error.strerror}. "
            "Free some space there or name another folder in TMPDIR, and run again; what was stored is safe."
        ) from error


async def load(spool: IO[bytes], reserve: Reserve | None) -> bytes:
    """Returns what was written, once there is room for it in memory."""
    if reserve and spool.tell() > _MAX_BYTES_IN_MEMORY:
        await reserve(spool.tell())
    spool.seek(0)
    return spool.read()
