import json

import pytest

from support.command import QUICK


class Fetcher:
    """The fetcher alone, writing to one file over several runs."""

    def __init__(self, machine):
        self.machine, self.file = machine, machine.folder / "out.jsonl"
        self.sent = []  # by the last run
        self._all = []

    def run(self, *arguments, status=0, pace=QUICK):
        job = self.machine.run("fetch", *arguments, *pace, "--to", self.file.name, status=status)
        reports = [json.loads(line) for line in self.file.read_bytes().splitlines()]
        self.sent, self._all = reports[len(self._all) :], reports
        return job

    def newest(self):
        """What an indexer would hold, by path."""
        reports = sorted((r for r in self._all if r["kind"] in ("page", "gone")), key=lambda r: r["version"])
        return {"/" + report["url"].split("/", 3)[3]: report for report in reports}

    @property
    def pages(self):
        return {path: report["text"] for path, report in self.newest().items() if report["kind"] == "page"}

    @property
    def reasons(self):
        return {path: report["reason"] for path, report in self.newest().items() if report["kind"] == "gone"}

    @property
    def failures(self):
        return {"/" + r["url"].split("/", 3)[3]: r["detail"] for r in self.sent if r["kind"] == "failed"}


@pytest.fixture
def fetcher(machine):
    return Fetcher(machine)
