"""The table of commands.

Each names a module that is imported only when the command is used, and that has:

- `EXAMPLE`: one or more command lines, shown at the end of its `--help`;
- `configure(parser)`: adds its arguments. Keep slow imports out of its way, so that `--help` is instant;
- `run(args) -> int`: does the work and returns the exit status, or raises `MixedtraceError`.
"""

from typing import NamedTuple


class Command(NamedTuple):
    name: str
    module: str
    summary: str


COMMANDS = (
    # Recording
    Command("run", "mixedtrace.cli.run", "run a program, record it and print a report"),
    Command("env", "mixedtrace.cli.env", "print the variables that make a container or a service record"),
    Command("snapshot", "mixedtrace.cli.snapshot", "show what holds the memory of a running .NET process"),
    Command("attach", "mixedtrace.cli.attach", "sample a .NET process that is already running"),
    Command("ctl", "mixedtrace.cli.ctl", "take a snapshot of a running recording, look into it or pause it"),
    Command("bundle", "mixedtrace.cli.bundle", "build the recorder for a device or container without Python"),
    Command("tizen", "mixedtrace.cli.tizen", "record an app on a Tizen device, over sdb"),
    # Reading
    Command("report", "mixedtrace.cli.report", "show on one screen who holds the memory"),
    Command("tree", "mixedtrace.cli.tree", "show the call tree, from the top or inverted"),
    Command("top", "mixedtrace.cli.top", "rank stacks, functions, modules or threads"),
    Command("types", "mixedtrace.cli.types", "rank managed types, with generations and sizes"),
    Command("rss", "mixedtrace.cli.rss", "break RSS down into GC heap, malloc, runtime, stacks and files"),
    Command("leaks", "mixedtrace.cli.leaks", "rank the stacks that keep growing"),
    Command("why", "mixedtrace.cli.why", "show what keeps the objects of a type alive"),
    Command("gc", "mixedtrace.cli.gc", "show what GCs cost, and which code causes them"),
    Command("timeline", "mixedtrace.cli.timeline", "plot RSS, both heaps, GCs and their pauses over time"),
    Command("diff", "mixedtrace.cli.diff", "compare two traces, or two moments of one"),
    Command("check", "mixedtrace.cli.check", "fail if a trace exceeds a memory budget or a baseline"),
    Command("tui", "mixedtrace.cli.tui", "explore a trace in the terminal, also while it is written"),
    # Sharing
    Command("html", "mixedtrace.cli.html", "write one offline page with a flame graph and the timeline"),
    Command("export", "mixedtrace.cli.export", "write a trace in another tool's format"),
    Command("merge", "mixedtrace.cli.merge", "sum the traces of many processes into one"),
    # Setting up
    Command("doctor", "mixedtrace.cli.doctor", "check that recording will work here"),
    Command("completion", "mixedtrace.cli.completion", "print a completion script for a shell"),
)
