"""Joins a WARC's revisit records, which have no body, with the captures whose body they repeat."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from crawlbus_fetcher.sources.warc_file import Capture, Record

_FRAMING_HEADERS = ("content-encoding", "content-length", "transfer-encoding")


@dataclass(slots=True)
class Revisit:
    url: str
    version: int
    fetched_at: float
    own: Capture | None  # its status and headers, unless those of the original apply
    is_resolved: bool = False

    def with_body_of(self, original: Capture) -> Capture:
        if self.own is None:
            return original
        headers = [pair for pair in self.own.headers if pair[0].lower() not in _FRAMING_HEADERS]
        headers += (pair for pair in original.headers if pair[0].lower() in _FRAMING_HEADERS)
        return original._replace(status=self.own.status, headers=headers)


class Revisits:
    """Keeps the revisits that wait for their original, which may be in any file and have another URL."""

    def __init__(self) -> None:
        self._by_reference: defaultdict[str, dict[str, Revisit]] = defaultdict(dict)  # and then by URL

    def __bool__(self) -> bool:
        return bool(self._by_reference)

    def add(self, revisit: Revisit, record: Record) -> None:
        digest, date = record.field("WARC-Payload-Digest"), record.field("WARC-Refers-To-Date")
        references = (
            record.field("WARC-Refers-To"),
            date and f"{record.field('WARC-Refers-To-Target-URI') or record.field('WARC-Target-URI')} {date}",
            # The digest of a 304 may be that of its own empty body, so it only finds captures of the same URL.
            digest and (digest if revisit.own else f"{record.field('WARC-Target-URI')} {digest}"),
        )
        for reference in filter(None, references):
            waiting = self._by_reference[reference]
            if revisit.url not in waiting or waiting[revisit.url].version < revisit.version:
                waiting[revisit.url] = revisit

    def take(self, original: Record) -> Iterator[Revisit]:
        """Yields the revisits that refer to a record. Each is yielded only once."""
        target, digest = original.field("WARC-Target-URI"), original.field("WARC-Payload-Digest")
        date = original.field("WARC-Date")
        for reference in (original.field("WARC-Record-ID"), f"{target} {date}", digest, f"{target} {digest}"):
            for revisit in self._by_reference.pop(reference, {}).values():
                if not revisit.is_resolved:
                    revisit.is_resolved = True
                    yield revisit

    def unresolved_urls(self) -> list[str]:
        return sorted(
            {it.url for waiting in self._by_reference.values() for it in waiting.values() if not it.is_resolved}
        )
