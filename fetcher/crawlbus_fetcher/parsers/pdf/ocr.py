"""Recognises scanned PDF pages, and reads them with Tesseract."""

import math
import os
import re
import signal
import subprocess
import time
from contextlib import closing
from functools import cache
from itertools import islice

import pypdfium2
from pypdfium2 import raw

from crawlbus_fetcher.parsers.pdf.hyphens import LINE_END_HYPHEN
from crawlbus_fetcher.parsers.text import clean_line

_MAX_STAMP_LENGTH = 200  # characters that a scanner or an archive adds to a page
_MIN_OUTLINES = 20  # shapes on a page without text, which may then be letters
_MAX_OBJECTS = 1000
_DPI, _POINTS_PER_INCH = 300, 72
_MAX_PIXELS, _MAX_SIDE = 20_000_000, 30_000
_SHARE_OF_TIME = 0.85  # the rest is for passing on what has been read
_OUT_OF_TIME = "OCR ran out of time; raise limits.parse_seconds"


class OcrError(Exception):
    """Says why a page could not be read."""


def is_scan(page: pypdfium2.PdfPage, text: str) -> bool:
    """Tell whether a page shows something but has no text, or has only a few words on a large picture."""
    if len(text) > _MAX_STAMP_LENGTH:
        return False
    objects = list(islice(page.get_objects(), _MAX_OBJECTS))
    has_image = any(each.type == raw.FPDF_PAGEOBJ_IMAGE for each in objects)
    if not text.strip():
        return has_image or len(objects) >= _MIN_OUTLINES
    kinds = (raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_FORM)  # an image may be wrapped in a form
    bounds = [each.get_bounds() for each in objects if has_image and not each.level and each.type in kinds]
    return bool(2 * sum((x1 - x0) * (y1 - y0) for x0, y0, x1, y1 in bounds) > math.prod(page.get_size()))


def ocr_deadline(parse_seconds: float) -> float:
    """Return when to stop, ahead of the worker's alarm. That has been running for a while if the PDF is attached."""
    remaining = signal.getitimer(signal.ITIMER_REAL)[0] or parse_seconds
    return time.monotonic() + _SHARE_OF_TIME * min(remaining, parse_seconds, 86400)


def recognise(document: pypdfium2.PdfDocument, index: int, deadline: float) -> str:
    """Return the lines of a page, in all languages that Tesseract has installed."""
    if time.monotonic() >= deadline:
        raise OcrError(_OUT_OF_TIME)
    with closing(document[index]) as page:
        image, dpi = _draw(page)
    try:
        # Segmentation mode 1 turns a page that was scanned sideways or upside down.
        options = ("-l", _languages(), "--dpi", str(dpi), "--psm", "1")
        text = _tesseract("stdin", "stdout", *options, image=image, timeout=deadline - time.monotonic())
    except subprocess.TimeoutExpired:
        raise OcrError(_OUT_OF_TIME) from None
    return re.sub(r"(?<=[^\W\d])-\n(?=\w)", LINE_END_HYPHEN, text)


def _draw(page: pypdfium2.PdfPage) -> tuple[bytes, int]:
    """Return the page as a PGM image, and its resolution."""
    width, height = (max(side, 1) for side in page.get_size())
    scale = min(_DPI / _POINTS_PER_INCH, math.sqrt(_MAX_PIXELS / (width * height)), _MAX_SIDE / max(width, height))
    with closing(page.render(scale, grayscale=True, draw_annots=False, may_draw_forms=False)) as bitmap:
        header = b"P5 %d %d 255\n" % (bitmap.stride, bitmap.height)
        return header + bytes(bitmap.buffer), round(scale * _POINTS_PER_INCH)


@cache
def _languages() -> str:
    names = [name for name in _tesseract("--list-langs").splitlines()[1:] if name != "osd"]
    if not names:
        raise OcrError("Tesseract has no language; install one, such as tesseract-ocr-eng")
    return "+".join(names)


def _tesseract(*arguments: str, image: bytes = b"", timeout: float | None = None) -> str:
    environment = os.environ | {"OMP_THREAD_LIMIT": "1"}  # there is a parser for each core already
    try:
        done = subprocess.run(
            ("tesseract", *arguments), input=image, capture_output=True, timeout=timeout, env=environment, check=False
        )
    except OSError as error:
        raise OcrError(f"Tesseract cannot start: {error.strerror}") from error
    if done.returncode:
        raise OcrError(f"Tesseract failed: {clean_line(done.stderr.decode(errors='replace')) or done.returncode}")
    return done.stdout.decode(errors="replace")
