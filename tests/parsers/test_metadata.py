import pytest

from crawlbus_fetcher.fields import ExtraField, ExtraFields
from crawlbus_shared.errors import SettingError


@pytest.mark.parametrize(
    ("html", "title"),
    [
        ("<title> Tides &amp;\n currents </title><h1>Other</h1>", "Tides & currents"),
        ("<title> </title><nav><h2>Menu</h2></nav><h2>Tides<a href=#t>¶</a></h2>", "Tides"),
        ("<svg><title>icon</title></svg><h1>Tides<h2>Ebb</h2>", "Tides"),
        ('<meta property="og:title" content="Tides">', "Tides"),
        ("<p>text", ""),
    ],
)
def test_title(read, html, title):
    assert read(html).title == title


def test_language_description_and_canonical(read):
    html = """<html lang="pt_BR"><meta name="Description" content=" About\ntides "><base href="/v2/">
        <link rel="Canonical" href="tides#top"><img src=a><img src=b>"""
    page = read(html, language="en")
    assert (page.language, page.description, page.images, page.size) == ("pt-br", "About tides", 2, len(html))
    assert page.canonical == "http://site.test/v2/tides"


def test_invalid_language_and_canonical_are_ignored(read):
    page = read('<html lang="{{lang}}"><link rel=canonical href="file:///build/a.html">', language="de-CH, fr")
    assert (page.language, page.canonical) == ("de-ch", None)


@pytest.mark.parametrize(
    ("html", "anchor"),
    [
        ('<div id="box"><h2 id="own">Ebb</h2></div>', "own"),
        ('<div id="box"><h2><a name="inner"></a>Ebb</h2></div>', "inner"),
        ('<a name="before"></a>\n<h2>Ebb</h2>', "before"),
        ('<div id="EBB"><div class="titlepage"><h2>Ebb<a id="id-1.4.2"></a></h2></div></div>', "EBB"),
        ('<section id="ebb"><span id="old"></span><h2>Ebb<a href="#ebb">¶</a></h2></section>', "ebb"),
        ('<section id="ebb(int)">\n<h3>Ebb</h3></section>', "ebb(int)"),
        ('<div id="far">text<h2>Ebb</h2><p id="after"></div>', ""),
    ],
)
def test_heading_anchor(read, html, anchor):
    assert [(section.title, section.anchor) for section in read("<p>Intro</p>" + html).sections] == [("Ebb", anchor)]


def test_sections_point_into_the_text(read):
    page = read(
        """<nav><h2>Menu</h2></nav>Opening é<h1 id="top">Tides</h1><dl><dt><a href="ebb">Contents entry</a></dl>
        <h2></h2><dl><dt id="neap">Neap<dd>Weak.<dl><dt>See also:<dd>Spring</dl><dt>Slack<dd>Still.</dl>"""
    )
    assert [(s.title, s.anchor, s.level) for s in page.sections] == [
        ("Tides", "top", 1),
        ("Neap", "neap", 0),
        ("Slack", "", 0),
    ]
    assert all(page.text.startswith(section.title, section.start) for section in page.sections)


def test_extra_fields(read):
    fields = {
        "author": ExtraField(css="footer .by"),
        "tags": ExtraField(meta="Article:Tag"),
        "date": ExtraField(css="meta[name=date]"),
        "absent": ExtraField(meta="absent"),
    }
    html = """<meta property="article:tag" content="sea"><meta property="article:tag" content="moon">
        <meta name=date content=2020><p>text<footer><i class=by>Ada <b class=by>L</b></i><i class=by>Bo</i></footer>"""
    assert read(html, fields=fields).fields == {"author": "Ada L Bo", "tags": "sea moon", "date": "2020"}


@pytest.mark.parametrize(
    ("name", "extra", "key"),
    [
        ("by", ExtraField(), "by"),
        ("by", ExtraField(css="p", meta="author"), "by"),
        ("by", ExtraField(css="p >"), "by.css"),
        ("by", ExtraField(css="svg|text"), "by.css"),
        ("by line", ExtraField(css="p"), "by line"),
    ],
)
def test_a_wrong_field_is_refused(name, extra, key):
    with pytest.raises(SettingError) as raised:
        ExtraFields({name: extra})
    assert raised.value.key == key
