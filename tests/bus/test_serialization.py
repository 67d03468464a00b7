import json

import pytest

from bus.parts import page
from crawlbus_shared.errors import BadMessageError, NewerFormatError
from crawlbus_shared.items import End, Failed, Gone, Link
from crawlbus_shared.serialization import decode_link, decode_report, encode_link, encode_report

SHORTEST = {"format": 1, "kind": "gone", "url": "http://site.test/", "version": 7}


def decode(**changes):
    return decode_report(json.dumps(SHORTEST | changes).encode())


def test_optional_keys_default_and_unknown_keys_are_ignored():
    assert decode(later_key=[1]) == Gone(url="http://site.test/", version=7)
    assert decode(kind="failed") == Failed(url="http://site.test/", version=7)
    assert decode(kind="page", title="Title", text="Text").title == "Title"
    assert decode(kind="end") == decode_report(b'{"format":1,"kind":"end"}') == End()


@pytest.mark.parametrize("version", [1.79e15, "1790000000000000"])
def test_integers_as_floats_or_strings_are_accepted(version):
    assert decode(format=1.0, version=version).version == 1_790_000_000_000_000


@pytest.mark.parametrize(
    "wrong",
    [
        {"format": 0},
        {"version": 1.5},
        {"kind": "page"},
        {"kind": "odd"},
        {"url": ""},
        {"version": -1},
        {"depth": 2**63},
    ],
)
def test_a_wrong_report_is_a_bad_message(wrong):
    with pytest.raises(BadMessageError):
        decode(**wrong)


def test_endless_nesting_is_a_bad_message():
    with pytest.raises(BadMessageError):
        decode_report(b'{"odd":' + b"[" * 100_000)


def test_lone_surrogate_is_encoded():
    assert decode_report(encode_report(page(1, text="é \ud83d"))) == page(1, text="é ?")


@pytest.mark.parametrize("body", [encode_link(Link("http://site.test/")), b"\xef\xbb\xbf http://SITE.test\r\n"])
def test_a_fed_url_is_json_or_bare(body):
    assert decode_link(body) == Link("http://site.test/")


@pytest.mark.parametrize("body", [b"", b"\xff", b"word", b"file:///a", b"http://a.test/\nhttp://b.test/", b"{}"])
def test_invalid_seed_message_is_rejected(body):
    with pytest.raises(BadMessageError):
        decode_link(body)


@pytest.mark.parametrize("decoder", [decode_report, decode_link])
def test_a_newer_format_asks_for_an_upgrade(decoder):
    with pytest.raises(NewerFormatError, match="upgrade crawlbus"):
        decoder(b'{"format": 99, "url": 5}')


def test_null_fields_take_defaults():
    keys = {"format": 1, "kind": "page", "url": "http://site.test/", "version": 1, "title": None, "text": "words"}
    page = decode_report(json.dumps(keys | {"language": None, "links": None}).encode())
    assert (page.title, page.text, list(page.links)) == ("", "words", [])
    for needed in ("format", "url", "version"):
        with pytest.raises(BadMessageError, match=needed):
            decode_report(json.dumps(keys | {needed: None}).encode())
