"""Repairs malformed responses that browsers accept, before httpcore's strict parser sees them."""

import re

import httpcore

from crawlbus_fetcher.downloader.response import DownloadError
from crawlbus_fetcher.downloader.sockets import Socket

_MAX_HEAD_BYTES = 256 * 1024
_MAX_FRAMING_BYTES = 100 * 1024  # a chunk's size line, or all trailers together
_REQUEST_LINE = re.compile(rb"\S+ \S+ HTTP/1\.1\r\n")
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_INTERIM_HEAD = re.compile(rb"HTTP/1\.[01] 1(?!01)")
_FRAMING_HEADER = re.compile(rb"\n(?:content-length: *(\d{1,18})|(transfer-encoding:))", re.I)
_CHUNK_SIZE = re.compile(rb"([0-9A-Fa-f]{1,20})[ \t]*(?:;.*|\r?)\n")
_HEADER_NAME = rb"[\w!#$%&'*+.^`|~-]+"
_OTHER_LINES = rb"(?:(?!content-length:|transfer-encoding:)" + _HEADER_NAME + rb":[^\x00\x0a-\x0d]*+\r\n)*+"
_VALID_HEAD = re.compile(
    rb"(?-i:HTTP)/1\.[01] \d{3}(?: [ -~]*)?\r\n"
    rb"%b(?:(?:content-length: *\d{1,18}|transfer-encoding: *chunked)\r\n%b)?\r\n" % (_OTHER_LINES, _OTHER_LINES),
    re.I,
)
_STATUS_LINE = re.compile(rb"\s*HTTP/(\d(?:\.\d)?)[ \t]+(\d{3})", re.I)
_HEADER_LINE = re.compile(rb"(" + _HEADER_NAME + rb")[ \t]*:(.*)", re.S)
_FOLD = re.compile(rb"\r?\n[ \t]+")
_LENGTH_LIST = re.compile(rb"\d{1,18}(?: *, *\d{1,18})*")
_CONTROLS_TO_SPACES = bytes.maketrans(b"\x00\x0b\x0c\r", b"    ")


class RepairingSocket(Socket):
    """Hands httpcore each response in valid form, and nothing past its end.

    Surplus bytes stay in the buffer, so the connection is dropped instead of answering the next request with them.
    """

    head = b""  # of the latest response
    _expects_head = _is_chunked = _is_in_chunk = False
    _remaining = 0  # bytes of the body or chunk, where that is known

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        if _REQUEST_LINE.match(buffer):  # rather than a request's body or a SOCKS handshake
            self._expects_head = True
        await super().write(buffer)

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        if self._expects_head:
            self._expects_head = self._is_in_chunk = False
            self.head = await self._read_head()
            framing = _FRAMING_HEADER.search(self.head)
            self._remaining, self._is_chunked = (int(framing[1] or 0), bool(framing[2])) if framing else (0, False)
            return self.head
        if self._remaining:
            data = await super().read(min(max_bytes, self._remaining))
            self._remaining -= len(data)
            return data
        return await (self._read_chunk_boundary() if self._is_chunked else super().read(max_bytes))

    async def _read_head(self) -> bytes:
        """Read the final head in one piece, which also lifts the parser's own, lower limit on its size."""
        searched = 0
        while True:
            if end := _END_OF_HEAD.search(self._buffer, searched, _MAX_HEAD_BYTES):
                head, searched = _repair_head(self._take(end.end())), 0
                if head.strip() and not _INTERIM_HEAD.match(head):
                    return head
            elif len(self._buffer) >= _MAX_HEAD_BYTES:
                raise DownloadError("refused", f"the response's headers are larger than {_MAX_HEAD_BYTES // 1024} KiB")
            elif self._is_closed:
                return b""
            else:
                searched = max(len(self._buffer) - 2, 0)
                await self._wait_for_data()

    async def _read_chunk_boundary(self) -> bytes:
        """Read up to the next chunk's data. Restore carriage returns, and drop extensions and trailers."""
        previous_end = (await self._read_line(len(b"\r\n"))).strip() + b"\r\n" if self._is_in_chunk else b""
        if not (size := _CHUNK_SIZE.fullmatch(await self._read_line(_MAX_FRAMING_BYTES))):
            raise httpcore.RemoteProtocolError("invalid chunk size")
        self._remaining, self._is_in_chunk = int(size[1], 16), True
        if self._remaining:
            return b"%b%b\r\n" % (previous_end, size[1])
        allowed = _MAX_FRAMING_BYTES
        while (trailer := await self._read_line(allowed)).strip():
            allowed -= len(trailer)
        return previous_end + b"0\r\n\r\n"

    async def _read_line(self, max_bytes: int) -> bytes:
        searched = 0
        while (end := self._buffer.find(b"\n", searched, max_bytes)) < 0:
            if (searched := len(self._buffer)) >= max_bytes or self._is_closed:
                raise httpcore.RemoteProtocolError("unterminated line")
            await self._wait_for_data()
        return self._take(end + 1)


def _repair_head(head: bytes) -> bytes:
    """Rewrite a status line and headers in valid form. What is not HTTP at all is returned as it is."""
    if _VALID_HEAD.fullmatch(head) or not (status := _STATUS_LINE.match(head)):
        return head
    lines = [b"HTTP/%b %b" % (b"1.0" if status[1] == b"1.0" else b"1.1", status[2])]
    codings: list[bytes] = []
    lengths: set[int] = set()
    for line in _FOLD.sub(b" ", head.strip()).split(b"\n")[1:]:
        if not (header := _HEADER_LINE.match(line)):
            continue
        name, value = header[1], header[2].translate(_CONTROLS_TO_SPACES).strip()
        if name.lower() == b"transfer-encoding":
            codings += [coding.strip() for coding in value.lower().split(b",")]
        elif name.lower() != b"content-length":
            lines.append(b"%b: %b" % (name, value))
        elif _LENGTH_LIST.fullmatch(value):
            lengths.update(map(int, value.split(b",")))
    if b"chunked" in codings:
        lines.append(b"Transfer-Encoding: chunked")
    else:  # lengths that disagree all stay, for the parser to refuse
        lines += [b"Content-Length: %d" % length for length in lengths]
    lines += [b"Content-Encoding: " + coding for coding in codings if coding in (b"gzip", b"deflate")]
    return b"\r\n".join(lines) + b"\r\n\r\n"
