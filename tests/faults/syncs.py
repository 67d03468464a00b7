"""Replays the output of strace, and knows at each call what a power cut would lose."""

import re
from pathlib import Path
from typing import NamedTuple

_WRITES = ("write", "writev", "pwrite64", "sendto", "sendmsg")
_SYNCS = ("fsync", "fdatasync")
_TRACED = "|".join([*_WRITES, *_SYNCS, "openat", "(mkdir|rename|unlink)(at2?)?"])
STRACE = ("strace", "--follow-forks", "--seccomp-bpf", "--decode-fds=path", "-qq", f"--trace=/^({_TRACED})$")


class Call(NamedTuple):
    name: str
    paths: list[Path]
    arguments: str

    @property
    def writes(self):
        return self.name in _WRITES


def read_calls(trace):
    """Yields the calls that succeeded, in the order in which they ended. The command needs absolute paths."""
    begun = {}
    for line in trace.read_text().splitlines():
        thread, text = line.split(maxsplit=1)
        if text.endswith(" <unfinished ...>"):
            begun[thread] = text.removesuffix(" <unfinished ...>")
            continue
        if text.startswith("<..."):
            text = begun.pop(thread) + text.partition("resumed>")[2]
        if found := re.fullmatch(r"(\w+)\((.*)\) += \d.*", text):
            name, arguments = found.groups()
            pattern = r"^\d+<(.*?)>" if name in _WRITES + _SYNCS else r'"(.*?)"'
            yield Call(name, [Path(path) for path in re.findall(pattern, arguments)], arguments)


class Disk:
    def __init__(self):
        self._known, self._contents, self._names = set(), set(), set()

    def at_risk(self, wanted):
        """Returns the files whose content, name or folder is not synced, without SQLite's shared memory and locks."""
        files = {path for path in self._known if wanted(path) and not path.name.endswith(("-shm", ".lock"))}
        return {path for path in files if path in self._contents or self._names & {path, *path.parents}}

    def apply(self, call):
        path = call.paths[0]
        if call.writes:
            self._contents.add(path)
        elif call.name in _SYNCS:
            self._contents.discard(path)
            self._names -= {name for name in self._names if name.parent == path}
        elif call.name.startswith("unlink"):
            self._forget(path)
        elif call.name.startswith("rename"):
            assert path not in self._contents or "__pycache__" in path.parts, f"{path} was renamed before its sync"
            self._forget(path)
            self._add(call.paths[1])
        elif path not in self._known and (call.name.startswith("mkdir") or "O_CREAT" in call.arguments):
            self._add(path)

    def _add(self, path):
        self._known.add(path)
        self._names.add(path)

    def _forget(self, path):
        for paths in (self._known, self._contents, self._names):
            paths.discard(path)
