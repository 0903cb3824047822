"""What the clients were told. The checks hold the database and the store to it."""

import struct
import zlib
from collections import defaultdict
from dataclasses import dataclass, field


def png(pixels: bytes) -> bytes:
    """One grey row. It has nothing to strip, so it is stored byte for byte."""

    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = struct.pack(">IIBBBBB", len(pixels), 1, 8, 0, 0, 0, 0)
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(b"\0" + pixels), b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks))


@dataclass(frozen=True)
class Pointer:
    owner: str
    slot: str
    revision: int
    key: str | None


@dataclass
class Ledger:
    # Each pointer that a change or a read was answered with.
    pointers: set[Pointer] = field(default_factory=set)
    # The bytes of each acknowledged upload, by its key.
    images: dict[str, bytes] = field(default_factory=dict)
    # Each owner's acknowledged uploads, oldest first.
    keys: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    # Keys that were acknowledged before an acknowledged erase began.
    erased: set[str] = field(default_factory=set)
    # Requests that were refused, by the name that they gave as `On-Behalf-Of`.
    refused: set[str] = field(default_factory=set)
