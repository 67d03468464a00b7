import io

import pytest

from crawlbus_shared.text_files import open_text

TEXT = "café – “menu”\nsecond line\n"


class Dripping(io.RawIOBase):
    def __init__(self, content):
        self._content = io.BytesIO(content)

    def read(self, size=-1):
        return self._content.read(1)


@pytest.mark.parametrize("stream", [io.BytesIO, Dripping])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_any_encoding_and_line_ending_reads_the_same(stream, encoding):
    for ending in ("\n", "\r\n", "\r"):
        assert open_text(stream(TEXT.replace("\n", ending).encode(encoding))).read() == TEXT


def test_utf16_without_a_bom_may_start_in_another_script():
    text = "网址\nhttps://example.org/\n"
    assert open_text(io.BytesIO(text.encode("utf-16-le"))).read() == text


def test_a_late_legacy_byte_does_not_spoil_what_came_before():
    content = "é\n".encode() * 100_000 + "é".encode("cp1252")
    assert set(open_text(io.BytesIO(content)).read()) == {"é", "\n"}


@pytest.mark.parametrize("content", [b"", b"a", b"one\0two\n", b"line\n" + bytes(100)])
def test_short_files_and_stray_zeros_are_not_utf16(content):
    assert open_text(io.BytesIO(content)).read() == content.decode()
