"""A program on real packages reads alike in every way to publish it."""

import shutil

import pytest

import mixedtrace
from tests import harness
from tests.test_launch_selection import NO_SERVERS
from tests.test_lines import marked

pytestmark = pytest.mark.nuget

SELF_CONTAINED = ("--use-current-runtime", "--self-contained")
SINGLE_FILE = (*SELF_CONTAINED, "-p:PublishSingleFile=true")
WAYS = {
    "apphost": (),
    "self-contained": SELF_CONTAINED,
    "single-file": SINGLE_FILE,
    "compressed": (*SINGLE_FILE, "-p:EnableCompressionInSingleFile=true", "-p:DebugType=embedded"),
    "trimmed": (*SELF_CONTAINED, "-p:PublishTrimmed=true"),
    "ready-to-run": ("--use-current-runtime", "--no-self-contained", "-p:PublishReadyToRun=true"),
}
# Each leak's method, and the least that it keeps.
LEAKS = {"Stack": 600_000 * 32, "File": 300 * 500 * 90, "Connect": 300 * 10_000}


# One test for each way, so that each is published once however the tests are shared out.
@pytest.mark.parametrize("way", WAYS)
def test_three_leaks_are_three_rows_with_their_lines(dotnet, run, trace, tmp_path, way):
    project = shutil.copytree(harness.PROGRAMS / "Depot", tmp_path / "Depot")
    run([dotnet.host, "publish", project, "-o", tmp_path / "out", *WAYS[way]], env=NO_SERVERS, timeout=500)
    traced = trace([tmp_path / "out" / "Depot"])
    assert (traced.stdout, traced.stderr) == ("done\n", "")

    document = traced.json("top", "--by=site", "--top=1000")
    assert document["warnings"] == []
    rows = [row for row in document["rows"] if not row["name"].startswith("<")]
    for row, (method, size) in zip(rows, LEAKS.items(), strict=False):
        assert row["name"] == f"Depot.{method}"
        # A second line can be listed for what the runtime took to compile its first call.
        assert [row["lines"][0]["line"]] == marked(method, "Depot/Depot.cs")
        assert size <= row["value"] < 2 * size
    assert rows[len(LEAKS)]["value"] < min(LEAKS.values())

    # In a single file too, the runtime's blocks are told from the program's.
    tree = mixedtrace.load(traced.path).select(heap="native", metric="live").tree()
    callers = {tree[row].name for row in range(len(tree))}
    assert "<runtime>" in callers and "<malloc in Depot>" not in callers

    with harness.started([tmp_path / "out" / "Depot", "wait"]) as process:
        process.stdout.readline()
        snapshot = mixedtrace.snapshot(process.pid, tmp_path / "grown.mxt")
    found = mixedtrace.findings(mixedtrace.load(snapshot).select())
    assert {one["holder"]: one["bytes"] for one in found}["static field Depot.top"] == LEAKS["Stack"]
