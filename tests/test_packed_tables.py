"""The packed form of a block, as docs/format.md describes it."""

import struct

import pytest

from mixedtrace.trace.packed import decode_blocks

# Three rows. The addresses step by a wide value, 3 and -1, all times 8; the sizes take two bytes each.
BLOCK = struct.pack("<I BB3bq BB3h", 3, 1, 3, -128, 3, -1, 1 << 40, 2, 0, 24, -300, 32767)
COLUMNS = ["address~", "size"]


def test_widths_shifts_differences_and_wide_values():
    columns, rows = decode_blocks([BLOCK, BLOCK], COLUMNS)
    assert rows.tolist() == [3, 3]
    assert (columns["address"] - (8 << 40)).tolist() == [0, 24, 16] * 2
    assert columns["size"].tolist() == [24, -300, 32767] * 2


def test_a_malformed_block_is_refused():
    cut = [BLOCK[:length] for length in range(len(BLOCK))]
    for payload in (*cut, BLOCK + b"\0", BLOCK[:4] + b"\3" + BLOCK[5:], b"\xff" * 40):
        with pytest.raises(ValueError, match="a block"):
            decode_blocks([payload], COLUMNS)
