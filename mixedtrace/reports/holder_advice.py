"""The command that finds what holds managed memory, for the reports that show it piling up."""

import shlex

from mixedtrace.query import View
from mixedtrace.query.graphs import graph_moments, is_heap_snapshot
from mixedtrace.query.moments import moment_labels
from mixedtrace.reports.common import quoted_path
from mixedtrace.symbols.managed import CONTINUATION, CONTINUATION_SUFFIX
from mixedtrace.trace import Trace


def holder_command(view: View, type_name: str | None = None) -> str:
    """`why` if the trace has a heap graph by the view's moment; otherwise the command that takes one."""
    trace = view.profile.trace
    places = graph_moments(trace)
    if not (earlier := [place.moment for place in places if place.moment.number <= view.at.number]):
        return snapshot_command(trace)
    if type_name and type_name.endswith(CONTINUATION_SUFFIX):
        type_name = CONTINUATION  # A graph knows only classes.
    words = [type_name] if type_name else []
    if len(places) > 1:
        number = earlier[-1].number
        words += ["--at", moment_labels(trace.moments).get(number, f"moment:{number}")]
    words += [f"--mine={pattern}" for pattern in view.profile.mine]
    return " ".join(("mixedtrace why", quoted_path(str(trace.path)), *map(shlex.quote, words)))


def snapshot_command(trace: Trace) -> str:
    return f"mixedtrace snapshot {_running_pid(trace)}"


def attach_command(trace: Trace) -> str:
    return f"mixedtrace attach {_running_pid(trace)}"


def _running_pid(trace: Trace) -> str:
    """A placeholder, unless the process is known to have run on."""
    has_exited = any(moment.is_shutdown for moment in trace.moments)
    is_running = (trace.properties.get("attached") == "1" or is_heap_snapshot(trace)) and not has_exited
    return pid if is_running and (pid := trace.properties.get("pid", "")).isdecimal() else "PID"
