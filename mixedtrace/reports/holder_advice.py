"""The command that finds what holds managed memory, for the reports that show it piling up."""

import shlex

from mixedtrace.query import View
from mixedtrace.query.graphs import graph_moments
from mixedtrace.query.moments import moment_labels
from mixedtrace.reports.common import quoted_path
from mixedtrace.trace import Trace


def holder_command(view: View, type_name: str | None = None) -> str:
    """`why` if the trace has a heap graph by the view's moment; otherwise the command that takes one."""
    trace = view.profile.trace
    places = graph_moments(trace)
    if not (earlier := [place.moment for place in places if place.moment.number <= view.at.number]):
        has_exited = any(moment.kind == "exit" and moment.name != "detach" for moment in trace.moments)
        is_running = trace.properties.get("attached") == "1" and not has_exited
        return f"mixedtrace snapshot {_pid(trace) if is_running else 'PID'}"
    words = [type_name] if type_name else []
    if len(places) > 1:
        number = earlier[-1].number
        words += ["--at", moment_labels(trace.moments).get(number, f"moment:{number}")]
    return " ".join(("mixedtrace why", quoted_path(str(trace.path)), *map(shlex.quote, words)))


def steps_after_snapshot(view: View) -> list[tuple[str, str]]:
    properties, path = view.profile.trace.properties, quoted_path(str(view.profile.trace.path))
    if properties.get("source") == "gcdump":
        return [(f"mixedtrace html {path}", "the dominator tree as a flame graph")]
    pid = _pid(view.profile.trace)
    return [
        (
            f"mixedtrace snapshot {pid} -q -o later.mxt && mixedtrace diff {path} later.mxt",
            "later: what grew",
        ),
        (f"mixedtrace attach {pid}", "which lines allocate them"),
    ]


def _pid(trace: Trace) -> str:
    return pid if (pid := trace.properties.get("pid", "")).isdecimal() else "PID"
