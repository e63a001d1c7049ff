"""Decodes a table's blocks a batch at a time, and keeps the batches that are asked for again."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixedtrace.arrays import Ints
from mixedtrace.trace import packed, varints
from mixedtrace.trace.blocks import BlockFile, TableIndex

BATCH_BYTES = 1 << 18  # Large enough to hide Python's overhead, small enough for the processor's cache.
MOST_KEPT_BYTES = 1 << 27


class Decoded(NamedTuple):
    columns: dict[str, NDArray[Any]]
    rows: Ints  # How many each block has.


class Decoder:
    def __init__(self, file: BlockFile) -> None:
        self._file = file
        self._seen: set[int] = set()  # Like `_kept`, by the offset of the batch's first block.
        self._kept: dict[int, Decoded] = {}
        self._room = MOST_KEPT_BYTES

    def batches(self, index: TableIndex, start: int, stop: int) -> Iterator[Decoded]:
        """Covers these blocks of the table, in order. Raises ValueError if one is malformed."""
        while start < stop:
            kept = self._kept.get(index.offsets[start])
            if kept and start + len(kept.rows) <= stop:
                batch = Decoded({name: c.astype(np.int64) for name, c in kept.columns.items()}, kept.rows)
            else:
                batch = self._decode(index, start, stop)
            start += len(batch.rows)
            yield batch

    def _decode(self, index: TableIndex, start: int, stop: int) -> Decoded:
        payloads: list[bytes] = []
        size = 0
        while size < BATCH_BYTES and start + len(payloads) < stop:
            payloads.append(self._file.payload(index.offsets[start + len(payloads)]))
            size += len(payloads[-1]) + 64
        batch = Decoded(*(packed if index.is_packed else varints).decode_blocks(payloads, index.columns))
        # One that `stop` has cut short would shift all that follow it.
        if size >= BATCH_BYTES or stop == len(index.offsets):
            self._consider(index.offsets[start], batch)
        return batch

    def _consider(self, offset: int, batch: Decoded) -> None:
        if offset in self._seen and self._room > 0:
            columns = {name: _narrowed(column) for name, column in batch.columns.items()}
            self._kept[offset] = Decoded(columns, batch.rows)
            self._room -= sum(column.nbytes for column in columns.values())
        self._seen.add(offset)


def _narrowed(column: Ints) -> NDArray[Any]:
    # A signed type that holds the negative one of the two extremes holds both.
    return column.astype(np.min_scalar_type(min(int(column.min(initial=0)), ~int(column.max(initial=0)))))
