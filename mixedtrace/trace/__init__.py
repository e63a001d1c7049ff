"""Reads a `.mxt` file (docs/format.md) into NumPy columns."""

from mixedtrace.trace.blocks import Progress, TraceError
from mixedtrace.trace.reader import Batch, Measure, Moment, Trace
from mixedtrace.trace.schema import FrameKind, Heap
from mixedtrace.trace.table import Table

__all__ = ["Batch", "FrameKind", "Heap", "Measure", "Moment", "Progress", "Table", "Trace", "TraceError"]
