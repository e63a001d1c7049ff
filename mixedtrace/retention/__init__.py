"""Heap graphs: what keeps objects alive, and what they keep alive in turn."""
