"""Records tests/programs/Market.cs in each way that gives another kind of trace."""

import signal
from contextlib import contextmanager

import mixedtrace
from devtools.paths import CHECKOUT
from tests import harness, in_process, puppets, recordings

KINDS = ("exact", "sampled", "attached", "killed", "stopped", "merged", "graph")
HEAP_KINDS = ("snapshot", "gcdump")  # These have a graph, but no stacks and no history.
ORDERS, ORDER_BYTES = 150, 40_000 + 32  # What Cart.Add keeps.


def app():
    return harness.program("Market.cs", CHECKOUT / "samples/control/Mixedtrace.cs")


@contextmanager
def _waiting(command, **options):
    with harness.started(command, **options) as process:
        assert process.stdout.readline() == "ready\n"
        yield process


def _work(process):
    assert puppets.Puppet(process)("go") == "done"


def _orders(path):
    return mixedtrace.load(path).select(focus="[Shop.Order]", metric="allocations").total


def record(kind, folder, earlier):
    """Returns the trace's path. `earlier(kind)` gives that of another kind."""
    path, waits = folder / "trace.mxt", app().command("wait")
    if kind == "merged":
        in_process.cli("merge", earlier("exact"), earlier("sampled"), "-o", path)
    elif kind == "attached":
        with _waiting(waits) as process, puppets.attached(process.pid, path, "--quiet"):
            _work(process)
    elif kind == "snapshot":
        with _waiting(waits) as process:
            _work(process)
            mixedtrace.snapshot(process.pid, path)
    elif kind == "gcdump":
        path = path.with_suffix(".gcdump")
        in_process.cli("export", earlier("snapshot"), "--format=gcdump", "-o", path)
    elif kind == "killed":
        with _waiting(waits, env=recordings.variables(folder, app())) as process:
            _work(process)
            harness.wait_until(lambda: _orders(path) == ORDERS)
            process.kill()
            process.wait()
    elif kind == "stopped":
        with _waiting(harness.traced_command(path, waits)) as process:
            _work(process)
            process.send_signal(signal.SIGTERM)
            process.wait(harness.TIMEOUT)
    else:
        options = {"exact": {}, "sampled": {"sample": True, "native": True}, "graph": {"heap_graph": True}}
        recordings.record(folder, app(), **options[kind])
    return path
