"""One Parquet row for each stack and thread. Files from many hosts make one table."""

from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mixedtrace.arrays import Ints, zeros
from mixedtrace.exports.encoding import paths, records
from mixedtrace.exports.samples import Located, Samples, choose_counters, group_samples, locate, time_shown
from mixedtrace.query import View
from mixedtrace.query.forest import nearest
from mixedtrace.symbols import Category

_METRICS = ("live", "live-count", "unconfirmed", "allocated", "allocations", "peak", "temporary")
_FRAMES_PER_GROUP = 1 << 24


def _coded(codes: Ints, words: list[str]) -> Any:
    """A column of text. Empty text is null."""
    is_empty = np.array([not word for word in words], np.bool_)
    return pa.DictionaryArray.from_arrays(
        codes.astype(np.int32), pa.array(words, pa.string()), is_empty[codes]
    )


def write(view: View, output: BinaryIO, top: int | None = None) -> None:
    metrics = dict.fromkeys((*_METRICS, view.selection.metric))
    located = locate(view, choose_counters(view, metrics, top))
    samples = group_samples(view, located, metrics)
    table = pa.table(_columns(view, located, samples))

    symbols, numbers = view.profile.symbols, dict[str, int]()
    of_location = [
        numbers.setdefault(symbols[place.symbol].name, len(numbers)) for place in located.locations
    ]
    names = pa.array(list(numbers), pa.string())
    tokens = records(np.array(of_location, np.int32)[:, None].view(np.uint8))[located.location]
    depth = np.searchsorted(located.levels, samples.row, "right") - 1

    def with_stacks(start: int, stop: int, joined: list[bytes]) -> Any:
        frames = pa.DictionaryArray.from_arrays(np.frombuffer(b"".join(joined), np.int32), names, safe=False)
        offsets = np.concatenate(([0], np.cumsum(depth[start:stop]))).astype(np.int32)
        return table[start:stop].append_column("stack", pa.ListArray.from_arrays(offsets, frames))

    schema = with_stacks(0, 0, []).schema
    # Without Arrow's own schema, every reader sees plain strings.
    options = {"compression": "zstd", "store_schema": False, "write_statistics": table.column_names}
    with pq.ParquetWriter(output, schema, dictionary_pagesize_limit=1 << 30, **options) as writer:
        start, held = 0, list[bytes]()
        for part, joined in paths(located.parent, located.levels, tokens, samples.row, leaf_first=False):
            held += joined.tolist()
            if part.stop == len(depth) or depth[start : part.stop].sum() >= _FRAMES_PER_GROUP:
                writer.write_table(with_stacks(start, part.stop, held))
                start, held = part.stop, []


def _columns(view: View, located: Located, samples: Samples) -> dict[str, Any]:
    profile, count = view.profile, len(samples.row)
    symbols, stacks, properties = profile.symbols, profile.stacks, profile.trace.properties
    sites, details = stacks.sites(samples.counter), stacks.details(samples.counter)
    names = [symbols[number].name for number in range(len(symbols))]
    types = [name[1:-1] * (symbols[n].category == Category.TYPE) for n, name in enumerate(names)]

    # The site's line is in the innermost row of the stack that is any stack's site and has its name.
    symbol = np.array([place.symbol for place in located.locations])[located.location]
    is_site = np.zeros(len(symbols), np.bool_)
    is_site[sites] = True
    candidate, row = nearest(located.parent, is_site[symbol]), samples.row.copy()
    while (other := np.flatnonzero((symbol[row] != sites) & (row > 0))).size:
        row[other] = candidate[located.parent[row[other]]]
    lines, files = [place.line for place in located.locations], dict[str, int]()
    file = np.array([files.setdefault(line.path if line else "", len(files)) for line in lines])
    number = np.array([line.number if line else 0 for line in lines], np.int32)[located.location[row]]
    return {
        "host": _coded(zeros(count), [properties.get("host", "")]),
        "time": pa.repeat(pa.scalar(time_shown(view), pa.timestamp("us", "UTC")), count),
        **{key: _coded(samples.tag, [tag[key] for tag in samples.tags]) for key in samples.tags[0]},
        "site": _coded(sites, names),
        "file": _coded(file[located.location[row]], list(files)),
        "line": pa.array(number, mask=number == 0),
        "type": _coded(details, types),
        **{metric.replace("-", "_"): values for metric, values in samples.values.items()},
    }
