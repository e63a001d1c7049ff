"""Heap graphs: what keeps objects alive, and what they keep alive in turn."""

from mixedtrace.retention.analysis import Retention
from mixedtrace.retention.graph import Root, find_graph, graph_moments

__all__ = ["Retention", "Root", "find_graph", "graph_moments"]
