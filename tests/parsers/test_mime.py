"""Content types, character encodings and size limits."""

import pytest

from crawlbus_fetcher.parsers.mime import size_limit
from crawlbus_fetcher.settings import Limits
from support.documents import docx, paragraph, pdf, zipped

DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"

LIMITS = Limits(page_bytes=100, document_bytes=2000)


@pytest.mark.parametrize(
    ("content", "declared", "name", "media"),
    [
        ("<!-- c --><!DOCTYPE html><p>a", None, "a", "text/html"),
        ("words <a href=b>b</a>", "application/octet-stream", "a", "text/html"),
        ("<html><p>a", "text/plain", "a", "text/html"),
        ("<html><p>a", "application/pdf", "a.pdf", "text/html"),
        ('<?xml version="1.0"?><html><p>a</p></html>', "application/xml", "a", "text/html"),
        ("BMW and MZ make motorcycles", "text/plain", "a", "text/plain"),
        ("%!TEX root = main.tex", "text/plain", "a", "text/plain"),
        ("<p>a".encode("utf-16"), None, "a", "text/html"),
        ("<b> makes text bold", "text/plain", "a.txt", "text/plain"),
        ("%PDF- starts every such file", "text/plain", "a", "text/plain"),
        ("GIF89a is a format", "text/plain", "a", "text/plain"),
        ("<title>Log in</title>", "application/pdf", "a.pdf", "text/html"),
        ("<p>a", "application/x-httpd-php", "a.php", "text/html"),
        ("words", "nonsense", "a", "text/plain"),
        ("# a", "text/plain", "a.MD?raw=1", "text/markdown"),
        (pdf("a"), "text/html", "a", "application/pdf"),
        (pdf("a"), "application/octet-stream; charset=utf-16", "a", "application/pdf"),
        (rb"{\rtf1 words}", "text/plain; charset=unicode", "a", "application/rtf"),
        (docx(paragraph("a")), "application/zip", "a.docx", DOCX),
    ],
    ids=lambda value: str(value)[:20],
)
def test_format_is_sniffed(read, content, declared, name, media):
    assert read(content, declared, f"http://site.test/{name}").content_type == media


@pytest.mark.parametrize(
    ("content", "declared"),
    [
        (b"\x89PNG\r\n\x1a\n words", "text/html"),
        (bytes(range(256)), None),
        (bytes(range(256)), "text/html"),
        (zipped({"a.txt": "a"}), None),
        (b"<?xml version='1.0'?><config/>", None),
        (b"body {}", "text/css"),
    ],
    ids=range(6),
)
def test_other_types_are_unsupported(parse, content, declared):
    assert parse(content, declared).reason == "unsupported"


@pytest.mark.parametrize(
    ("declared", "name", "may_be_sitemap", "limit"),
    [
        ("Text/HTML; charset=utf-8", "a", False, 100),
        ("text/html", "a", True, 100),
        ("text/html", "sitemap.php", True, 2000),
        ("text/plain", "a.pdf", False, 2000),
        ("application/pdf", "a", False, 2000),
        (None, "a", False, 2000),
        ("application/x-gzip", "a", True, 2000),
        ("application/x-gzip", "a", False, 0),
        ("application/octet-stream", "a.iso", False, 0),
        ("image/png", "a.html", True, 0),
        ("application/zip", "a", False, 0),
    ],
)
def test_download_size_limit(declared, name, may_be_sitemap, limit):
    assert size_limit(declared, f"http://site.test/{name}", LIMITS, may_be_sitemap) == limit


def test_size_limit_follows_sniffed_format(parse, read):
    result = parse("<p>" + "a" * 100, None, limits=LIMITS, may_be_sitemap=True)
    assert result.reason == "too-large" and "limits.page_bytes" in result.detail
    assert read(pdf("a"), "text/html", limits=LIMITS).text == "a"
    assert parse(pdf("a" * 2000), None, limits=LIMITS).reason == "too-large"


@pytest.mark.parametrize(
    ("head", "header", "codec", "text"),
    [
        ("<meta charset=koi8-r>", "latin1", "utf-8-sig", "žluť"),
        ("", "latin1", "utf-16", "žluť"),
        ("<meta charset=koi8-r>", '"Windows-1251"', "cp1251", "ёж"),
        ("<meta charset=koi8-r>", "unheard-of", "koi8_r", "ёж"),
        ("<meta content='text/html; charset=l2' http-equiv=Content-Type>", None, "iso8859_2", "žluť"),
        ("<!-- <meta charset=koi8-r> --><a title='<meta charset=gbk>'><meta charset=l2>", None, "iso8859_2", "žluť"),
        (f"<style>{' ' * 5000}</style><meta charset=koi8-r>", None, "koi8_r", "ёж"),
        ("<meta charset=utf-16>", None, "utf-8", "žluť"),
        ("<?xml version='1.0' encoding='iso-8859-7'?>", None, "iso8859_7", "φως"),
        ("", "us-ascii", "cp1252", "œuf €"),
        ("", "x-sjis", "cp932", "髙①"),
        ("", "gb2312", "gb18030", "镕𠀀"),
        ("", "ks_c_5601-1987", "cp949", "똠"),
        ("", None, "utf-8", "žluť"),
        ("<?xml version='1.0'?>", None, "utf-16le", "žluť"),
        ("<?xml version='1.0'?>", None, "utf-16be", "žluť"),
        ("", None, "cp1252", "crème brûlée"),
        ("", None, "cp1251", "Прилив приходит дважды в сутки, и птицы идут за водой."),
        ("", None, "cp932", "潮は一日に二回満ちて、鳥たちは水際を歩きます。"),
        ("", None, "euc_jp", "潮は一日に二回満ちて、鳥たちは水際を歩きます。"),
        ("", "iso-2022-jp", "iso2022_jp", "潮は満ちる"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_encodings(read, head, header, codec, text):
    declared = f"text/html; charset={header}" if header else "text/html"
    assert read(f"{head}<p>{text}".encode(codec), declared).text == text


@pytest.mark.parametrize(("meta", "declared"), [("<meta charset=utf-8>", "text/html"), ("", "text/html;charset=utf-8")])
def test_invalid_byte_is_replaced(read, meta, declared):
    assert read(f"{meta}<p>žluťoučký ".encode() + b"\xff" + " kůň".encode(), declared).text == "žluťoučký \ufffd kůň"


@pytest.mark.parametrize("declared", ["text/plain", "text/markdown"])
@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_meta_tag_in_text_declares_no_encoding(read, declared, codec):
    assert read("žluť `<meta charset=koi8-r>`".encode(codec), declared).text.startswith("žluť ")


def test_euc_jp_vendor_characters(read):
    assert read(b"<p>\xad\xa1\xa4\xa2", "text/html; charset=euc-jp").text == "①あ"


@pytest.mark.parametrize(("label", "euro"), [("gbk", b"\x80"), ("gb18030", b"\x80"), ("big5", b"\xa3\xe1")])
def test_the_euro_sign_of_chinese_encodings(read, label, euro):
    assert read(b"<p>5" + euro + b"net \xff end", f"text/html; charset={label}").text == "5€net \ufffd end"
