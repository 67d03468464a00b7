"""Adds the alt text of a page's images to its content."""

import re
from bisect import bisect_left

from crawlbus_fetcher.parsers.html.ranges import has_text, outer_ranges
from crawlbus_fetcher.parsers.html.scanner import Scan
from crawlbus_fetcher.parsers.text import BREAK, MAX_DESCRIPTION_LENGTH, clean_line

_MAX_HEADING_CHUNKS = 200
# A file's name, a word that describes any image, or the "[DIR]" of a directory listing.
_PLACEHOLDER = re.compile(
    r"\S*\.(?:png|jpe?g|gif|svg|webp|bmp|avif)|\[.{0,10}\]|\W*"
    r"|(?:image|img|picture|photo|icon|logo|spacer|bullet|alt(?: text)?|image description)[ _-]?\d*",
    re.I,
)


def add_alt_texts(scan: Scan, content: list[str]) -> list[str]:
    """Return the content's chunks with the alt text of each image that is among them."""
    # An image that was neither erased nor taken for boilerplate still has the space that ends it.
    alts = [
        (position, alt)
        for position, raw in scan.images
        if raw and content[position : position + 1] == [" "]
        if not _PLACEHOLDER.fullmatch(alt := clean_line(raw, MAX_DESCRIPTION_LENGTH))
    ]
    if not alts:
        return content
    chunks, headings = content.copy(), outer_ranges(scan.headings)
    for position, alt in alts:
        index = bisect_left(headings, (position + 1, 0)) - 1
        start, end = headings[index] if index >= 0 else (0, 0)
        if position < end < min(start + _MAX_HEADING_CHUNKS, len(chunks)) and has_text(content, start, end):
            chunks[end] += f"{alt}{BREAK}"  # below the heading, whose title it is no part of
        else:
            chunks[position] = f"{alt} "
    return chunks
