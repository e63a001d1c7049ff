"""Objects that .NET 10 allocates without telling a profiler are counted, followed and blamed like others."""

import pytest

import mixedtrace
from tests.test_lines import marked

COUNT = 100_000
# By method: the type that it leaks, and the size of one.
LEAKS = {"Reflect": ("System.Double", 24), "Box": ("System.Int64", 24), "Combine": ("System.Action", 64)}


@pytest.fixture(scope="module", params=["default", "unwind", "beside-another-profiler"])
def traced(request, program, library, trace):
    other_profiler = {
        "CORECLR_ENABLE_PROFILING": 1,
        "CORECLR_PROFILER": "{11111111-2222-3333-4444-555555555555}",
        "CORECLR_PROFILER_PATH": library("other_profiler.c"),
    }
    return trace(
        program("BoxedLeak.cs"),
        options=["--stacks", "unwind"] if request.param == "unwind" else [],
        env=other_profiler if request.param == "beside-another-profiler" else None,
    )


def test_each_one_is_live_under_its_method(traced):
    live = traced.folded(heap="managed", metric="live")
    for method, (name, size) in LEAKS.items():
        assert live.total(f"BoxedLeak.{method}", f"[{name}]") == COUNT * size
    assert not mixedtrace.load(traced.path).warnings()


def test_reports_give_the_line_and_leave_the_helpers_out(traced):
    stacks = traced.json("top", "--heap=managed", "--top=50")["rows"]
    frames = [frame for stack in stacks for frame in stack["frames"]]
    assert not [frame["name"] for frame in frames if "InternalAlloc" in frame["name"]]
    for method in LEAKS:
        lines = [frame["lines"] for frame in frames if frame["name"] == f"BoxedLeak.{method}"]
        assert all(lines)
        assert {line["line"] for some in lines for line in some} == set(marked(method, "BoxedLeak.cs"))
