import pytest

from crawlbus_fetcher.parsers.mime import Media
from crawlbus_fetcher.settings import Limits
from support.documents import docx, paragraph, pdf, zipped


def test_each_page_of_a_pdf_is_a_section(read):
    page = read(pdf("First page", "", "Third page", title="Annual report"), Media.PDF)
    assert (page.title, page.language) == ("Annual report", "en-gb")
    assert [(s.anchor, page.text[s.start :][:5]) for s in page.sections] == [("page=1", "First"), ("page=3", "Third")]


def test_a_pdf_without_a_real_title_takes_its_first_line(read):
    assert read(pdf("Tide tables\nfor the coast", title="Microsoft Word - a.doc"), Media.PDF).title == "Tide tables"


def test_a_word_that_a_pdf_hyphenates_is_whole(read):
    assert "oystercatcher" in read(pdf("the oyster-\ncatcher feeds"), Media.PDF).text


@pytest.mark.parametrize(
    ("content", "media", "reason"),
    [
        (pdf("a")[:60], Media.PDF, "failed"),
        (pdf(""), Media.PDF, "unsupported"),
        (docx(paragraph("a"))[:-30], Media.DOCX, "failed"),
        (docx("<w:p>"), Media.DOCX, "failed"),
        (zipped({"xl/workbook.xml": "<a/>"}), Media.DOCX, "unsupported"),
        (zipped({"word/document.xml": '<!DOCTYPE a [<!ENTITY b "c">]><a><t>&b;</t></a>'}), Media.DOCX, "failed"),
    ],
    ids=range(6),
)
def test_an_unreadable_document_has_a_reason(parse, content, media, reason):
    assert parse(content, media).reason == reason


def test_word(read):
    runs = "<w:p><w:r><w:t>Spl</w:t></w:r><w:r><w:t>it</w:t><w:tab/><w:t>run</w:t><w:delText>x</w:delText></w:r></w:p>"
    table = f"<w:tbl><w:tr><w:tc>{paragraph('a')}</w:tc><w:tc>{paragraph('b')}</w:tc></w:tr></w:tbl>"
    box = f"<mc:Choice>{paragraph('box')}</mc:Choice><mc:Fallback>{paragraph('box')}</mc:Fallback>"
    parts = {
        "word/styles.xml": '<w:styles><w:style w:styleId="Titre2"><w:name w:val="heading 2"/></w:style></w:styles>',
        "word/footnotes.xml": f"<w:footnotes>{paragraph('note')}</w:footnotes>",
        "docProps/core.xml": "<cp:core><dc:title>Marées</dc:title><dc:language>fr-FR</dc:language></cp:core>",
    }
    page = read(docx(runs + paragraph("Jusant", "Titre2") + table + box, parts), Media.DOCX)
    assert (page.title, page.language, page.text) == ("Marées", "fr-fr", "Split run\nJusant\na\nb\nbox\nnote")
    assert [(s.title, s.level, s.start) for s in page.sections] == [("Jusant", 2, 10)]


def test_a_zip_bomb_is_refused(parse):
    bomb = docx(paragraph("a" * 1_000_000))
    assert parse(bomb, Media.DOCX, limits=Limits(document_bytes=100_000)).reason == "too-large"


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


def test_nothing_is_lost_to_deep_markdown(read):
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
def test_markdown_may_mention_tags(read, source, text):
    assert read(source, "text/markdown").text == text


def test_front_matter_may_have_comments_and_folded_values(read):
    page = read("---\n# draft\ntitle: >-\n  Spring\n  tides\ndescription:\n- ebb\n- flow\n---\nbody", "text/markdown")
    assert (page.title, page.description, page.text) == ("Spring tides", "ebb flow", "body")
