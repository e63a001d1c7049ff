"""The string table. Strings are decoded one at a time, when they are wanted."""

import os

import numpy as np

from mixedtrace.text import escaped


def printable(raw: bytes) -> str:
    """Text that is safe in a terminal and fits on one line: anything else becomes a backslash escape."""
    return escaped(raw.decode("utf-8", "backslashreplace"))


class Strings:
    """`strings[number]` is always printable. String 0 is empty."""

    def __init__(self, data: bytes) -> None:
        self._data = b"\0\0" + data
        self._ends = np.flatnonzero(np.frombuffer(self._data, np.uint8) == 0)

    def __len__(self) -> int:
        return len(self._ends) - 1

    def __getitem__(self, number: int | np.int64) -> str:
        return printable(self.raw(number))

    def raw(self, number: int | np.int64) -> bytes:
        return self._data[self._ends.item(number) + 1 : self._ends.item(number + 1)]

    def path(self, number: int | np.int64) -> str:
        """The string as a file name to open. Not safe to print."""
        return os.fsdecode(self.raw(number))

    def numbers(self, text: str) -> list[int]:
        """The numbers of the strings that equal `text`, which must not be empty."""
        wanted, positions = b"\0" + text.encode() + b"\0", [-1]
        while (found := self._data.find(wanted, positions[-1] + 1)) >= 0:
            positions.append(found)
        return [int(number) for number in np.searchsorted(self._ends, positions[1:])]
