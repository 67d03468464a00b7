"""Builds Prometheus metrics and the health of a job."""

from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import cast

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from crawlbus import __version__
from crawlbus.output import one_line
from crawlbus_shared.passwords import mask_passwords
from crawlbus_shared.progress import Progress

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def gauge(name: str, description: str, value: float | Mapping[str, float], label: str = "") -> Metric:
    """Builds a gauge. With a `label`, `value` maps each value of that label to a number."""
    return _add_samples(GaugeMetricFamily(f"crawlbus_{name}", description, labels=[label] if label else []), value)


def counter(name: str, description: str, value: float | Mapping[str, float], label: str = "") -> Metric:
    return _add_samples(CounterMetricFamily(f"crawlbus_{name}", description, labels=[label] if label else []), value)


def version_metric() -> Metric:
    return gauge("info", "The running release.", {__version__: 1}, "version")


def index_metrics(documents: int, unindexed: int) -> Iterator[Metric]:
    yield gauge("documents", "Pages that a search can find now.", documents)
    yield gauge("unindexed", "Pages that are stored but not yet searchable.", unindexed)


def silence_metrics(seconds_by_host: Mapping[str, float]) -> Iterator[Metric]:
    yield gauge("hosts_silent", "Hosts that have stopped answering.", len(seconds_by_host))
    yield gauge("host_silent_seconds", "How long each of those has been silent.", seconds_by_host, "host")


def exposition(metrics: list[Metric]) -> bytes:
    """Renders metrics in Prometheus's text format."""
    return generate_latest(cast(CollectorRegistry, SimpleNamespace(collect=lambda: metrics)))


def _add_samples(family: GaugeMetricFamily | CounterMetricFamily, value: float | Mapping[str, float]) -> Metric:
    if isinstance(value, Mapping):
        for name, number in sorted(dict(value).items()):  # copied at once, since another thread writes it
            family.add_metric([one_line(name)], number)
    else:
        family.add_metric([], value)
    return family


def health_problems(progress: Progress) -> list[str]:
    """Returns why components are waiting. A queue's standby consumer is meant to wait, so it is left out."""
    reasons = [reason for name, reason in list(progress.waiting.items()) if name not in progress.on_standby]
    return [mask_passwords(one_line(reason)) for reason in reasons]


def job_metrics(progress: Progress) -> Iterator[Metric]:
    yield version_metric()
    yield counter("fetched", "URLs that were requested and have an outcome.", progress.fetched)
    yield counter("pages", "Of those, the pages.", progress.pages)
    yield counter("failed", "URLs that gave no usable answer.", progress.failed)
    yield counter("skipped", "URLs that gave no page.", progress.skipped, "reason")
    yield counter("changes", "Differences from the last crawl.", progress.changes, "change")
    yield gauge("queued", "URLs that wait in the frontier.", progress.queued)
    yield from silence_metrics(progress.silent_hosts)
    yield counter("received", "Reports that reached the indexer.", progress.received, "kind")
    yield counter("published", "Messages that the broker confirmed.", progress.published)
    yield counter("set_aside", "Messages and lines that could not be read.", progress.set_aside)
    yield gauge("waiting", "Components that stand still for a server.", len(health_problems(progress)))
    if progress.documents is not None:
        yield from index_metrics(progress.documents, progress.unindexed)
