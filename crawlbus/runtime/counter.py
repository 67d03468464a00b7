"""Counts the reports of a run that has no index to count them."""

from crawlbus_shared.items import Failed, Gone, Page, kind_of
from crawlbus_shared.pipeline import Batch
from crawlbus_shared.progress import Progress


class ReportCounter:
    accepts = (Page, Gone, Failed)

    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    async def store(self, batch: Batch) -> None:
        for report in batch.items:
            if isinstance(report, self.accepts):
                self._progress.received[kind_of(report)] += 1
            if isinstance(report, Gone):
                self._progress.kept_out[report.reason] += 1
