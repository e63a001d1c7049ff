"""The rules for threads, cgroups, backlogs and ranking, on built traces with their innocent twins."""
# ruff: noqa: F811

import pytest

import mixedtrace
from mixedtrace.reports.findings import apply_rules
from mixedtrace.reports.findings.case import Case
from mixedtrace.reports.findings.finding import Finding
from tests.test_finding_rules import MB, Process, command, findings, found, listed  # noqa: F401
from tests.trace_builder import RUNTIME

WITH_AREA = {"counters": "node heap detail context size_class area"}
POOL = "System.Threading.PortableThreadPool.WorkerThread.CreateWorkerThread"


def starting_threads(per_second, *frames):
    process, count = Process(columns=WITH_AREA), 8
    stack = ["App.Main", "App.Connect", *frames]
    counter = process.counter(stack, by=f"{RUNTIME}/libcoreclr.so", heap=2, area=6)
    for second in process.seconds():
        new = per_second(second)
        process.add("allocated", counter, new, new * 8 * MB)
        process.add("resident", counter, new, new * MB // 10)
        process.gauge("threads", count := count + new)
        process.parts["stacks"] = count / 10
    return process


@pytest.mark.parametrize(
    ("per_second", "frames", "expected", "rows", "status"),
    [
        (lambda _: 1, [], [("threads", 4, "Connect")], (["Connect"], [], []), 3),
        (lambda second: 20 * (second == 2), [], [], ([], [], []), 0),
        (lambda second: second % 8 == 0, [], [], ([], [], []), 0),
        (lambda _: 1, [POOL], [("stacks", 5, None)], ([], [], ["threads"]), 0),
    ],
    ids=["steady", "at the start", "a few", "the pool"],
)
def test_threads_are_judged_by_their_number(
    found, listed, command, per_second, frames, expected, rows, status
):
    process = starting_threads(per_second, *frames)
    assert (found(process), listed(process)) == (expected, rows)
    assert command("check", process, "--no-leaks", "--at=end").returncode == status


@pytest.mark.parametrize(("idle", "status"), [(10, 0), (0, 3)])
def test_what_is_dead_at_the_exit_leaks_only_if_it_grew_until_then(listed, command, idle, status):
    """The consumer of a backlog allocates nothing, but the shutdown does."""
    process = Process()
    for second in process.seconds():
        process.allocate("Fill", 1, "allocated confirmed", type="A")
        process.survive("Fill", 1)
        process.collect(second, full=True)
    for second in range(41, 41 + idle):
        process.read(second)
    process.allocate("Shutdown", 0.001, "allocated temporary")
    process.read(40.1 + idle, "closing")
    process.allocate("Fill", 40, "freed", type="A", count=40)
    process.allocate("Fill", -40, "confirmed", type="A", count=40)
    process.collect(41 + idle, full=True)
    process.read(40.2 + idle, "exit")
    result = command("check", process, "--no-leaks")
    assert (result.returncode, "from App.Fill stopped growing" in result.stdout) == (status, bool(idle))
    assert listed(process) == (["Fill"] * (not idle), [], [])


@pytest.mark.parametrize(
    ("written", "expected"),
    [(400, [("live", 20, "Load"), ("page-cache", 400, None)]), (0, [("live", 20, "Load")])],
)
def test_page_cache_comes_last_and_only_if_the_process_caused_it(found, written, expected):
    process = Process()
    process.allocate("Load", 20)
    for name, size in (("usage", 990), ("limit", 1000), ("process", 20), ("page_cache", 900)):
        process.gauge(f"cgroup.{name}", size * MB)
    process.gauge("disk.written", written * MB)
    assert found(process.level(malloc=20)) == expected


def test_pauses_outrank_a_harmless_peak_but_not_a_large_leak(tmp_path):
    def rule(_):
        yield Finding("peak", 12 * MB, "", "", "")
        yield Finding("promotion", 0, "", "", "", pause=0.1)
        yield Finding("leak", 15 * MB, "", "", "")

    case = Case(mixedtrace.load(Process().level().save(tmp_path)).select())
    assert [one["kind"] for one in apply_rules(case, [rule])] == ["leak", "promotion", "peak"]


@pytest.mark.parametrize(
    ("setting", "cure"),
    [
        ({"config.System.GC.Gen0Size": 1 << 27}, "System.GC.Gen0Size asks for 134 MB: lower it to 8388608"),
        ({"config.System.GC.Gen0Size": 1 << 23}, "Allocate less"),
        ({"env.COMPlus_GCgen0size": 800000, "config.System.GC.Gen0Size": 1 << 27}, "Allocate less"),
    ],
)
def test_a_setting_in_runtimeconfig_is_not_advised_again(findings, setting, cure):
    [finding] = findings(Process(**setting).level(gc=130))
    assert cure in finding["cure"]


def test_rss_says_why_it_has_no_generations(command):
    result = command("rss", Process().level(), "--generation=2")
    assert (result.returncode, "RSS cannot be divided that way" in result.stderr) == (2, True)
