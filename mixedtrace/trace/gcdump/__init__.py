"""The `.gcdump` files of dotnet-gcdump, dotnet-monitor, PerfView and Visual Studio."""

MAGIC = b"\x14\0\0\0!FastSerialization.1"
