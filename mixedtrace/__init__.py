"""A memory tracer for .NET that shows managed and native allocations in one call tree."""

# Every command imports this file, so it must import nothing that is slow to load.
from mixedtrace.errors import MixedtraceError

__all__ = ["MixedtraceError"]
