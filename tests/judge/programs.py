"""Takes .graft files apart and puts them together, by docs/internals/format.md."""

import ctypes
import struct

from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet

CHUNK = 2**20


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number // 128)


def field(number: int, contents: bytes) -> bytes:
    return varint(8 * number + 2) + varint(len(contents)) + contents


def fields(message: bytes, number: int) -> list:
    return [f.data for f in UnknownFieldSet(Empty.FromString(message)) if f.field_number == number]


def sections_of(file: bytes) -> dict[bytes, bytes]:
    (count,) = struct.unpack_from("<I", file, 12)
    table = struct.iter_unpack("<4s4xQQ8x", file[24 : 24 + 32 * count])
    return {tag: file[offset : offset + size] for tag, offset, size in table}


def hashed(contents: bytes) -> bytes:
    prototype = ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64)
    xxh64 = prototype(("XXH64", ctypes.CDLL("libxxhash.so.0")))
    return struct.pack("<Q", xxh64(contents, len(contents), 0))


def file_of(sections: dict[bytes, bytes]) -> bytes:
    start = 32 + 32 * len(sections)
    table = body = b""
    for tag, contents in sections.items():
        body += bytes(-(start + len(body)) % 64)
        checksum = hashed(b"".join(hashed(contents[i : i + CHUNK]) for i in range(0, len(contents), CHUNK)))
        table += struct.pack("<4s4xQQ", tag, start + len(body), len(contents)) + checksum
        body += contents
    front = b"\x89GRAFT\r\n" + struct.pack("<IIQ", 1, len(sections), start + len(body)) + table
    return front + hashed(front) + body
