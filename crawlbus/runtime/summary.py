"""Builds the summary that a run prints when it ends."""

from collections import Counter
from collections.abc import Iterator

from crawlbus.output import UNCOUNTED_LINKS, count, duration, one_line
from crawlbus_shared.advice import advise
from crawlbus_shared.progress import Progress

_CHANGES = ("new", "changed", "removed", "unchanged")


def summarize(progress: Progress, seconds: float, *, crawls: bool, stopped: bool) -> Iterator[str]:
    yield from _totals(progress, duration(seconds), crawls, stopped)
    # In one process both halves count the same refusal.
    if skipped := progress.skipped | progress.kept_out:
        hint = f" {advise('why URL')} explains each." if crawls or progress.documents is not None else ""
        yield f"Skipped {skipped.total():,}: {_format_counts(skipped)}.{hint}"
    if progress.has_uncounted_links:
        yield UNCOUNTED_LINKS
    if failed := progress.failed or progress.received["failed"]:
        yield f"Could not fetch {count(failed, 'URL')}; what the index held of them stays."
    broken = progress.changes["broken links"]
    if progress.changes.keys() - {"new", "broken links"}:  # on a first crawl everything is new
        changes = ", ".join(f"{progress.changes[change]:,} {change}" for change in _CHANGES)
        yield f"Changes: {changes}, {count(broken, 'broken link')}."
    elif broken:
        yield f"Found {count(broken, 'broken link')}; {advise('status')} lists them."
    if progress.set_aside:
        yield f"Lines or messages set aside as unreadable: {progress.set_aside:,}."
    if progress.unembedded:
        yield f"{count(progress.unembedded, 'page')} not yet searchable by meaning; the next run embeds them."
    yield from progress.notes


def explain_empty_index(progress: Progress) -> str | None:
    """Says why the index is empty although pages were fetched. The fetcher explains a crawl that got none."""
    if not progress.pages or progress.documents != 0 or progress.unindexed or progress.failures:
        return None
    return (
        f"The index is empty, since every fetched page is kept out of it. {advise('why URL')} names the rule, and "
        f"{advise('remove --undo URL')} lets a removed page back in."
    )


def _totals(progress: Progress, took: str, crawls: bool, stopped: bool) -> Iterator[str]:
    if crawls or progress.fetched:
        queued = f"; {progress.queued:,} still queued" if progress.queued else ""
        yield f"{'Fetched' if crawls else 'Read'} {count(progress.pages, 'page')} in {took}{queued}."
    elif progress.received:
        yield f"Received {count(progress.received['page'], 'page')} in {took}."
    elif progress.published:
        yield f"Put {count(progress.published, 'URL')} on the queue in {took}."
    elif not stopped:
        yield f"Done in {took}."
    if progress.published and (crawls or progress.fetched or progress.received):
        yield f"The broker confirmed {count(progress.published, 'report')}."
    if progress.documents is not None:
        later = f"; {progress.unindexed:,} more are stored, and the next run indexes them" if progress.unindexed else ""
        in_all = " in all" if progress.documents > (progress.pages or progress.received["page"]) else ""
        yield f"{count(progress.documents, 'page')} indexed{in_all}{later}."


def _format_counts(counts: Counter[str]) -> str:
    return ", ".join(f"{number:,} {one_line(name)}" for name, number in counts.most_common())
