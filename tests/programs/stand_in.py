"""Looks like a process with a recorder, but sets its control channel up as its arguments say."""

import os
import struct
import sys
from pathlib import Path

kind, argument = sys.argv[1:]
Path("/proc/self/comm").write_text("mixedtrace ctl")
if kind == "inherited":  # Names a pipe of the user who started it.
    os.setuid(int(argument))
board = os.memfd_create("mixedtrace-control")
reading, named = os.pipe()
if kind == "descriptor":  # Names a file that it may only read, in place of its pipe.
    named = os.open(argument, os.O_RDONLY | os.O_NONBLOCK)
elif kind == "inherited":
    named = sys.stdin.fileno()
header = struct.Struct("=IiQiI")
os.pwrite(board, header.pack(1, named, 0, 0, 0)[: 3 if kind == "short" else None], 0)
print("ready", flush=True)
while request := os.read(reading, 4096):  # Answers everything with the argument.
    os.pwrite(
        board,
        header.pack(1, named, *struct.unpack_from("=Q", request), 0, len(argument)) + argument.encode(),
        0,
    )
