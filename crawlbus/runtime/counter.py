"""Counts the reports of a run that has no index to count them."""

from crawlbus_shared.items import Failed, Gone, Page
from crawlbus_shared.pipeline import Batch
from crawlbus_shared.progress import Progress, count_received


class ReportCounter:
    accepts = (Page, Gone, Failed)

    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    async def store(self, batch: Batch) -> None:
        for report in batch.items:
            if isinstance(report, self.accepts):
                count_received(self._progress, report)
