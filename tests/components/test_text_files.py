import io

import pytest

from crawlbus_shared.text_files import EncodingError, open_text

TEXT = "café – “menu”\nsecond line\n"
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]


def read(content):
    return open_text(io.BytesIO(content)).read()


@pytest.mark.parametrize("encoding", [*UNICODE, "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_encodings_and_line_endings(encoding, ending):
    assert read(TEXT.replace("\n", ending).encode(encoding)) == TEXT


@pytest.mark.parametrize("encoding", UNICODE)
@pytest.mark.parametrize("padding", range(4))
def test_character_across_the_end_of_a_chunk(encoding, padding):
    text = "a" * padding + "网址 😀😀😀 https://example.org/\n" * 5000
    assert read(text.encode(encoding)) == text


@pytest.mark.parametrize("text", ["", "a", "https://example.org/€5\n# café\n", 'task = "ÄÖÜ"\n', "line\n" + "\0" * 100])
def test_short_utf8_is_not_misread(text):
    assert read(text.encode()) == text


@pytest.mark.parametrize("encoding", [*UNICODE, "cp1252"])
@pytest.mark.parametrize("padding", ["\x1a", "\0" * 200], ids=["Ctrl-Z", "zeros"])
def test_padding_at_the_end(encoding, padding):
    assert read((TEXT + padding).encode(encoding)) == TEXT + padding


@pytest.mark.parametrize("text", ["año\n", "ß", "Name;URL\nÄÖÜ\n", "# é\n"])
def test_short_windows_1252_is_not_misread(text):
    assert read(text.encode("cp1252")) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("position", [65_534, 65_535, 65_536, 210_000])
def test_first_accent_late_in_the_file(encoding, position):
    text = ("https://example.org/\n" * 10_000)[:position] + "é\n"
    assert read(text.encode(encoding)) == text


def test_change_of_encoding_late_in_the_file_is_an_error():
    with pytest.raises(EncodingError, match="save it as UTF-8"):
        read("café\n".encode() * 100_000 + "café\n".encode("cp1252"))
