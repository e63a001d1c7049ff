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


class _Kept(NamedTuple):
    first: int  # The block of its table with which it starts.
    batch: Decoded


class _Memory:
    """What a decoder knows of one table."""

    def __init__(self, blocks: int) -> None:
        self.is_seen = np.zeros(blocks, np.bool_)
        self.kept: list[_Kept | None] = [None] * blocks  # For each block, the batch that has it.


class Decoder:
    def __init__(self, file: BlockFile) -> None:
        self._file = file
        self._tables: dict[int, _Memory] = {}
        self._room = MOST_KEPT_BYTES

    def batches(self, index: TableIndex, start: int, stop: int) -> Iterator[Decoded]:
        """Covers these blocks of the table, in order. Raises ValueError if one is malformed."""
        if start < stop and index.number not in self._tables:
            self._tables[index.number] = _Memory(len(index.offsets))
        while start < stop:
            memory = self._tables[index.number]
            if kept := memory.kept[start]:
                batch = _part(kept.batch, start - kept.first, stop - kept.first)
            else:
                batch = self._decode(index, memory, start, stop)
            start += len(batch.rows)
            yield batch

    def _decode(self, index: TableIndex, memory: _Memory, start: int, stop: int) -> Decoded:
        payloads: list[bytes] = []
        size, end = 0, start
        while size < BATCH_BYTES and end < stop and not memory.kept[end]:
            payloads.append(self._file.payload(index.offsets[end]))
            size, end = size + len(payloads[-1]) + 64, end + 1
        batch = Decoded(*(packed if index.is_packed else varints).decode_blocks(payloads, index.columns))
        if memory.is_seen[start] and self._room > 0:
            columns = {name: _narrowed(column) for name, column in batch.columns.items()}
            memory.kept[start:end] = [_Kept(start, Decoded(columns, batch.rows))] * (end - start)
            self._room -= sum(column.nbytes for column in columns.values())
        memory.is_seen[start:end] = True
        return batch


def _part(batch: Decoded, start: int, stop: int) -> Decoded:
    """A copy of some of its blocks, at full width."""
    rows = slice(batch.rows[:start].sum(), batch.rows[:stop].sum())
    return Decoded(
        {name: c[rows].astype(np.int64) for name, c in batch.columns.items()}, batch.rows[start:stop]
    )


def _narrowed(column: Ints) -> NDArray[Any]:
    # A signed type that holds the negative one of the two extremes holds both.
    return column.astype(np.min_scalar_type(min(int(column.min(initial=0)), ~int(column.max(initial=0)))))
