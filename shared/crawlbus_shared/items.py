"""Defines the items of a pipeline: links, which go to the frontier, and reports, which go to storages."""

import hashlib
import time
from typing import TypeAlias

from msgspec import Struct

MIN_BOOST, MAX_BOOST = 0.01, 100


class Link(Struct, omit_defaults=True):
    """A URL to crawl. One that no page led to is a seed."""

    url: str
    via: str | None = None
    depth: int = 0
    redirected: bool = False  # `via` redirects to it, so this is the only way to that page


class Outlink(Struct, omit_defaults=True, frozen=True, gc=False):
    """A link on a page: its normalised target and the words that a reader clicks."""

    url: str
    text: str = ""


class Section(Struct, omit_defaults=True, frozen=True, gc=False):
    """A part of a page's text, from the character offset `start` to the start of the next section."""

    title: str
    anchor: str = ""  # the fragment without "#": an element's id, or "page=3" in a PDF
    start: int = 0
    level: int = 0  # 1 to 6 for a heading, 0 for a defined term or a PDF page


class Response(Struct, omit_defaults=True):
    """A response as it came, less its Content-Encoding and any header that may hold a credential."""

    status: int
    headers: list[tuple[str, str]]
    body: bytes


class SiteLabel(Struct, omit_defaults=True, frozen=True):
    """What a search needs to know of a `[sites.NAME]` table."""

    name: str
    title: str = ""
    boost: float = 1


class _Outcome(Struct, tag_field="kind", omit_defaults=True, kw_only=True):
    url: str
    version: int
    via: str | None = None  # the page that led here
    depth: int | None = None
    status: int | None = None
    fetched_at: float | None = None  # Unix time; None when no request was made
    response: Response | None = None  # only when a storage asks for it


class Page(_Outcome, tag="page", kw_only=True):
    """A document that belongs in the index."""

    title: str
    text: str  # the main content, one block to a line
    description: str = ""
    language: str = ""  # a BCP 47 tag in lower case
    content_type: str = "text/html"
    size: int = 0  # bytes of the body
    images: int = 0
    canonical: str | None = None
    sections: list[Section] = []
    links: list[Outlink] = []
    fields: dict[str, str] = {}  # the extra fields that the configuration asks for
    file_name: str = ""  # of anything but HTML, from Content-Disposition or else the URL
    unread: list[str] = []  # the parts that could not be read, as phrases such as "an embedded object"
    modified: int | None = None  # Unix time of its last change, if that is known
    site: SiteLabel | None = None
    readers: list[str] = []  # the groups that may find it. With none, everyone may


class Gone(_Outcome, tag="gone", kw_only=True):
    """A report that the URL must be kept out of the index."""

    reason: str = "removed"  # one of the reasons that `why` gives
    detail: str = ""
    target: str | None = None  # of a redirect


class Failed(_Outcome, tag="failed", kw_only=True):
    """A report that the URL gave no usable response. What the index holds for it stays."""

    detail: str = ""
    readers: list[str] = []  # if there are any, they replace those of the stored page


class Unchanged(_Outcome, tag="unchanged", kw_only=True):
    """A report that the page has not changed. Only storages that ask for it get it, and it is never serialised."""


class End(Struct, tag_field="kind", tag="end", omit_defaults=True):
    """The marker that follows the last report of a crawl."""

    sites: list[SiteLabel] = []  # so that a new title or boost arrives although no page has changed
    dates: dict[str, int] = {}  # by URL: `modified` for pages that were sent before their sitemap was read


Report: TypeAlias = Page | Gone | Failed | End
Item: TypeAlias = Link | Report | Unchanged
REPORT_TYPES = (Page, Gone, Failed, End)


def kind_of(report: Report | Unchanged) -> str:
    """Returns the `kind` that the report is stored and routed under, such as "page"."""
    return str(report.__struct_config__.tag)


def is_correction(report: Page | Gone) -> bool:
    """Tells whether a report only corrects the `via` of a missing page, and so repeats an earlier one's version."""
    is_missing = isinstance(report, Gone) and report.reason == "not-found"
    return is_missing and report.via is not None and report.fetched_at is None


def next_version(previous: int = 0, now: float | None = None) -> int:
    """Returns the time in microseconds, but always more than `previous`, in case the clock was set back."""
    return max(previous + 1, int((time.time() if now is None else now) * 1_000_000))


def content_digest(page: Page) -> str:
    """Returns a hash of a page's title and text, by which duplicates are found."""
    content = f"{page.title}\0{page.text}".encode(errors="replace")
    return hashlib.blake2b(content, digest_size=12).hexdigest()


def explain_unread(page: Page) -> str:
    """Returns what `why` says of a page that was read only in part, or "" for one that was read whole."""
    return f"it was read without {'; '.join(page.unread)}" if page.unread else ""


def as_gone(report: Page | Gone, reason: str, detail: str) -> Gone:
    """Returns a Gone report with the same URL, version and origin as the given report."""
    shared = {name: getattr(report, name) for name in _Outcome.__struct_fields__}
    return Gone(reason=reason, detail=detail, **shared)
