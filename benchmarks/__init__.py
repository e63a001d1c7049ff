"""Measures what recording and reading cost: `python -m benchmarks`."""
