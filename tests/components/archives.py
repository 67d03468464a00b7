"""WARC files as other programs write them, and warcio's verdict on ours."""

from types import SimpleNamespace

from warcio.archiveiterator import ArchiveIterator
from warcio.checker import Checker


def record(url, block, kind="response", date="2024-05-01T12:00:00Z", more=""):
    head = f"WARC/1.0\r\nWARC-Type: {kind}\r\nWARC-Target-URI: {url}\r\nWARC-Date: {date}\r\n{more}"
    return f"{head}Content-Length: {len(block)}\r\n\r\n".encode() + block + b"\r\n\r\n"


def response(path, body=b"<title>Title</title>words", status=200, headers="Content-Type: text/html", **fields):
    block = f"HTTP/1.1 {status} Whatever\r\n{headers}\r\n\r\n".encode() + body
    return record(f"https://example.org{path}", block, **fields)


def checked_records(path):
    """The type, URL and payload of each record after the first, once `warcio check` has passed the file."""
    assert Checker(SimpleNamespace(inputs=[str(path)], verbose=False)).process_all() == 0
    with path.open("rb") as file:
        return [
            (found.rec_type, found.rec_headers["WARC-Target-URI"], found.content_stream().read())
            for found in ArchiveIterator(file)
        ][1:]
