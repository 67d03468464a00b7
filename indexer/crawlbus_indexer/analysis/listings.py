"""Recognises the pages that web servers make to list a directory's files."""

import re

_TITLE = re.compile(
    r"(?:index of|directory listing (?:for|of)|directory:) \[?/.*"  # Apache, nginx, Python, Tomcat and Jetty
    r"|(?:\S+ - )?/(?:.*/)?"  # IIS and Caddy
    r"|files within .*/",  # serve
    re.I,
)


def is_directory_listing(title: str) -> bool:
    return bool(_TITLE.fullmatch(title))
