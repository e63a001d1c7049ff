"""The assemblies inside a single-file application, from the manifest that `dotnet publish` appends to it."""

import mmap
import struct
import zlib
from typing import Any, NamedTuple

from mixedtrace.symbols.search import File, UnusableFile

# In the executable, the manifest's offset comes just before this. It is 0 if nothing was appended.
_SIGNATURE = bytes.fromhex("8b1202b96a612038727b930214d7a03213f5b9e6efae3318ee3b2dce24b36aae")
_ASSEMBLY = 1
_SETTINGS_BYTES = 40  # Where the two JSON files lie, and some flags.


class BundledFile(NamedTuple):
    executable: File
    offset: int
    size: int
    compressed_size: int  # 0 if it is stored as it is.

    def read(self, largest: int) -> bytes:
        with self.executable.open() as file:
            file.seek(self.offset)
            stored = file.read(min(self.compressed_size or self.size, largest))
        return (
            zlib.decompressobj(-zlib.MAX_WBITS).decompress(stored, largest)
            if self.compressed_size
            else stored
        )


def bundled_assemblies(executable: File) -> dict[str, BundledFile]:
    """By file name. It is empty for any other executable. Raises UnusableFile."""
    try:
        with executable.open() as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            signature = data.find(_SIGNATURE)
            if signature < 8 or not (manifest := struct.unpack_from("<q", data, signature - 8)[0]):
                return {}
            data.seek(manifest)
            *_, count = _fields(data, "<III")
            _text(data)  # The bundle's ID.
            data.read(_SETTINGS_BYTES)
            entries = [(_fields(data, "<QQQB"), _text(data)) for _ in range(count)]
    except (ValueError, OverflowError, struct.error):
        raise UnusableFile("is damaged") from None
    return {name: BundledFile(executable, *place) for (*place, kind), name in entries if kind == _ASSEMBLY}


def _fields(data: mmap.mmap, layout: str) -> tuple[Any, ...]:
    return struct.unpack(layout, data.read(struct.calcsize(layout)))


def _text(data: mmap.mmap) -> str:
    """Its length comes first, seven bits to a byte."""
    if (length := data.read_byte()) & 0x80:
        length = length & 0x7F | data.read_byte() << 7
    return data.read(length).decode(errors="replace")
