"""The table of file formats that crawlbus reads. It is shared, since the index and the search page name them too."""

from typing import Literal, NamedTuple


class Format(NamedTuple):
    """A file format. To add one, give it an entry in `FORMATS` and the fetcher a module that parses it."""

    name: str  # for `type:` in a query
    label: str  # for people
    media_types: tuple[str, ...]  # pages are stored under the first
    suffixes: tuple[str, ...]
    size_limit: Literal["page_bytes", "document_bytes"]  # a key of [limits]
    parser: str  # the module among the fetcher's parsers whose `parse` function reads it
    aliases: tuple[str, ...] = ()  # other names for `type:`

    @property
    def media_type(self) -> str:
        return self.media_types[0]


_OOXML = "application/vnd.openxmlformats-officedocument"
_ODF = "application/vnd.oasis.opendocument"
FORMATS = (
    HTML := Format(
        name="html",
        label="HTML",
        media_types=("text/html", "application/xhtml+xml"),
        suffixes=("html", "htm", "xhtml"),
        size_limit="page_bytes",
        parser="html.parser",
    ),
    PDF := Format(
        name="pdf",
        label="PDF",
        media_types=("application/pdf", "application/x-pdf", "application/acrobat", "application/vnd.pdf", "text/pdf"),
        suffixes=("pdf",),
        size_limit="document_bytes",
        parser="pdf.parser",
    ),
    Format(
        name="docx",
        label="Word",
        media_types=(
            f"{_OOXML}.wordprocessingml.document",
            f"{_OOXML}.wordprocessingml.template",
            "application/vnd.ms-word.document.macroenabled.12",
        ),
        suffixes=("docx", "docm", "dotx"),
        size_limit="document_bytes",
        parser="office.word",
        aliases=("word",),
    ),
    Format(
        name="xlsx",
        label="Excel",
        media_types=(
            f"{_OOXML}.spreadsheetml.sheet",
            f"{_OOXML}.spreadsheetml.template",
            "application/vnd.ms-excel.sheet.macroenabled.12",
        ),
        suffixes=("xlsx", "xlsm", "xltx"),
        size_limit="document_bytes",
        parser="office.excel",
        aliases=("excel",),
    ),
    Format(
        name="pptx",
        label="PowerPoint",
        media_types=(
            f"{_OOXML}.presentationml.presentation",
            f"{_OOXML}.presentationml.slideshow",
            "application/vnd.ms-powerpoint.presentation.macroenabled.12",
        ),
        suffixes=("pptx", "pptm", "ppsx", "potx"),
        size_limit="document_bytes",
        parser="office.powerpoint",
        aliases=("powerpoint",),
    ),
    DOC := Format(
        name="doc",
        label="Word 97-2003",
        media_types=("application/msword", "application/vnd.ms-word"),
        suffixes=("doc",),
        size_limit="document_bytes",
        parser="office.word",
        aliases=("word",),
    ),
    XLS := Format(
        name="xls",
        label="Excel 97-2003",
        media_types=("application/vnd.ms-excel", "application/msexcel", "application/x-msexcel"),
        suffixes=("xls",),
        size_limit="document_bytes",
        parser="office.excel",
        aliases=("excel",),
    ),
    PPT := Format(
        name="ppt",
        label="PowerPoint 97-2003",
        media_types=("application/vnd.ms-powerpoint", "application/mspowerpoint"),
        suffixes=("ppt", "pps"),
        size_limit="document_bytes",
        parser="office.powerpoint",
        aliases=("powerpoint",),
    ),
    Format(
        name="odt",
        label="OpenDocument text",
        media_types=(f"{_ODF}.text", f"{_ODF}.text-template"),
        suffixes=("odt", "ott"),
        size_limit="document_bytes",
        parser="office.opendocument",
    ),
    Format(
        name="ods",
        label="OpenDocument spreadsheet",
        media_types=(f"{_ODF}.spreadsheet", f"{_ODF}.spreadsheet-template"),
        suffixes=("ods", "ots"),
        size_limit="document_bytes",
        parser="office.opendocument",
    ),
    Format(
        name="odp",
        label="OpenDocument presentation",
        media_types=(f"{_ODF}.presentation", f"{_ODF}.presentation-template"),
        suffixes=("odp", "otp"),
        size_limit="document_bytes",
        parser="office.opendocument",
    ),
    RTF := Format(
        name="rtf",
        label="Rich text",
        media_types=("application/rtf", "text/rtf", "application/x-rtf"),
        suffixes=("rtf",),
        size_limit="document_bytes",
        parser="office.rtf",
    ),
    Format(
        name="epub",
        label="EPUB",
        media_types=("application/epub+zip",),
        suffixes=("epub",),
        size_limit="document_bytes",
        parser="office.epub",
    ),
    MAIL := Format(
        name="eml",
        label="Mail",
        media_types=("message/rfc822", "multipart/related", "application/x-mimearchive"),
        suffixes=("eml", "mht", "mhtml"),
        size_limit="document_bytes",
        parser="mail",
        aliases=("mail", "email"),
    ),
    NOTEBOOK := Format(
        name="ipynb",
        label="Notebook",
        media_types=("application/x-ipynb+json",),
        suffixes=("ipynb",),
        size_limit="document_bytes",
        parser="notebook",
        aliases=("notebook",),
    ),
    OPENAPI := Format(
        name="openapi",
        label="OpenAPI",
        media_types=(
            "application/vnd.oai.openapi",
            "application/vnd.oai.openapi+json",
            "application/openapi+json",
            "application/openapi+yaml",
        ),
        suffixes=(),
        size_limit="page_bytes",
        parser="openapi",
        aliases=("swagger",),
    ),
    CSV := Format(
        name="csv",
        label="CSV",
        media_types=(
            "text/csv",
            "application/csv",
            "text/x-csv",
            "text/comma-separated-values",
            "text/tab-separated-values",
        ),
        suffixes=("csv", "tsv"),
        size_limit="page_bytes",
        parser="delimited",
        aliases=("tsv",),
    ),
    MARKDOWN := Format(
        name="md",
        label="Markdown",
        media_types=("text/markdown", "text/x-markdown"),
        suffixes=("md", "markdown"),
        size_limit="page_bytes",
        parser="markdown",
    ),
    TEXT := Format(
        name="text",
        label="Text",
        media_types=("text/plain", "text/x-rst", "text/prs.fallenstein.rst"),
        suffixes=("txt", "text", "rst"),
        size_limit="page_bytes",
        parser="text",
        aliases=("txt",),
    ),
)
FORMAT_BY_MEDIA_TYPE = {media_type: entry for entry in FORMATS for media_type in entry.media_types}
FORMAT_BY_SUFFIX = {suffix: entry for entry in FORMATS for suffix in entry.suffixes}
