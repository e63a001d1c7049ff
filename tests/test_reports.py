"""The terminal reports, on built traces with known answers."""

import json
import os
import pty
import subprocess
import sys

import pytest
from rich.cells import cell_len

from mixedtrace.cli.main import main
from mixedtrace.reports.names import shorten
from tests import harness
from tests.trace_builder import RUNTIME, TraceBuilder

LIST = "System.Collections.Generic.List<Shop.Receipt>"
HOSTILE = "Evil.[bold red]\x1b[2J\x9b\n;\u202e\udcff[/]漢字"
LONG = f"Very.Long.{'Namespace.' * 12}Table<{LIST}, System.String>.Fill"
COMMANDS = [
    ["report"],
    ["report", "--metric", "allocations"],
    ["tree", "--min-percent", "0"],
    ["tree", "--inverted", "--min-percent", "0"],
    ["top"],
    ["top", "--metric", "allocated"],
    ["top", "--by", "function"],
    ["top", "--by", "site", "--metric", "allocated"],
    ["types"],
    ["leaks"],
    ["timeline"],
    ["diff", "--since", "5s"],
    ["diff", "--since", "5s", "--by", "stack"],
]


def shop():
    """Twenty seconds: a leak on each heap, a bounded cache, garbage and the runtime's own mallocs."""
    b = TraceBuilder(runtime_version="9.0.0")
    main_ = "Shop.Program.Main"
    leak = b.counter([main_, "Shop.Checkout.Send", f"{LIST}.Add"], type="Shop.Receipt[]", size_class=13)
    cache = b.counter([main_, "Shop.Cache.Put"], type="System.String", size_class=10, thread="cache")
    garbage = b.counter([main_, "Shop.Page.Render"], type="System.String", size_class=17)
    native = b.counter([main_, "Shop.Catalog.Basket", "Shop.Images.Create"], size_class=12)
    freed = b.counter([main_, "Shop.Catalog.Product", "Shop.Images.Create"], size_class=12)
    jit = b.counter([main_], by=f"{RUNTIME}/libcoreclr.so")
    odd = b.counter([main_, LONG, f"{HOSTILE}.Run"], type=HOSTILE, thread=HOSTILE)
    b.add("allocated peak", jit, 900, 9_000_000)
    b.add("allocated confirmed", odd, 1, 50_000)
    for second in range(1, 21):
        b.add("allocated confirmed peak largest_confirmed", leak, 10, 80_000)
        b.add("births", leak, 10, 10 * second * 1000)
        b.add("allocated peak", native, 25, 100_000)
        b.add("allocated temporary", freed, 100, 400_000)
        b.add("allocated temporary", garbage, 50, 5_000_000)
        if second <= 4:
            b.add("allocated confirmed peak largest_confirmed", cache, 100, 100_000)
        b.gauge("time.confirmed", second * 10**6)
        b.gauge("gc.gen2", second)
        b.gauge("rss", 30_000_000 + second * 200_000)
        b.row("census", type=1, generation=2, count=10 * second, bytes=80_000 * second)
        b.moment(second, *{10: ["snapshot", "warm"], 20: ["exit"]}.get(second, []))
    return b


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return shop().save(tmp_path_factory.mktemp("reports"))


@pytest.fixture
def text(capsys):
    def run(command, *arguments, status=0):
        assert main([command, *map(str, arguments)]) == status
        captured = capsys.readouterr()
        return captured.err if status else captured.out

    return run


@pytest.fixture
def document(text):
    return lambda *arguments: json.loads(text(*arguments, "--json"))


def column(rows, name):
    return {row["name"]: row[name] for row in rows}


def test_report_blames_the_users_methods(path, document, text):
    heaps = document("report", path)["heaps"]
    assert (heaps["managed"]["live"], heaps["native"]["live"]) == (2_050_000, 11_000_000)
    first = heaps["managed"]["sites"][0]
    assert (first["name"], first["what"], first["value"]) == (
        "Shop.Checkout.Send",
        "[Shop.Receipt[]]",
        1_600_000,
    )
    [site] = heaps["native"]["sites"]
    assert site["callers"] == ["Shop.Catalog.Basket", "Shop.Program.Main"]
    assert heaps["native"]["runtime"]["value"] == 9_000_000
    assert len(text("report", path).splitlines()) <= 30


@pytest.mark.parametrize(
    ("measures", "basis"),
    [("peak largest_confirmed", "largest-confirmed"), ("peak", "peak"), ("", "closing")],
)
def test_report_shows_a_leak_that_shutdown_released(tmp_path, document, text, measures, basis):
    b = TraceBuilder(runtime_version="9.0.0")
    kept, garbage = (b.counter(["App.Main", f"App.{name}"], type="A") for name in ("Keep", "Churn"))
    b.add(f"allocated {measures}", kept, 100, 5_000_000)
    b.add("allocated temporary", garbage, 100, 90_000_000)
    b.add("allocated", garbage, 10, 20_000_000)
    b.moment(1, "closing")
    b.add("freed", kept, 100, 5_000_000)
    b.add("temporary", garbage, 10, 20_000_000)
    b.moment(1.1, "exit")
    released = document("report", b.save(tmp_path))["heaps"]["managed"]["released"]
    assert (released["basis"], column(released["sites"], "value")) == (basis, {"App.Keep": 5_000_000})
    assert ("unconfirmed" in text("report", b.save(tmp_path))) == (basis == "closing")


@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
def test_notices_losses_and_an_early_end_are_always_shown(tmp_path, text, command):
    b = TraceBuilder(runtime_version="9.0.0")
    b.row("notices", code=b.string("slot"), text=b.string("Another profiler is loaded."))
    b.gauge("lost.frees", 3)
    b.add("allocated", b.counter([b.define("frames", kind=3, name="overflow")], type="A"), 1, 8)
    b.moment(6)
    for output in ([], ["--json"]):
        shown = text(command[0], b.save(tmp_path), *command[1:], *output)
        for words in ("Another profiler", "frees: 3", "ended early", "unconfirmed", "memory cap"):
            assert words in shown


@pytest.mark.parametrize("width", [80, 200])
@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
def test_lines_fit_and_names_stay_text(path, text, monkeypatch, command, width):
    monkeypatch.setenv("COLUMNS", str(width))
    monkeypatch.chdir(path.parent)
    lines = text(command[0], path.name, *command[1:]).split("\n")
    assert max(map(cell_len, lines)) <= width
    assert all(line.isprintable() for line in lines)


def test_a_pipe_gets_whole_names(path, text, monkeypatch):
    monkeypatch.delenv("COLUMNS", raising=False)
    shown = text("tree", path, "--min-percent", "0")
    assert LONG in shown
    assert r"Evil.[bold red]\x1b[2J\x9b\n;\u202e\xff[/]漢字.Run" in shown


@pytest.mark.parametrize(("no_color", "coloured"), [(None, True), ("1", False)])
def test_colour_on_a_terminal(path, no_color, coloured):
    env = {"FORCE_COLOR": "1", "TERM": "xterm", "NO_COLOR": no_color}
    shown = harness.cli("report", path, env=env, stdin=subprocess.DEVNULL).stdout
    assert ("\x1b[36m" in shown, "\x1b[2J" in shown) == (coloured, False)


def test_long_work_shows_a_progress_bar_on_a_terminal(path):
    terminal, stderr = pty.openpty()
    script = "from mixedtrace.cli import main, views; views._PATIENCE = 0; main.main()"
    result = harness.run(
        [sys.executable, "-c", script], "report", path, "--json", stderr=stderr, env={"TERM": "xterm"}
    )
    os.close(stderr)
    with os.fdopen(terminal, "rb", buffering=0) as shown:
        assert b"Reading" in shown.read(4096)
    assert json.loads(result.stdout)["total"] == 13_050_000


@pytest.mark.parametrize(
    ("room", "expected"),
    [(60, "Table<List<Receipt>, String>.Fill"), (20, "Table<…>.Fill"), (10, "Tab…>.Fill")],
)
def test_long_names_keep_type_and_method(room, expected):
    assert shorten(LONG, room) == expected


def test_tree(path, document):
    def rows(*options):
        found = document("tree", path, "--heap", "managed", *options)["rows"]
        return [(row["depth"], row["name"], row["total"], row["count"]) for row in found]

    assert rows("--depth", "2", "--top", "1") == [
        (0, "<all>", 2_050_000, 601),
        (1, "Shop.Program.Main", 2_050_000, 601),
        (2, "Shop.Checkout.Send", 1_600_000, 200),
        (2, "<2 more>", 450_000, 401),
    ]
    assert rows("--inverted", "--min-percent", "50")[1:] == [
        (depth, name, 1_600_000, 200)
        for depth, name in enumerate(
            ["[Shop.Receipt[]]", f"{LIST}.Add", "Shop.Checkout.Send", "Shop.Program.Main"], 1
        )
    ]


def test_top_groups_sorts_and_follows_calls(path, document):
    def top(*options):
        return document("top", path, *options)["rows"]

    [oldest] = top("--sort", "age")
    assert (oldest["age"], oldest["live_count"], oldest["frames"][1]["name"]) == (
        9.5,
        200,
        "Shop.Checkout.Send",
    )
    assert top("--sort", "live-count")[0]["name"] == "Shop.Program.Main;<runtime>"
    assert column(top("--by", "function", "--sort", "total", "--top", "1"), "total") == {
        "Shop.Program.Main": 13_050_000
    }
    assert column(top("--by", "thread"), "live")["cache"] == 400_000
    assert column(top("--by", "process"), "live") == {"App.dll (42)": 13_050_000}
    assert column(top("--callers", "Images.Create", "--metric", "allocated"), "value") == {
        "Shop.Catalog.Product": 8_000_000,
        "Shop.Catalog.Basket": 2_000_000,
    }
    assert column(top("--callees", "Shop.Checkout.Send"), "value") == {f"{LIST}.Add": 1_600_000}


def test_own_peak_does_not_add_peaks_of_different_times(tmp_path, document):
    b = TraceBuilder()
    small, large, other = (b.counter(["App.Grow"], size_class=n) for n in (10, 11, 12))
    b.add("allocated own_peak", small, 4, 4000)
    b.moment(1)
    b.add("freed", small, 4, 4000)
    b.add("allocated own_peak", large, 1, 2000)
    b.add("allocated own_peak", other, 1, 3000)
    b.moment(2)
    b.add("freed", other, 1, 3000)
    b.moment(3, "exit")
    [row] = document("top", b.save(tmp_path), "--sort", "own-peak")["rows"]
    assert (row["live"], row["own_peak"], row["own_peak_count"]) == (2000, 5000, 4)


def test_types_with_generations_and_sizes(path, document):
    types = document("types", path)
    assert types["rows"][0]["name"] == "Shop.Receipt[]"
    assert types["rows"][0]["generations"]["gen2"] == {"bytes": 1_600_000, "count": 200}
    assert {"up_to": 8192, "bytes": 1_600_000, "count": 200} in types["sizes"]
    assert document("types", path, "--at", "warm")["generations"]["gen2"]["count"] == 100
    assert document("types", path, "--thread", "cache")["generations"] is None


def test_the_generations_of_survivors_are_not_given_for_what_was_allocated(path, text):
    assert "mostly" in text("types", path)
    assert "mostly" not in text("types", path, "--metric=allocated")


def test_leaks_with_their_rates(path, document):
    assert column(document("leaks", path)["leaks"], "rate") == {
        "Shop.Images.Create": 100_000,
        "Shop.Checkout.Send": 80_000,
    }


@pytest.mark.parametrize(
    "content",
    [b"leak:^Shop.*.Basket$\n", b"\xef\xbb\xbf# known\r\n\r\n  Catalog.Basket \r\n", b"Leak: libapp.so"],
)
def test_suppressions(path, document, tmp_path, content):
    (tmp_path / "known").write_bytes(content)
    found = document("leaks", path, "--suppressions", tmp_path / "known")
    assert [leak["name"] for leak in found["leaks"]] == ["Shop.Checkout.Send"]
    assert found["suppressed"] == {"stacks": 1, "live": 2_000_000}


def test_unreadable_suppressions_are_refused(path, text, tmp_path):
    (tmp_path / "known").write_text("leak:Shop", "utf-16")
    assert "UTF-8" in text("leaks", path, "--suppressions", tmp_path / "known", status=2)


@pytest.mark.parametrize(("ending", "unjudged"), [("", ["App.Fill"]), ("detach", [])])
def test_only_a_shutdown_can_have_released_what_the_last_gc_frees(tmp_path, document, ending, unjudged):
    b = TraceBuilder(runtime_version="9.0.0")
    filled = b.counter(["App.Fill"], type="A")
    for second in range(1, 41):
        b.add("allocated", filled, 1, 100_000)
        b.add("births", filled, 1, second * 1000)
        b.moment(second)
    b.moment(40.5, "closing")
    b.add("freed", filled, 40, 4_000_000)
    b.add("births", filled, -40, -820_000)
    b.gauge("time.confirmed", 41 * 10**6)
    b.moment(41, "exit", ending)
    assert [row["name"] for row in document("leaks", b.save(tmp_path))["unjudged"]] == unjudged


@pytest.mark.parametrize(("old_freed", "section"), [(0, "leaks"), (1_000_000, "unjudged")])
def test_after_an_attach_a_leak_needs_a_heap_that_grows(tmp_path, document, old_freed, section):
    b = TraceBuilder(runtime_version="9.0.0", attached=1)
    entry = b.counter(["App.Fill"], type="A")
    for second in range(1, 21):
        b.add("allocated confirmed", entry, 10, 1_000_000)
        b.gauge("time.confirmed", second * 10**6)
        b.gauge("heap.objects", 50_000_000 + second * (1_000_008 - old_freed))
        b.moment(second)
    found = document("leaks", b.save(tmp_path))
    assert [key for key in ("leaks", "unjudged") if column(found[key], "live")] == [section]


def test_leaks_leaves_out_what_only_looks_like_growth(tmp_path, document):
    b = TraceBuilder(runtime_version="9.0.0")
    names = ("Garbage", "Leak", "Singleton")
    garbage, leak, singleton = (b.counter([f"App.{name}"], type="A") for name in names)
    warm, late, saw = (b.counter([f"App.{name}"]) for name in ("Warm", "Late", "Saw"))
    for second in range(1, 41):
        for counter in (garbage, leak, singleton, saw, *[warm] * (second < 20), *[late] * (second > 34)):
            b.add("allocated", counter, 1, 100_000)
        if second % 7 == 0:
            b.add("freed", saw, 7, 700_000)
        if second == 24:
            b.add("freed", garbage, 23, 2_300_000)
            b.add("confirmed", garbage, 1, 100_000)
            for counter in (leak, singleton):
                b.add("confirmed", counter, 24, 2_400_000)
            b.gauge("time.confirmed", 24 * 10**6)
        b.moment(second)
    b.moment(400, "closing")  # A long idle spell does not make the leak a warm-up.
    b.add("freed", garbage, 16, 1_600_000)
    b.add("freed", singleton, 40, 4_000_000)
    b.add("confirmed", singleton, -24, -2_400_000)
    b.add("confirmed", leak, 16, 1_600_000)
    b.gauge("time.confirmed", 401 * 10**6)
    b.moment(401, "exit")
    found = document("leaks", b.save(tmp_path))
    assert column(found["leaks"], "released_at_exit") == {"App.Leak": False}
    # While the program was idle, the singleton may have been a backlog that drained.
    assert column(found["drained"], "released_at_exit") == {"App.Singleton": True}
    early = document("leaks", b.save(tmp_path), "--at", "20s")
    assert "no full GC" in early["notes"][0]
    assert all(leak["heap"] == "native" for leak in early["leaks"])


def test_leaks_follows_inlining_and_knows_a_refreshed_cache(tmp_path, document):
    b = TraceBuilder(runtime_version="9.0.0")
    before, after = b.counter(["App.Leak", "System.Marshal.Alloc"]), b.counter(["App.Leak"])
    preload, refresh = (b.counter([f"App.{name}"], size_class=9) for name in ("Preload", "Refresh"))
    b.add("allocated", preload, 20, 200_000)
    for second in range(1, 21):
        b.add("allocated", before if second < 10 else after, 1, 1000)
        b.add("allocated", refresh, 1, 10_000)
        b.add("freed", preload, 1, 10_000)
        b.moment(second)
    assert column(document("leaks", b.save(tmp_path))["leaks"], "live") == {"App.Leak": 20_000}


def test_leaks_sees_through_young_garbage_of_the_same_type(tmp_path, document):
    b = TraceBuilder(runtime_version="9.0.0")
    leak = b.counter(["App.KeepOneInHundred"], type="A")
    for second in range(1, 21):
        b.add("allocated", leak, 100, 100_000)
        if second % 4 == 0:  # Each is followed by a second's garbage, but for the one at exit.
            seconds = {4: 3, 20: 5}.get(second, 4)
            b.add("temporary", leak, 99 * seconds, 99_000 * seconds)
            b.add("births", leak, seconds, 0)
            b.gauge("gc.gen0", second // 4)
        if second == 20:
            b.add("confirmed", leak, 20, 20_000)
            b.gauge("time.confirmed", 20 * 10**6)
        b.moment(second)
    assert column(document("leaks", b.save(tmp_path))["leaks"], "live") == {"App.KeepOneInHundred": 20_000}


def test_report_blames_a_method_that_keeps_the_runtime_busy(tmp_path, document):
    b = TraceBuilder(runtime_version="9.0.0")
    for method, blocks in (("Compile", 50_000), ("Once", 100)):
        b.add("allocated", b.counter([f"App.{method}"], by=f"{RUNTIME}/libcoreclr.so"), blocks, 5_000_000)
    b.moment(1, "exit")
    native = document("report", b.save(tmp_path))["heaps"]["native"]
    assert (column(native["sites"], "what"), native["runtime"]["value"]) == (
        {"App.Compile": "<runtime>"},
        5_000_000,
    )


def test_tree_shortens_chains_of_library_frames(tmp_path, text):
    b = TraceBuilder()
    b.add("allocated", b.counter(["App.Main", *(f"System.Step.{name}" for name in "ABCDE")], type="T"), 1, 8)
    b.moment(1, "exit")
    shown = text("tree", b.save(tmp_path))
    assert [f"Step.{name}" in shown for name in "ABCDE"] == [True, False, False, False, True]
    assert "3 library frames" in shown
    assert "Step.C" in text("tree", b.save(tmp_path), "--all-frames")


def test_timeline(path, document, text):
    timeline = document("timeline", path, "--since", "18s")
    assert timeline["time"] == [18, 19, 20]
    assert timeline["series"]["native"] == [10_800_000, 10_900_000, 11_000_000]
    assert "warm at 10.0 s" in text("timeline", path)


def test_diff_of_two_moments(path, document):
    rows = document("diff", path, "--since", "warm")["rows"]
    assert column(rows, "change") == {"Shop.Images.Create": 1_000_000, "Shop.Checkout.Send": 800_000}


@pytest.mark.parametrize(("by", "prefix", "suffix"), [("site", "", ""), ("stack", "App.Main;", ";[A]")])
def test_diff_of_two_traces_matches_by_name(tmp_path, document, by, prefix, suffix):
    for name, sizes in (
        ("old", {"Gone": 5, "Same": 7, "Grew": 1}),
        ("new", {"Grew": 9, "New": 2, "Same": 7}),
    ):
        b = TraceBuilder()
        for method, size in sizes.items():
            b.add("allocated confirmed", b.counter(["App.Main", f"App.{method}"], type="A"), 1, size)
        b.add("allocated", b.counter(["App.Main", "App.Young"], type="A"), 1, 100 * (name == "new"))
        b.moment(1, "exit")
        b.save(tmp_path, name)
    rows = document("diff", tmp_path / "old", tmp_path / "new", "--by", by)["rows"]
    expected = [("Grew", 8, 0), ("Gone", -5, 0), ("New", 2, 0), ("Young", 0, 100)]
    assert [(row["name"], row["change"], row["unconfirmed"]) for row in rows] == [
        (f"{prefix}App.{name}{suffix}", *changes) for name, *changes in expected
    ]
