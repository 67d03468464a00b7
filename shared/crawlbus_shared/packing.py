"""Zstandard for many small values. Setting a codec up costs as much as using it, so each thread keeps its own."""

import threading

import zstandard


class _Codecs(threading.local):
    def __init__(self) -> None:
        self.compressor = zstandard.ZstdCompressor(level=1)
        self.decompressor = zstandard.ZstdDecompressor()


_codecs = _Codecs()


def compress(data: bytes) -> bytes:
    return _codecs.compressor.compress(data)


def decompress(packed: bytes) -> bytes:
    return _codecs.decompressor.decompress(packed)
