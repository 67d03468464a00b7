"""Runs a parser process, which handles the jobs on its standard input in order until that closes."""

import gc
import os
import resource
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import msgspec

from crawlbus_fetcher.parsers.base import FRAME_LENGTH, Job, encode_frame
from crawlbus_fetcher.parsers.registry import parse
from crawlbus_fetcher.settings import Limits
from crawlbus_shared.parent import die_with_parent

_MIB = 1024 * 1024
_MAX_MEMORY_GROWTH = 128 * _MIB
_NICENESS = 4  # small, since the time limit of a parse keeps running while other programs have the cores


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    die_with_parent()
    os.nice(_NICENESS)  # the main process and the index worker can each use only one core, so they set the pace
    results = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that a library that prints cannot corrupt a frame
    with suppress(EOFError, ConnectionError), results:
        _serve(sys.stdin.buffer, results)


def _serve(jobs: BinaryIO, results: BinaryIO) -> None:
    _limit_memory(msgspec.msgpack.decode(_read_frame(jobs), type=Limits))
    decoder = msgspec.msgpack.Decoder(Job)
    gc.freeze()
    gc.set_threshold(20_000)  # a page's many small objects are freed by their reference counts
    max_memory = _peak_memory() + _MAX_MEMORY_GROWTH
    results.write(FRAME_LENGTH.pack(0))
    results.flush()
    has_low_priority = False
    # Memory that a huge file took is seldom given back, so the process leaves, and the pool starts another.
    while _peak_memory() < max_memory:
        job = decoder.decode(_read_frame(jobs))
        has_low_priority = has_low_priority or _lower_session_priority()
        # The alarm's default action ends the process, even in the middle of C code.
        signal.setitimer(signal.ITIMER_REAL, min(job.limits.parse_seconds, 1e8))
        parsed = parse(job)
        signal.setitimer(signal.ITIMER_REAL, 0)
        results.write(encode_frame(parsed))
        results.flush()


def _read_frame(stream: BinaryIO) -> bytes:
    return _read_exactly(stream, FRAME_LENGTH.unpack(_read_exactly(stream, FRAME_LENGTH.size))[0])


def _read_exactly(stream: BinaryIO, size: int) -> bytes:
    data = stream.read(size)
    if len(data) < size:
        raise EOFError
    return data


def _lower_session_priority() -> bool:
    """Lower the session's priority too, since Linux may share the cores by session. Return False to be called again."""
    try:
        if os.getsid(0) == os.getpid():
            Path("/proc/self/autogroup").write_text(str(_NICENESS))
    except OSError as error:
        return not isinstance(error, BlockingIOError)  # all users but root share ten such changes a second
    return True


def _limit_memory(limits: Limits) -> None:
    limit = 512 * _MIB + max(100 * limits.page_bytes, 20 * limits.document_bytes)
    with suppress(ValueError, OSError, OverflowError):  # a lower limit is in force, or the system has none
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))


def _peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


if __name__ == "__main__":
    main()
