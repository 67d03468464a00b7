"""Bytes to text, by the HTML standard's encoding sniffing."""

import codecs
import re
from functools import lru_cache

import webencodings

from crawlbus_fetcher.parsers.mime import BYTE_ORDER_MARKS, UTF16_OPENINGS

# Browsers also obey a declaration that comes after the standard's first 1,024 bytes, by starting again.
_PRESCANNED_BYTES = 65536
_DETECTED_BYTES = 65536

# On the web these names stand for supersets of what Python means by them.
_SUPERSETS = {
    "gbk": "gb18030",
    "gb18030": "gb18030",
    "big5": "big5hkscs",
    "shift_jis": "cp932",
    "euc-kr": "cp949",
    "iso-2022-jp": "iso2022_jp_ext",
    "euc-jp": "euc_jis_2004",
}
_DETECTABLE = (
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("iso8859_2", "iso8859_5", "iso8859_7", "koi8_r", "cp866", "cp932", "euc_jp", "cp949", "gb18030", "big5"),
)

_ATTRIBUTE_PATTERN = rb"""[\s/]*+([^\s/>][^\s/>=]*+)(?:\s*+=\s*+(?:"([^"]*+)"?|'([^']*+)'?|([^\s>]*+)))?"""
_ATTRIBUTE = re.compile(_ATTRIBUTE_PATTERN)
_MARKUP = re.compile(
    rb"<!(?=--).*?(?:-->|\Z)"
    rb"|<(?:(?P<meta>meta)(?=[\s/])|/?[a-z][^\s>]*+)(?P<attributes>(?:"
    + _ATTRIBUTE_PATTERN
    + rb")*+)[\s/]*+(?P<end>>)?"
    rb"|<[!/?][^>]*+",
    re.I | re.S,
)
_CHARSET_IN_CONTENT = re.compile(rb"""charset\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s;"'][^\s;]*)|)""", re.I)
_CHARSET_IN_HEADER = re.compile(r"""charset\s*=\s*["']?\s*([^\s;,"']+)""", re.I)
_XML_DECLARATION = re.compile(rb"""\s*<\?xml[^>]*?encoding\s*=\s*["']([^"'>]+)""")
_NON_ASCII = re.compile(rb"[\x80-\xff]")
_NON_ASCII_RUN = re.compile(rb"[\x80-\xff]+")
_KANA = re.compile("[ぁ-ヶ]")
# How Polish, Czech and Turkish look when they are read as windows-1252.
_NOT_WESTERN = re.compile(r"\ufffd|[^\W\d_][£¥±³¶¹¼¾¿][^\W\d_³¹¼¾]|[a-z][À-ÖØ-Þ]|ø[íáì]|ì[a-z]{2}|ý[a-z]*ý|ðý")

_AS_BROWSERS = "crawlbus-as-browsers"
_EURO_SIGNS = {"gb18030": b"\x80", "big5hkscs": b"\xa3\xe1"}  # which Python's codecs lack


def _replace(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    if (euro := _EURO_SIGNS.get(error.encoding)) and error.object.startswith(euro, error.start):
        return "€", error.start + len(euro)
    return "\ufffd", error.end


codecs.register_error(_AS_BROWSERS, _replace)


def decode(content: bytes, content_type: str | None, *, is_markup: bool) -> str:
    """Never fails: a byte that makes no sense becomes U+FFFD."""
    return decode_with_codec(content, content_type, is_markup=is_markup)[0]


def decode_with_codec(content: bytes, content_type: str | None, *, is_markup: bool) -> tuple[str, codecs.CodecInfo]:
    name = declared_encoding(content, content_type, is_markup=is_markup)
    if name is None or name in _SUPERSETS:
        codec = codecs.lookup(_SUPERSETS[name] if name else _undeclared_encoding(content))
        return codec.decode(content, _AS_BROWSERS if codec.name in _EURO_SIGNS else "replace")[0], codec
    text, encoding = webencodings.decode(content, name)
    return text, encoding.codec_info


def declared_encoding(content: bytes, content_type: str | None, *, is_markup: bool) -> str | None:
    """The standard name of the encoding that the byte order mark, the header or the markup gives, in that order."""
    for mark, encoding in BYTE_ORDER_MARKS.items():
        if content.startswith(mark):
            return encoding
    if content[:2] in UTF16_OPENINGS:
        return UTF16_OPENINGS[content[:2]]
    if (match := _CHARSET_IN_HEADER.search(content_type or "")) and (name := _standard_name(match[1])):
        return name
    if not is_markup:
        return None
    name = _prescan(content[:1024]) or _prescan(content[:_PRESCANNED_BYTES])  # the first is only quicker
    if name is None and (declaration := _XML_DECLARATION.match(content)):
        name = _standard_name(declaration[1].decode("latin-1"))
    if name in ("utf-16le", "utf-16be"):  # impossible, since the declaration was read as ASCII
        return "utf-8"
    return "windows-1252" if name == "x-user-defined" else name


def _standard_name(label: str) -> str | None:
    encoding = webencodings.lookup(label)
    return str(encoding.name) if encoding and encoding.name != "replacement" else None


def _prescan(head: bytes) -> str | None:
    last_mention = head.lower().rfind(b"charset")
    for tag in _MARKUP.finditer(head):
        if tag.start() > last_mention:
            break
        is_candidate = tag["meta"] and tag["end"] and b"charset" in tag["attributes"].lower()
        if is_candidate and (name := _encoding_of_meta(tag["attributes"])):
            return name
    return None


@lru_cache(maxsize=16)  # a site declares it the same way on every page
def _encoding_of_meta(source: bytes) -> str | None:
    attributes: dict[bytes, bytes] = {}
    for name, *value in _ATTRIBUTE.findall(source):
        attributes.setdefault(name.lower(), b"".join(value))
    label = attributes.get(b"charset")
    if label is None and attributes.get(b"http-equiv", b"").lower() == b"content-type":
        match = _CHARSET_IN_CONTENT.search(attributes.get(b"content", b""))
        label = b"".join(match.groups(b"")) if match else None
    return _standard_name(label.decode("latin-1")) if label else None


def _undeclared_encoding(content: bytes) -> str:
    if b"\x1b$B" in content and content.isascii():
        return _SUPERSETS["iso-2022-jp"]
    try:
        content.decode()
    except UnicodeDecodeError:
        return _detect(content)
    return "utf-8"


def _detect(content: bytes) -> str:
    first = _NON_ASCII.search(content)
    start = max(0, first.start() - 256) if first else 0
    sample = re.sub(rb"<[^<>\x80-\xff]*>", b" ", content[start : start + _DETECTED_BYTES])
    as_utf8 = sample.decode(errors="replace")
    invalid = as_utf8.count("\ufffd")
    if len(as_utf8) - len(as_utf8.encode("ascii", "ignore")) >= 3 * invalid:
        return "utf-8"  # with a few stray bytes
    if _reads_as_western(sample):
        return "cp1252"
    if len(_KANA.findall(sample.decode("euc_jp", "ignore"))) * 8 > sum(map(len, _NON_ASCII_RUN.findall(sample))):
        return "euc_jp"  # short texts in it pass for Korean

    from charset_normalizer import from_bytes

    if len(content) - start > _DETECTED_BYTES:
        sample = re.split(rb"\s(?=\S*\Z)", sample)[0]  # not in the middle of a character
    best = from_bytes(sample, cp_isolation=list(_DETECTABLE), preemptive_behaviour=False).best()
    return best.encoding if best else "cp1252"


def _reads_as_western(sample: bytes) -> bool:
    """Statistics often mistake a few accents for another language's, so the web's default gets the first try."""
    runs = _NON_ASCII_RUN.findall(sample)
    if sum(len(run) > 2 for run in runs) * 10 > len(runs):
        return False
    return not _NOT_WESTERN.search(sample.decode("cp1252", "replace"))
