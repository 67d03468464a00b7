"""Content encodings, true and false, and bodies past their limit."""

import gzip
import itertools
import random
import tracemalloc
import zlib

import brotli
import pytest
import zstandard

from crawlbus_fetcher.downloader.compression import BodyDecoder
from crawlbus_fetcher.downloader.response import DownloadError
from support.website import Answer

MIB = 2**20
PAGE = b"<p>" + random.Random(1).randbytes(3000).hex(" ").encode()
PACKERS = {"gzip": gzip.compress, "deflate": zlib.compress, "br": brotli.compress, "zstd": zstandard.compress}
BODIES = {
    **{label: (label, pack(PAGE)) for label, pack in PACKERS.items()},
    **{f"{label} that is plain": (label, PAGE) for label in PACKERS},
    **{f"{label} called gzip": ("gzip", pack(PAGE)) for label, pack in PACKERS.items()},
    "raw deflate": ("deflate", zlib.compress(PAGE, wbits=-15)),
    "an old name": ("X-GZIP", gzip.compress(PAGE)),
    "two layers": ("gzip, br", brotli.compress(gzip.compress(PAGE))),
    "two layers, one declared": ("gzip", gzip.compress(gzip.compress(PAGE))),
    "undeclared gzip": ("", gzip.compress(PAGE)),
    "a charset for an encoding": ("utf-8", PAGE),
    "gzip members": ("gzip", gzip.compress(PAGE[:999]) + gzip.compress(PAGE[999:])),
    "zstd frames": ("zstd", zstandard.compress(PAGE[:999]) + zstandard.compress(PAGE[999:])),
    "junk after gzip": ("gzip", gzip.compress(PAGE) + b"\n<!-- 0.02 s -->"),
}


@pytest.fixture
def serving(website):
    return lambda label, body: website({"/": Answer(body, headers={"Content-Encoding": label})}).url + "/"


@pytest.mark.parametrize("name", BODIES)
def test_mislabelled_and_split_body_is_decoded(get, serving, name):
    label, body = BODIES[name]
    assert get(serving(label, body)).body == PAGE
    decoder = BodyDecoder(label, "text/html", MIB, truncate=False)
    for start in range(0, len(body), 3):
        decoder.feed(body[start : start + 3])
    assert decoder.finish() == PAGE


@pytest.mark.parametrize("label", PACKERS)
@pytest.mark.parametrize("content", [b"", b"hi"])
def test_tiny_bodies(get, serving, label, content):
    assert get(serving(label, PACKERS[label](content))).body == get(serving(label, content)).body == content


@pytest.mark.parametrize("label", PACKERS)
def test_truncated_compressed_body_raises(get, serving, label):
    with pytest.raises(DownloadError, match="cut short"):
        get(serving(label, PACKERS[label](PAGE)[:-500]))


@pytest.mark.parametrize("label", ["identity", *PACKERS])
def test_size_limit_is_exact(get, serving, label):
    url = serving(label, PACKERS.get(label, bytes)(PAGE))
    assert get(url, limit=len(PAGE)).body == PAGE
    assert get(url, limit=100, truncate=True).body == PAGE[:100]
    with pytest.raises(DownloadError, match="larger than the limit"):
        get(url, limit=len(PAGE) - 1)


def _bomb(label):
    zeros = bytes(100 * MIB)
    if label == "br":
        return brotli.compress(zeros, quality=2)
    if label == "zstd":
        return zstandard.compress(zeros)
    members = gzip.compress(zeros[: 10 * MIB]) * 100
    return members if label == "gzip" else gzip.compress(members)


@pytest.mark.parametrize("label", ["gzip", "gzip, gzip", "br", "zstd"])
def test_decompression_bomb_is_refused(get, serving, label):
    url = serving(label, _bomb(label))
    tracemalloc.start()
    try:
        with pytest.raises(DownloadError) as failure:
            get(url)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert failure.value.kind == "too-large"
    assert peak < 20 * MIB


@pytest.mark.parametrize(
    ("label", "start", "piece"),
    [("", b"", b"word "), ("gzip", gzip.compress(b"a"), b"junk "), ("deflate", b"\x78\x9c", b"\0\0\0\xff\xff")],
    ids=["plain", "junk after the end", "empty blocks"],
)
def test_endless_body_is_refused(get, serving, label, start, piece):
    with pytest.raises(DownloadError) as failure:
        get(serving(label, itertools.chain([start], itertools.repeat(piece * 10_000))), limit=10_000)
    assert failure.value.kind == "too-large"
