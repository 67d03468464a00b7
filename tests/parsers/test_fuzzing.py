"""Feeds random and damaged input to the parsers. The generators are seeded, so a failure can be repeated."""

import gzip
import random

import msgspec
import pytest

from crawlbus_fetcher.fields import ExtraField
from crawlbus_fetcher.parsers.base import Document, Parsed, Unreadable
from crawlbus_shared.formats import FORMATS
from support.documents import docx, paragraph, pdf

TAGS = """a aside base body br dd div dt footer frame h1 h2 head header html iframe img link main meta nav noscript
    p pre rt script section select sup svg table td template title""".split()  # noqa: SIM905
ATTRIBUTES = [
    *("", "", "", "id=a", "id", "name=b", "href=x", "href=#a", "href", "href=//[", "src=y", "class=menu"),
    *("class=footer", "class=nav", "role=main", "role=banner", "style=display:block", "rel=canonical href=/c"),
    *("charset=utf-16", "charset=big5", "http-equiv=refresh content=0;z", "name=robots content=none", "lang=fr"),
]
TEXTS = ["word ", "long sentence " * 8, "¶", "\n", "&#0;", "&#xD800;", "&", "<", "<!--", "-->", "\0", "é中", "\x1b"]
SAMPLES = [
    pdf("one\ntwo", "three"),
    docx(paragraph("one", "Heading1") + paragraph("two")),
    b"<urlset><url><loc>http://site.test/&#97;</loc><lastmod>2024-01-01T10:00Z</lastmod></url></urlset>",
    gzip.compress(b"http://site.test/a\nhttp://site.test/b", mtime=0),
    b"---\ntitle: a\n---\n# b\n> - [c](d) `e`\n",
    "<p>слово 言葉".encode("utf-16"),
]
TYPES = [None, "", "text/html; charset=x-user-defined", "text/html; charset=utf-16be", "text/xml", "application/gzip"]
TYPES += [entry.media_type for entry in FORMATS]


def test_bug_in_a_parser_keeps_its_traceback(parse, monkeypatch):
    monkeypatch.setattr("crawlbus_fetcher.parsers.text.clean_text", None)
    result = parse("words", "text/plain")
    assert result.reason == "failed" and "TypeError" in result.detail and "text.py" in result.traceback


def tag_soup(rng):
    def token():
        tag = rng.choice(TAGS)
        return rng.choice([f"<{tag} {rng.choice(ATTRIBUTES)}>", f"</{tag}>", rng.choice(TEXTS)])

    return "".join(token() for _ in range(rng.randrange(80))).encode(), "text/html"


def damaged_sample(rng):
    content = bytearray(rng.choice(SAMPLES))
    for _ in range(rng.randrange(4)):
        start = rng.randrange(len(content) + 1)
        content[start : start + rng.randrange(5)] = rng.randbytes(rng.randrange(5))
    return bytes(content), rng.choice(TYPES)


def noise(rng):
    return bytes(rng.choices(range(rng.choice([0, 32]), 256), k=rng.randrange(200))), rng.choice(TYPES)


@pytest.mark.parametrize(("generate", "count"), [(tag_soup, 2000), (damaged_sample, 1000), (noise, 150)])
def test_random_input_gives_a_result_or_a_reason(parse, generate, count):
    selectors = {"content": "div, td", "ignore": ".menu", "fields": {"extra": ExtraField(css="h1, meta")}}
    for seed in range(count):
        rng = random.Random(seed)
        content, declared = generate(rng)
        parsed = parse(content, declared, may_be_sitemap=rng.random() < 0.5, **rng.choice([{}, selectors]))
        assert msgspec.msgpack.decode(msgspec.msgpack.encode(parsed), type=Parsed) == parsed
        if isinstance(parsed, Unreadable):
            assert parsed.detail and "gave up" not in parsed.detail, (seed, content)  # not by the catch-all
        elif isinstance(parsed, Document):
            text, starts = parsed.page.text, [section.start for section in parsed.page.sections]
            assert starts == sorted(set(starts)) and all(start < len(text) for start in starts), (seed, content)
            assert "\0" not in text and "\x1b" not in text + parsed.page.title, (seed, content)
