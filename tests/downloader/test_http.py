"""The HTTP downloader, against well-behaved and malformed servers."""

import socket
import time
from email.utils import formatdate

import pytest

from crawlbus_fetcher.downloader.response import DownloadError, content_type_of
from support.website import Answer

OK = b"HTTP/1.1 200 OK\r\n"
FOUR = b"Content-Length: 4\r\n\r\nbody"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
CHUNKS = b"\r\n\r\n1;note=x\r\nb\r\n3\r\nody\r\n0\r\nTrailer: x\r\n\r\n"


@pytest.fixture
def answering(raw_server):
    return lambda response: raw_server(lambda connection, _: connection.sendall(response))


MALFORMED = {
    "no length": b"HTTP/1.0 200 OK\r\n\r\nbody",
    "bare line feeds": b"HTTP/1.1 200 OK\nContent-Length: 4\n\nbody",
    "no reason": b"HTTP/1.1 200\r\n" + FOUR,
    "a Latin-1 reason": b"HTTP/1.1 200 Tr\xe8s bien\r\n" + FOUR,
    "a lower-case protocol": b"http/1.1 200 OK\r\n" + FOUR,
    "an odd version": b"http/2  200 OK\r\n" + FOUR,
    "blank lines first": b"\r\n\r\n" + OK + FOUR,
    "interim answers": b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\nLink: </a>\r\n\r\n" + OK + FOUR,
    "bad header lines": OK + b"no colon\r\nSpaced Name: x\r\n: x\r\nName : a\0b\r\n folded\r\n" + FOUR,
    "a huge header": OK + b"Policy: " + b"x" * 100_000 + b"\r\n" + FOUR,
    "a repeated length": OK + b"Content-Length: 4\r\n" + FOUR,
    "a list of lengths": OK + b"Content-Length: 4, 4\r\n\r\nbody",
    "a negative length": OK + b"Content-Length: -1\r\n\r\nbody",
    "bytes past the length": OK + FOUR + b" and more",
    "chunks and a length": OK + b"Content-Length: 99999999\r\nTransfer-Encoding: Chunked" + CHUNKS,
    "chunked twice": OK + b"Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked" + CHUNKS,
    "padded chunk sizes": CHUNKED + b"0004  \r\nbody\r\n0\r\n\r\n",
    "a second answer": OK + FOUR + OK + FOUR,
    **{
        f"the chunk extension {extension}": CHUNKED + b"4%b\r\nbody\r\n0\r\n\r\n" % extension
        for extension in (b"; a=b", b";a=b; c = d ", b" ;a", b";", b";a=x/y==,\xe9")
    },
    "bare line feeds around chunks": CHUNKED + b"4\nbody\n0\nA: b\n\n",
    "a length in a trailer": CHUNKED + b"4\r\nbody\r\n0\r\nContent-Length: 9\r\n\r\n",
    "a length padded with zeros": OK + b"Content-Length: 004 \r\n" + FOUR,
    "a control in a value": OK + b"Name: a\x01\x7fb\r\nEmpty:\r\n" + FOUR,
    "an offer of HTTP/2": OK + b"Upgrade: h2,h2c\r\nConnection: Upgrade\r\n" + FOUR,
    "bytes past the last chunk": OK + b"Transfer-Encoding: chunked" + CHUNKS + b"more",
    "an unknown transfer coding": OK + b"Transfer-Encoding: identity\r\n" + FOUR,
}


@pytest.mark.parametrize("name", MALFORMED)
def test_malformed_response_is_accepted(get, answering, name):
    url = answering(MALFORMED[name])
    assert [get(url).body for _ in range(2)] == [b"body", b"body"]


@pytest.mark.parametrize("response", [OK + FOUR, OK + b"Transfer-Encoding: chunked" + CHUNKS], ids=["length", "chunks"])
def test_response_in_single_bytes(get, raw_server, response):
    def drip(connection, _):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in response:
            connection.sendall(bytes([byte]))
            time.sleep(0.001)

    assert get(raw_server(drip)).body == b"body"


def test_error_after_truncation_is_ignored(get, answering):
    assert get(answering(CHUNKED + b"4\r\nbody\r\nnonsense\r\n"), limit=3, truncate=True).body == b"bod"


BROKEN = {
    "silence": (b"", "unreachable"),
    "another protocol": (b"SSH-2.0-OpenSSH\r\n\r\n", "interrupted"),
    "a protocol like HTTP": (b"RTSP/1.0 200 OK\r\n" + FOUR, "interrupted"),
    "half a chunk": (CHUNKED + b"9\r\nbody", "interrupted"),
    "a negative chunk size": (CHUNKED + b"-4\r\nbody\r\n0\r\n\r\n", "interrupted"),
    "an endless chunk size": (CHUNKED + b"4;" + b"a" * 300_000 + b"\r\nbody\r\n0\r\n\r\n", "interrupted"),
    "half a head": (OK + b"Content-Le", "interrupted"),
    "half a body": (OK + b"Content-Length: 9\r\n\r\nbody", "interrupted"),
    "no last chunk": (CHUNKED + b"4\r\nbody\r\n", "interrupted"),
    "two lengths": (OK + b"Content-Length: 2\r\n" + FOUR, "interrupted"),
    "a bad chunk size": (CHUNKED + b"four\r\nbody\r\n0\r\n\r\n", "interrupted"),
    "a short chunk size": (CHUNKED + b"2\r\nbody\r\n0\r\n\r\n", "interrupted"),
    "endless trailers": (
        OK + b"Transfer-Encoding: chunked" + CHUNKS[:-2] + b"A: b\r\n" * 99_000 + b"\r\n",
        "interrupted",
    ),
    "a switch of protocol": (b"HTTP/1.1 101 OK\r\nUpgrade: x\r\nConnection: upgrade\r\n\r\nbody", "interrupted"),
    "endless headers": (OK + b"A: b\r\n" * 50_000, "refused"),
    "a huge length": (OK + b"Content-Length: 99999999999\r\n\r\n", "too-large"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_broken_response_raises(get, answering, name):
    response, kind = BROKEN[name]
    with pytest.raises(DownloadError) as failure:
        get(answering(response))
    assert failure.value.kind == kind


@pytest.mark.parametrize("start", [b"", OK + b"Slow: ", OK + b"\r\n"])
def test_timeout_covers_slow_response(client, raw_server, start):
    def drip(connection, _):
        connection.sendall(start)
        while True:
            time.sleep(0.02)
            connection.sendall(b"x")

    with pytest.raises(DownloadError, match=r"timeout of 0\.2 s"):
        client(timeout=0.2)(raw_server(drip))


def test_connection_refused(get):
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{bound.getsockname()[1]}"
        with pytest.raises(DownloadError, match=f"cannot connect to {host}: connection refused"):
            get(f"http://{host}/")


def test_stale_connection_is_replaced(get, raw_server):
    def twice(connection, _):
        connection.sendall(b"HTTP/1.1 404 No\r\n" + FOUR)
        connection.recv(65536)
        connection.sendall(OK + FOUR)
        connection.recv(65536)

    url = raw_server(twice)
    assert [get(url).status for _ in range(4)] == [404, 200, 404, 200]


REUSE = {
    "a length": (OK + FOUR, 1),
    "chunks": (OK + b"Transfer-Encoding: chunked" + CHUNKS, 1),
    "not modified, with a length": (b"HTTP/1.1 304 OK\r\nContent-Length: 4\r\n\r\n", 1),
    "no content": (b"HTTP/1.1 204 OK\r\n\r\n", 1),
    "an error page": (b"HTTP/1.1 404 OK\r\n" + FOUR, 1),
    "told to close": (OK + b"Connection: TE, Close\r\n" + FOUR, 3),
    "HTTP/1.0": (b"HTTP/1.0 200 OK\r\n" + FOUR, 3),
    "a second answer": (OK + FOUR + OK + b"Content-Length: 5\r\n\r\nother", 3),
    "a second answer after chunks": (OK + b"Transfer-Encoding: chunked" + CHUNKS + OK + b"\r\nother", 3),
    "not modified, with a body": (b"HTTP/1.1 304 OK\r\n" + FOUR, 3),
    "a redirect": (b"HTTP/1.1 302 OK\r\nLocation: /a\r\n" + FOUR, 1),
}


@pytest.mark.parametrize("name", REUSE)
def test_connection_reuse(get, raw_server, name):
    (response, expected), connections = REUSE[name], []

    def answer_all(connection, head):
        connections.append(connection)
        while head:
            connection.sendall(response)
            head = connection.recv(65536)

    url = raw_server(answer_all)
    assert len({get(url).body for _ in range(3)}) == 1
    assert len(connections) == expected


def test_connections_are_kept_for_more_hosts_than_the_concurrency(get, raw_server):
    connections = []

    def answer_all(connection, head):
        connections.append(connection)
        while head:
            connection.sendall(OK + FOUR)
            head = connection.recv(65536)

    urls = [raw_server(answer_all) for _ in range(100)]
    assert {get(url).body for url in urls * 2} == {b"body"}
    assert len(connections) == len(urls)


@pytest.mark.parametrize("headers", [{"A": "b\r\nC: d"}, {"A": "b\nc"}, {"A": "b\0"}, {"A: b\r\nC": "d"}, {"": "a"}])
def test_header_injection_is_refused(get, answering, headers):
    with pytest.raises(DownloadError, match="cannot be written as HTTP"):
        get(answering(OK + FOUR), headers=headers)


def test_request_target_is_sent_unchanged(get, website):
    site, path = website(fallback="page"), "//a/%2F/100%/[x]|y?q={z}^`&b=%E9"
    get(site.url + "/x" + path)
    assert site.fetched == ["/x" + path]


@pytest.mark.parametrize(
    ("lines", "location"),
    [
        (b"Location: /caf\xc3\xa9", "/caf%C3%A9"),
        (b"Location: /caf\xe9", "/caf%E9"),
        (b"Location:\r\nLocation: /first\r\nLocation: /second", "/first"),
        (b"Location: http://[oops", "http://[oops"),
        (b"Location: http://a:b/", "http://a:b/"),
        (b"Location: mailto:ann@a.test", "mailto:ann@a.test"),
        (b"Server: x", None),
    ],
)
def test_unusual_location_header(get, answering, lines, location):
    assert get(answering(b"HTTP/1.1 302 Found\r\n" + lines + b"\r\n\r\n")).location == location


@pytest.mark.parametrize(
    ("values", "chosen"),
    [
        (["image/png", "text/html"], "text/html"),
        (["text/html; charset=gbk", "text/html"], "text/html; charset=gbk"),
        (["text/plain; charset=gbk", "text/html", "*/*", ""], "text/html"),
        ([], None),
    ],
)
def test_last_content_type_wins(get, answering, values, chosen):
    lines = "".join(f"Content-Type: {value}\r\n" for value in values).encode()
    assert content_type_of(get(answering(OK + lines + FOUR)).headers) == chosen


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        ("120", 120),
        ("9" * 400, 86400),
        (formatdate(1_000_000_030, usegmt=True), 30),
        ("Sunday, 09-Sep-01 01:47:10 GMT", 30),
        ("Sun Sep  9 01:47:10 2001", 30),
        (formatdate(5, usegmt=True), 0),
        ("-1", None),
        ("soon", None),
    ],
)
def test_retry_after_uses_server_date(get, website, value, seconds):
    headers = {"Retry-After": value, "Date": formatdate(1_000_000_000, usegmt=True)}
    assert get(website({"/": Answer(status=429, headers=headers)}).url + "/").retry_after == seconds


@pytest.mark.parametrize("body", [b"", b"user=ann"])
def test_post_sends_its_body(get, raw_server, body):
    def echo(connection, request):
        while not request.endswith(b"\r\n\r\n" + body):
            request += connection.recv(65536)
        connection.sendall(OK + b"\r\n" + request)

    request = get(raw_server(echo), method="POST", body=body).body
    assert request.startswith(b"POST / HTTP/1.1\r\n")
    assert request.endswith(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))


def test_overlong_host_name_is_refused(get):
    with pytest.raises(DownloadError, match="longer than 255"):
        get(f"http://{'a.' * 130}localhost/")
