"""Finds a command's child processes in /proc."""

import contextlib
from pathlib import Path

from support.command import EXECUTABLE, Job

WORKERS = {"parser": b"crawlbus_fetcher.parsers", "index worker": b"crawlbus_indexer.indexing"}


def children(job, module=b""):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(_fields(stat)[1]) == job.process.pid and module in stat.with_name("cmdline").read_bytes():
                found.append(int(stat.parent.name))
    return found


def is_running(pid):
    try:
        return _fields(Path(f"/proc/{pid}/stat"))[0] != "Z"
    except OSError:
        return False


def start_under(machine, wrapper, *arguments):
    """Starts the command through another, such as prlimit or strace."""
    command = [*map(str, wrapper), EXECUTABLE, *map(str, arguments)]
    machine.jobs.append(Job(command, machine.folder, machine.env, f"job{len(machine.jobs)}", None))
    return machine.jobs[-1]


def _fields(stat):
    return stat.read_text().rpartition(")")[2].split()
