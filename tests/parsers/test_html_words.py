"""Words that markup glues together or pollutes. The generators' markup is as they write it, with other words."""

import pytest

PROSE = (
    "Tugs are booked a day ahead, at the office by the lock, where the keeper has a list of them and of their crews."
)
NOTICE = "We set a few cookies to make this service work, and would like to set more of them to count our visitors."
GUTTER = "white-space:pre;-webkit-user-select:none;user-select:none;margin-right:0.4em;padding:0 0.4em 0 0.4em"
CODE = "import tides\nmaster = 1"


def lines(template, between=""):
    return between.join(template.format(n=n, code=code) for n, code in enumerate(CODE.split("\n"), 1))


LISTINGS = {
    "sphinx": "<pre><span></span>" + lines('<span class="linenos">{n}</span><span class="n">{code}</span>\n'),
    "pygments without classes": "<pre>"
    + lines('<span style="color: inherit; padding-left: 5px; padding-right: 5px;">{n}</span>{code}\n'),
    "mkdocs material": '<table class="highlighttable"><tr><td class="linenos"><div class="linenodiv"><pre>'
    + lines('<span class="normal"><a href="#__codelineno-0-{n}">{n}</a></span>', "\n")
    + f'</pre></div></td><td class="code"><pre><code>{CODE}',
    "hugo": "<pre><code>"
    + lines(f'<span style="display:flex;"><span style="{GUTTER}">{{n}}</span><span>{{code}}\n</span></span>'),
    "hugo with classes": '<pre class="chroma"><code>'
    + lines('<span class="line"><span class="ln">{n}</span><span class="cl">{code}\n</span></span>'),
    "hugo table": '<table class="lntable"><tr><td class="lntd"><pre>'
    + lines('<span class="lnt">{n}\n</span>')
    + f'</pre></td><td class="lntd"><pre>{CODE}',
    "doxygen": lines('<div class="line"><a name="l0{n}"></a><span class="lineno">    {n}</span>&#160;{code}</div>')
    + '<div class="ttc"><div class="ttname"><a href="t.html">tides</a></div><div class="ttdoc">A module.</div></div>',
    "docusaurus": "<pre><code>"
    + lines('<span class="token-line" style="color:#393A34"><span class="token plain">{code}</span><br></span>'),
    "shiki": "<pre><code>" + lines('<span class="line"><span>{code}</span></span>'),
    "prism": f'<pre class="line-numbers"><code>{CODE}<span aria-hidden="true" class="line-numbers-rows"></span>',
}


@pytest.mark.parametrize("name", LISTINGS)
def test_code_has_its_lines_and_no_numbers(read, name):
    assert read(LISTINGS[name]).text == CODE


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<pre>" + lines("<i>{n}</i>{code}\n"), "1 import tides\n2 master = 1"),
        ('<pre><span class="mi">10</span>\nx = <b>5</b>px', "10\nx = 5px"),
        ('<span role="tab">kotlin</span><span role="tab">groovy</span>', "kotlin groovy"),
        ('<a class="nav-tab">kotlin</a><a class="nav-tab">groovy</a>', "kotlin groovy"),
        ('<span class="line">ebb</span><span class="line">flood</span>', "ebb flood"),
        ('<span class="mlabel">inline</span><span class="mlabel">static</span>', "inline static"),
        ('<span class="icona"><span class="icon">C</span></span><a href="r">Reader</a>', "Reader"),
        ('berth<span class="classifier">noun</span>', "berth noun"),
        ('demurrage<a class="footnote-reference" href="#f">1</a>', "demurrage 1"),
        ('<i class="material-icons">arrow_back</i>Back <mat-icon>home</mat-icon>', "Back"),
        ('<span class="icon">Download</span>now', "Download now"),
        ('<span class="material-icons">Read this first</span>', "Read this first"),
        ('<td class="gutter">Clean it 2 times</td>', "Clean it 2 times"),
        ('<div class="no-gutter">555 0100</div><pre class="line-numbers">42</pre>', "555 0100\n42"),
        ('<span class="step-icon">1</span>Moor', "1 Moor"),
        ('<span class="line">' + "<b>a</b> " * 40 + "ebb</span>flood", "a " * 40 + "ebb flood"),
        ('<b aria-hidden="true">H</b><b aria-hidden="true">i</b>', "Hi"),
        ('<span class="badge">new</span>, <span class="token tag">h</span>1', "new, h1"),
    ],
)
def test_words_are_apart_where_a_reader_sees_them_so(read, html, text):
    assert read(html).text == text


@pytest.mark.parametrize(
    "heading",
    [
        'Slipway<a class="edit" href="/edit/yard">edit</a>',
        'Slipway <a href="/w?action=edit">Edit</a>',
        'Slipway<a href="/w">[bearbeiten]</a>',
        'Slipway<span class="mw-editsection"><span>[</span><a href="/w">edit source</a><span>]</span></span>',
        'Slipway<a class="headerlink" href="#s" title="Permanent link">Here</a>',
        'Slipway<a href="#s" class="hash-link">&#8203;</a>',
        'Slipway <a href="#s">Permalink</a>',
        'Slipway<a href="/yard#s">¶</a>',
        '<a class="anchor" href="#s"><span class="sr-only">Link to this section</span></a>Slipway',
        '<a href="#s">Slipway<span class="material-symbols-outlined" aria-hidden="true">link</span></a>',
        '<span class="permalink"><a href="#s">&#9670;&nbsp;</a></span>Slipway',
        '<a class="header-anchor" href="#s">Slipway</a>',
        '<img src="a.png" alt="A boat"> Slipway',
    ],
)
def test_a_heading_loses_its_controls(read, heading):
    assert [section.title for section in read(f'<h2 id="s">{heading}</h2><p>Book ahead.').sections] == ["Slipway"]


@pytest.mark.parametrize(
    ("heading", "title"),
    [
        ('How to <a href="/editing">edit</a>', "How to edit"),
        ('<a class="anchor" href="#edit">Edit</a>', "Edit"),
        ('Chapter <a class="permalink" href="/tides">Tides</a>', "Chapter Tides"),
        ('<a href="/tide">Tide</a>s', "Tides"),
    ],
)
def test_a_heading_keeps_its_own_links(read, heading, title):
    assert read(f"<h2>{heading}</h2>").text == title


def test_doxygens_title_is_a_heading(read):
    summary = '<div class="summary"><a href="#c">Classes</a> | <a href="m.html">Members</a></div>'
    page = read(
        f'<div class="header">{summary}<div class="headertitle"><div class="title">Tug</div></div></div>{PROSE}'
    )
    assert (page.title, page.text) == ("Tug", f"Tug\n{PROSE}")


@pytest.mark.parametrize(
    "banner",
    [
        f'<div class="acme-cookie-banner" role="region"><p>{NOTICE}</p></div>',
        f'<div id="onetrust-consent-sdk"><h2>Your privacy</h2><p>{NOTICE}</p></div>',
        f'<div class="md-consent"><aside><form><h4>Consent</h4><p>{NOTICE}</p></form></aside></div>',
        f'<div role="dialog"><p>{NOTICE}</p><button>Accept all</button></div>',
        f"<dialog open><p>{NOTICE}</p><button>Alle akzeptieren</button></dialog>",
        f'<section aria-label="Cookies"><p>{NOTICE}</p><a href="#">Got it</a></section>',
        f'<div role="region" aria-label="Cookies"><p>{NOTICE}</p><button>OK</button></div>',
        f'<aside class="CookieNotice"><p>{NOTICE}</p></aside>',
        f'<div id="cookies"><p>{NOTICE}</p><button>I agree</button></div>',
    ],
)
@pytest.mark.parametrize("wrapper", ["main", "div"])
def test_a_cookie_banner_is_left_out(read, banner, wrapper):
    assert read(f"{banner}<{wrapper}><h1>Tugs</h1><p>{PROSE}</{wrapper}>").text == f"Tugs\n{PROSE}"


@pytest.mark.parametrize(
    "html",
    [
        f'<h1>Privacy</h1><div id="cookies"><h2>Cookies</h2>{NOTICE}</div>{PROSE}',
        f'<main>{PROSE}<div class="cookie-table">{NOTICE}<button>Accept</button></div></main>',
        f'<main>{PROSE}<div class="cookie-notice">{NOTICE}</div></main>',
        f'<h1>Guide</h1>{PROSE}<section id="cookie-banner"><h2>Cookie banner</h2>{NOTICE}</section>',
        f'<p>Logo<div class="cookie-notice"><h1>Cookies</h1>{NOTICE}</div>',
        f'<p>Logo<div class="has-cookie-banner">{NOTICE}</div>',
    ],
)
def test_a_pages_own_words_about_cookies_stay(read, html):
    assert NOTICE in read(html).text


def test_alt_text_of_the_content_is_read(read):
    images = '<img alt="A map of the berths"><img alt="_images/m.png"><img alt="[DIR]"><img alt="image1">'
    hidden = '<nav><img alt="Acme"></nav><template><img alt="Row"></template>'
    page = read(f'{hidden}<main><h1>Tugs<img alt="A tug"></h1>See{images}here.</main>')
    assert page.text == "Tugs\nA tug\nSee A map of the berths here."


def test_embedded_documents_are_links(read):
    html = """<embed src="a.pdf#toolbar=0"><object data="/get?id=7" title="Fares"><embed src="b.pdf"></object>
        <embed src="intro" type="video/mp4"><object data="chart" type="image/svg+xml"></object><object></object>"""
    links = [(link.url.removeprefix("http://site.test"), link.text) for link in read(html).links]
    assert links == [("/docs/a.pdf", ""), ("/get?id=7", "Fares"), ("/docs/b.pdf", "")]


@pytest.mark.parametrize(
    "tag", ['<span class="lineno">', '<i class="icon">', '<div role="dialog">', '<h2><a href="#a"><img alt="">']
)
def test_unclosed_decorations_keep_the_text(read, tag):
    assert read(tag * 3000 + "The deep end").text == "The deep end"
