"""Names for the frames, types and threads of a trace."""

from mixedtrace.symbols.table import Category, Symbol, Symbols

__all__ = ["Category", "Symbol", "Symbols"]
