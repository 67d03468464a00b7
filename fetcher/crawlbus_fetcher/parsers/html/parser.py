"""What a page declares about itself."""

import re
from bisect import bisect_left
from dataclasses import dataclass, field

from w3lib.encoding import html_to_unicode

from crawlbus_fetcher.parsers.base import Job, Refresh
from crawlbus_fetcher.parsers.fields import ExtraField
from crawlbus_fetcher.parsers.html.boilerplate import content_pieces
from crawlbus_fetcher.parsers.html.ranges import covered_by, lies_in
from crawlbus_fetcher.parsers.html.repair import repaired, without_stray_end_tags
from crawlbus_fetcher.parsers.html.scanner import Attributes, Scan, Span, TooDeepError, scan
from crawlbus_fetcher.parsers.html.sections import divide
from crawlbus_fetcher.parsers.html.selectors import select
from crawlbus_fetcher.parsers.links import LINK_TEXT_CHARACTERS, Resolver
from crawlbus_fetcher.parsers.mime import media_type_of
from crawlbus_fetcher.parsers.robots_meta import Directives, read_refresh
from crawlbus_fetcher.parsers.text import MAX_DESCRIPTION_LENGTH, clean_line, join_sections, language_tag
from crawlbus_shared.items import Outlink, Page

_FIELD_CHARACTERS = 100_000
_ORDINARY_DEPTH = 500
_MOST_LINK_PIECES = 60  # looked at for one link's text, so that unclosed links do not make the work quadratic
_PERMALINK_GLYPHS = frozenset({"¶", "#", "§", "🔗", "🔗\ufe0e", "⚓", "⚓\ufe0e", "∞", "↩", "↩\ufe0e", "\uf0c1"})
_SKIP_LINK_CLASSES = frozenset({"skip-link", "skip-to-content", "md-skip"})
_NOTICE_CHARACTERS = 500
_NOTICE_WORDS = re.compile("redirect|moved", re.I)


@dataclass
class Head:
    base: str | None = None
    canonical: str | None = None
    language: str = ""
    metas: dict[str, list[str]] = field(default_factory=dict)  # by name or property, in lower case

    def meta(self, *names: str) -> str:
        """The first content that is not blank."""
        return next((content for name in names for content in self.metas.get(name, ()) if content.strip()), "")


def parse(job: Job, directives: Directives) -> Page | Refresh:
    """Decode a page as a browser does, and read it."""
    encoding, html = html_to_unicode(job.body.content_type, job.body.content)
    return parse_html(html, job, directives, encoding)


def parse_html(html: str, job: Job, directives: Directives, encoding: str = "utf-8") -> Page | Refresh:
    """Extract a page's text, links and metadata, and add its robots meta tags to `directives`."""
    scanned = _scan(html, job)
    head = read_head(scanned)
    for name, contents in head.metas.items():
        for content in contents:
            directives.read_meta(name, content)
    resolver = Resolver(job.body.url, head.base, encoding)
    found, inner_links = _link_texts(scanned)
    links = resolver.outlinks(found)
    _erase_permalinks(inner_links, scanned.pieces)
    chosen, ignored = (scanned.selected.get(css or "", []) for css in (job.content, job.ignore))
    text, sections = join_sections(divide(scanned, content_pieces(scanned, chosen, ignored)))

    refresh = read_refresh(job.body.refresh or "") or read_refresh(head.meta("refresh"))
    if refresh and (target := resolver.other_page(refresh[1])):
        if _only_redirects(refresh[0], text, any(link.url == target for link in links), scanned):
            return Refresh(target)
        links = list(dict.fromkeys([Outlink(target), *links]))

    first_heading = next((section.title for section in sections if section.level), "")
    return Page(
        url=job.body.url,
        version=0,
        title=clean_line(scanned.title) or first_heading or clean_line(head.meta("og:title")),
        text=text,
        description=clean_line(head.meta("description", "og:description"), MAX_DESCRIPTION_LENGTH),
        language=head.language,
        images=len(scanned.images),
        canonical=resolver.resolve(head.canonical) if head.canonical else None,
        sections=sections,
        links=links,
        fields={name: value for name, extra in job.fields.items() if (value := _field(extra, scanned, head))},
    )


def read_head(scan: Scan) -> Head:
    """Of several declarations of one thing, the first counts."""
    head = Head()
    for span in scan.declarations:
        tag, attributes = span.tag, span.attributes
        if tag == "meta":
            _read_meta(attributes, head)
        elif tag == "html":
            head.language = head.language or language_tag(attributes.get("lang"), attributes.get("xml:lang"))
        elif tag == "base" and head.base is None:
            head.base = attributes.get("href")
        elif tag == "link" and "canonical" in attributes.get("rel", "").lower().split():
            head.canonical = head.canonical or attributes.get("href", "").strip()
    head.language = head.language or language_tag(head.meta("content-language", "dc.language", "og:locale"))
    return head


def _read_meta(attributes: Attributes, head: Head) -> None:
    names = {attributes.get(key, "").strip().lower() for key in ("name", "property", "http-equiv", "itemprop")}
    for name in names - {""}:
        head.metas.setdefault(name, []).append(attributes.get("content", ""))


def _scan(html: str, job: Job) -> Scan:
    markup = repaired(html, is_xml=media_type_of(job.body.content_type).endswith("xml"))
    selectors = {css for css in (job.content, job.ignore, *(extra.css for extra in job.fields.values())) if css}
    try:
        return scan(markup, select(markup, selectors) if selectors else None, _ORDINARY_DEPTH)
    except TooDeepError:
        markup = without_stray_end_tags(markup)
        return scan(markup, select(markup, selectors) if selectors else None, deepest=len(markup))


def _only_redirects(seconds: float, text: str, links_to_target: bool, scanned: Scan) -> bool:
    """Whether the page shows nothing, or only a notice of the move."""
    if not text:
        return True
    if len(text) > _NOTICE_CHARACTERS or _refreshes_only_without_scripts(scanned):
        return False
    return seconds <= 1 or (seconds <= 30 and (links_to_target or bool(_NOTICE_WORDS.search(text))))


def _refreshes_only_without_scripts(scanned: Scan) -> bool:
    noscripts = covered_by(span for _, span in scanned.regions if span.tag == "noscript")
    metas = (span for span in scanned.declarations if span.attributes.get("http-equiv", "").lower() == "refresh")
    return any(lies_in(span, noscripts) for span in metas)


def _link_texts(scanned: Scan) -> tuple[list[tuple[str, str]], list[Span]]:
    """Each href without its fragment, with its text; and the links within the page. Reference pages repeat links."""
    pieces, found, inner = scanned.pieces, [], []
    seen = set()
    for link in scanned.links:
        href, is_fragment, _ = link.attributes["href"].partition("#")
        if not href:
            if is_fragment:
                inner.append(link)
            continue
        start, end = link.start, link.end
        raw = pieces[start] if end == start + 1 else "".join(pieces[start : min(end, start + _MOST_LINK_PIECES)])
        if (href, raw) not in seen:
            is_word = len(raw) <= LINK_TEXT_CHARACTERS and raw.isalnum()
            if text := raw if is_word else clean_line(raw, LINK_TEXT_CHARACTERS):
                seen.add((href, raw))
            found.append((href, text or _label(link, scanned)))
    return found, inner


def _label(link: Span, scanned: Scan) -> str:
    """The words for a link that has no text of its own."""
    index = bisect_left(scanned.images, (link.start + 1,))
    alts = [alt for position, alt in scanned.images[index : index + 3] if position <= link.end]
    candidates = (" ".join(alts), *(link.attributes.get(name, "") for name in ("alt", "aria-label", "title")))
    return next(filter(None, (clean_line(candidate, LINK_TEXT_CHARACTERS) for candidate in candidates)), "")


def _erase_permalinks(inner_links: list[Span], pieces: list[str]) -> None:
    """Along with "skip to content" links."""
    for link in inner_links:
        if link.end - link.start < _MOST_LINK_PIECES:
            is_glyph = "".join(pieces[link.start : link.end]).strip() in _PERMALINK_GLYPHS
            if is_glyph or not _SKIP_LINK_CLASSES.isdisjoint(link.attributes.get("class", "").split()):
                pieces[link.start : link.end] = [""] * (link.end - link.start)


def _field(extra: ExtraField, scanned: Scan, head: Head) -> str:
    if extra.meta:
        values = head.metas.get(extra.meta.lower(), [])
    else:
        spans = scanned.selected.get(extra.css or "", [])
        values = [span.attributes.get("content", "") for span in spans if span.tag == "meta"]
        values += ["".join(scanned.pieces[start:end]) for start, end in covered_by(spans)]
    return clean_line(" ".join(values), _FIELD_CHARACTERS)
