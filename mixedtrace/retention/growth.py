"""Compares two heap graphs by holder."""

from typing import TypedDict

from mixedtrace.arrays import Mask
from mixedtrace.retention.analysis import Retention
from mixedtrace.retention.holders import CONTENTS, Holder, HolderDocument, Holders, TypeRow, owner_types


class GrowthRow(HolderDocument):
    """As in the graph where it retains more, except that `contents` are changes."""

    old: int
    new: int
    change: int


class Growth(TypedDict):
    change: int
    rows: list[GrowthRow]


def growth_by_holder(heaps: list[Retention], chosen: list[Mask], top: int) -> Growth:
    """Of an old and a new heap."""
    owners = owner_types(heaps, abs(heaps[1].total - heaps[0].total))
    sides = [Holders(heap, owners) for heap in heaps]
    numbers = [{holder: number for number, holder in enumerate(side.holders)} for side in sides]
    old, new = (
        dict(zip(side.holders, side.retained(mask).tolist(), strict=True))
        for side, mask in zip(sides, chosen, strict=True)
    )
    changes = {holder: new.get(holder, 0) - old.get(holder, 0) for holder in new | old}
    ranked = sorted(filter(changes.__getitem__, changes), key=lambda holder: -abs(changes[holder]))[:top]

    described: dict[Holder, HolderDocument] = {}
    for side, number, mask, grew in zip(sides, numbers, chosen, (False, True), strict=True):
        own = [holder for holder in ranked if (changes[holder] > 0) == grew]
        described.update(zip(own, side.describe([number[holder] for holder in own], mask), strict=True))
    rows: list[GrowthRow] = []
    for holder in ranked:
        before, after = (
            side.contents(number[holder], mask) if holder in number else []
            for side, number, mask in zip(sides, numbers, chosen, strict=True)
        )
        row = described[holder]
        row["contents"] = _changes(before, after)
        rows.append({**row, "old": old.get(holder, 0), "new": new.get(holder, 0), "change": changes[holder]})
    return {"change": sum(changes.values()), "rows": rows}


def _changes(old: list[TypeRow], new: list[TypeRow]) -> list[TypeRow]:
    found = {row["name"]: row for row in new}
    for row in old:
        change = found.setdefault(row["name"], {"name": row["name"], "count": 0, "bytes": 0})
        change["count"] -= row["count"]
        change["bytes"] -= row["bytes"]
    return sorted((row for row in found.values() if row["bytes"]), key=lambda row: -abs(row["bytes"]))[
        :CONTENTS
    ]
