"""What passes between the pool and a worker: MessagePack frames, each after its length.

The pool sends a Setup and then Jobs. The worker sends an empty frame once it is ready, and then a Parsed for each Job.
"""

import struct

import msgspec
from msgspec import Struct

from crawlbus_fetcher.parsing.fields import ExtraField
from crawlbus_fetcher.parsing.results import Body
from crawlbus_fetcher.settings import Limits

FRAME_LENGTH = struct.Struct("<Q")


class Setup(Struct):
    limits: Limits
    agent: str
    fields: dict[str, ExtraField] = {}


class Job(Struct):
    body: Body
    content: str | None = None  # the host's CSS selectors
    ignore: str | None = None


def frame(message: object) -> bytearray:
    buffer = bytearray(FRAME_LENGTH.size)
    _encoder.encode_into(message, buffer, FRAME_LENGTH.size)
    FRAME_LENGTH.pack_into(buffer, 0, len(buffer) - FRAME_LENGTH.size)
    return buffer


_encoder = msgspec.msgpack.Encoder()
