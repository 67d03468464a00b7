"""Reads the time of a page's last change from its markup or its headers."""

import re
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

_MODIFIED = (
    "article:modified_time",
    "og:updated_time",
    "datemodified",
    "dcterms.modified",
    "dc.date.modified",
    "last-modified",
    "last_modified",
    "docbuild:last-update",
    "revised",
)
_IN_JSON_LD = re.compile(r'"dateModified"\s*:\s*"([^"]{8,40})"')
_IN_TIME_TAG = re.compile(r"""itemprop=["']?dateModified""")
_DATETIME = re.compile(r"""<time\b[^<>]*\bdatetime=["']?([^"'<>\s]{8,40})[^<>]*$""")
_IN_PDF = re.compile(r"(?:D:)?(\d{8})(\d{0,6})(?:([+-]\d\d)'?(\d\d)?)?")  # D:20200303110000+01'00'
_MAX_TAG_LENGTH = 300
_MIN_TIME = 631152000  # 1990; builds that are meant to be reproducible date their files 1970 or 1980
_DAY = 86400
_MAX_AHEAD = 2 * _DAY  # a day without a time, in another time zone


def declared_change(html: str, metas: Mapping[str, list[str]]) -> int | None:
    """Returns when an HTML page says that it last changed. `metas` holds its meta tags by name, in lower case."""
    written = [content for name in _MODIFIED for content in metas.get(name, ())]
    if "dateModified" in html:
        if found := _IN_JSON_LD.search(html):
            written.append(found[1])
        if found := _IN_TIME_TAG.search(html):
            around = html[max(found.start() - _MAX_TAG_LENGTH, 0) : found.end()]
            around += html[found.end() : found.end() + _MAX_TAG_LENGTH].partition(">")[0]
            written += _DATETIME.findall(around)
    return _first_plausible(written)


def pdf_change(written: str) -> int | None:
    """Returns the time in a PDF's ModDate."""
    if not (found := _IN_PDF.match(written)):
        return None
    return _first_plausible([f"{found[1]}T{found[2]:0<6}{found[3] or '+00'}{found[4] or ''}"])


def header_change(last_modified: str | None, date: str | None) -> int | None:
    """Returns the time in Last-Modified, unless that only repeats Date, as it does on many generated pages."""
    return _first_plausible([last_modified]) if last_modified and last_modified != date else None


def sitemap_change(lastmod: float | None) -> int | None:
    """Returns the time in a sitemap. A day alone, which a refresh takes by its last second, counts from its first."""
    return plausible(lastmod - (_DAY - 1) if lastmod is not None and lastmod % _DAY == _DAY - 1 else lastmod)


def plausible(moment: float | None) -> int | None:
    """Returns a time that a page may have changed at, or None for a placeholder or a day that is yet to come."""
    now = time.time()
    return int(min(moment, now)) if moment is not None and _MIN_TIME <= moment <= now + _MAX_AHEAD else None


def _first_plausible(written: Iterable[str]) -> int | None:
    return next(filter(None, (plausible(parse_time(text.strip())) for text in written)), None)


def parse_time(text: str) -> float | None:
    """Returns the Unix time of a W3C or RFC 822 date, which is in UTC unless it says otherwise."""
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError, OverflowError):
            moment = parse(text.upper())
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return None
