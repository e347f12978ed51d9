"""Reads and changes a state file by its documented format."""

import ctypes
import json
import struct
from pathlib import Path
from typing import Any

MAGIC = b"\x89LWS\r\n\x1a\n"
PREAMBLE_BYTES = 24
VERSION = 3


def checksum(data: bytes, seed: int = 0) -> int:
    function = ctypes.CDLL("libxxhash.so.0").XXH3_64bits_withSeed
    function.restype = ctypes.c_uint64
    return int(function(data, ctypes.c_size_t(len(data)), ctypes.c_uint64(seed)))


def read_chunks(path: Path) -> list[tuple[bytes, bytes]]:
    data = path.read_bytes()
    chunks = []
    at = PREAMBLE_BYTES
    while at < len(data):
        tag, length = struct.unpack_from("<4sI", data, at)
        chunks.append((tag, data[at + 8 : at + 8 + length]))
        at += length + 16
    return chunks


def write_chunks(path: Path, chunks: list[tuple[bytes, bytes]], version: int = VERSION) -> None:
    data = bytearray()
    latest = 0
    for part in [MAGIC + struct.pack("<Q", version), *(t + struct.pack("<I", len(c)) + c for t, c in chunks)]:
        latest = checksum(part, latest)
        data += part + struct.pack("<Q", latest)
    path.write_bytes(data)


def read_note(path: Path) -> Any:
    return json.loads(dict(read_chunks(path))[b"NOTE"][4:])


def write_note(path: Path, note: str) -> None:
    content = struct.pack("<I", len(note.encode())) + note.encode()
    (version,) = struct.unpack_from("<Q", path.read_bytes(), len(MAGIC))
    write_chunks(path, [(tag, content if tag == b"NOTE" else old) for tag, old in read_chunks(path)], version)
