import gzip
from datetime import datetime

import pytest

from crawlbus_fetcher.parsers.base import Document, Sitemap, SitemapEntry
from crawlbus_fetcher.settings import Limits

A, B = "http://site.test/a", "http://site.test/b?x=1&copy=2"
ESCAPED_B = B.replace("&", "&amp;")
URLSET = f"<urlset><url><loc>{A}</loc></url><url><loc>{ESCAPED_B}</loc></url></urlset>"
FORMS = {
    "plain": URLSET,
    "padded": f'\ufeff\n <?xml version="1.0"?><!-- <url><loc>/no</loc></url> -->{URLSET.replace("<loc>", "<loc> ")}',
    "after a warning": f"<br><b>Warning</b>: deprecated {URLSET}",
    "prefixed": URLSET.replace("<", "<sm:").replace("<sm:/", "</sm:"),
    "sloppy": f"<URLSET><url><loc>/a<url><LOC>{B}</LOC><url><loc>{A}</loc><url><loc>http://site.test/cut-of",
    "bare locations": f"<urlset><loc>{A}</loc><loc><![CDATA[{B}]]></loc><loc>mailto:a@b</loc><loc></loc></urlset>",
    "extensions": URLSET.replace("<url>", '<url><image:loc>/i.png</image:loc><xhtml:link href="/de"/>'),
    "UTF-16": URLSET.encode("utf-16"),
    "UTF-16 without a mark": f'<?xml version="1.0" encoding="UTF-16"?>{URLSET}'.encode("utf-16le"),
    "prefixed below the root": f"<urlset>{URLSET[8:].replace('<', '<s:').replace('<s:/', '</s:')}",
    "RSS with declarations": f"""<!DOCTYPE rss [<!ENTITY b "<b>x</b>">]><rss><item><link>{A}</link></item>
        <item><link>{B}</link></item></rss>""",
    "Atom with a source": f"""<feed><entry><source><link href="/other"/><updated>2001-01-01</updated></source>
        <link href="{A}"/></entry><entry><link href="{B}"/></entry></feed>""",
    "text": f"\ufeff# all pages\r\n{A}\r\n\r\n {B} \r\nbroken line\r\n",
    "RSS": f"""<rss><channel><link>/home</link><image><url>http://site.test/logo</url></image>
        <item><link>{A}</link></item><item><guid>{ESCAPED_B}</guid></item><item><guid>17</guid></item></rss>""",
    "Atom": f"""<feed><link href="/home"/><entry><link rel="edit" href="/edit"/><link href="{A}"/></entry>
        <entry><link href='{ESCAPED_B}' rel="alternate"/></entry></feed>""",
    "gzip": gzip.compress(URLSET.encode()),
    "gzip twice": gzip.compress(gzip.compress(f"{A}\n{B}".encode())),
    "gzip members": gzip.compress(URLSET[:40].encode()) + gzip.compress(URLSET[40:].encode()) + b"\n\n",
}


@pytest.fixture
def sitemap(parse):
    return lambda content, type="text/xml", **options: parse(
        content, type, "http://site.test/sitemap.xml", may_be_sitemap=True, **options
    )


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("declared", ["text/plain", "text/html", None])
def test_sitemap_formats(sitemap, form, declared):
    assert sitemap(FORMS[form], declared) == Sitemap(pages=[SitemapEntry(A), SitemapEntry(B)])


def test_an_index_lists_sitemaps(sitemap):
    index = f"<sitemapindex><sitemap><loc>{A}</loc></sitemap><sitemap>{B}</sitemap></sitemapindex>"
    assert sitemap(index) == Sitemap(sitemaps=[SitemapEntry(A), SitemapEntry(B)])


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("2024-03-01", "2024-03-01T23:59:59Z"),
        ("2024-03-01T10:30+02:00", "2024-03-01T08:30:00Z"),
        ("2024-03-01 10:30:00", "2024-03-01T10:30:00Z"),
        ("Fri, 01 Mar 2024 10:30:00 EST", "2024-03-01T15:30:00Z"),
        ("2024", None),
        ("2024-13-45", None),
    ],
)
def test_lastmod(sitemap, written, meant):
    found = sitemap(f"<urlset><url><lastmod>{written}</lastmod><loc>{A}</loc></url></urlset>")
    assert found.pages == [SitemapEntry(A, meant and datetime.fromisoformat(meant).timestamp())]


def test_no_entity_is_resolved(sitemap, tmp_path):
    secret = tmp_path / "secret"
    secret.write_text("hidden")
    doctype = f'<!DOCTYPE urlset [<!ENTITY leak SYSTEM "{secret.as_uri()}">]>'
    assert sitemap(f"{doctype}<urlset><url><loc>{A}/&leak;</loc></url><url><loc>{A}</loc></url>").pages == [
        SitemapEntry(A)
    ]


def test_gzip_is_bounded_and_checked(sitemap):
    bomb = gzip.compress(gzip.compress(b" " * 1_000_000))
    assert sitemap(bomb, limits=Limits(document_bytes=10_000)).reason == "too-large"
    assert sitemap(FORMS["gzip"][:-12]).reason == "failed"


def test_a_sitemap_may_be_larger_than_a_page(sitemap):
    assert len(sitemap(FORMS["text"], "text/plain", limits=Limits(page_bytes=10)).pages) == 2


@pytest.mark.parametrize(
    ("content", "declared"),
    [
        (f"<p>See <a href={A}>this</a>", "text/html"),
        (f"Notes\nSee\n{A}\n", "text/plain"),
        (f"A sitemap looks like this: {URLSET}", "text/plain"),
        ("", "text/html"),
    ],
)
def test_an_ordinary_seed_is_a_document(parse, content, declared):
    assert isinstance(parse(content, declared, may_be_sitemap=True), Document)


def test_a_feed_that_is_merely_linked_is_not_read(parse):
    assert parse(FORMS["RSS"], "application/rss+xml").reason == "unsupported"


def test_html_entities_and_missing_scheme(parse):
    xml = "<urlset><url><loc>/caf&eacute;</loc></url><url><loc>site.test/bare</loc></url></urlset>"
    pages = parse(xml, "text/xml", may_be_sitemap=True).pages
    assert [page.url for page in pages] == ["http://site.test/caf%C3%A9", "http://site.test/bare"]


def test_feed_with_xml_base(sitemap):
    feed = '<feed xml:base="/blog/"><entry><link href="tides"/></entry></feed>'
    assert sitemap(feed).pages == [SitemapEntry("http://site.test/blog/tides")]


def test_listed_url_with_a_space(sitemap):
    assert sitemap(f"{A} b.pdf", "text/plain").pages == [SitemapEntry(f"{A}%20b.pdf")]


def test_sitemap_after_php_warning(parse):
    found = parse(FORMS["after a warning"], "text/html", "http://site.test/sitemap.php", may_be_sitemap=True)
    assert len(found.pages) == 2
