"""Fetches .NET and compiles the programs that the demo, the tests and the benchmarks trace."""
