"""Plain text."""

import re

from crawlbus_fetcher.parsing.media import Media
from crawlbus_fetcher.parsing.wording import BREAK, as_lines, first_line_or_file_name
from crawlbus_shared.items import Page

_LINE_END = re.compile("[\r\n\f]")


def read_plain(source: str, url: str) -> Page:
    text = as_lines(_LINE_END.sub(BREAK, source))
    return Page(url=url, version=0, title=first_line_or_file_name(text, url), text=text, content_type=Media.TEXT.value)
