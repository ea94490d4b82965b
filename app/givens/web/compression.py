"""Unpack a request's body, without ever holding more of it than the size limit."""

import gzip
import zlib
from io import BytesIO

import zstandard

from givens.service.errors import RefusedError

ENCODINGS = ("gzip", "x-gzip", "zstd")


def unpacked(body: bytes, encoding: str, limit: int) -> bytes:
    try:
        plain = _zstd(body, limit) if encoding == "zstd" else gzip.GzipFile(fileobj=BytesIO(body)).read(limit + 1)
    except (OSError, EOFError, zlib.error, zstandard.ZstdError):
        message = f"The request's body is cut off or is not {encoding}, as Content-Encoding says it is."
        raise RefusedError(400, "invalid_encoding", message) from None
    if len(plain) > limit:
        message = f"Once unpacked, the request's body is larger than the limit of {limit:,} bytes."
        raise RefusedError(413, "request_too_large", message)
    return plain


def _zstd(body: bytes, limit: int) -> bytes:
    plain = zstandard.ZstdDecompressor().stream_reader(BytesIO(body), read_across_frames=True).read(limit + 1)
    if len(plain) <= limit:
        # The reader that can stop at a limit does not notice a frame that is cut off.
        frame = zstandard.ZstdDecompressor().decompressobj()
        frame.decompress(body)
        if not frame.eof:
            raise EOFError
    return plain
