"""pprof's profile.proto, with the sample types of Go's heap profiles."""

from collections import defaultdict
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from mixedtrace.arrays import distinct
from mixedtrace.exports.encoding import beside, padded_varints, paths, records
from mixedtrace.exports.samples import Located, Samples, choose_counters, group_samples, locate, time_shown
from mixedtrace.query import View
from mixedtrace.selection import METRICS
from mixedtrace.symbols import Symbols

_SAMPLE_TYPES = {
    "allocations": "alloc_objects",
    "allocated": "alloc_space",
    "live-count": "inuse_objects",
    "live": "inuse_space",
}
# Field numbers of the Profile message.
_TYPE, _SAMPLE, _MAPPING, _LOCATION, _FUNCTION, _STRING = range(1, 7)
_TIME, _DURATION, _PERIOD_TYPE, _PERIOD, _COMMENT, _DEFAULT_TYPE = range(9, 15)


def _varint(value: int) -> bytes:
    encoded, value = bytearray(), value % (1 << 64)
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def _opening(number: int) -> bytes:
    """Of a field whose length follows."""
    return bytes([number << 3 | 2])


def _field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return bytes([number << 3]) + _varint(value) if value else b""
    return _opening(number) + _varint(len(value)) + value


def _message(*values: int) -> bytes:
    """Its fields are numbered from 1."""
    return b"".join([_field(number, value) for number, value in enumerate(values, 1) if value])


def write(view: View, output: BinaryIO, top: int | None = None) -> None:
    """Another metric than Go's four is added to them."""
    profile, metric = view.profile, view.selection.metric
    extra = metric.removesuffix("-count").replace("-", "_") + (
        "_space" if view.unit == "bytes" else "_objects"
    )
    types = _SAMPLE_TYPES | {metric: _SAMPLE_TYPES.get(metric, extra)}
    located = locate(view, choose_counters(view, types, top))
    strings: dict[str, int] = defaultdict(lambda: len(strings), {"": 0})

    header = [_field(_TYPE, _message(strings[name], strings[METRICS[m]])) for m, name in types.items()]
    header += [
        # The flags say that functions, files, lines and inlining are known, so pprof looks for no binary.
        _field(_MAPPING, _message(1, 0, 0, 0, strings[profile.process_name], 0, 1, 1, 1, 1)),
        _field(_TIME, (time_shown(view) or 0) * 1000),
        _field(_DURATION, view.at.time * 1000),
        _field(_PERIOD_TYPE, _message(strings["space"], strings["bytes"])),
        _field(_PERIOD, 1),
        _field(_DEFAULT_TYPE, strings[types[metric]]),
        *(_field(_COMMENT, strings[warning]) for warning in profile.warnings()),
    ]
    output.write(b"".join(header))
    output.writelines(_samples(located, group_samples(view, located, types), strings))
    output.write(b"".join(_locations(profile.symbols, located, strings)))
    output.write(b"".join(_field(_STRING, string.encode()) for string in strings))


def _samples(located: Located, samples: Samples, strings: dict[str, int]) -> Iterator[bytes]:
    tags = [
        b"".join(_field(3, _message(strings[key], strings[value])) for key, value in tag.items() if value)
        for tag in samples.tags
    ]
    ids = padded_varints(np.arange(1, len(located.locations) + 1))
    values = beside(*map(padded_varints, samples.values.values()))
    values = beside(_opening(2) + _varint(values.shape[1]), values)
    stack_size = (np.searchsorted(located.levels, samples.row, "right") - 1) * ids.shape[1]
    stacks = beside(_opening(1), padded_varints(stack_size))
    size = values.shape[1] + stacks.shape[1] + stack_size + np.array([len(t) for t in tags])[samples.tag]
    heads = records(beside(_opening(_SAMPLE), padded_varints(size), values, stacks))
    tails = np.array(tags, object)[samples.tag]
    tokens = records(ids)[located.location]
    for part, joined in paths(located.parent, located.levels, tokens, samples.row, leaf_first=True):
        yield b"".join(np.stack((heads[part], joined, tails[part]), 1).ravel().tolist())


def _locations(symbols: Symbols, located: Located, strings: dict[str, int]) -> Iterator[bytes]:
    functions: dict[tuple[str, str], int] = defaultdict(lambda: len(functions) + 1)
    for number in distinct(located.location[1:], len(located.locations)).tolist():
        levels = located.locations[number].levels(symbols)
        lines = (_field(4, _message(functions[name, path], line)) for name, path, line in levels)
        yield _field(_LOCATION, _message(number + 1, 1) + b"".join(lines))
    for (name, path), number in functions.items():
        # With no system name, pprof leaves the name alone instead of stripping its generic arguments.
        yield _field(_FUNCTION, _message(number, strings[name], 0, strings[path]))
