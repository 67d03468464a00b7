"""Parses an HTML page into its text, sections, links and metadata."""

import re
from bisect import bisect_left
from dataclasses import dataclass, field

from msgspec import structs
from w3lib.encoding import html_to_unicode

from crawlbus_fetcher.fields import ExtraField
from crawlbus_fetcher.parsers.base import Job, Refresh
from crawlbus_fetcher.parsers.dates import declared_change
from crawlbus_fetcher.parsers.html.boilerplate import remove_boilerplate
from crawlbus_fetcher.parsers.html.decorations import erase_decorations, erase_permalinks
from crawlbus_fetcher.parsers.html.forge import detect_forge
from crawlbus_fetcher.parsers.html.images import add_alt_texts
from crawlbus_fetcher.parsers.html.ranges import has_text, is_inside, outer_ranges
from crawlbus_fetcher.parsers.html.repair import remove_stray_end_tags, repair
from crawlbus_fetcher.parsers.html.scanner import Attributes, Scan, Span, TooDeepError, scan
from crawlbus_fetcher.parsers.html.sections import split_sections
from crawlbus_fetcher.parsers.html.selectors import select
from crawlbus_fetcher.parsers.html.sign_in import is_sign_in_page
from crawlbus_fetcher.parsers.links import MAX_LINK_TEXT_LENGTH, LinkResolver
from crawlbus_fetcher.parsers.mime import media_type_of
from crawlbus_fetcher.parsers.names import is_default_title, listing_title
from crawlbus_fetcher.parsers.robots_meta import Directives, read_refresh
from crawlbus_fetcher.parsers.text import MAX_DESCRIPTION_LENGTH, clean_line, join_sections, language_tag
from crawlbus_shared.items import Outlink, Page
from crawlbus_shared.urls import route_of

_MAX_FIELD_LENGTH = 100_000
_MAX_ORDINARY_DEPTH = 500
_MAX_LINK_CHUNKS = 60  # looked at for one link's text, so that unclosed links do not make the work quadratic
_MAX_NOTICE_LENGTH = 500
_NOTICE_WORDS = re.compile("redirect|moved", re.I)


@dataclass
class _Metadata:
    """What a page declares in its html, base, link and meta tags."""

    base: str | None = None
    canonical: str | None = None
    language: str = ""
    metas: dict[str, list[str]] = field(default_factory=dict)  # by name or property, in lower case

    def meta(self, *names: str) -> str:
        """Return the first content under these names that is not blank."""
        return next((content for name in names for content in self.metas.get(name, ()) if content.strip()), "")


def parse(job: Job, directives: Directives) -> Page | Refresh:
    """Decode a page as a browser does, and read it."""
    encoding, html = html_to_unicode(job.body.content_type, job.body.content)
    page = parse_html(html, job, directives, encoding)
    if isinstance(page, Page):
        directives.is_sign_in = is_sign_in_page(html, page, bool(directives.noindex), job.ignore)
    return page


def parse_html(html: str, job: Job, directives: Directives, encoding: str = "utf-8") -> Page | Refresh:
    """Extract a page's text, links and metadata, and add its robots meta tags to `directives`."""
    scanned = _scan(html, job)
    metadata = _read_metadata(scanned)
    for name, contents in metadata.metas.items():
        for content in contents:
            directives.read_meta(name, content)
    directives.forge = detect_forge(html, metadata.metas)
    resolver = LinkResolver(job.body.url, metadata.base, encoding)
    erase_decorations(scanned)
    found, inner_links = _link_texts(scanned)
    links = resolver.outlinks(found)
    erase_permalinks(scanned, inner_links)
    selected, ignored = (scanned.selected.get(css or "", []) for css in (job.content, job.ignore))
    kept = remove_boilerplate(scanned, selected, ignored)
    text, sections = join_sections(split_sections(scanned, add_alt_texts(scanned, kept)))

    if _has_router(html, job.body.url, links):
        sections = [each if route_of(f"#{each.anchor}") else structs.replace(each, anchor="") for each in sections]

    refresh = read_refresh(job.body.refresh or "") or read_refresh(metadata.meta("refresh"))
    if refresh and (target := resolver.resolve_other_page(refresh[1])):
        links_to_target = any(link.url == target for link in links)
        if not has_text(kept) or _is_redirect_page(refresh[0], text, links_to_target, scanned):
            return Refresh(target)
        links = list(dict.fromkeys([Outlink(target), *links]))

    first_heading = next((section.title for section in sections if section.level), "")
    title = clean_line(scanned.title)
    if first_heading and is_default_title(title):
        title = first_heading
    return Page(
        url=job.body.url,
        version=0,
        title=title or first_heading or clean_line(metadata.meta("og:title")) or listing_title(job.body.url, links),
        text=text,
        description=clean_line(metadata.meta("description", "og:description"), MAX_DESCRIPTION_LENGTH),
        language=metadata.language,
        images=len(scanned.images),
        canonical=resolver.resolve(metadata.canonical) if metadata.canonical else None,
        sections=sections,
        links=links,
        modified=declared_change(html, metadata.metas),
        fields={name: value for name, extra in job.fields.items() if (value := _field_value(extra, scanned, metadata))},
    )


def _has_router(html: str, url: str, links: list[Outlink]) -> bool:
    """Tell whether the URL's fragment chooses the page, so that an element's id in its place would lead away."""
    if "#" in url:
        return True
    return f"{url}#" in html and any(link.url.startswith(f"{url}#") for link in links)


def _read_metadata(scan: Scan) -> _Metadata:
    """Collect a page's declarations. Of several for one thing, the first counts."""
    metadata = _Metadata()
    for span in scan.declarations:
        tag, attributes = span.tag, span.attributes
        if tag == "meta":
            _read_meta(attributes, metadata)
        elif tag == "html":
            metadata.language = metadata.language or language_tag(attributes.get("lang"), attributes.get("xml:lang"))
        elif tag == "base" and metadata.base is None:
            metadata.base = attributes.get("href")
        elif tag == "link" and "canonical" in attributes.get("rel", "").lower().split():
            metadata.canonical = metadata.canonical or attributes.get("href", "").strip()
    metadata.language = metadata.language or language_tag(metadata.meta("content-language", "dc.language", "og:locale"))
    return metadata


def _read_meta(attributes: Attributes, metadata: _Metadata) -> None:
    names = {attributes.get(key, "").strip().lower() for key in ("name", "property", "http-equiv", "itemprop")}
    for name in names - {""}:
        metadata.metas.setdefault(name, []).append(attributes.get("content", ""))


def _scan(html: str, job: Job) -> Scan:
    markup = repair(html, is_xml=media_type_of(job.body.content_type).endswith("xml"))
    selectors = {css for css in (job.content, job.ignore, *(extra.css for extra in job.fields.values())) if css}
    try:
        return scan(markup, select(markup, selectors) if selectors else None, _MAX_ORDINARY_DEPTH)
    except TooDeepError:
        markup = remove_stray_end_tags(markup)
        return scan(markup, select(markup, selectors) if selectors else None, max_depth=len(markup))


def _is_redirect_page(seconds: float, text: str, links_to_target: bool, scanned: Scan) -> bool:
    """Tell whether a page with a refresh shows only a notice of the move."""
    if len(text) > _MAX_NOTICE_LENGTH or _is_refresh_in_noscript(scanned):
        return False
    return seconds <= 1 or (seconds <= 30 and (links_to_target or bool(_NOTICE_WORDS.search(text))))


def _is_refresh_in_noscript(scanned: Scan) -> bool:
    noscripts = outer_ranges(span for _, span in scanned.regions if span.tag == "noscript")
    metas = (span for span in scanned.declarations if span.attributes.get("http-equiv", "").lower() == "refresh")
    return any(is_inside(span, noscripts) for span in metas)


def _link_texts(scanned: Scan) -> tuple[list[tuple[str, str]], list[Span]]:
    """Return each distinct href and text, without an anchor, and separately the links within the page."""
    chunks, found, inner = scanned.chunks, [], []
    seen = set()
    for link in scanned.links:
        href, is_fragment, fragment = link.attributes["href"].partition("#")
        if href and fragment.startswith(("/", "!")):  # a drawn page's links to its own routes are absolute
            href = link.attributes["href"]
        if not href:
            if is_fragment:
                inner.append(link)
            continue
        start, end = link.start, link.end
        raw = chunks[start] if end == start + 1 else "".join(chunks[start : min(end, start + _MAX_LINK_CHUNKS)])
        if (href, raw) not in seen:
            is_word = len(raw) <= MAX_LINK_TEXT_LENGTH and raw.isalnum()
            if text := raw if is_word else clean_line(raw, MAX_LINK_TEXT_LENGTH):
                seen.add((href, raw))
            found.append((href, text or _link_label(link, scanned)))
    return found, inner


def _link_label(link: Span, scanned: Scan) -> str:
    """Find words for a link that has no text, in its images and attributes."""
    index = bisect_left(scanned.images, (link.start + 1,))
    alts = [alt for position, alt in scanned.images[index : index + 3] if position <= link.end]
    candidates = (" ".join(alts), *(link.attributes.get(name, "") for name in ("alt", "aria-label", "title")))
    return next(filter(None, (clean_line(candidate, MAX_LINK_TEXT_LENGTH) for candidate in candidates)), "")


def _field_value(extra: ExtraField, scanned: Scan, metadata: _Metadata) -> str:
    if extra.meta:
        values = metadata.metas.get(extra.meta.lower(), [])
    else:
        spans = scanned.selected.get(extra.css or "", [])
        values = [span.attributes.get("content", "") for span in spans if span.tag == "meta"]
        values += ["".join(scanned.chunks[start:end]) for start, end in outer_ranges(spans)]
    return clean_line(" ".join(values), _MAX_FIELD_LENGTH)
