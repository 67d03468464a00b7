"""What a page declares about itself."""

from dataclasses import dataclass, field

from crawlbus_fetcher.parsing.html.scanner import Attributes, Scan
from crawlbus_fetcher.parsing.wording import language_tag


@dataclass
class Head:
    base: str | None = None
    canonical: str | None = None
    language: str = ""
    metas: dict[str, list[str]] = field(default_factory=dict)  # by name or property, in lower case

    def meta(self, *names: str) -> str:
        """The first content that is not blank."""
        return next((content for name in names for content in self.metas.get(name, ()) if content.strip()), "")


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
