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
        parser="pdf",
    ),
    Format(
        name="docx",
        label="Word",
        media_types=("application/vnd.openxmlformats-officedocument.wordprocessingml.document",),
        suffixes=("docx",),
        size_limit="document_bytes",
        parser="docx",
        aliases=("word",),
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
