"""Makes the office samples in this folder. Needs LibreOffice, python-docx, python-pptx, openpyxl and msoffcrypto-tool.

Each part of a document holds a word of its own, such as "footerword", so that a test can tell which part was lost.
"""

import datetime
import io
import subprocess
import tempfile
import zipfile
from pathlib import Path

import docx
import openpyxl
import pptx
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from msoffcrypto.format.ooxml import OOXMLFile
from openpyxl.chart import BarChart, Reference
from openpyxl.comments import Comment
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.util import Cm

HERE = Path(__file__).parent
LINK = "https://example.org/linked"
RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
NAMESPACES = f'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" xmlns:r="{RELATIONS}"'
WRITER = f"""<office:document office:version="1.3" office:mimetype="application/vnd.oasis.opendocument.text"
 xmlns:office="urn:oasis:names:tc:opendocument:xmlns:office:1.0" xmlns:dc="http://purl.org/dc/elements/1.1/"
 xmlns:text="urn:oasis:names:tc:opendocument:xmlns:text:1.0" xmlns:xlink="http://www.w3.org/1999/xlink"
 xmlns:style="urn:oasis:names:tc:opendocument:xmlns:style:1.0"
 xmlns:table="urn:oasis:names:tc:opendocument:xmlns:table:1.0"
 xmlns:draw="urn:oasis:names:tc:opendocument:xmlns:drawing:1.0"
 xmlns:svg="urn:oasis:names:tc:opendocument:xmlns:svg-compatible:1.0">
<office:meta><dc:title>Orchard handbook</dc:title><dc:language>en-GB</dc:language></office:meta>
<office:styles><style:style style:name="Heading_20_1" style:display-name="Heading 1" style:family="paragraph"
 style:default-outline-level="1"/></office:styles>
<office:automatic-styles><style:page-layout style:name="p"/></office:automatic-styles>
<office:master-styles><style:master-page style:name="Standard" style:page-layout-name="p">
<style:header><text:p>headerword</text:p></style:header><style:footer><text:p>footerword</text:p></style:footer>
</style:master-page></office:master-styles>
<office:body><office:text>
<text:h text:style-name="Heading_20_1" text:outline-level="1">Pruning</text:h>
<text:p>bodyword crème žluť 林檎 <text:a xlink:href="{LINK}">linkword</text:a> and a note<text:note
 text:note-class="footnote"><text:note-citation>1</text:note-citation><text:note-body><text:p>noteword</text:p>
</text:note-body></text:note></text:p>
<text:p>remark<office:annotation><dc:creator>Editor</dc:creator><text:p>commentword</text:p></office:annotation></text:p>
<text:list><text:list-item><text:p>listword</text:p></text:list-item></text:list>
<text:p><draw:frame text:anchor-type="paragraph" svg:width="4cm"><draw:text-box><text:p>boxword</text:p>
</draw:text-box></draw:frame><draw:custom-shape text:anchor-type="paragraph" svg:width="4cm" svg:height="2cm"><text:p
>shapeword</text:p><draw:enhanced-geometry draw:type="ellipse"/></draw:custom-shape></text:p>
<text:h text:style-name="Heading_20_1" text:outline-level="1">Grafting</text:h>
<table:table><table:table-column table:number-columns-repeated="2"/><table:table-row><table:table-cell><text:p
>cellword</text:p></table:table-cell><table:table-cell><text:p>lastword</text:p></table:table-cell></table:table-row>
</table:table></office:text></office:body></office:document>"""


def convert(source, *suffixes):
    with tempfile.TemporaryDirectory() as profile:
        for suffix in suffixes:
            command = ["soffice", f"-env:UserInstallation=file://{profile}", "--convert-to", suffix, "--outdir", HERE]
            subprocess.run([*command, source], check=True)


def slides(path):
    deck = pptx.Presentation()
    deck.core_properties.last_modified_by = ""
    first = deck.slides.add_slide(deck.slide_layouts[1])
    first.shapes.title.text, first.placeholders[1].text = "Harvest plan", "bodyword crème "
    run = first.placeholders[1].text_frame.paragraphs[0].add_run()
    run.text, run.hyperlink.address = "linkword", LINK
    first.notes_slide.notes_text_frame.text = "noteword"
    untitled = deck.slides.add_slide(deck.slide_layouts[6])
    untitled.shapes.add_textbox(0, 0, Cm(8), Cm(2)).text = "boxword"
    untitled.shapes.add_group_shape().shapes.add_shape(1, 0, Cm(4), Cm(8), Cm(2)).text = "shapeword"
    untitled.notes_slide.notes_text_frame.text = "secondnoteword"
    last = deck.slides.add_slide(deck.slide_layouts[5])
    last.shapes.title.text = "Yields"
    last.shapes.add_table(1, 2, 0, Cm(4), Cm(9), Cm(2)).table.cell(0, 1).text = "cellword"
    data = CategoryChartData()
    data.categories = ["categoryword"]
    data.add_series("seriesword", [3])
    chart = last.shapes.add_chart(XL_CHART_TYPE.BAR_CLUSTERED, 0, Cm(8), Cm(9), Cm(6), data).chart
    chart.chart_title.text_frame.text = "chartword"
    deck.save(path)


def workbook(path):
    book = openpyxl.Workbook()
    stock = book.active
    stock.title = "Stock"
    stock.append(["cellword", "crème", 70412, "=C1+1"])
    formats = {datetime.date(2026, 3, 9): "d mmmm yyyy", 0.25: "0%", 1234.5: "#,##0.00", 42: "00000"}
    for column, (value, number_format) in enumerate(formats.items(), 1):
        stock.cell(2, column, value).number_format = number_format
    stock["A3"], stock["A3"].hyperlink = "linkword", LINK
    stock["B3"].comment = Comment("commentword", "Editor")
    stock.oddHeader.center.text, stock.oddFooter.left.text = "headerword", "footerword"
    chart = BarChart()
    chart.title = "chartword"
    chart.add_data(Reference(stock, 3, 1, 4, 1))
    stock.add_chart(chart, "F1")
    book.create_sheet("Pickers")["C5"] = "lastword"
    hidden = book.create_sheet("Old")
    hidden["A1"], hidden.sheet_state = "hiddenword", "hidden"
    book.save(path)


def report(path, deck):
    """Makes a Word file with what LibreOffice does not write: embedded HTML, and a chart as Office writes it."""
    document = docx.Document()
    document.add_heading("Cider report", 0)
    document.add_paragraph("bodyword")
    section = document.sections[0]
    section.different_first_page_header_footer = True
    section.header.paragraphs[0].text = section.footer.paragraphs[0].text = "headerword"
    section.first_page_footer.paragraphs[0].text = "footerword"

    def relate(name, content_type, content, kind):
        part = Part(PackURI(name), content_type, content, document.part.package)
        return document.part.relate_to(part, f"{RELATIONS}/{kind}")

    markup = f"<html><body><p>htmlword <a href='{LINK}'>linkword</a></p></body></html>".encode()
    chunk = relate("/word/chunk.html", "text/html", markup, "aFChunk")
    section._sectPr.addprevious(parse_xml(f'<w:altChunk {NAMESPACES} r:id="{chunk}"/>'))
    with zipfile.ZipFile(deck) as archive:
        xml = archive.read(next(name for name in archive.namelist() if name.startswith("ppt/charts/chart")))
    chart = relate(
        "/word/charts/chart1.xml", "application/vnd.openxmlformats-officedocument.drawingml.chart+xml", xml, "chart"
    )
    drawing = "http://schemas.openxmlformats.org/drawingml/2006"
    frame = f"""<w:drawing {NAMESPACES}><inline xmlns="{drawing}/wordprocessingDrawing"><graphic xmlns="{drawing}/main">
        <graphicData uri="{drawing}/chart"><chart xmlns="{drawing}/chart" r:id="{chart}"/></graphicData></graphic>
        </inline></w:drawing>"""
    document.add_paragraph().add_run()._r.append(parse_xml(frame))
    document.add_paragraph("lastword")
    document.save(path)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        text, sheets = Path(scratch, "handbook.fodt"), Path(scratch, "stock.xlsx")
        text.write_text(f'<?xml version="1.0" encoding="UTF-8"?>\n{WRITER}')
        convert(text, "docx", "odt", "doc", "rtf", "epub")
        workbook(sheets)
        convert(sheets, "xlsx", "ods", "xls")
    slides(HERE / "harvest.pptx")
    convert(HERE / "harvest.pptx", "odp", "ppt")
    report(HERE / "report.docx", HERE / "harvest.pptx")
    with (HERE / "encrypted.docx").open("wb") as file:
        OOXMLFile(io.BytesIO((HERE / "handbook.docx").read_bytes())).encrypt("secret", file)


if __name__ == "__main__":
    main()
