"""Finds objects by address in constant time, with a bit for each place where one could start."""

import numpy as np
from numpy.typing import NDArray

from mixedtrace.arrays import Ints, Mask
from mixedtrace.retention.parallel import mapped
from mixedtrace.retention.pieces import Numbers, pieces

_WORD_BITS = 6
_PAGE_BITS = (25, 22, 19, 16, 12, 9, _WORD_BITS)
_LEAST_WORDS = 1 << 16
_ONE = np.uint64(1)


class Addresses:
    """Only the pages that hold an object have bits. They are as large as a word for each object allows."""

    def __init__(self, address: Ints) -> None:
        any_bit = int(np.bitwise_or.reduce(address)) | 8
        self._alignment = (any_bit & -any_bit).bit_length() - 1
        for self._page_bits in _PAGE_BITS:
            self._pages = self._distinct_pages(address)
            words = len(self._pages) << self._page_bits - _WORD_BITS
            if words <= max(len(address), _LEAST_WORDS):
                break
        self._bits = np.zeros(words, np.uint64)
        for word, bit, _ in mapped(self._locate, (address[piece] for piece in pieces(len(address)))):
            np.add.at(self._bits, word, bit)
        counts = np.bitwise_count(self._bits)
        self._before = np.cumsum(counts, dtype=np.int32) - counts
        self.are_distinct = int(counts.sum()) == len(address)
        self._row: Numbers | None = None  # By rank. The recorder lists objects in order, and needs none.
        if self.are_distinct and (address[1:] < address[:-1]).any():
            self._row = np.empty(len(address), np.int32)
            for piece in pieces(len(address)):
                self._row[self._rank(address[piece])[0]] = np.arange(piece.start, piece.stop)

    def rows(self, address: Ints, first: int = 0, missing: int = -1) -> Numbers:
        """Counted from `first`; `missing` where no object starts."""
        rank, is_found = self._rank(address)
        rows = (rank if self._row is None else self._row.take(rank, mode="clip")) + np.int32(first)
        rows[~is_found] = missing
        return rows

    def _distinct_pages(self, address: Ints) -> Ints:
        pages = (address[piece] >> self._alignment + self._page_bits for piece in pieces(len(address)))
        return np.unique(np.concatenate([page[np.append(True, page[1:] != page[:-1])] for page in pages]))

    def _locate(self, address: Ints) -> tuple[Ints, NDArray[np.uint64], Mask]:
        """The word and the bit for each address, and whether it has any."""
        place = address >> self._alignment
        wanted = place >> self._page_bits
        page = np.searchsorted(self._pages[:-1], wanted)
        is_known = (self._pages.take(page) == wanted) & (place << self._alignment == address)
        word = (page << self._page_bits | place & (1 << self._page_bits) - 1) >> _WORD_BITS
        return word, _ONE << (place & 63).view(np.uint64), is_known

    def _rank(self, address: Ints) -> tuple[Numbers, Mask]:
        """How many objects have lower addresses, and whether one starts there."""
        word, bit, is_known = self._locate(address)
        bits = self._bits.take(word)
        return self._before.take(word) + np.bitwise_count(bits & bit - _ONE), is_known & (bits & bit != 0)
