"""Mends the head of a sloppy response as browsers do. An HTTP parser would refuse the whole response for one line."""

import re

HEADER_NAME = rb"[\w!#$%&'*+.^`|~-]+"
_OTHER_LINES = rb"(?:(?!content-length:|transfer-encoding:)" + HEADER_NAME + rb":[^\x00\x0a-\x0d]*+\r\n)*+"
_SOUND_HEAD = re.compile(
    rb"HTTP/1\.[01] \d{3}(?: [ -~]*)?\r\n"
    rb"%b(?:(?:content-length: *\d{1,18}|transfer-encoding: *chunked)\r\n%b)?\r\n" % (_OTHER_LINES, _OTHER_LINES),
    re.I,
)
_STATUS_LINE = re.compile(rb"\s*HTTP/(\d(?:\.\d)?)[ \t]+(\d{3})", re.I)
_HEADER_LINE = re.compile(rb"(" + HEADER_NAME + rb")[ \t]*:(.*)", re.S)
_FOLD = re.compile(rb"\r?\n[ \t]+")
_LENGTH = re.compile(rb"\d{1,18}(?: *, *\d{1,18})*")
_CONTROLS_TO_SPACES = bytes.maketrans(b"\x00\x0b\x0c\r", b"    ")


def mend_head(head: bytes) -> bytes:
    """`head` runs from the status line to the blank line. What is not HTTP at all is returned as it is."""
    if _SOUND_HEAD.fullmatch(head) or not (status := _STATUS_LINE.match(head)):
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
        elif _LENGTH.fullmatch(value):
            lengths.update(map(int, value.split(b",")))
    if b"chunked" in codings:
        lines.append(b"Transfer-Encoding: chunked")
    else:  # lengths that disagree all stay, for the parser to refuse
        lines += [b"Content-Length: %d" % length for length in lengths]
    lines += [b"Content-Encoding: " + coding for coding in codings if coding in (b"gzip", b"deflate")]
    return b"\r\n".join(lines) + b"\r\n\r\n"
