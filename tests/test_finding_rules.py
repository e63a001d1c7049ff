"""Each rule of the findings, and what `leaks` makes of growth, on built traces with their innocent twins."""

import json
from types import SimpleNamespace

import pytest

import mixedtrace
from mixedtrace.reports.findings import apply_rules, free_memory
from mixedtrace.reports.findings.case import Case
from mixedtrace.reports.findings.finding import Finding
from tests import in_process
from tests.trace_builder import TraceBuilder

MB = 10**6
SECONDS = 40
NODE = "System.Threading.CancellationTokenSource.CallbackNode"


class Process(TraceBuilder):
    """It is busy for 40 seconds, and has 30 MB of libraries. Sizes are in megabytes."""

    def __init__(self, **properties):
        super().__init__(**{"runtime_version": "9.0.0", "allocator": "glibc", "sample": 0} | properties)
        self.parts, self.gcs = {"files": 30}, 0

    def allocate(self, site, megabytes, measures="allocated", count=1, **options):
        counter = self.counter(["App.Main", f"App.{site}"], **options)
        self.add(measures, counter, count if megabytes >= 0 else -count, round(megabytes * MB))

    def survive(self, site, objects, type="A"):
        self.add("births", self.counter(["App.Main", f"App.{site}"], type=type), objects, 0)

    def collect(self, second, full=False):
        self.gcs += 1
        self.gauge("gc.gen0", self.gcs)
        if full:
            self.gauge("time.confirmed", second * 10**6)

    def seconds(self, last=SECONDS):
        for second in range(1, last + 1):
            yield second
            self.allocate("Work", 0.001, "allocated temporary")
            self.read(second)

    def read(self, second, kind="tick"):
        for part, megabytes in self.parts.items():
            self.gauge(f"rss.{part}", round(megabytes * MB))
        for name in ("rss", "rss.when_read"):
            self.gauge(name, round(sum(self.parts.values()) * MB))
        self.moment(second, kind)

    def level(self, **parts):
        self.parts |= parts
        list(self.seconds())
        return self


@pytest.fixture
def findings(tmp_path):
    return lambda process, **selectors: mixedtrace.findings(
        mixedtrace.load(process.save(tmp_path)).select(**selectors)
    )


@pytest.fixture
def found(findings):
    """The kind, the megabytes and the method of each finding."""
    return lambda process, **selectors: [
        (one["kind"], round(one["bytes"] / MB), one["site"] and one["site"]["name"].removeprefix("App."))
        for one in findings(process, **selectors)
    ]


@pytest.fixture
def command(tmp_path):
    return lambda name, process, *words: in_process.cli(name, process.save(tmp_path), *words, status=None)


@pytest.fixture
def listed(command):
    """The methods that `leaks` lists as leaks and as unjudged, and the parts of RSS."""

    def listed(process):
        document = json.loads(command("leaks", process, "--json").stdout)
        keys = ("leaks", "unjudged", "process_growth")
        return tuple(sorted({row["name"].removeprefix("App.") for row in document[key]}) for key in keys)

    return listed


def native(per_second, **parts):
    process = Process()
    process.parts |= parts
    for second in process.seconds():
        for site, amount in per_second(second).items():
            process.allocate(site, amount)
    return process


def test_a_healthy_process_has_nothing(command, listed):
    process = native(
        lambda second: {"Cache": 0.5 * (second < 8)}, gc=20, malloc=9, runtime=9, stacks=2, tracer=30
    )
    assert "\nNothing found.\n" in command("report", process).stdout
    assert listed(process) == ([], [], [])


def test_leaks_are_ranked_and_small_ones_left_out(found):
    process = native(lambda _: {"Slow": 0.1, "Fast": 1, "Tiny": 0.01})
    assert found(process) == [("leak", 40, "Fast"), ("leak", 4, "Slow")]
    assert found(process, ignore="Fast", metric="allocations") == [("leak", 4, "Slow")]
    assert found(process, heap="managed") == []


def test_many_findings_fit_a_screen_and_agree_with_the_table(command):
    process = native(lambda _: {f"Leak{n}": n for n in range(1, 9)})
    text = command("report", process).stdout
    assert (len(text.splitlines()) <= 30, text.count("→")) == (True, 3)
    assert "raise --top" in " ".join(text.split())
    report = json.loads(command("report", process, "--json", "--top=9").stdout)
    rows = [(site["name"], site["value"]) for site in report["heaps"]["native"]["sites"]]
    assert [(one["site"]["name"], one["bytes"]) for one in report["findings"]] == rows


@pytest.mark.parametrize(("holder", "first"), [("Cache.items", "growth"), ("Log.lines", "unseen")])
def test_the_line_that_adds_to_a_holder_comes_before_its_older_objects(tmp_path, holder, first):
    def rule(_):
        yield Finding("growth", MB, "", "", "", site={"name": "App.Add"}, holder=holder)
        yield Finding("unseen", 20 * MB, "", "", "", holder="Cache.items")

    case = Case(mixedtrace.load(Process().level().save(tmp_path)).select())
    assert apply_rules(case, [rule])[0]["kind"] == first


def test_what_is_urgent_leads_and_pauses_rank_by_their_share(tmp_path):
    def rule(_):
        yield Finding("tenth of RSS", 3 * MB, "", "", "")
        yield Finding("half of the run", 0, "", "", "", pause=20)
        yield Finding("urgent", 1, "", "", "", is_urgent=True)

    case = Case(mixedtrace.load(Process().level().save(tmp_path)).select())
    assert [one["kind"] for one in apply_rules(case, [rule])] == ["urgent", "half of the run", "tenth of RSS"]


@pytest.mark.parametrize(("resident", "expected"), [(2, [("leak", 80, "Map")]), (0, [])])
def test_mappings_count_by_what_is_resident(found, listed, resident, expected):
    process = Process()
    for _ in process.seconds():
        process.allocate("Map", 10, heap=2)
        process.allocate("Map", resident, "resident", heap=2)
    assert (found(process), listed(process)[0]) == (expected, ["Map"])


@pytest.mark.parametrize(("start", "kind"), [(30, "growth"), (38, "growth"), (2, "live")])
def test_growth_at_the_end_is_not_passed_over(found, listed, command, start, kind):
    process = native(lambda second: {"Load": 10 * (start <= second < start + 3)})
    assert found(process) == [(kind, 30, "Load")]
    assert listed(process) == ([], ["Load"] * (kind == "growth"), [])
    assert command("check", process, "--no-leaks", "--heap=native", "--at=end").returncode == (
        kind == "growth"
    )


def test_a_buffer_that_is_in_use_at_the_end_is_no_growth(listed):
    assert listed(native(lambda second: {"Read": {0: 5, 1: -5}.get(second % 4, 0) * (second > 1)})) == (
        [],
        [],
        [],
    )


def test_live_memory_of_many_small_sites_is_one_finding(found):
    assert found(native(lambda second: {f"Part{n}": 2 * (second == 1) for n in range(30)})) == [
        ("live", 60, None)
    ]


@pytest.mark.parametrize(("size", "expected"), [(80, [("unconfirmed", 80, "Churn")]), (20, [])])
def test_objects_that_no_full_gc_saw_are_not_called_live(found, size, expected):
    process = Process()
    process.allocate("Churn", size, type="A")
    assert found(process.level(gc=size)) == expected


@pytest.mark.parametrize(("grows", "expected"), [(True, ["Keep"]), (False, [])])
def test_a_site_that_grew_between_few_gcs_is_listed(listed, grows, expected):
    """Its garbage hides the floor."""
    process = Process()
    for second in process.seconds():
        process.allocate("Keep", 20, type="A", count=20)
        if second == 5:
            process.allocate("Keep", 95 if grows else 60, "temporary", type="A", count=95 if grows else 60)
            process.survive("Keep", 5 if grows else 40)
            process.collect(second)
    process.read(41, "closing")
    process.allocate("Keep", 665 if grows else 700, "temporary", type="A", count=665 if grows else 700)
    process.allocate("Keep", 40, "confirmed", type="A", count=40)
    process.collect(42, full=True)
    process.read(42, "exit")
    assert listed(process) == ([], expected, [])


@pytest.mark.parametrize(("survivors", "expected"), [(20, ["Trace"]), (2, [])])
def test_what_the_only_gc_spared_and_grew_on_is_listed(listed, survivors, expected):
    """Main's end releases it, as it does a chain of activities in an AsyncLocal."""
    process = Process()
    for second in process.seconds():
        process.allocate("Trace", 1, type="A")
        if second == 20:
            process.allocate("Trace", 20 - survivors, "temporary", type="A", count=20 - survivors)
            process.survive("Trace", survivors)
            process.collect(second)
    process.read(41, "closing")
    process.allocate("Trace", 20 + survivors, "freed", type="A", count=20 + survivors)
    process.survive("Trace", -survivors)
    process.collect(42, full=True)
    process.read(42, "exit")
    assert listed(process) == ([], expected, [])


@pytest.mark.parametrize(("until", "expected"), [(SECONDS, ["Fill"]), (24, [])])
@pytest.mark.parametrize("exits", [True, False])
def test_a_backlog_that_drains_is_no_leak(listed, until, expected, exits):
    """The last full GC saw both grow. Afterwards the backlog's items die young."""
    process = Process()
    for second in process.seconds():
        process.allocate("Fill", 1, "allocated" + " temporary" * (second > until), type="A")
        process.survive("Fill", second <= until)
        if second == 22:
            process.allocate("Fill", 22, "confirmed", type="A", count=22)
        process.collect(second, full=second == 22)
    if exits:
        process.read(40.1, "closing")
        process.allocate("Fill", until, "freed", type="A", count=until)
        process.allocate("Fill", -22, "confirmed", type="A", count=22)
        process.collect(41, full=True)
        process.read(40.2, "exit")
    assert listed(process) == (expected, [], [])


@pytest.mark.parametrize(("thief", "expected"), [(True, ["Read"]), (False, ["Ping"])])
def test_who_only_refills_a_pool_is_not_blamed(listed, thief, expected):
    process = Process()
    for second in process.seconds():
        for site, kind in [("Ping", NODE), *[("Read", NODE), ("Read", "Linked")] * thief]:
            process.allocate(site, 0.1, "allocated confirmed", type=kind)
        process.collect(second, full=True)
    assert listed(process)[0] == expected


@pytest.mark.parametrize(
    ("part", "kinds", "status"),
    [
        ("stacks", ["stacks"], 3),
        ("unexplained", ["unexplained"], 3),
        ("runtime", ["runtime"], 3),
        ("files", [], 0),
    ],
)
def test_rss_that_grows_without_a_stack_is_told(found, listed, command, part, kinds, status):
    process = Process()
    for second in process.seconds():
        process.parts[part] = 30 * (part == "files") + second * 0.3
    assert [kind for kind, *_ in found(process)] == kinds
    assert listed(process) == ([], [], [part])
    assert "Nothing keeps growing" not in command("leaks", process).stdout
    assert command("check", process, "--no-leaks", "--at=end").returncode == status
    assert found(Process().level(**{part: 12})) == []


def test_rss_that_a_leak_accounts_for_is_not_told_twice(listed):
    process = Process()
    for second in process.seconds():
        process.allocate("Keep", 1)
        process.parts["malloc"] = second
    assert listed(process) == (["Keep"], [], [])


@pytest.mark.parametrize(
    ("freed", "expected"),
    [(90, [("peak", 100, "Import"), ("live", 10, "Import")]), (0, [("live", 100, "Import")])],
)
def test_a_peak_is_told_if_it_is_gone(found, freed, expected):
    process = Process()
    process.allocate("Import", 100, "allocated peak")
    process.allocate("Import", freed, "freed")
    assert found(process.level()) == expected


@pytest.mark.parametrize(("measures", "kind"), [("finalized freed", "undisposed"), ("freed", "peak")])
def test_blocks_that_a_finalizer_freed(found, measures, kind):
    process = Process()
    process.allocate("Preview", 60, f"allocated peak {measures}")
    assert found(process.level()) == [(kind, 60, "Preview")]


@pytest.mark.parametrize(
    ("method", "blocks", "expected"),
    [("Compile", 5000, [("runtime", 20, "Compile")]), ("Compile", 5, []), ("Main", 5000, [])],
)
def test_a_method_that_keeps_the_runtime_busy(found, method, blocks, expected):
    process = Process()
    runtime = "/dotnet/shared/Microsoft.NETCore.App/9.0.0/libcoreclr.so"
    process.allocate(method, 20, count=blocks, by=runtime)
    assert found(process.level(malloc=20)) == expected


@pytest.mark.parametrize(
    ("properties", "cure"),
    [
        ({}, "MALLOC_TRIM_THRESHOLD_"),
        ({"env.MALLOC_TRIM_THRESHOLD_": 131072}, "malloc_trim"),
        ({"env.GLIBC_TUNABLES": "glibc.malloc.mmap_threshold=65536"}, "malloc_trim"),
        ({"allocator": "/lib/libjemalloc.so"}, "MALLOC_CONF=dirty_decay_ms:0"),
        ({"allocator": "/lib/libjemalloc.so", "env.MALLOC_CONF": "narenas:2,dirty_decay_ms:0"}, "batches"),
        ({"allocator": "/lib/ld-musl-x86_64.so.1"}, "batches"),
    ],
)
def test_mallocs_cure_is_not_one_in_force(findings, properties, cure):
    process = Process(**properties)
    process.allocate("Decode", 60, "allocated peak freed", size_class=24)
    [finding] = findings(process.level(malloc=60))
    assert (finding["kind"], finding["site"]["name"], cure in finding["cure"]) == (
        "malloc-free",
        "App.Decode",
        True,
    )


@pytest.mark.parametrize(("waiting", "advice"), [(2000, "Dispose"), (3, "malloc_trim")])
def test_a_snapshots_own_gc_can_be_what_freed_the_blocks(tmp_path, waiting, advice):
    process = Process(snapshot=1)
    process.gauge("malloc.in_use", MB)
    case = Case(mixedtrace.load(process.level(malloc=60).save(tmp_path)).select())
    case.graph_place = SimpleNamespace(waiting_for_finalizer=waiting)
    [finding] = apply_rules(case, [free_memory.kept_by_malloc])
    assert advice in finding["cure"]


@pytest.mark.parametrize(
    ("value", "cure"), [("", "set DOTNET_GCgen0size"), ("0x8000000", "lower it"), ("800000", "Allocate less")]
)
def test_the_gcs_cure_is_not_one_in_force(findings, value, cure):
    [finding] = findings(Process(**{"env.DOTNET_GCgen0size": value}).level(gc=130))
    assert (finding["kind"], finding["bytes"], cure in finding["cure"]) == ("gc-budget", 130 * MB, True)


@pytest.mark.parametrize(
    ("rss", "usage", "expected"),
    [(800, 900, ["limit", "stacks"]), (100, 990, ["stacks"]), (600, 650, ["stacks"])],
)
def test_a_cgroup_is_near_its_limit_only_if_the_process_fills_it(found, rss, usage, expected):
    process = Process()
    process.gauge("cgroup.usage", usage * MB)
    process.gauge("cgroup.limit", 1000 * MB)
    assert [kind for kind, *_ in found(process.level(stacks=rss))] == expected


def test_the_recorders_own_memory_is_told_and_hides_nothing(found):
    process = native(lambda second: {"Load": 40 * (second == 1)}, malloc=40, tracer=600)
    assert found(process) == [("live", 40, "Load"), ("tracer", 600, None)]
