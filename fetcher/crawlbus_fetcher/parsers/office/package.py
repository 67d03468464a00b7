"""Unpacks the zip files of XML parts that most office formats are, within the limits."""

import io
import re
import zipfile
import zlib

from lxml import etree

from crawlbus_fetcher.parsers.base import Job, ParseError, too_large

_MAX_ELEMENTS = 2_000_000  # in one part
_MAX_DEPTH = 200
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)
_MEDIA = re.compile(
    r"(?:^|/)(?:media|fonts|Pictures|ObjectReplacements|printerSettings|pivotCache)/(?!.*\.x?html?$)"
    r"|\.(?:jpe?g|png|gif|webp|[ew]mf|[ot]tf|woff2?|mp[34]|data)$",
    re.I,
)


def damaged(cause: object) -> ParseError:
    return ParseError("failed", f"The file is damaged: {str(cause).rstrip('.')}.")


def encrypted() -> ParseError:
    return ParseError("unsupported", "The file is encrypted, and needs a password or a key.")


def unzip(job: Job) -> dict[str, bytes]:
    """Unpack the parts by name, if together they are within the limit. Pictures and the like are left empty."""
    limit = job.limits.document_bytes
    try:
        with zipfile.ZipFile(io.BytesIO(job.body.content)) as archive:
            entries = [entry for entry in archive.infolist() if not _MEDIA.search(entry.filename)]
            if sum(entry.file_size for entry in entries) > limit:
                raise too_large("document_bytes", limit)
            if any(entry.flag_bits & 1 for entry in entries):
                raise encrypted()
            if any(entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in entries):
                raise damaged("office programs do not use this compression")  # zipfile would unpack it without a bound
            parts = {entry.filename: archive.open(entry).read(entry.file_size) for entry in entries}
            return dict.fromkeys(archive.namelist(), b"") | parts
    except _ZIP_ERRORS as error:
        raise damaged(error) from error


def zipped(parts: dict[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def parse_xml(xml: bytes | None) -> etree._Element:
    """Parse a part strictly, since the readers would silently read only the start of a damaged one."""
    root = _parse(xml or b"<missing/>", etree.XMLParser(resolve_entities=False, huge_tree=True))
    if (doctype := root.getroottree().docinfo.internalDTD) and doctype.entities():
        raise damaged("it defines XML entities")
    if root.xpath(f"boolean({'/*' * _MAX_DEPTH}/*)"):
        raise ParseError("too-large", f"Its XML is nested more than {_MAX_DEPTH} levels deep.")
    return root


def check_xml(xml: bytes) -> None:
    """Refuse a part that is damaged or too large, without the memory for its tree."""
    _parse(xml, etree.XMLParser(resolve_entities=False, huge_tree=True, target=_NoTree()))  # type: ignore[call-overload]


class _NoTree:
    def doctype(self, *names: object) -> None:
        raise damaged("it declares a document type, which could define entities")

    def close(self) -> etree._Element:
        return etree.Element("checked")


def _parse(xml: bytes, parser: etree.XMLParser) -> etree._Element:
    if xml.count(b"<") - xml.count(b"</") > _MAX_ELEMENTS:
        raise ParseError("too-large", f"One of its parts has more than {_MAX_ELEMENTS:,} XML elements.")
    try:
        return etree.fromstring(xml, parser)
    except etree.XMLSyntaxError as error:
        raise damaged(error) from error


def text_of(root: etree._Element, name: str) -> str:
    """Return the text of the first element with this name, in any namespace."""
    return root.findtext(f".//{{*}}{name}") or ""
