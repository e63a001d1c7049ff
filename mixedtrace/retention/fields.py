"""Names the field that holds a reference."""

from bisect import bisect_right

from mixedtrace.symbols.managed import field_name
from mixedtrace.trace import Table, Trace

DEPENDENT = -1  # In place of an offset: a dependent handle keeps the target alive as long as the source.


class Fields:
    """Types are rows of the `types` table."""

    def __init__(self, trace: Trace, rows: Table) -> None:
        self._strings = trace.strings
        self._by_type: dict[int, list[tuple[int, int]]] = {}
        for holder, offset, name in sorted(
            zip(*(rows[c].tolist() for c in ("type", "offset", "name")), strict=True)
        ):
            self._by_type.setdefault(holder, []).append((offset, name))

    def __bool__(self) -> bool:
        return bool(self._by_type)

    def has(self, holder: int, name: str) -> bool:
        return any(self._strings[own] == name for _, own in self._by_type.get(holder, []))

    def name(self, holder: int, offset: int) -> str:
        """Empty for an array, and the struct's name for a reference inside a struct."""
        if offset == DEPENDENT:
            return "<dependent handle>"
        fields = self._by_type.get(holder, [])
        after = bisect_right(fields, offset, key=lambda field: field[0])
        return field_name(self._strings[fields[after - 1][1]]) if after else ""
