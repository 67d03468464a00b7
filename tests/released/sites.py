"""The sites that the samples were crawled from. Stored samples depend on them, so they must stay as they are."""

from support.website import Answer, Website, anchors, moved, text, tree

MANUAL, TREE = "http://manual.test", "http://tree.test"
TREE_PAGES = tree(20)
FETCHED_BEFORE_THE_STOP = 8

_OTTERS = "<title>Alpha</title><h2 id=diet>Otters</h2><p>common running otters use max_retry_count</p>"
_LINKED = ("/a", "/b", "/copy", "/gone", "/moved", "/notes.txt", "/private", "/secret", "/unlisted")
_MANUAL_PAGES = {
    "/robots.txt": text("User-agent: *\nDisallow: /private\n"),
    "/": "<title>Home</title><p>common</p>" + anchors(*_LINKED),
    "/a": _OTTERS,
    "/b": "<html lang=de><title>Beta</title><p>common die Häuser am Fluss</p>",
    "/copy": _OTTERS,
    "/moved": moved("/b"),
    "/notes.txt": text("common plain heron"),
    "/private": "<p>common private</p>",
    "/secret": "<title>Secret</title><p>common withdrawn</p>",
    "/unlisted": Answer("<meta name=robots content=noindex><p>common unlisted</p>"),
}

STORAGES = f"""
[fetcher]
sources = ["urls"]
storages = ["jsonl", "zipped", "warc", "sql", "folder", "fetch-log", "link-log"]
delay = 0

[sources.urls]
urls = ["{MANUAL}/"]

[storages]
jsonl.path = "files/pages.jsonl"
zipped = {{ type = "jsonl", path = "files/pages.jsonl.gz" }}
warc.path = "files/crawl.warc.gz"
sql.url = "sqlite:///files/pages.db"
folder.path = "files/bodies"

[logs]
fetch = "files/fetch-log.tsv"
links = "files/link-log.tsv"
"""


def serve_sites(machine):
    """Starts a proxy on loopback that answers for the made-up hosts itself, so that no stored URL holds a port."""
    routes = {MANUAL + path: page for path, page in _MANUAL_PAGES.items()}
    proxy = Website(routes | {TREE + path: page for path, page in TREE_PAGES.items()})
    machine.env["http_proxy"] = proxy.url
    return proxy
