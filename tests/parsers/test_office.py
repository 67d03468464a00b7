"""Office files and books. samples/make.py says which word stands in which part of each sample."""

import datetime
import io
import re

import openpyxl
import pytest

from crawlbus_fetcher.parsers.base import Document
from crawlbus_fetcher.settings import Limits
from crawlbus_shared.formats import FORMAT_BY_SUFFIX
from support.documents import docx, paragraph, relationships, sample, zipped

LINK = "https://example.org/linked"
TEXT = "body link note list box cell last"
SLIDES = "body link note box shape secondnote cell"
WORDS = {
    **dict.fromkeys(["handbook.docx", "handbook.doc", "handbook.odt"], f"{TEXT} shape comment header footer"),
    "handbook.rtf": f"{TEXT} comment header footer",  # LibreOffice did not export the rest
    "handbook.epub": TEXT,
    "report.docx": "body html link chart series category last header footer",
    **dict.fromkeys(["harvest.pptx", "harvest.odp"], f"{SLIDES} chart series category"),
    "harvest.ppt": SLIDES,
    **dict.fromkeys(["stock.xlsx", "stock.ods"], "cell link comment chart last hidden header footer"),
    "stock.xls": "cell link comment chart last hidden",
}
SECTIONS = {
    "handbook": {"bodyword": "Pruning", "lastword": "Grafting"},
    "report": {"htmlword": "Cider report", "footerword": ""},
    "harvest": {"\nnoteword": "Harvest plan", "secondnoteword": "Slide 2", "cellword": "Yields"},
    "stock": {"70413": "Stock", "commentword": "Stock", "lastword": "Pickers", "hiddenword": "Old"},
}
TITLES = {"handbook": "Orchard handbook", "report": "Cider report", "harvest": "Harvest plan", "stock": "page"}
RELATIONS = 'xmlns:r="http://schemas.openxmlformats.org/officeDocument/2006/relationships"'


def section_of(page, word):
    return [section.title for section in page.sections if section.start <= page.text.index(word)][-1]


def sheet(rows):
    namespace = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
    xml = f'<worksheet xmlns="{namespace}"><sheetData>{rows}</sheetData></worksheet>'
    return sample("stock.xlsx", {"xl/worksheets/sheet2.xml": xml})


@pytest.mark.parametrize("name", WORDS)
def test_sample_is_read_whole_from_its_bytes_alone(read, name):
    page, (stem, suffix) = read(sample(name), None), name.split(".")
    assert page.content_type == FORMAT_BY_SUFFIX[suffix].media_type
    assert sorted(re.findall(r"([a-z]+)word\b", page.text)) == sorted(WORDS[name].split())
    assert {word: section_of(page, word) for word in SECTIONS[stem]} == SECTIONS[stem]
    assert (page.title, [link.url for link in page.links]) == (TITLES[stem], [LINK])
    assert page.unread == (["an embedded object"] if name == "harvest.ppt" else [])


@pytest.mark.parametrize("name", ["handbook.doc", "handbook.rtf", "handbook.odt", "handbook.epub"])
def test_other_scripts(read, name):
    assert "crème žluť 林檎" in read(sample(name), None).text


@pytest.mark.parametrize("name", ["stock.xlsx", "stock.xls", "stock.ods"])
def test_row_is_a_line_of_values_as_shown(read, name):
    text = read(sample(name), None).text
    assert "\ncellword crème 70412 70413\n" in text and "25% 1,234.50" in text
    assert "00042" in text.partition("Pickers")[0]


def workbook(cells, epoch=None):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.epoch = epoch or book.epoch
    for row, (value, number_format) in enumerate(cells, 1):
        book.active.cell(row, 1, value).number_format = number_format
    book.active.row_dimensions[1].hidden = True
    book.save(saved)
    return saved.getvalue()


@pytest.mark.parametrize("epoch", [None, datetime.datetime(1904, 1, 1)], ids=["1900", "1904"])
def test_numbers_are_read_in_their_formats(read, epoch):
    cells = {
        "00042": (42, "00000"),
        "-00042": (-42, "00000"),
        "": (5, ";;;"),
        "words": ("words", "00000"),
        "1,234.50 €": (1234.5, '#,##0.00 "€"'),
        "INV-0017": (17, '"INV-"0000'),
        "(555) 123-4567": (5551234567, "[<=9999999]###-####;(###) ###-####"),
        "1.60E-19": (1.6e-19, "0.00E+00"),
        "14:30:00": (datetime.time(14, 30), "h:mm"),
        "37:30:00": (datetime.timedelta(hours=37.5), "[h]:mm"),
        "2026-03-09": (datetime.date(2026, 3, 9), "d mmmm yyyy"),
    }
    assert read(workbook(cells.values(), epoch), None).text.split("\n") == ["Sheet", *filter(None, cells)]


def test_formula_without_a_result_is_named(read):
    assert read(workbook([("=1+2", "0")]), None).unread == ["the results of formulas that were never calculated"]


def test_escaped_line_end_in_a_cell_is_no_word(read):
    assert read(workbook([("one_x000D_\ntwo", "@")]), None).text == "Sheet\none\ntwo"


@pytest.mark.parametrize(
    ("name", "part"),
    [("report.docx", "word/document.xml"), ("harvest.pptx", "ppt/slides/slide1.xml"), ("handbook.odt", "content.xml")],
)
def test_written_url_is_a_link(read, name, part):
    content = sample(name, {part: lambda xml: xml.replace(b"bodyword", b"See http://site.test/written. ")})
    assert sorted(link.url for link in read(content, None).links) == ["http://site.test/written", LINK]


def test_link_of_a_whole_shape(read):
    link = b'<Relationship Id="a" Type="a/hyperlink" Target="http://site.test/shape" TargetMode="External"/></Rel'
    content = sample("harvest.pptx", {"ppt/slides/_rels/slide1.xml.rels": lambda xml: xml.replace(b"</Rel", link)})
    assert [link.url for link in read(content, None).links] == [LINK, "http://site.test/shape"]


def test_aligned_tab_separates_words(read):
    body = '<w:p><w:r><w:t>left</w:t><w:ptab w:alignment="right"/><w:t>right</w:t></w:r></w:p>'
    assert read(docx(body), None).text == "left right"


def test_rtf_heading_is_known_by_the_name_of_its_style(read):
    page = read(r"{\rtf1{\stylesheet{\s1\b Heading 1;}}\pard\s1 Tides\par\pard ebb\par}", None)
    assert [section.title for section in page.sections] == ["Tides"]


def test_description_that_a_library_left_is_dropped(read):
    core = "<core><description>generated by python-docx</description></core>"
    assert read(sample("report.docx", {"docProps/core.xml": core}), None).description == ""


def test_long_sheet_is_read_to_its_end(read):
    page = read(sheet("".join(f'<row r="{n}"><c r="A{n}"><v>{n}</v></c></row>' for n in range(1, 12_001))), None)
    assert section_of(page, "\n12000\n") == "Pickers"


def test_cell_in_the_last_corner_costs_nothing(read):
    assert "\n417\n" in read(sheet('<row r="1048576"><c r="XFD1048576"><v>417</v></c></row>'), None).text


def test_repeated_cells_are_read_once(read):
    repeats = b'<table:table-row table:number-rows-repeated="1000000"><table:table-cell '
    repeats += b'table:number-columns-repeated="16000"><text:p>again</text:p></table:table-cell></table:table-row>'
    content = sample(
        "stock.ods", {"content.xml": lambda xml: xml.replace(b"</table:table>", repeats + b"</table:table>", 1)}
    )
    assert read(content, None).text.count("again") == 1


def test_hyperlink_formula_is_a_link(read):
    page = read(sheet('<row r="1"><c r="A1" t="str"><f>HYPERLINK("b?c&amp;d","x")</f><v>x</v></c></row>'), None)
    assert "http://site.test/docs/b?c&d" in [link.url for link in page.links]


@pytest.mark.parametrize(("href", "urls"), [("../b.odt", ["http://site.test/docs/b.odt"]), ("file:///C:/b.odt", [])])
def test_opendocument_link_to_another_file(read, href, urls):
    page = read(sample("handbook.odt", {"content.xml": lambda xml: xml.replace(LINK.encode(), href.encode())}), None)
    assert [link.url for link in page.links] == urls


def test_default_title_gives_way_to_the_first_slide(read):
    core = "<core><title>PowerPoint Presentation</title></core>"
    assert read(sample("harvest.pptx", {"docProps/core.xml": core}), None).title == "Harvest plan"


def test_smart_art_is_read(read):
    diagram = "<dataModel><pt><t><p><r><t>Press</t></r><r><t>ing</t></r></p></t></pt></dataModel>"
    assert read(sample("harvest.pptx", {"ppt/diagrams/data1.xml": diagram}), None).text.endswith("\nPressing")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.htm", "<p>im<b>ported</b>"),
        ("a.mht", "MIME-Version: 1.0\nContent-Type: text/html\nContent-Transfer-Encoding: base64\n\nPHA+aW1wb3J0ZWQ="),
        ("a.rtf", r"{\rtf1 imported}"),
        ("a.docx", docx(paragraph("imported"))),
    ],
    ids=["html", "mhtml", "rtf", "docx"],
)
def test_imported_text_keeps_its_place(read, name, content):
    body = f'{paragraph("before")}<w:altChunk {RELATIONS} r:id="a"/>{paragraph("after")}'
    assert read(docx(body, {f"word/{name}": content}), None).text == "before\nimported\nafter"


def test_embedded_file_is_read_or_named(read):
    parts = {
        "word/_rels/document.xml.rels": relationships(
            {"package": "embeddings/a.xlsx", "oleObject": "embeddings/b.bin"}
        ),
        "word/embeddings/a.xlsx": sample("stock.xlsx"),
        "word/embeddings/b.bin": bytes(range(256)),
    }
    page = read(docx(paragraph("body"), parts), None)
    assert (section_of(page, "lastword"), page.unread) == ("a.xlsx", ["the embedded file b.bin (unsupported)"])


def test_missing_chapter_is_named(read):
    book = sample("handbook.epub", {"OEBPS/content.opf": lambda xml: xml.replace(b"0002.xhtml", b"0003.xhtml")})
    assert read(book, None).unread == ["the chapter section0003.xhtml (missing)"]


@pytest.mark.parametrize(
    ("content", "media_type", "name", "suffix"),
    [
        (sample("handbook.rtf"), "application/msword", "a.doc", "rtf"),
        (sample("stock.xlsx"), "application/vnd.ms-excel", "a.xls", "xlsx"),
        ("<table><tr><td>a", "application/vnd.ms-excel", "a.xls", "html"),
        ("a\tb\n1\t2", "application/vnd.ms-excel", "a.xls", "csv"),
        ("a,b\n1,2", "application/vnd.ms-excel", "a.csv", "csv"),
        ("Date: today\r\nMIME-Version: 1.0\r\n\r\nexported", "application/msword", "a.doc", "eml"),
        ("only text", "application/msword", "README.doc", "txt"),
    ],
    ids=range(7),
)
def test_file_under_a_wrong_name(read, content, media_type, name, suffix):
    assert read(content, media_type, f"http://site.test/{name}").content_type == FORMAT_BY_SUFFIX[suffix].media_type


@pytest.mark.parametrize("name", WORDS)
def test_half_a_file_is_refused(parse, name):
    content = sample(name)
    result = parse(content[: len(content) // 2], "application/octet-stream", f"http://site.test/{name}")
    assert result.reason == "failed" and "damaged" in result.detail


@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("report.docx", "word/header1.xml"),
        ("harvest.pptx", "ppt/slides/slide2.xml"),
        ("stock.xlsx", "xl/worksheets/sheet2.xml"),
        ("stock.xlsx", "xl/sharedStrings.xml"),
        ("handbook.odt", "content.xml"),
    ],
)
def test_damaged_part_is_refused(parse, name, part):
    assert parse(sample(name, {part: lambda xml: xml[:-40]}), None).reason == "failed"


@pytest.mark.parametrize(
    "content",
    [
        sample("encrypted.docx"),
        re.sub(rb"(?s)(\xec\xa5.{9})(.)", lambda fib: fib[1] + bytes([fib[2][0] | 1]), sample("handbook.doc"), count=1),
        sample("stock.xls").replace(b"\xe1\0\2\0\xb0\4", b"\x2f\0\2\0\1\0"),  # a FilePass record
        sample("handbook.odt", {"META-INF/manifest.xml": "<a><encryption-data/></a>", "content.xml": b"\x93\1"}),
        sample(
            "handbook.epub",
            {"META-INF/encryption.xml": '<a><CipherReference URI="OEBPS/sections/section0001.xhtml"/></a>'},
        ),
    ],
    ids=["docx", "doc", "xls", "odt", "epub"],
)
def test_file_marked_as_encrypted_is_unsupported(parse, content):
    result = parse(content, None)
    assert result.reason == "unsupported" and "encrypted" in result.detail


@pytest.mark.parametrize("name", ["stock.xlsx", "harvest.pptx", "stock.ods", "handbook.epub"])
def test_zip_that_expands_past_the_limit_is_refused(parse, name):
    result = parse(sample(name, {"a.xml": " " * 2_000_000}), None, limits=Limits(document_bytes=1_000_000))
    assert result.reason == "too-large" and "limits.document_bytes" in result.detail


def test_string_that_cells_repeat_past_the_limit_is_refused(parse):
    strings = "xl/sharedStrings.xml"
    rows = '<row><c t="s"><v>0</v></c></row>' * 100
    content = sample(
        "stock.xlsx",
        {
            strings: lambda xml: xml.replace(b"cellword", b"long " * 6000),
            "xl/worksheets/sheet2.xml": f"<worksheet><sheetData>{rows}</sheetData></worksheet>",
        },
    )
    assert parse(content, None, limits=Limits(document_bytes=1_000_000)).reason == "too-large"


def test_sheet_of_a_million_rows_is_refused(parse):
    assert parse(sheet("<row><c><v>1</v></c></row>" * 1_000_000), None).reason == "too-large"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(("name", "part"), [("handbook.odt", "content.xml"), ("report.docx", "word/document.xml")])
def test_file_that_an_entity_names_is_not_opened(parse, tmp_path, name, part, encoding):
    (secret := tmp_path / "secret").write_text("secretword")

    def with_entity(xml):
        root = xml.decode().partition("?>")[2].replace("bodyword", "&e;")
        return f'<!DOCTYPE a [<!ENTITY e SYSTEM "{secret.as_uri()}">]>{root}'.encode(encoding)

    result = parse(sample(name, {part: with_entity}), None)
    assert not isinstance(result, Document) and "secretword" not in result.detail


def test_zip_of_other_files_is_unsupported(parse):
    assert parse(zipped({"a.txt": "a"}), None, "http://site.test/a.xlsx").reason == "unsupported"
