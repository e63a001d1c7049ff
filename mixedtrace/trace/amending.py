"""Adds to a trace what only an onlooker could know, once its recorder is gone."""

import os
from pathlib import Path

import numpy as np

from mixedtrace.trace import varints
from mixedtrace.trace.blocks import HEADER, MAGIC, STRINGS, BlockFile
from mixedtrace.trace.writer import framed


def add_property(path: Path, key: str, value: str) -> None:
    """The last moment of a killed process lies past the committed length, and is committed with this."""
    with path.open("r+b") as file:
        blocks = BlockFile(path, os.dup(file.fileno()), lambda *_: None)
        if blocks.cut or "properties" not in blocks.tables:
            return
        strings = sum(blocks.payload(offset).count(0) for offset in blocks.tables["strings"].offsets)
        file.seek(blocks.end)
        file.write(framed(STRINGS, f"{key}\0{value}\0".encode()))
        file.write(framed(blocks.tables["properties"].number, varints.encode(strings + np.array([1, 2]))))
        length = file.truncate()
        file.seek(0)
        file.write(HEADER.pack(MAGIC, blocks.version, blocks.write_error, length))
