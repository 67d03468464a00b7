"""Runs the installed `crawlbus` command as a user would, in a folder of its own."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

EXECUTABLE = Path(sys.executable).with_name("crawlbus")
QUICK = ("--delay", "0", "--per-host", "8")


class Job:
    """A command under way, in a process group of its own."""

    def __init__(self, arguments, folder, env, name, stdin):
        self._out, self._err = folder / f".{name}.out", folder / f".{name}.err"
        with self._out.open("wb") as out, self._err.open("wb") as err:
            self.process = subprocess.Popen(
                arguments, cwd=folder, env=env, stdin=stdin, stdout=out, stderr=err, process_group=0
            )

    @property
    def stdout(self):
        return self._out.read_text()

    @property
    def stderr(self):
        return self._err.read_text()

    def wait(self, status=0, timeout=120):
        """Checks the exit status, unless it is None, and that no traceback was shown."""
        self.status = self.process.wait(timeout)
        assert "Traceback" not in self.stderr, self.stderr
        assert status is None or self.status == status, f"exit status {self.status}\n{self.stderr}"
        return self

    def kill(self):
        if self.process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


class Machine:
    def __init__(self, folder, executable=EXECUTABLE):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.jobs, self._executable = folder, [], executable
        self.env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("CRAWLBUS_") and not name.lower().endswith("_proxy")
        } | {"PYTHONPATH": str(folder)}

    def save(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    def start(self, *arguments, stdin=subprocess.DEVNULL):
        job = Job([self._executable, *map(str, arguments)], self.folder, self.env, f"job{len(self.jobs)}", stdin)
        self.jobs.append(job)
        return job

    def run(self, *arguments, status=0, timeout=120):
        return self.start(*arguments).wait(status, timeout)

    def crawl(self, url, *flags, status=0):
        return self.run("crawl", url, *QUICK, *flags, status=status)

    def ask(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout)

    def hits(self, query, *flags):
        """The sorted paths of the pages that hold the whole query."""
        found = self.ask("search", query, "--limit", 10000, *flags)
        return [] if found["partial"] else sorted("/" + hit["url"].split("/", 3)[3] for hit in found["hits"])

    def shut_down(self):
        for job in self.jobs:
            job.kill()
