"""The words of PDF files, what lies on top of their pages, and scans."""

import io
import shutil

import pypdfium2
import pytest

from crawlbus_fetcher.settings import FetcherSettings, Limits
from crawlbus_shared.errors import SettingError
from support.documents import drawn_pdf, pdf, scanned_pdf

PDF = "application/pdf"


@pytest.fixture
def text_of(read):
    return lambda drawing: read(drawn_pdf(drawing), PDF).text


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("the third-\nparty terminal", "third-party terminal"),
        ("an oystercatcher, and an oyster-\ncatcher feeds", "oystercatcher feeds"),
        ("the environment is environ-\nmental", "is environmental"),
        ("resign or re-sign, and re-\nsign now", "re-sign now"),
        ("Anglo-\nSaxon", "Anglo-Saxon"),
        ("harbour mooring vessel: har-\nbour moor-\ning ves-\nsel pon-\ntoon", "vessel pontoon"),
        ("harbour mooring vessel party: har-\nbour moor-\ning ves-\nsel third-\nparty", "third-party"),
        ("harbour mooring vessel: har-\nbour moor-\ning ves-\nsel state-of-\nthe-art", "state-of-the-art"),
    ],
)
def test_a_hyphen_at_a_lines_end_goes_only_if_it_breaks_a_word(read, lines, expected):
    assert read(pdf(lines), PDF).text.endswith(expected)


@pytest.mark.parametrize(
    ("drawing", "expected"),
    [
        (r"[(s)-55(\302)388(ecurit)-55(\302)388(e)] TJ", "sécurité"),
        (r"[(fa)-55(\313)388(cade na)27(\310)306(\365ve)] TJ", "façade naïve"),
        (r"[(cafe)388(\302)-55( noir)] TJ", "café noir"),
        (r"(une ) Tj 3 Ts [-139(\302)] TJ 0 Ts [472(Ecole normale)] TJ", "une École normale"),
        (r"(proc) Tj [-55(\302)] TJ [388(edure)] TJ", "procédure"),
        (r"(it\302s x\303y \304home)  Tj", "it´s xˆy ˜home"),
    ],
)
def test_an_accent_joins_the_letter_that_it_is_drawn_on(text_of, drawing, expected):
    assert text_of(drawing) == expected


@pytest.mark.parametrize(
    ("before", "rise", "small", "after", "expected"),
    [
        ("demurrage", 4, "3", " daily", "demurrage 3 daily"),
        ("in 2019", 4, "12", " only", "in 2019 12 only"),
        ("see ", 4, "3", "Charged daily", "see 3 Charged daily"),
        ("H", -3, "2", "O", "H2O"),
        ("the 21", 4, "st", "", "the 21st"),
        ("utf", 0, "8", "", "utf8"),
    ],
)
def test_a_raised_number_is_a_word_of_its_own(text_of, before, rise, small, after, expected):
    assert text_of(f"({before}) Tj /F 8 Tf {rise} Ts ({small}) Tj /F 12 Tf 0 Ts ({after}) Tj") == expected


def spaced(text, gap):
    return "[" + f" -{gap} ".join(f"({character})" for character in text) + "] TJ"


@pytest.mark.parametrize(
    ("drawing", "expected"),
    [
        *((spaced("ANNUAL REPORT 2026", gap), "ANNUAL REPORT 2026") for gap in (120, 160, 300, 800)),
        ("4 Tc (ANNUAL REPORT) Tj", "ANNUAL REPORT"),
        ("(A N N U A L   R E P O R T) Tj", "ANNUAL REPORT"),
        (f"(ist sehr  ) Tj {spaced('wichtig', 250)} (  hier) Tj", "ist sehr wichtig hier"),
        *((f"({text}) Tj", text) for text in ("A B C D E", "Y N Y N N", "1 2 3 5 8", "a + b = c x y", "it is a b c")),
        (spaced("NESW", 3000), "N E S W"),
    ],
)
def test_spaced_letters_are_one_word(text_of, drawing, expected):
    assert text_of(drawing) == expected


WIDGET = "/Subtype /Widget /Rect [0 0 99 20]"


@pytest.mark.parametrize(
    ("annotation", "expected"),
    [
        (f"{WIDGET} /FT /Tx /T (a) /V (Kittiwake)", ["Kittiwake"]),
        (f"{WIDGET} /FT /Tx /T (a) /V <FEFF00C5006C000D0062>", ["Ål", "b"]),
        (f"{WIDGET} /FT /Ch /Ff 131072 /T (a) /Opt [[(t) (Tug)] [(f) (Ferry)]] /V (f)", ["Ferry"]),
        (f"{WIDGET} /FT /Ch /Ff 2097152 /T (a) /Opt [(Tug) (Ferry) (Yawl)] /V [(Tug) (Yawl)]", ["Tug", "Yawl"]),
        (f"{WIDGET} /FT /Btn /T (a) /V /Off", []),
        (f"{WIDGET} /FT /Tx /Ff 8192 /T (a) /V (secret)", []),
        (f"{WIDGET} /FT /Tx /F 2 /T (a) /V (hidden)", []),
        ("/Subtype /FreeText /Rect [0 0 99 20] /Contents (Typed in)", ["Typed in"]),
    ],
)
def test_form_values_and_comments_are_read(read, annotation, expected):
    content = drawn_pdf("(Vessel) Tj", annotation, "/AcroForm << /Fields [6 0 R] >>")
    assert read(content, PDF).text.split("\n") == ["Vessel", *expected]


def test_a_field_that_no_form_lists_is_read(read):
    assert read(drawn_pdf("", f"{WIDGET} /FT /Tx /T (a) /V (Kittiwake)"), PDF).text == "Kittiwake"


def test_an_xfa_form_is_named(read):
    content = drawn_pdf("(Please wait) Tj", catalog="/NeedsRendering true /AcroForm << /Fields [] /XFA [] >>")
    assert read(content, PDF).unread == ["its XFA form"]


def test_links_are_read(read):
    content = drawn_pdf("(See) Tj", "/Subtype /Link /Rect [0 0 99 20] /A << /S /URI /URI (fares.pdf#page=2) >>")
    assert [link.url for link in read(content, PDF).links] == ["http://site.test/docs/fares.pdf"]


def test_attachments_are_read_or_named(read):
    document, saved = pypdfium2.PdfDocument(pdf("Cover")), io.BytesIO()
    document.new_attachment("fares.pdf").set_data(pdf("Ferries"))
    document.new_attachment("plan.dwg").set_data(bytes(range(256)))
    document.save(saved)
    page = read(saved.getvalue(), PDF)
    assert (page.text, page.unread) == ("Cover\nFerries", ["the attachment plan.dwg (unsupported)"])


def test_a_damaged_page_costs_only_itself(read):
    page = read(pdf("First", "Second").replace(b"7 0 R]", b"77 0 R]"), PDF)
    assert (page.text, page.unread) == ("First", ["the text of page 2 (damaged)"])


def test_a_font_with_no_character_map_is_named(read):
    descendant = "<< /Type /Font /Subtype /CIDFontType2 /BaseFont /Own /CIDToGIDMap /Identity >>"
    font = f"/Subtype /Type0 /BaseFont /Own /Encoding /Identity-H /DescendantFonts [{descendant}]"
    page = read(drawn_pdf("<0037004B004C0056> Tj", font=font), PDF)
    assert page.unread == ["the text of page 1 (a font with no character map; --ocr reads it)"]


def test_a_scan_names_the_flag(parse):
    refusal = parse(scanned_pdf("Lighthouse"), PDF)
    assert refusal.reason == "unsupported" and "--ocr" in refusal.detail


def test_scanned_pages_are_named_and_blank_ones_are_not(read):
    page = read(scanned_pdf("a", "b", "c", before=pdf("Cover", "")), PDF)
    assert page.unread == ["the text of pages 3-5 (a scan or a picture; --ocr reads it)"]


def test_ocr_reads_only_the_pages_without_text(read):
    content = scanned_pdf("The lighthouse needs painting", before=pdf("Cover"))
    page = read(content, PDF, ocr=True, limits=Limits(parse_seconds=600))
    assert (page.text, page.unread) == ("Cover\nThe lighthouse needs painting", [])
    assert [section.anchor for section in page.sections] == ["page=1", "page=2"]


def test_ocr_stops_at_the_time_limit(read, parse):
    options = {"ocr": True, "limits": Limits(parse_seconds=0.001)}
    page = read(scanned_pdf("Lighthouse", before=pdf("Cover")), PDF, **options)
    assert page.unread == ["the text of page 2 (OCR ran out of time; raise limits.parse_seconds)"]
    assert parse(scanned_pdf("Lighthouse"), PDF, **options).reason == "failed"


def test_ocr_without_tesseract_is_refused(monkeypatch, tmp_path):
    assert shutil.which("tesseract")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SettingError, match="tesseract-ocr"):
        FetcherSettings(ocr=True)


def test_written_url_is_a_link(read):
    page = read(drawn_pdf("(See http://site.test/a.html.) Tj"), None)
    assert [link.url for link in page.links] == ["http://site.test/a.html"]


def test_first_line_of_a_wrapped_link_is_no_link(read):
    link = "/Subtype /Link /Rect [0 0 9 9] /A << /S /URI /URI (http://site.test/a/b.html) >>"
    page = read(drawn_pdf("(http://site.test/a/) Tj 0 -14 Td (b.html) Tj", link), None)
    assert [link.url for link in page.links] == ["http://site.test/a/b.html"]
