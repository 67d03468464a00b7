"""Reads what lies on top of a PDF page: the values of form fields, comments and links."""

import ctypes
from collections.abc import Callable, Iterator
from typing import Any

import pypdfium2
from pypdfium2 import raw

from crawlbus_fetcher.parsers.builder import PageBuilder

_CHOICE_FIELDS = (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX)


def read_annotations(page: pypdfium2.PdfPage, builder: PageBuilder) -> Iterator[str]:
    """Yield the texts of a page's annotations, and give their links to the builder."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        try:
            if not raw.FPDFAnnot_GetFlags(annotation) & raw.FPDF_ANNOT_FLAG_HIDDEN:
                yield from _read(page.pdf, annotation, builder)
        finally:
            raw.FPDFPage_CloseAnnot(annotation)


def _read(document: pypdfium2.PdfDocument, annotation: Any, builder: PageBuilder) -> Iterator[str]:
    match raw.FPDFAnnot_GetSubtype(annotation):
        case raw.FPDF_ANNOT_LINK:
            builder.add_link(_link_target(document, annotation))
        case raw.FPDF_ANNOT_WIDGET:
            yield from _field_values(document.formenv, annotation)
        case raw.FPDF_ANNOT_FILEATTACHMENT:
            builder.unread.append("a file that is pinned to a page")
        case raw.FPDF_ANNOT_POPUP:
            pass  # it repeats its comment
        case _:
            yield _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")


def _link_target(document: pypdfium2.PdfDocument, annotation: Any) -> str:
    action = raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(annotation))
    if not (size := raw.FPDFAction_GetURIPath(document, action, None, 0)):
        return ""
    buffer = ctypes.create_string_buffer(size)
    raw.FPDFAction_GetURIPath(document, action, buffer, size)
    return buffer.value.decode(errors="replace")


def _field_values(form: pypdfium2.PdfFormEnv | None, widget: Any) -> list[str]:
    """Return what was typed or chosen in a field. A tick has no words, and a password is not shown."""
    kind = raw.FPDFAnnot_GetFormFieldType(form, widget)
    if kind < 0:  # tools that merge files drop the list of fields, and leave the values on the pages
        is_text = _string(raw.FPDFAnnot_GetStringValue, widget, b"FT") in ("Tx", "Ch")
        flags = ctypes.c_float()
        raw.FPDFAnnot_GetNumberValue(widget, b"Ff", flags)
        is_shown = is_text and not int(flags.value) & raw.FPDF_FORMFLAG_TEXT_PASSWORD
        return [_string(raw.FPDFAnnot_GetStringValue, widget, b"V")] if is_shown else []
    if kind in _CHOICE_FIELDS:
        options = range(raw.FPDFAnnot_GetOptionCount(form, widget))
        if chosen := [index for index in options if raw.FPDFAnnot_IsOptionSelected(form, widget, index)]:
            return [_string(raw.FPDFAnnot_GetOptionLabel, form, widget, index) for index in chosen]
    elif kind != raw.FPDF_FORMFIELD_TEXTFIELD:
        return []
    if raw.FPDFAnnot_GetFormFieldFlags(form, widget) & raw.FPDF_FORMFLAG_TEXT_PASSWORD:
        return []
    return [_string(raw.FPDFAnnot_GetFormFieldValue, form, widget)]


def _string(getter: Callable[..., int], *arguments: object) -> str:
    """Call a function of PDFium that first tells the size of a UTF-16 string, and then fills a buffer."""
    size = getter(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (size // 2))()
    getter(*arguments, buffer, size)
    return bytes(buffer)[:-2].decode("utf-16-le", errors="ignore")
