"""Holds the counters of a run. Components write them; the progress line, the summary and the metrics read them."""

from collections import Counter
from dataclasses import dataclass, field

from crawlbus_shared.items import Failed, Gone, Page, Unchanged, is_correction, kind_of


@dataclass
class Progress:
    # The fetcher
    fetched: int = 0  # URLs with a final outcome in this run
    pages: int = 0  # of those, the pages, changed or not
    queued: int = 0
    failed: int = 0
    skipped: Counter[str] = field(default_factory=Counter)  # by reason
    has_uncounted_links: bool = False  # the task has more links out of scope than it records
    changes: Counter[str] = field(default_factory=Counter)  # new, changed, removed, unchanged, broken links
    silent_hosts: dict[str, float] = field(default_factory=dict)  # seconds without an answer; replaced, never changed

    # The indexer
    received: Counter[str] = field(default_factory=Counter)  # reports, by kind
    kept_out: Counter[str] = field(default_factory=Counter)  # gone reports by reason, and duplicates
    unindexed: int = 0  # stored, but not yet searchable
    unembedded: int = 0  # pages that are not yet searchable by meaning
    documents: int | None = None  # searchable now

    # The bus and files
    published: int = 0  # confirmed by the broker
    set_aside: int = 0  # messages and lines that could not be read

    stopping: bool = False  # a signal came, so work that can wait is left to the next run
    waiting: dict[str, str] = field(default_factory=dict)  # by component: why it waits, for display only
    on_standby: set[str] = field(default_factory=set)  # those in `waiting` whose queue another process reads
    notes: list[str] = field(default_factory=list)  # sentences for the summary
    failures: list[str] = field(default_factory=list)  # also for the summary, but the run exits with 1


def count_received(progress: Progress, report: Page | Gone | Failed | Unchanged) -> None:
    progress.received[kind_of(report)] += 1
    if isinstance(report, Gone) and not is_correction(report):
        progress.kept_out[report.reason] += 1
