import pytest

from support.documents import pdf


@pytest.mark.parametrize(
    ("header", "name"),
    [
        (None, "my page.pdf"),
        ("inline", "my page.pdf"),
        ('attachment; filename=""', "my page.pdf"),
        ('attachment; FileName="a; b.pdf"', "a; b.pdf"),
        ("attachment; filename=a b.pdf", "a b.pdf"),
        ("filename=a.pdf", "a.pdf"),
        ("attachment; filename*=UTF-8''%C3%BC.pdf; filename=u.pdf", "ü.pdf"),
        ("attachment; filename=u.pdf; filename*=iso-8859-1'de'%FC.pdf", "ü.pdf"),
        ("attachment; filename*=unheard-of''a.pdf", "a.pdf"),
        ('attachment; filename="=?UTF-8?B?w7wucGRm?="', "ü.pdf"),
        ('attachment; filename="%C3%BC.pdf"', "ü.pdf"),
        ('attachment; filename="ü.pdf"', "ü.pdf"),
        ('attachment; filename="../../a.pdf"', "a.pdf"),
    ],
)
def test_file_name(read, header, name):
    assert read(pdf("a"), None, "http://site.test/my%20page.pdf?x=1", disposition=header).file_name == name


@pytest.mark.parametrize(
    "title", ["PowerPoint Presentation", "Slide 1", "Folie 12", "Untitled", "untitled-2", "Document1", "a.docx"]
)
def test_default_title_gives_way(read, title):
    assert read(pdf("Slide 1\nTide tables", title=title), None).title == "Tide tables"


@pytest.mark.parametrize("title", ["Slide rules", "Presentation skills", "New starters", "Untitled land in Wales"])
def test_real_title_stays(read, title):
    assert read(pdf("Tide tables", title=title), None).title == title


def test_default_title_of_html_gives_way_to_a_heading(read):
    assert read("<title>Untitled Document</title><h1>Tides</h1>").title == "Tides"
    assert read("<title>Untitled Document</title><p>Tides").title == "Untitled Document"


def test_title_loses_a_terminals_colours(read):
    assert read("<title>\x1b[1;32mBuild passed\x1b[0m</title>").title == "Build passed"


@pytest.mark.parametrize(("label", "title"), [("Travel Policy.pdf", "Index of /h r/"), ("Our policy", "")])
def test_untitled_directory_listing_gets_the_usual_title(read, label, title):
    html = f'<pre>\n<a href="Travel%20Policy.pdf">{label}</a>\n<a href="old/">old/</a>\n</pre>'
    assert read(html, url="http://site.test/h%20r/").title == title
