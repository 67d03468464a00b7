"""Lists URLs that a person would take for the same page, although a crawler must not."""

import re
from collections.abc import Iterator
from itertools import product

from crawlbus_shared.urls import host_of, path_of

_INDEX_FILE = re.compile(r"(?<=/)(index|default)\.(html?|php|aspx?)$")


def url_variants(url: str) -> Iterator[str]:
    """Yields a normalised URL with the other scheme, and with or without www., a slash, index.html or its query."""
    host, path = host_of(url), path_of(url)
    query = url[url.index("?") :] if "?" in url else ""
    schemes = ("https", "http") if url.startswith("https:") else ("http", "https")
    hosts = [host, host.removeprefix("www.") if host.startswith("www.") else f"www.{host}"]
    if path.endswith("/"):
        paths = [path, path[:-1] or "/", f"{path}index.html"]
    else:
        paths = [path, _INDEX_FILE.sub("", path), f"{path}/", f"{path}.html"]
    variants = ("{}://{}{}{}".format(*parts) for parts in product(schemes, hosts, paths, (query, "")))
    return (other for other in dict.fromkeys(variants) if other != url)
