"""Parses Rich Text Format files."""

import re

from crawlbus_fetcher.parsers.base import Job
from crawlbus_fetcher.parsers.builder import PageBuilder
from crawlbus_fetcher.parsers.office.blocks import add_document, convert
from crawlbus_fetcher.parsers.office.package import damaged
from crawlbus_fetcher.parsers.robots_meta import Directives
from crawlbus_shared.items import Page

# anydoc skips these groups, and reads them when they pass for footnotes.
_SKIPPED = re.compile(rb"\{\\(?:(?:header|footer)[lrf]?|\*\\annotation)(?![a-z])")
# anydoc knows a heading only by its outline level, which LibreOffice may leave out.
_HEADING_STYLE = re.compile(rb" [Hh]eading ([1-9]);\}")
_TITLE = re.compile(rb"\{\\title ([^{}]*)\}")
_CODE_PAGE = re.compile(rb"\\ansicpg\d+")


def parse(job: Job, directives: Directives) -> Page:
    """Read a document, with a section for each heading."""
    content, builder = job.body.content, PageBuilder(job)
    if content.count(b"{") - content.count(rb"\{") > content.count(b"}") and rb"\bin" not in content:
        raise damaged("its end is cut off")
    content = _HEADING_STYLE.sub(lambda style: rb"\outlinelevel%d%b" % (int(style[1]) - 1, style[0]), content)
    add_document(builder, convert(_SKIPPED.sub(rb"{\\footnote", content), "rtf"))
    if rb"\objdata" in content:
        builder.unread.append("an embedded object")
    return builder.build(_title(job))


def _title(job: Job) -> str:
    """Read the title, the last of its kind being the one in Unicode, as a document of its own."""
    titles, code_page = _TITLE.findall(job.body.content), _CODE_PAGE.search(job.body.content)
    source = rb"{\rtf1\ansi%b %b}" % (code_page[0] if code_page else b"", b"".join(titles[-1:]))
    return "".join(inline.text or "" for block in convert(source, "rtf").blocks for inline in block.content or [])
