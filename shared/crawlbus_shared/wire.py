"""Reports as JSON: the body of a message, and a line of a JSON Lines file."""

import msgspec

from crawlbus_shared.errors import BadMessageError, NewerFormatError
from crawlbus_shared.items import End, Report

FORMAT = 1
MAX_VERSION = 2**63 - 1  # what SQLite can hold


class _Envelope(msgspec.Struct):
    format: int


_encoder = msgspec.json.Encoder()
_envelope_decoder = msgspec.json.Decoder(_Envelope)
_report_decoder: msgspec.json.Decoder[Report] = msgspec.json.Decoder(Report)


def encode_report(report: Report) -> bytes:
    return b'{"format":%d,%b' % (FORMAT, _encoder.encode(report)[1:])


def decode_report(data: bytes) -> Report:
    """Raises NewerFormatError for a later release's report, and BadMessageError for anything else that is wrong."""
    try:
        found = _envelope_decoder.decode(data).format
        if found > FORMAT:
            raise NewerFormatError.about("A report", found, FORMAT)
        report = _report_decoder.decode(data)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise BadMessageError(str(error)) from None
    if found < 1:
        raise BadMessageError(f"there is no format {found}")
    if not isinstance(report, End):
        if not report.url:
            raise BadMessageError("`url` is empty")
        if not 0 <= report.version <= MAX_VERSION:
            raise BadMessageError(f"`version` must be from 0 to {MAX_VERSION}")
    return report
