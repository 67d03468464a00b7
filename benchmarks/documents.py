"""Measures the CPU time and memory that parsing a document takes, at a usual size and at ten times that.

Needs LibreOffice's `soffice`, which writes the office files. Usage: python benchmarks/documents.py FOLDER
"""

import json
import random
import resource
import subprocess
import sys
import time
from email.message import EmailMessage
from pathlib import Path

import yaml

from crawlbus_fetcher.parsers import registry
from crawlbus_fetcher.parsers.base import Body, Document, Job
from crawlbus_fetcher.settings import Limits

SCALES = (1, 10)
PARAGRAPHS, ROWS, SLIDES, CELLS, OPERATIONS = 500, 2000, 30, 100, 200
EXPORTS = {"fodt": "docx doc odt rtf epub", "fods": "xlsx xls ods csv", "fodp": "pptx ppt odp"}
LAST_WORD = "finis"


def prose(count, length=40):
    rng = random.Random(count)
    texts = [" ".join(f"w{rng.randrange(20_000)}" for _ in range(length)) for _ in range(count)]
    return [*texts[:-1], f"{texts[-1]} {LAST_WORD}"]


def flat_document(kind, body):
    prefixes = {"office": "office", "text": "text", "table": "table", "draw": "drawing", "svg": "svg-compatible"}
    names = " ".join(
        f'xmlns:{key}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for key, name in prefixes.items()
    )
    return (
        f'<?xml version="1.0"?><office:document {names} office:mimetype="application/vnd.oasis.opendocument.{kind}">'
        f"<office:body><office:{kind}>{body}</office:{kind}></office:body></office:document>"
    )


def sources(scale):
    """Returns the text of a file for each suffix."""
    paragraphs = prose(PARAGRAPHS * scale)
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = (
        f"<table:table-row>{''.join(map(cell.format, row.split()))}</table:table-row>"
        for row in prose(ROWS * scale, 10)
    )
    frame = (
        '<draw:frame svg:width="9cm" svg:height="9cm"><draw:text-box><text:p>{}</text:p></draw:text-box></draw:frame>'
    )
    mail = EmailMessage()
    mail.set_content("\n\n".join(paragraphs))
    cells = [{"cell_type": "markdown", "source": f"# Step\n{text}"} for text in prose(CELLS * scale)]
    paths = {f"/{number}": {"get": {"description": text}} for number, text in enumerate(prose(OPERATIONS * scale))}
    return {
        "fodt": flat_document("text", "".join(f"<text:p>{text}</text:p>" for text in paragraphs)),
        "fods": flat_document("spreadsheet", f"<table:table>{''.join(rows)}</table:table>"),
        "fodp": flat_document(
            "presentation", "".join(f"<draw:page>{frame.format(t)}</draw:page>" for t in prose(SLIDES * scale))
        ),
        "eml": str(mail),
        "ipynb": json.dumps({"cells": cells, "nbformat": 4}),
        "yaml": yaml.dump({"openapi": "3.1.0", "paths": paths}),
    }


def write_files(folder):
    for scale in SCALES:
        for suffix, text in sources(scale).items():
            (folder / f"{scale}.{suffix}").write_text(text)
    for source, suffixes in EXPORTS.items():
        for suffix in suffixes.split():
            options = [f"-env:UserInstallation={folder.as_uri()}/profile", "--convert-to", suffix, "--outdir", folder]
            subprocess.run(["soffice", *options, *folder.glob(f"*.{source}")], check=True, capture_output=True)


def measure(path):
    """Prints what one file takes in this process, imports included."""
    job = Job(Body(f"http://site.test/{path.name}", path.read_bytes()), Limits(), "crawlbus")
    memory, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    parsed = registry.parse(job)
    seconds, growth = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - memory
    assert isinstance(parsed, Document) and LAST_WORD in parsed.page.text, path
    print(f"{seconds:.2f} s, {growth / 1024:.0f} MiB")


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    if not any(folder.iterdir()):
        subprocess.run([sys.executable, __file__, "--write", folder], check=True)  # children inherit the peak memory
    print("| Format | Usual size | Ten times that |\n|---|--:|--:|")
    for suffix in [*" ".join(EXPORTS.values()).split(), "eml", "ipynb", "yaml"]:
        commands = ([sys.executable, __file__, "--measure", folder / f"{scale}.{suffix}"] for scale in SCALES)
        print(f"| {suffix} |", *(f"{subprocess.check_output(each, text=True).strip()} |" for each in commands))


if __name__ == "__main__":
    {"--write": write_files, "--measure": measure}.get(sys.argv[1], main)(Path(sys.argv[-1]).resolve())
