import pytest

from crawlbus_fetcher.settings import Limits
from support.documents import docx, paragraph, pdf, zipped

DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
W = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'


def test_each_page_of_a_pdf_is_a_section(read):
    page = read(pdf("First page", "", "Third page", title="Annual report"), "application/pdf")
    assert (page.title, page.language) == ("Annual report", "en-gb")
    assert [(s.anchor, page.text[s.start :][:5]) for s in page.sections] == [("page=1", "First"), ("page=3", "Third")]


def test_a_pdf_without_a_real_title_takes_its_first_line(read):
    assert (
        read(pdf("Tide tables\nfor the coast", title="Microsoft Word - a.doc"), "application/pdf").title
        == "Tide tables"
    )


@pytest.mark.parametrize(
    ("content", "media", "reason"),
    [
        (pdf("a")[:60], "application/pdf", "failed"),
        (pdf(""), "application/pdf", "unsupported"),
        (docx(paragraph("a"))[:-30], DOCX, "failed"),
        (docx("<w:p>"), DOCX, "failed"),
        (zipped({"notes/a.xml": "<a/>"}), DOCX, "unsupported"),
        (zipped({"word/document.xml": '<!DOCTYPE a [<!ENTITY b "c">]><a><t>&b;</t></a>'}), DOCX, "failed"),
    ],
    ids=range(6),
)
def test_an_unreadable_document_has_a_reason(parse, content, media, reason):
    assert parse(content, media).reason == reason


def test_docx_text_metadata_and_headings(read):
    runs = "<w:p><w:r><w:t>Spl</w:t></w:r><w:r><w:t>it</w:t><w:tab/><w:t>run</w:t><w:delText>x</w:delText></w:r></w:p>"
    table = f"<w:tbl><w:tr><w:tc>{paragraph('a')}</w:tc><w:tc>{paragraph('b')}</w:tc></w:tr></w:tbl>"
    box = f"<w:pict><w:txbxContent>{paragraph('box')}</w:txbxContent></w:pict>"
    box = f"""<w:p><w:r><mc:AlternateContent xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006">
        <mc:Choice Requires="w">{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback></mc:AlternateContent></w:r></w:p>"""
    style = '<w:style w:type="paragraph" w:styleId="Titre2"><w:name w:val="heading 2"/></w:style>'
    parts = {
        "word/styles.xml": f"<w:styles {W}>{style}</w:styles>",
        "word/footnotes.xml": f'<w:footnotes {W}><w:footnote w:id="2">{paragraph("note")}</w:footnote></w:footnotes>',
        "docProps/core.xml": '<core xmlns="urn:dc"><title>Marées</title><language>fr-FR</language></core>',
    }
    page = read(docx(runs + paragraph("Jusant", "Titre2") + table + box, parts), DOCX)
    assert (page.title, page.language, page.text) == ("Marées", "fr-fr", "Split run\nJusant\na\nb\nbox\nnote")
    assert [(s.title, s.level, s.start) for s in page.sections] == [("Jusant", 2, 10), ("", 0, 25)]


def nested(path, inner):
    for tag in reversed(path.split()):
        inner = f"<w:{tag}>{inner}</w:{tag}>"
    return inner


@pytest.mark.parametrize(
    "body",
    [
        nested("tbl sdt sdtContent tr sdt sdtContent tc", paragraph("e-mail")),
        nested("tbl", nested("tr tc", "<w:p/>") + nested("tr tc", nested("tcPr vMerge", "") + paragraph("e-mail"))),
        nested("ins", paragraph("e-mail")),
        nested("p r ruby", nested("rt r t", "reading") + nested("rubyBase r t", "e-mail")),
        nested("p r", "<w:t>e</w:t><w:noBreakHyphen/><w:t>mail</w:t>"),
        nested("p r drawing", '<txBody xmlns="urn:drawing"><p><r><t>e-mail</t></r></p></txBody>'),
        nested("p", '<oMathPara xmlns="urn:math"><oMath><f><num><r><t>e-mail</t></r></num></f></oMath></oMathPara>'),
    ],
    ids=["form control", "merged cell", "insertion", "ruby", "hard hyphen", "shape", "formula"],
)
def test_docx_text_in_special_markup(read, body):
    assert read(docx(body), DOCX).text == "e-mail"


@pytest.mark.parametrize(("depth", "reason"), [(200, "too-large"), (20_000, "failed")])
def test_deeply_nested_docx_is_refused(parse, depth, reason):
    body = "<w:tbl><w:tr><w:tc>" * depth + paragraph("a") + "</w:tc></w:tr></w:tbl>" * depth
    assert parse(docx(body), DOCX).reason == reason


def test_docx_with_too_many_elements_is_refused(parse):
    assert parse(docx("<w:p/>" * 2_000_001), DOCX).reason == "too-large"


def test_a_zip_bomb_is_refused(parse):
    bomb = docx(paragraph("a" * 1_000_000))
    assert parse(bomb, DOCX, limits=Limits(document_bytes=100_000)).reason == "too-large"


def test_plain_text(read):
    page = read("=====\r\nTides\r\n\r\n  <b>is not markup\0\rend", "text/plain")
    assert (page.title, page.text) == ("Tides", "=====\nTides\n<b>is not markup\nend")
    assert read("word " * 100, "text/plain", "http://site.test/my%20notes.txt").title == "my notes.txt"


def test_markdown(read):
    source = "---\ntitle: 'Tides'\nlang: en\n---\n# Ebb\nSome **bold** [words](other.md).\n\n|a|b|\n|-|-|\n|c|d|\n"
    page = read(source, "text/markdown", content="#template")
    assert (page.title, page.language, page.text) == ("Tides", "en", "Ebb\nSome bold words.\na\nb\nc\nd")
    assert [link.url for link in page.links] == ["http://site.test/docs/other.md"]
    assert [section.title for section in page.sections] == ["Ebb"]


def test_deeply_nested_markdown_keeps_its_text(read):
    text = read(">" * 500 + " deep\n\nafter", "text/markdown").text
    assert "deep" in text and "after" in text


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("A List<String> of <b>names</b>", "A List<String> of names"),
        (
            "The <title> and <script> elements\n\nafter `</script>`",
            "The <title> and <script> elements\nafter </script>",
        ),
        ("<textarea> takes text\n\nafter", "<textarea> takes text after"),
        ("a <script>run()</script> <Badge>new</Badge>\n\n<style>\np {}\n</style>\n\nb", "a new\nb"),
    ],
)
def test_false_tags_in_markdown_are_text(read, source, text):
    assert read(source, "text/markdown").text == text


def test_front_matter_may_have_comments_and_folded_values(read):
    page = read("---\n# draft\ntitle: >-\n  Spring\n  tides\ndescription:\n- ebb\n- flow\n---\nbody", "text/markdown")
    assert (page.title, page.description, page.text) == ("Spring tides", "ebb flow", "body")
