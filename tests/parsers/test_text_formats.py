"""CSV, mail, notebooks and OpenAPI descriptions."""

import json
from email.message import EmailMessage

import pytest
import yaml

from support.documents import pdf, sample

ROWS = [["Name", "Price"], ["Crème brûlée", "1,50"], ["Éclair", "2"]]
API = {
    "openapi": "3.1.0",
    "info": {"title": "Orchard API", "description": "See [the guide](https://example.org/guide)."},
    "servers": [{"url": "https://api.example.org/"}],
    "paths": {"/trees/{id}": {"delete": {"summary": "Fell a tree", "parameters": [{"name": "id", "in": "path"}]}}},
    "components": {"schemas": {"Tree": {"type": "object", "properties": {"type": {"enum": ["no", "quince"]}}}}},
}


def titles(page):
    return [section.title for section in page.sections]


def urls(page):
    return [link.url for link in page.links]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(("hint", "separator", "end"), [("", ",", "\n"), ("", "\t", "\r"), ("sep=;\r\n", ";", "\r\n")])
def test_csv_as_programs_save_it(read, encoding, hint, separator, end):
    source = hint + end.join(separator.join(f'"{c}"' if separator in c else c for c in row) for row in ROWS)
    page = read(source.encode(encoding), "text/plain", "http://site.test/Prices.csv")
    assert (page.title, page.content_type) == ("Prices.csv", "text/csv")
    assert page.text == "Name Price\nCrème brûlée 1,50\nÉclair 2"


def test_csv_cell_with_a_url_is_a_link(read):
    assert urls(read("a,https://example.org/b,c\n", "text/csv")) == ["https://example.org/b"]


def test_csv_with_an_open_quotation_mark_keeps_its_text(read):
    assert read('a,"b\n' + "c,d\n" * 40_000 + "e,last", "text/csv").text.endswith("\ne last")


def mail():
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = "office@example.org", "all@example.org", "Café closed"
    message["Date"], message["Message-ID"] = "Tue, 03 Mar 2020 10:00:00 +0000", "<1@example.org>"
    message.set_content("Crème is off. See https://example.org/menu.", charset="latin-1", cte="quoted-printable")
    return message


def test_plain_mail(read):
    page = read(bytes(mail()), None)
    assert (page.title, page.modified, urls(page)) == ("Café closed", 1583229600, ["https://example.org/menu"])
    assert page.text == "Café closed\noffice@example.org\nall@example.org\nCrème is off. See https://example.org/menu."


def test_html_mail_is_read_once(read):
    message = mail()
    message.add_alternative('<p>Crème is <a href="https://example.org/off">off</a> <a href="x">now</a>', subtype="html")
    page = read(bytes(message), "text/plain")
    assert (page.text.count("Crème"), urls(page)) == (1, ["https://example.org/off"])


def test_attachments_are_read_or_named(read):
    message, forwarded = mail(), EmailMessage()
    forwarded["Subject"] = "Earlier"
    forwarded.set_content("forwardedword")
    message.add_attachment(forwarded)
    for name, content in {"a.pdf": pdf("attachedword"), "b.docx": sample("encrypted.docx")}.items():
        message.add_attachment(content, "application", "octet-stream", filename=name)
    page = read(bytes(message), None)
    assert "Earlier\nforwardedword" in page.text
    assert (titles(page), page.text[page.sections[0].start :]) == (["a.pdf"], "attachedword")
    assert page.unread == ["the attachment b.docx (unsupported)"]
    assert "its end, which is cut off" in read(bytes(message)[:-500], None).unread


def test_encrypted_mail_is_unsupported(parse):
    assert parse("MIME-Version: 1.0\nContent-Type: application/pkcs7-mime\n\nMIAG", None).reason == "unsupported"


def test_notebook(read):
    outputs = [
        {"output_type": "stream", "text": ["\x1b[31mripe\x1b[0m\n"]},
        {"output_type": "execute_result", "data": {"text/html": ["<table><td>quince<td>7"], "text/plain": "quince 7"}},
        {"output_type": "display_data", "data": {"image/png": "iVBOR", "text/plain": "<Figure>"}},
        {"output_type": "error", "ename": "KeyError", "evalue": "pear"},
    ]
    cells = [
        {"cell_type": "markdown", "source": ["# Yields\n", "See [more](b.ipynb).\n", "```\n", "open fence"]},
        {"cell_type": "markdown", "source": "## Counting"},
        {"cell_type": "code", "source": ["# no heading\n", "count(a<b)"], "outputs": outputs},
    ]
    page = read(json.dumps({"cells": cells, "metadata": {"title": "Untitled1"}, "nbformat": 4}), "application/json")
    assert (page.title, titles(page), urls(page)) == (
        "Yields",
        ["Yields", "Counting"],
        ["http://site.test/docs/b.ipynb"],
    )
    assert (
        page.text == "Yields\nSee more.\nopen fence\nCounting\n# no heading\ncount(a<b)\nripe\nquince\n7\nKeyError pear"
    )


def test_notebook_of_format_3(read):
    cells = [{"cell_type": "heading", "level": 1, "source": ["Old"]}, {"cell_type": "code", "input": ["run()"]}]
    page = read(json.dumps({"nbformat": 3, "worksheets": [{"cells": cells}]}), None)
    assert (titles(page), page.text) == (["Old"], "Old\nrun()")


@pytest.mark.parametrize("media_type", ["application/json", "application/yaml", "text/plain", None])
@pytest.mark.parametrize("dump", [json.dumps, yaml.dump])
def test_openapi(read, dump, media_type):
    page = read(dump(API), media_type)
    assert (page.title, titles(page)) == ("Orchard API", ["DELETE /trees/{id}", "Tree"])
    assert urls(page) == ["https://example.org/guide"]  # and not the server's
    assert "Fell a tree" in page.text and page.text.endswith("\nTree\ntype\nno\nquince")


def test_yaml_aliases_are_read_once(read):
    levels = "".join(f"x{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(30))
    assert read(f"swagger: '2.0'\nx0: &a0 [laugh]\n{levels}", None).text.count("laugh") == 1


@pytest.mark.parametrize(
    ("source", "name", "reason"),
    [
        ('{"name": "a", "dependencies": {"swagger": "2.0.1"}}', "package.json", "unsupported"),
        ('{"example": {"openapi": "3.0.0"}}', "a.json", "unsupported"),
        (json.dumps(API)[:-9], "a.json", "failed"),
        ("openapi: 3.0.0\ninfo: [", "a.yaml", "failed"),
        ('{"cells": [{"cell_type": "co', "a.ipynb", "failed"),
    ],
    ids=range(5),
)
def test_other_or_damaged_data_is_refused(parse, source, name, reason):
    assert parse(source, "application/json", f"http://site.test/{name}").reason == reason


@pytest.mark.parametrize("media_type", ["text/csv", "text/plain"])
def test_terminal_colours_leave_words_whole(read, media_type):
    assert read("test\tresult\nlogin\t\x1b[1;32mpassed\x1b[0m", media_type).text == "test result\nlogin passed"
