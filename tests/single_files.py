"""The layout of a single-file application, without the host that would run it."""

import struct
import zlib

SIGNATURE = bytes.fromhex("8b1202b96a612038727b930214d7a03213f5b9e6efae3318ee3b2dce24b36aae")


def bundle_of(path, compressed):
    """The bytes of an executable that holds this one assembly."""
    assembly, name = path.read_bytes(), path.name.encode()
    stored = zlib.compress(assembly, wbits=-15) if compressed else assembly
    host = b"\x7fELF" + struct.pack("<q", 44 + len(stored)) + SIGNATURE
    entry = struct.pack("<qqqBB", len(host), len(assembly), len(stored) * compressed, 1, len(name)) + name
    return host + stored + struct.pack("<III", 6, 0, 1) + b"\x02id" + bytes(40) + entry
