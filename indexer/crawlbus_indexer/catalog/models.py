"""Defines the catalog's keys, and packs and unpacks its pages."""

import hashlib
import re
from urllib.parse import quote

import msgspec
import zstandard

from crawlbus_shared.advice import advise
from crawlbus_shared.errors import CrawlbusError
from crawlbus_shared.items import Page, Section
from crawlbus_shared.passwords import mask_passwords
from crawlbus_shared.serialization import compress, decompress
from crawlbus_shared.urls import normalize

_UNPRINTABLE = re.compile("[\x00-\x20\x7f-\x9f\ud800-\udfff]")


class Content(msgspec.Struct, omit_defaults=True):
    """Holds what a search needs of a page. The sections are in order, and start within the text."""

    title: str
    text: str
    description: str = ""
    language: str = ""
    content_type: str = ""
    sections: list[Section] = []
    fields: dict[str, str] = {}
    detected_language: str = ""  # where none is declared; kept in the table `pages`, not with the content
    file_name: str = ""
    site: str = ""  # the name of its [sites] table
    readers: list[str] = []

    @property
    def is_html(self) -> bool:
        return self.content_type in ("text/html", "application/xhtml+xml")


_content_decoder = msgspec.msgpack.Decoder(Content)
_links_decoder = msgspec.msgpack.Decoder(list[tuple[str, str]])


def damaged_catalog(cause: str) -> CrawlbusError:
    return CrawlbusError(
        f"The task's catalog is damaged ({cause}). Restore catalog.sqlite from a backup and run {advise('reindex')}, "
        "or move the task's folder away and crawl again."
    )


def stamp_of(content: bytes, links: bytes, canonical: int | None) -> int:
    """Hashes all that is stored of a page. The result serves as its version and as its checksum."""
    return fingerprint(b"%b%b%d" % (content, links, canonical or 0))


def catalog_url(url: str) -> str:
    """Normalizes a URL from any program, even one with a scheme that the fetcher does not use."""
    url = replace_surrogates(url)
    return normalize(url) or _UNPRINTABLE.sub(lambda odd: quote(odd[0]), mask_passwords(url))


def key_of(url: str) -> int:
    """Hashes a URL to its key in the catalog and the engines, which is the same in any crawl order."""
    return fingerprint(url.encode())


def fingerprint(data: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest()) >> 1


def site_of(url: str) -> str:
    """Returns the host, or "" for a URL without one."""
    return url.partition("://")[2].partition("/")[0]


def replace_surrogates(text: str) -> str:
    """Replaces halves of surrogate pairs, which a filter may leave behind and nothing can store."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def content_of(page: Page) -> Content:
    return Content(
        page.title,
        page.text,
        page.description,
        replace_surrogates(page.language).strip().lower().replace("_", "-"),
        replace_surrogates(page.content_type).partition(";")[0].strip().lower(),
        sorted((s for s in page.sections if 0 <= s.start <= len(page.text)), key=lambda section: section.start),
        dict(sorted(page.fields.items())),
        file_name=page.file_name,
        site=replace_surrogates(page.site.name) if page.site else "",
        readers=sorted(set(map(replace_surrogates, page.readers))),
    )


def unpack_content(packed: bytes) -> Content:
    try:
        return _content_decoder.decode(decompress(packed))
    except (zstandard.ZstdError, msgspec.DecodeError, UnicodeDecodeError) as error:
        raise damaged_catalog(f"a page cannot be unpacked: {error}") from None


def unpack_links(packed: bytes) -> list[tuple[str, str]]:
    """Returns the target and the text of each link."""
    try:
        return _links_decoder.decode(decompress(packed))
    except (zstandard.ZstdError, msgspec.DecodeError, UnicodeDecodeError) as error:
        raise damaged_catalog(f"a page's links cannot be unpacked: {error}") from None


def pack(value: object) -> bytes:
    try:
        encoded = msgspec.msgpack.encode(value)
    except (UnicodeEncodeError, OverflowError):
        encoded = msgspec.msgpack.encode(_sanitize(msgspec.to_builtins(value)))
    return compress(encoded)


def _sanitize(value: object) -> object:
    """Replaces the strings and numbers that MessagePack cannot hold."""
    match value:
        case str():
            return replace_surrogates(value)
        case int():
            return clamp_int64(value)
        case list() | tuple():
            return [_sanitize(item) for item in value]
        case dict():
            return {_sanitize(key): _sanitize(item) for key, item in value.items()}
    return value


def clamp_int64(number: int) -> int:
    """Clamps a number to a signed 64-bit integer."""
    return max(-(2**63), min(number, 2**63 - 1))
