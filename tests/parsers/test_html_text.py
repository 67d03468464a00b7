"""The text of HTML pages: where words end, and what counts as content."""

import pytest

PROSE = "The tide comes in twice a day, and the waders follow its edge across the mud in search of worms and shellfish."
MENU = '<a href="/">Home</a> <a href="/shop">Shop</a> <a href="/help">Help</a>'


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<h1>one</h1><p>two<br>three</br>four", "one\ntwo\nthree\nfour"),
        ("<b>B</b>old un<i>broken</i> Donau&shy;dampf<wbr>schiff", "Bold unbroken Donaudampfschiff"),
        ("<table><tr><td>a<td>b<tr><th>c</table><ul><li>d<li>e</ul>", "a\nb\nc\nd\ne"),
        ("left<img src=x>right<button>ok</button><button>no</button>", "left right ok no"),
        ("a \n\t b&nbsp;c</p>d", "a b c d"),
        ("<pre>x = 1\n  <b>y</b> = 2</pre>", "x = 1\ny = 2"),
        ('<span style="display: block">a</span>b', "a\nb"),
        ("1<sup>st</sup> claim<sup>2</sup> Brand<sup>TM</sup> H<sub>2</sub>O", "1st claim 2 Brand TM H2O"),
        ("Java<sup>®</sup> SE", "Java® SE"),
        ("<pre>run()<button>copy</button></pre>", "run()"),
        ("<a href=a>birds</a><a href=b>coast</a>", "birds coast"),
        ("<iframe src=map><p>after", "after"),
        ("<ruby>東<rp>(<rt>とう<rp>)</ruby>京", "東京"),
        ("a<script>b</script><style>c</style><template><p>d</template><!-- e --> f", "a\nf"),
        ("<svg><title>icon</title><text>label</text></svg>", "label"),
        ("<template shadowrootmode=open>shown</template>", "shown"),
        ('<h2>Title<a href="#t">¶</a></h2><a href="ops#xor">#</a>', "Title\n#"),
        ("a\x00b\x1b[0m&#7;", "ab"),
        ("<title>Unclosed<p>body", "body"),
        ("<script src=a.js /><p>after", "after"),
        ("<body>one</body></html> two", "one two"),
        ("", ""),
    ],
)
def test_word_boundaries(read, html, text):
    assert read(html).text.split() == text.split()


def test_cdata_is_text_only_in_xhtml(read):
    html = "<html><p>a <![CDATA[b<c]]></p></html>"
    assert (read(html, "application/xhtml+xml").text, read(html).text) == ("a b<c", "a")


def test_each_block_is_a_line(read):
    assert read("<h1> a\nb </h1>\n<div><p>c</p></div><pre>d\n\ne</pre>").text == "a b\nc\nd\ne"


@pytest.mark.parametrize("tag", ["<font>", "<div>", "<table><tr><td>", "<a href=x><b>", "<ul><li>", "<b></i></p>"])
def test_deeply_nested_html_keeps_its_text(read, tag):
    page = read(tag * 3000 + "deep</html> tail <a href=/after>link</a>")
    assert page.text == "deep tail link"
    assert page.links[-1].url == "http://site.test/after"


@pytest.mark.parametrize(
    "boilerplate",
    [
        f"<nav>Sections {MENU}</nav>",
        f'<div role="navigation">{MENU}</div>',
        f"<header>Acme {MENU}</header>",
        f'<div id="header"><img src=logo>{MENU}</div>',
        f'<div class="left-sidebar"><h3>More</h3>{MENU}</div>',
        f'<ul class="main-menu"><li>{MENU}</ul>',
        '<div class="breadcrumbs"><a href="/">Home</a> / Birds of the coast</div>',
        f"<aside>{MENU}</aside>",
        f"<div>{MENU.replace('> <', '> | <')}</div>",
        f'<div id="cookie-banner">{PROSE[:90]}</div>',
        '<a class="skip-link" href="#main">Skip to content</a>',
        "<noscript>Please turn on JavaScript.</noscript>",
        "<select><option>English<option>Deutsch</select>",
    ],
)
@pytest.mark.parametrize("wrapper", ["main", "div"])
def test_boilerplate_is_removed(read, boilerplate, wrapper):
    html = f'{boilerplate}<{wrapper}><h1>Tides</h1><p>{PROSE}</{wrapper}><div class="footer">© Acme</div>'
    assert read(html).text == f"Tides\n{PROSE}"


def test_a_menu_in_a_layout_table_is_left_out(read):
    html = f"<h1>Tides</h1><table><tr><td>Menu {MENU * 3}</td>\n<td><p>{PROSE}</table>"
    assert read(html).text == f"Tides\n{PROSE}"


def test_a_heading_does_not_take_the_anchor_of_a_menu(read):
    page = read(f'<nav><b id="switch">{MENU}</b></nav><h1>Tides</h1><p>{PROSE}')
    assert [section.anchor for section in page.sections] == [""]


def test_a_footer_may_be_longer_than_the_content(read):
    assert read(f"<nav>Shop</nav><p>Closed today.</p><footer>{PROSE}</footer>").text == "Closed today."


@pytest.mark.parametrize(
    "html",
    [
        "<main></main><div>kestrel</div>",
        f"<main>Loading</main><div>kestrel {PROSE}</div>",
        f"<main>{PROSE * 9}</main><section><h2>Questions</h2>kestrel</section>",
        f"<main>{PROSE * 9}</main><aside>kestrel {PROSE}</aside>",
        f"<main>{PROSE}</main><main>kestrel</main>",
        f"<header><h1>kestrel</h1>{MENU}</header><main>{PROSE}</main>",
        f"<header><h1>Birds</h1><p>kestrel</header><main>{PROSE * 9}</main>",
        f"<header><p>kestrel {PROSE}</header><main>{PROSE * 9}</main>",
        f"<p>{PROSE}<section><header><h2>kestrel</h2></header>text</section>",
        f"<h1>News</h1><div><header><h2><a href=/k>kestrel</a></h2></header>{PROSE}</div>",
        f"<article>{PROSE}<footer>By kestrel</footer></article>",
        f"<blockquote>{PROSE}<footer>kestrel</footer></blockquote>",
        f'<div class="footer">kestrel</div><h2>Next card</h2>{PROSE}',
        f"<div>Logo</div><nav>{MENU}<p>kestrel",
        f"<div>Logo</div><header>{MENU}<p>kestrel",
        f'<div>Logo</div><div id="nav">{MENU}<h1>Birds</h1><p>A kestrel hovers over the verge.',
        f'<p>Welcome<div class="nav">{MENU}<div><h2>Birds</h2><p>A kestrel hovers.</div>',
        f'<h1>Site</h1><div class="menu">{MENU * 4}<div><h2>Birds</h2><p>A kestrel hovers.</div>',
        f'<h1>Site</h1><div id="header">{MENU * 4}<div><h2>Birds</h2><p>A kestrel hovers.</div><p>© Acme',
        f"<div>Logo</div><nav><p>kestrel {PROSE}</nav>",
        f"<nav>{MENU}<main>kestrel</main></nav>",
        f'<p>Lunch<div class="menu"><h2>Starters</h2>kestrel</div>{PROSE}',
        f'<p>Logo<div class="has-sidebar">{MENU}<a href=/k>kestrel</a></div>',
        f'<p>{PROSE}<div class="section" id="navigation"><a href=/k>kestrel</a></div>',
        f'<p>{PROSE}<table><tr><td class="header">kestrel</table>',
        f"<main>{PROSE}<aside><a href=#r>1</a> <a href=/k>kestrel</a> is a falcon, not a hawk</aside></main>",
        f"<h1>Contents</h1>{MENU}<a href=/k>kestrel</a>",
        f"<p>Forum</p><noscript>kestrel {PROSE * 2}</noscript>",
        f"<p>{PROSE}<div hidden>kestrel</div>",
        f"<h1>Papers</h1><table><tr><td>{MENU * 3}<a href=/k>kestrel</a><td>{PROSE}<tr><td>{PROSE * 2}</table>",
        "<footer>kestrel</footer>",
        "<nav><a href=/k>kestrel</a></nav>",
        "<head><title>Birds</title><main>kestrel</main>",
    ],
)
def test_content_is_not_taken_for_boilerplate(read, html):
    assert "kestrel" in read(html).text


@pytest.mark.parametrize("nesting", ["", "<b>" * 3000], ids=["shallow", "deep"])
def test_host_selectors_override_boilerplate_removal(read, nesting):
    html = f'{nesting}<main>a</main></html><nav id="real">b <span class="ad" @x=1>c</span> d</nav><p class="also">e'
    assert read(html, content="#real, .also", ignore=".ad").text.split() == ["b", "d", "e"]


def test_unmatched_content_selector_is_ignored(read):
    page = read("<nav>menu</nav><p>text<p class=ad><a href=/ad>buy</a>", content="#absent", ignore=".ad")
    assert page.text == "text"
    assert [link.text for link in page.links] == ["buy"]
