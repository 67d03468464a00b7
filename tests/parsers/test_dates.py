import time

import pytest

from support.documents import pdf

MARCH_3 = 1583229600  # 10:00 UTC
HEADER = "Tue, 03 Mar 2020 10:00:00 GMT"


@pytest.mark.parametrize(
    "html",
    [
        '<meta property="article:modified_time" content="2020-03-03T11:00:00+01:00">',
        '<meta name="DCTERMS.modified" content=" 2020-03-03 10:00:00 ">',
        f'<meta http-equiv="Last-Modified" content="{HEADER}">',
        '<meta name=revised content="soon"><meta itemprop="dateModified" content="2020-03-03T10:00:00.000Z">',
        '<script type="application/ld+json">{"dateModified" : "2020-03-03T10:00:00Z"}</script>',
        '<time datetime="2019-01-01">a</time> <time itemprop="dateModified" datetime="2020-03-03T10:00Z">b</time>',
    ],
)
def test_the_page_overrides_its_header(read, html):
    assert read(f"{html}<p>text", last_modified="Fri, 01 Jan 2021 00:00:00 GMT").modified == MARCH_3


@pytest.mark.parametrize(
    ("headers", "modified"),
    [
        ({"last_modified": HEADER}, MARCH_3),
        ({"last_modified": "Tuesday, 03-Mar-20 10:00:00 GMT"}, MARCH_3),
        ({"last_modified": HEADER, "date": HEADER}, None),
        ({"last_modified": "Thu, 01 Jan 1970 00:00:01 GMT"}, None),
        ({"last_modified": "Fri, 31 Dec 9999 23:59:59 GMT"}, None),
        ({"last_modified": "yesterday"}, None),
    ],
)
def test_header_counts_unless_it_is_a_placeholder(read, headers, modified):
    assert read("words", "text/plain", **headers).modified == modified


@pytest.mark.parametrize(
    ("written", "modified"),
    [
        ("D:20200303153000+05'30'", MARCH_3),
        ("D:20200303100000Z00'00'", MARCH_3),
        ("D:2020030309-01", MARCH_3),
        ("20200303", MARCH_3 - 36000),
        ("D:20201303", None),
        ("last spring", None),
    ],
)
def test_a_pdf_is_dated_by_its_metadata(read, written, modified):
    assert read(pdf("words", title=f") /ModDate ({written}"), "application/pdf").modified == modified


def test_tomorrow_in_another_time_zone_is_now(read):
    tomorrow, before = time.strftime("%Y-%m-%d", time.gmtime(time.time() + 86400)), int(time.time())
    assert before <= read(f'<meta name=revised content="{tomorrow}">text').modified <= time.time()
