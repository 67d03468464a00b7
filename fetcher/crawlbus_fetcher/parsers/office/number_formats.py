"""Shows a workbook's numbers as Excel does, such as `00042` and `14:30:00`.

office-oxide gets many formats wrong. anydoc gets them right, but skips hidden cells and takes kilobytes for each cell,
so it is given only the numbers in those formats.
"""

import re

import anydoc
from lxml import etree

from crawlbus_fetcher.parsers.office.blocks import convert
from crawlbus_fetcher.parsers.office.package import parse_xml, zipped

_STYLES = "xl/styles.xml"
_HARD_BUILT_IN = ("12", "13", "18", "19", "20", "21", "45", "46", "47")  # fractions and times
_EASY_CODE = re.compile(r"^(?:general|0(?:\.0+)?%?)$|#,##0", re.I)  # amounts, which office-oxide shows well and faster
_FIRST_FORMAT_ID = 10_000
_MARKED = re.compile(r"(-?)\ufdd1(\d+)\ufdd1(-?[\d.]+)")  # Unicode keeps the mark for a program's own use
_BATCH = 10_000
_NAMESPACE = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
_RELATIONSHIPS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def mark_formats(parts: dict[str, bytes]) -> dict[str, bytes]:
    """Return the parts of an XLSX file whose hard formats show a number in full, after the index of its style."""
    styles = parse_xml(parts.get(_STYLES))
    tag = f"{{{etree.QName(styles).namespace or ''}}}numFmt"
    custom = {each.get("numFmtId"): each for each in styles.iterfind("{*}numFmts/{*}numFmt")}
    hard = {number for number, each in custom.items() if not _EASY_CODE.search(each.get("formatCode", ""))}
    hard.update(_HARD_BUILT_IN)
    etree.strip_elements(styles, tag + "s")
    styles.insert(0, formats := etree.Element(tag + "s"))
    formats.extend(custom.values())
    for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
        if style.get("numFmtId") in hard:
            style.set("numFmtId", number := str(_FIRST_FORMAT_ID + index))
            etree.SubElement(formats, tag, numFmtId=number, formatCode=f'"\ufdd1{index}\ufdd1"0.{"0" * 40}')
    return parts | {_STYLES: etree.tostring(styles, encoding="utf-8")} if len(formats) > len(custom) else parts


def apply_formats(text: str, parts: dict[str, bytes]) -> str:
    """Replace each marked number by its value in the format that the original parts give it."""
    numbers = list(dict.fromkeys(match[0] for match in _MARKED.finditer(text)))
    shown: dict[str, str] = {}
    for start in range(0, len(numbers), _BATCH):
        batch = numbers[start : start + _BATCH]
        row = "".join(_MARKED.sub(r'<c s="\2"><v>\1\3</v></c>', number) for number in batch)
        edge = "<c><v>0</v></c>"  # since empty cells at the ends would be dropped
        table = convert(_workbook(edge + row + edge, parts), "xlsx").blocks[-1]
        shown.update(zip(batch, _cells(table)[1:-1], strict=True))
    return _MARKED.sub(lambda match: shown[match[0]], text)


def shown_cells(content: bytes) -> list[tuple[str, list[str]]]:
    """Return the name and the cells of each visible sheet of an XLS file. A lone sheet has no name."""
    sheets, name = [], ""
    for block in convert(content, "xlsx").blocks:
        if block.table:
            sheets.append((name, _cells(block)))
        else:
            name = _text([block])
    return sheets


def _workbook(row: str, parts: dict[str, bytes]) -> bytes:
    settings = parse_xml(parts.get("xl/workbook.xml")).find("{*}workbookPr")
    is_1904 = settings is not None and settings.get("date1904") in ("1", "true")
    texts = {
        "xl/workbook.xml": f'<workbook {_NAMESPACE} xmlns:r="{_RELATIONSHIPS}"><workbookPr date1904="{is_1904:d}"/>'
        '<sheets><sheet name="a" sheetId="1" r:id="a"/></sheets></workbook>',
        "xl/_rels/workbook.xml.rels": "<Relationships "
        'xmlns="http://schemas.openxmlformats.org/package/2006/relationships">'
        f'<Relationship Id="a" Type="{_RELATIONSHIPS}/worksheet" Target="a.xml"/>'
        f'<Relationship Id="b" Type="{_RELATIONSHIPS}/styles" Target="styles.xml"/></Relationships>',
        "xl/a.xml": f"<worksheet {_NAMESPACE}><sheetData><row>{row}</row></sheetData></worksheet>",
    }
    return zipped({name: text.encode() for name, text in texts.items()} | {_STYLES: parts[_STYLES]})


def _cells(block: anydoc.Block) -> list[str]:
    rows = block.table.grid if block.table else []
    return [_text(slot.cell.blocks) if slot.cell else "" for row in rows for slot in row]


def _text(blocks: list[anydoc.Block]) -> str:
    return "".join(inline.text or " " for block in blocks for inline in block.content or [])
