import gzip
import io
import json
import os

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from components.driving import drain, opened, run
from crawlbus_fetcher.sources.url_file import UrlFile
from crawlbus_fetcher.sources.url_list import UrlList
from crawlbus_shared.errors import ConfigError
from crawlbus_shared.progress import Progress

A, B, C = SEEDS = ["https://example.org/a", "https://example.org/b?x=1,2&region=3", "https://example.org/c;v=7"]
XML_B = B.replace("&", "&amp;")
SITEMAP = f"""<?xml version="1.0"?>
<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9" xmlns:image="http://example.org/image">
<!-- <url><loc>https://example.org/old</loc></url> -->
<url><loc> {A} </loc><image:image><image:loc>https://example.org/a.png</image:loc></image:image></url>
<url><loc>{XML_B}</loc></url><url><loc><![CDATA[{C}]]></loc></url></urlset>"""

TEXTS = {
    "clean": f"{A}\n{B}\n{C}",
    "comments": f"# list, see https://example.org/no\r\n\r\n  {A}  \r\n{B} # two, three\r\n// https://x.org\n\t\n{C}\n",
    "no scheme": "example.org/a\nexample.org/b?x=1,2&region=3\n//example.org/c;v=7\n",
    "pasted": f'\u200b{A}\u00a0\n"{B}",\n<{C}#part>\n',
    "bullets": f"- {A}\n2. Second page: {B}\n* [third]({C})\n",
    "notes": f"{A} - the first\n{B} (for ann@example.org)\n{C}   see notes.md\n",
    "one line": f"{A}, {B}, {C}\n",
    "one line without spaces": f"{A},{B},{C}\n",
    "one column": f'Pages to crawl\n\nURL\n{A}\n"{B}"\n{C}\n',
    "one column, unquoted": f"url\n{A}\n{B}\n{C}\n",
    "semicolons": f'Pages to crawl\n\nName;URL;Owner\n"One; two";{A};web\n;;\nThree;{B};docs\nFour;"{C}";x\n',
    "title that is a label": f'Links\nurl,owner\n{A},ann\n"{B}",bob\n{C},eve\n',
    "titles that look like hosts": f'Page,Where\nasp.net,{A}\nHome,"{B}"\nHelp,{C}\n',
    "formulas": f'name,url\na,"=HYPERLINK(""{A}"",""one"")"\nb,"=HYPERLINK(""{B}"")"\nc,="{C}"\n',
    "formulas, one column": f'"=HYPERLINK(""{A}"";""one"")"\n"=HYPERLINK(""{B}"")"\n="{C}"\n',
    "ragged": f'url,notes\n{A},the first,really\n"{B}"\n{C}\n',
    "no header, plain words": f"{A}|alpha\n{B}|beta\n{C}|gamma\n",
    "labels": f"One:{A}\nURL={B}\nexample.org/c;v=7 - the third\n",
    "tabs": f"Export\t\t\nOwner\tAddress\tFile\nann@example.org\t{A}\ta.pdf\njohn.smith\t{B}\tb.md\nx\t{C}\tsetup.py\n",
    "pipes": f"name|link\none|{A}\ntwo|{B}\nthree|{C}\n",
    "markdown table": f"| Name | URL |\n|---|---|\n| one | {A} |\n| two | [b]({B}) |\n| three | {C} |\n",
    "spaces": f"Name     URL\none      {A}\ntwo      {B}\nthree    {C}\n",
    "excel's hint": f'sep=;\nurl;n\n{A};1\n{B};2\n"{C}";3\n',
    "unquoted separator": f"url,owner\n{A},ann\n{B},bob\n{C},eve\n",
    "no header": f'One,{A},ann@example.org\nTwo,"{B}",bob@example.org\nThree,{C},eve@example.org\n',
    "no header, unquoted": f"One,{A},ann\nTwo,{B},bob\nThree,{C},eve\n",
    "no header, url first": f'{A},Ann\n"{B}",Bob\n{C},Eve Smith\n',
    "unknown header": f'Übersicht\nTitel;Fundort\nEins;{A}\nZwei;{B}\nDrei;"{C}"\n',
    "numbered header": f'#,URL\n1,{A}\n2,"{B}"\n3,{C}\n',
    "no scheme in a table": 'john.smith,example.org/a,a.md\nann.lee,"example.org/b?x=1,2&region=3",b.py\n'
    "bob.de,example.org/c;v=7,c.sh\n",
    "other urls beside": f'Referrer,URL\nhttps://x.org/,{A}\nhttps://x.org/,"{B}"\nhttps://x.org/,{C}\n',
    "cell of several lines": f'url,notes\n{A},"see\nhttps://x.org/\n\n# too"\n"{B}",\n{C},ok\n',
    "stray quote": f'url,notes\n{A},"5 inch\n"{B}",fine\n{C},ok\n',
    "repeated header": f'url,n\n{A},1\nurl,n\n"{B}",2\n{C},3\n',
    "in a fence": f'```csv\nurl,n\n{A},1\n"{B}",2\n{C},3\n```\n',
    "a list in a fence": f"```\n{A}\n{B}\n{C}\n```\n",
    "title that names the site": f"Pages of https://x.org/\n\nURL\n{A}\n{B}\n{C}\n",
    "preamble that names the site": f'Site:,https://x.org/\nYear:,2024\n\nName,URL\na,{A}\nb,"{B}"\nc,{C}\n',
    "two tables": f'name,url\none,{A}\n\nurl,owner,size\n"{B}",bob,1\n{C},eve,2\n',
    "a table below a list": f'{A},ann\nname,url\nb,"{B}"\nc,{C}\n',
    "spaces and no scheme": f'name url\none {A[8:]}\n"the second" {B[8:]}\nthree {C[8:]}\n',
    **{
        f"separated by {mark!a}": f"Pages\nname,url,owner\na,{A},ann\nb,\0,bob\nc,{C},eve".replace(",", mark).replace(
            "\0", B
        )
        for mark in ":#§，\x1f\x01"
    },
    "json of names": json.dumps(dict(zip("abc", SEEDS, strict=True))),
    "json with urls for keys": json.dumps(dict.fromkeys(SEEDS, "a title")),
    "json with a schema": json.dumps({"$schema": "https://x.org/schema", "urls": SEEDS}),
    "json rows": json.dumps([["name", "url"], ["a.md", A], ["john.smith", B[8:]], ["c", C]]),
    "json": json.dumps(SEEDS),
    "json, by hand": f'// mine\n[\n  \'{A}\',\n  "{B}", // second\n  "{C}",\n]\n',
    "json, escaped": json.dumps(SEEDS, indent=2).replace("/", "\\/").replace("&", "\\u0026"),
    "json objects": json.dumps([{"icon": "https://x.org/i", "url": url, "tags": ["a.md"]} for url in SEEDS]),
    "json under a key": json.dumps({"name": "my.list", "urls": [A, B.removeprefix("https://"), C]}),
    "json lines": "".join(json.dumps({"target": url, "owner": "john.smith"}) + "\n" for url in SEEDS),
    "json in a fence": f"```json\n{json.dumps(SEEDS)}\n```\n",
    "sitemap": SITEMAP,
    "sitemap index": "<s:sitemapindex>"
    + "".join(f"<s:sitemap><s:loc>{url}</s:loc></s:sitemap>" for url in SEEDS)
    + "</s:sitemapindex>",
    "rss": "<rss><channel><link>https://x.org/</link>"
    + "".join(f"<item><link>{url}</link></item>" for url in SEEDS)
    + "</channel></rss>",
    "bookmarks": "<!DOCTYPE NETSCAPE-Bookmark-file-1>\n<TITLE>Bookmarks</TITLE>\n<DL><p><DT><H3>a.org</H3>\n"
    + "".join(f'<DT><A HREF="{url}" ICON_URI="https://x.org/i">www.x.org</A>\n' for url in SEEDS),
}


@pytest.fixture
def progress():
    return Progress()


@pytest.fixture
def seeds(tmp_path, progress):
    def read(content, name="list"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return [link.url for link in run(drain(UrlFile(tmp_path / name, progress)))]

    return read


def workbook(fill):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    fill(book.active)
    book.save(saved)
    return saved.getvalue()


@pytest.mark.parametrize("form", TEXTS)
def test_every_format_gives_the_same_seeds(seeds, form, caplog):
    for name in ("list.txt", "list.csv"):
        for content in (TEXTS[form].encode(), TEXTS[form].encode("utf-16"), gzip.compress(TEXTS[form].encode())):
            assert seeds(content, name) == SEEDS
    assert not caplog.messages


@pytest.mark.parametrize(
    "urls",
    [
        ["https://example.org/wiki/Paris,_Texas", "https://example.org/wiki/Austin,_Texas"],
        ["https://example.org/?ids=1,2", "https://example.org/?ids=3,4"],
        ["https://example.org/?names=Ann,Bob", "https://example.org/?names=Eve,Joe"],
        ["https://example.org/a,b", "https://example.org/c,d"],
        ["https://example.org/;lang=1", "https://example.org/a.html;lang=2"],
        ["https://example.org/~ann/", "https://example.org/~bob/"],
        ["https://example.org/?to=https://a.org/,https://b.org/"],
        ["https://example.org/web/2020/https://a.org/", "https://example.org/wiki/Go_(game)"],
    ],
)
def test_separators_inside_urls_survive(seeds, urls):
    assert seeds("\n".join(urls)) == urls
    assert seeds("\n".join(["My pages, sorted", *urls])) == urls


def test_link_inside_a_bookmarklet_is_ignored(seeds, caplog):
    code = "javascript:if(a>b)write('<a href=https://x.org/>')"
    assert seeds(f'<DL><A HREF="{code}">x</A>\n<A TITLE="a > b" HREF="{A}">a</A>') == [A]
    assert len(caplog.messages) == 1


def test_a_note_does_not_make_a_table(seeds):
    assert seeds(f"{B} the second\n") == [B]


def test_a_space_in_a_file_name_survives(seeds):
    assert seeds("https://example.org/annual report 2024.pdf") == ["https://example.org/annual%20report%202024.pdf"]


def test_hosts_without_a_scheme(seeds):
    typed = ["localhost:8000", "10.0.0.1/a", "wiki/", "münchen.de", "example.org/?next=https://a.org/"]
    assert seeds("\n".join(typed)) == [
        "http://localhost:8000/",
        "http://10.0.0.1/a",
        "http://wiki/",
        "https://xn--mnchen-3ya.de/",
        "https://example.org/?next=https://a.org/",
    ]


@pytest.mark.parametrize(
    "bad",
    [
        "http://[oops",
        "https://https://b.org/",
        "not a url",
        "todo",
        "ann@example.org",
        "mailto:a@b.org",
        "ftp://b.org/",
        "a.pdf",
        "1.5",
        "N/A",
    ],
)
def test_bad_line_is_reported_and_skipped(seeds, bad, progress, caplog):
    assert seeds(f"{A}\n\n{bad}\n{B}\n", "urls.txt") == [A, B]
    assert seeds(f"{bad}\n{A}\n", "first.txt") == [A]
    assert seeds(f"name,url\none,{bad}\ntwo,{A}\n", "table.csv") == [A]
    assert seeds(f'[\n"{A}",\n\n"{bad}"]', "list.json") == [A]
    assert seeds(f"<urlset>\n<loc>{bad}</loc><loc>{A}</loc></urlset>", "map.xml") == [A]
    places = [message.split(": ")[0].rpartition("/")[2] for message in caplog.messages]
    assert places == ["urls.txt:3", "first.txt:1", "table.csv:2", "list.json:4", "map.xml:2"]
    assert progress.set_aside == 5


def test_a_warning_shows_no_password_or_control_character(seeds, caplog):
    seeds(f"{A}\nftp://me:hunter2@example.org/\x1b[2J\nme:hunter2@example.org\n")
    assert len(caplog.messages) == 2
    assert "hunter2" not in caplog.text and "\x1b" not in "".join(caplog.messages)


def test_password_is_dropped_with_a_warning(seeds, caplog):
    assert seeds("https://me:hunter2@example.org/a\nhttps://example.org/@ann") == [A, "https://example.org/@ann"]
    assert len(caplog.messages) == 1 and "[hosts]" in caplog.text and "hunter2" not in caplog.text


def test_overlong_line_is_skipped(seeds, caplog):
    assert seeds(f"{A}\n{A}{'x' * 3_000_000}\nbad\n{B}\n") == [A, B]
    assert [message.split(": ")[0][-2:] for message in caplog.messages] == [":2", ":3"]


def test_truncated_sitemap_gives_no_partial_url(seeds, caplog):
    assert seeds(f"<urlset><loc>{A}</loc><loc>https://example.org/ha") == [A]
    assert "breaks off" in caplog.text


def test_bad_line_of_json_lines_is_skipped(seeds, caplog):
    assert seeds(f'{{"url": "{A}"}}\n{{"url": "https://example.org/ha\n{{"url": "{B}"}}') == [A, B]
    assert "list:2: this line is not valid JSON" in caplog.text


def test_long_files_keep_their_order_across_chunks(seeds):
    urls = [f"https://example.org/{number}" for number in range(6000)]
    assert seeds("\n".join(urls)) == urls
    assert seeds(json.dumps(urls)) == seeds(json.dumps(dict(enumerate(urls)))) == urls
    assert seeds("<urlset>" + "".join(f"<url><loc>{url}</loc></url>" for url in urls) + "</urlset>") == urls
    assert seeds("<DL><p>" + "".join(f'<DT><A HREF="{url}">a</A>' for url in urls)) == urls


def test_a_bug_is_not_reported_as_a_damaged_workbook(seeds, monkeypatch):
    monkeypatch.setattr("crawlbus_fetcher.sources.url_file.workbook.find_layout", lambda rows: {}["bug"])
    with pytest.raises(KeyError, match="bug"):
        seeds(workbook(lambda book: None))


def test_a_workbook_with_a_title_and_other_columns(seeds, caplog):
    def fill(sheet):
        for row in [["Pages"], [], ["Owner", "URL", "Size"], ["a@x.org", A, 1.5], ["j.smith", B[8:], 2], [], [7, C]]:
            sheet.append(row)
        sheet.append(["ann", "to do"])
        sheet.parent.create_sheet("Notes").append(["nothing here", "a.md"])

    assert seeds(workbook(fill), "list.bin") == SEEDS
    assert len(caplog.messages) == 1 and "list.bin:8 (sheet Sheet)" in caplog.text


def test_linked_cells_give_their_targets(seeds):
    def fill(sheet):
        for row in [["Title", "Owner"], ["First", "ann@example.org"], [f'=HYPERLINK("{B}","Second")'], [C]]:
            sheet.append(row)
        sheet["A2"].hyperlink, sheet["B2"].hyperlink = A, "mailto:ann@example.org"
        sheet["A4"].hyperlink = "https://example.org/typed-over"

    assert seeds(workbook(fill)) == SEEDS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "holds no URL"),
        (b"# nothing\n\n", "holds no URL"),
        (b"name,owner\njohn.smith,ann@example.org\nann.lee,report.pdf\n", "holds no URL"),
        (b"[]", "holds no URL"),
        (b'["https://example.org/a",\n"https://example.org/ha', "not valid JSON.*line 2"),
        (f"{A}\n{B}\n".encode("utf-32"), "not text"),
        (b"%PDF-1.7 https://example.org/", "PDF"),
        (b"\xd0\xcf\x11\xe0 old", "Office"),
        (b"PK\x03\x04 torn", "workbook"),
        (bytes(range(256)) * 4, "not text"),
        (gzip.compress(A.encode())[:15], "ended"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_file_fails_on_open(tmp_path, content, cause):
    (tmp_path / "list").write_bytes(content)
    with pytest.raises(ConfigError, match=f"list.*{cause}"):
        run(UrlFile(tmp_path / "list", Progress()).open())


@pytest.mark.parametrize("name", ["missing.txt", "."])
def test_missing_file_or_folder_fails_on_open(tmp_path, name):
    with pytest.raises(ConfigError, match="Cannot read URLs"):
        run(UrlFile(tmp_path / name, Progress()).open())


@settings(max_examples=150, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sampled_from([*",;\t|\"'[]{}<>:#\\ \n\0", A, "url", "a.org", "<a href=", "<urlset><loc>", "sep="])))
def test_any_text_gives_seeds_or_a_clear_error(seeds, pieces):
    try:
        assert all(url.startswith("https://") for url in seeds("".join(pieces)))
    except ConfigError as error:
        assert "list" in str(error)


async def test_a_slow_pipe_gives_each_url_as_it_comes(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    async with opened(UrlFile(tmp_path / "pipe", Progress())) as source:
        with (tmp_path / "pipe").open("wb", buffering=0) as pipe:
            for url in SEEDS:
                pipe.write(f"{url}\n".encode())
                assert [link.url for link in (await source.read()).items] == [url]
        assert await source.read() is None


async def test_listed_urls_are_normalised():
    links = await drain(UrlList([" Example.org ", "https://example.org/#top", "intranet", "HTTP://a.org:80/x y"]))
    assert [link.url for link in links] == ["https://example.org/", "http://intranet/", "http://a.org/x%20y"]


@pytest.mark.parametrize("text", ["", "http://", "ftp://a.org/", "mailto:a@b.org", "two words", "./docs", "urls.txt"])
def test_invalid_listed_url_is_rejected(text):
    with pytest.raises(ConfigError, match=r"example\.org|--urls"):
        UrlList([A, text])
