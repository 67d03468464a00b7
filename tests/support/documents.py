"""Makes small PDF and office files."""

import io
import zipfile
from pathlib import Path

import pypdfium2

SAMPLES = Path(__file__).parents[1] / "parsers" / "samples"


def pdf(*pages, title=""):
    """Each page is a string of ASCII lines."""
    kids = " ".join(f"{5 + 2 * index} 0 R" for index in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R /Lang (en-GB) >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} /MediaBox [0 0 595 842] >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Courier >>",
        f"<< /Title ({title}) >>",
    ]
    for page in pages:
        drawing = "BT /F 10 Tf 12 TL 50 800 Td " + " ".join(f"({line}) '" for line in page.splitlines()) + " ET"
        resources = "/Resources << /Font << /F 3 0 R >> >>"
        objects.append(f"<< /Type /Page /Parent 2 0 R {resources} /Contents {len(objects) + 2} 0 R >>")
        objects.append(f"<< /Length {len(drawing)} >>\nstream\n{drawing}\nendstream")
    return _pdf_of(objects)


def drawn_pdf(drawing, annotation="", catalog="", font="/Subtype /Type1 /BaseFont /Times-Roman"):
    """One page, with operators for text in the font /F. The annotation is object 6."""
    drawing = f"BT /F 12 Tf 50 800 Td {drawing} ET"
    page = f"/Resources << /Font << /F 3 0 R >> >> /Contents 7 0 R /Annots [{'6 0 R' if annotation else ''}]"
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {catalog} >>",
        "<< /Type /Pages /Kids [5 0 R] /Count 1 /MediaBox [0 0 595 842] >>",
        f"<< /Type /Font {font} >>",
        "<< >>",
        f"<< /Type /Page /Parent 2 0 R {page} >>",
        f"<< /Type /Annot {annotation} >>",
        f"<< /Length {len(drawing)} >>\nstream\n{drawing}\nendstream",
    ]
    return _pdf_of(objects)


def scanned_pdf(*lines, before=None):
    """A small page for each line, which holds only a picture of it. They follow the pages of the PDF `before`."""
    document, saved = pypdfium2.PdfDocument(before) if before else pypdfium2.PdfDocument.new(), io.BytesIO()
    for line in lines:
        image = pypdfium2.PdfImage.new(document)
        image.set_bitmap(pypdfium2.PdfDocument(drawn_pdf(f"({line}) Tj"))[0].render(3, crop=(0, 762, 295, 0)))
        image.set_matrix(pypdfium2.PdfMatrix().scale(300, 80))
        page = document.new_page(300, 80)
        page.insert_obj(image)
        page.gen_content()
    document.save(saved)
    return saved.getvalue()


def _pdf_of(objects):
    file, offsets = "%PDF-1.7\n", []
    for number, source in enumerate(objects, start=1):
        offsets.append(len(file))
        file += f"{number} 0 obj\n{source}\nendobj\n"
    size = len(objects) + 1
    table = f"xref\n0 {size}\n0000000000 65535 f \n" + "".join(f"{offset:010} 00000 n \n" for offset in offsets)
    return f"{file}{table}trailer << /Size {size} /Root 1 0 R /Info 4 0 R >>\nstartxref\n{len(file)}\n%%EOF".encode()


def paragraph(text, style=None):
    properties = f'<w:pPr><w:pStyle w:val="{style}"/></w:pPr>' if style else ""
    return f"<w:p>{properties}<w:r><w:t>{text}</w:t></w:r></w:p>"


def docx(body, parts=None):
    namespace = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    document = f'<w:document xmlns:w="{namespace}"><w:body>{body}</w:body></w:document>'
    names = [name.removeprefix("word/") for name in parts or () if name.startswith("word/")]
    related = {"word/_rels/document.xml.rels": relationships({name.partition(".")[0]: name for name in names})}
    return zipped({"word/document.xml": document, **related, **(parts or {})})


def relationships(targets):
    """Each key is both a relationship's id and its type."""
    types = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    namespace = "http://schemas.openxmlformats.org/package/2006/relationships"
    entries = (f'<Relationship Id="{kind}" Type="{types}/{kind}" Target="{to}"/>' for kind, to in targets.items())
    return f'<Relationships xmlns="{namespace}">{"".join(entries)}</Relationships>'


def sample(name, changes=None):
    """Return a sample file. `changes` maps names of its parts to new contents, or to functions of the old."""
    content = (SAMPLES / name).read_bytes()
    if not changes:
        return content
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        parts = {part: archive.read(part) for part in archive.namelist()}
    return zipped(parts | {part: new(parts[part]) if callable(new) else new for part, new in changes.items()})


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
