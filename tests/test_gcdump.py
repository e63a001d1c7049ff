"""`.gcdump` files, both ways. The tests marked `nuget` use the real dotnet-gcdump."""

import json
import random
import re

import numpy as np
import pytest

import mixedtrace
from devtools import consumers
from mixedtrace.trace.gcdump.stream import Cursor, decode_numbers, encode_numbers, encode_text
from tests import harness


@pytest.fixture(scope="module")
def recorded(program, trace):
    return trace(program("Holders.cs"), options=["--heap-graph"])


@pytest.fixture(scope="module")
def exported(recorded, cli):
    path = recorded.path.with_name("before.gcdump")
    cli("export", recorded.path, "--format=gcdump", "--at=before", "-o", path)
    return path


def graph(path, **selectors):
    return mixedtrace.HeapGraph(mixedtrace.load(path).select(**selectors))


def real_report(path):
    """The bytes and the nodes, and the count of each type."""
    text = harness.run(consumers.dotnet_gcdump(), "report", path).stdout
    size, nodes = (int(figure.replace(",", "")) for figure in re.findall(r"([\d,]+)  GC Heap", text))
    counts = {}
    for count, name in re.findall(r"^ +[\d,]+ +([\d,]+)  (.*?)(?: \(Bytes.*?)?  \[", text, re.MULTILINE):
        counts[name] = counts.get(name, 0) + int(count.replace(",", ""))
    return size, nodes, counts


def test_an_export_reads_back_with_the_same_roots_and_retained_sizes(recorded, exported):
    original, copy = graph(recorded.path, at="before").overview(20), graph(exported).overview(20)
    for key in ("process", "heap", "types", "roots", "held_by_several_roots", "warnings"):
        assert copy[key] == original[key]


def test_every_view_of_a_heap_reads_one(exported, cli, tmp_path):
    types = json.loads(cli("types", exported, "--json").stdout)
    assert {row["name"]: row["live_count"] for row in types["rows"]}["Shop.Row"] == 10_000
    report = cli("report", exported).stdout
    assert report.index("\nTypes") < report.index("\nHolders") < report.index("Shop.PriceCache")
    assert "→ mixedtrace why " in report and "allocated" not in report
    stacks = harness.folded(exported)
    assert stacks.total() == types["total"]
    assert stacks.total("static field Shop.Holders.services", "Shop.PriceCache", "[Shop.Row]") == 400_000
    cli("html", exported, "-o", tmp_path / "page.html")
    assert "take another" in cli("leaks", exported).stdout
    assert "only live objects" in cli("check", exported, "--max-peak=1G", status=1).stderr
    for option, reason in (("--strings", "no hashes"), ("--async", "names no fields")):
        assert reason in cli("why", exported, option, status=1).stderr


def test_an_export_cannot_be_filtered(recorded, cli, tmp_path):
    arguments = ("--format=gcdump", "--focus=Shop", "-o", tmp_path / "part.gcdump")
    assert "whole heap" in cli("export", recorded.path, *arguments, status=2).stderr


@pytest.mark.parametrize("seed", range(12))
def test_a_damaged_file_is_read_or_refused_with_a_reason(exported, tmp_path, seed):
    chance, data = random.Random(seed), bytearray(exported.read_bytes())
    if seed % 3 == 0:
        del data[chance.randrange(24, len(data) - 100) :]
    for _ in range(seed % 3 * 5):
        data[chance.randrange(24, chance.choice([200, len(data)]))] = chance.randrange(256)
    (path := tmp_path / "damaged.gcdump").write_bytes(data)
    try:
        assert graph(path).holders() and seed % 3
    except mixedtrace.MixedtraceError as error:
        assert "cannot be read as a .gcdump file" in str(error)


def test_numbers_and_names_have_the_encodings_of_the_format():
    values = np.array([0, 63, -64, 64, -65, 8191, 8192, 2**31 - 1, -(2**31)])
    data, lengths = encode_numbers(values)
    assert data.startswith(bytes([0, 0x3F, 0x40, 0x80, 0x40, 0xFF, 0x3F]))
    assert lengths.tolist() == [1, 1, 1, 2, 2, 2, 3, 5, 5]
    assert next(decode_numbers(np.frombuffer(data, np.uint8)))[0].tolist() == values.tolist()
    stored = encode_text("é𝒳")
    assert stored == b"\3\0\0\0\xc3\xa9\xed\xa0\xb5\xed\xb2\xb3" and Cursor(stored + b"!", 0).text() == "é𝒳"


@pytest.mark.parametrize(
    ("start", "advice"),
    [
        (b"\x7fELF\2\1\1" + bytes(9) + b"\4\0", "is a core dump .* dotnet-dump analyze"),
        (b"MDMP", "is a Windows dump .* mixedtrace snapshot PID"),
        (b"Nettrace\x14\0\0\0!FastSerialization.1", r"is a \.nettrace file .* dotnet-gcdump convert"),
        (b"\x7fELF\2\1\1" + bytes(9) + b"\3\0", "is not a mixedtrace trace"),
    ],
)
def test_other_tools_files_are_named(tmp_path, start, advice):
    (path := tmp_path / "file").write_bytes(start + bytes(100))
    with pytest.raises(mixedtrace.MixedtraceError, match=advice.replace(" .* ", ".*")):
        mixedtrace.load(path)


@pytest.mark.nuget
def test_the_real_tool_reports_an_export_with_equal_totals(recorded, exported):
    ours = graph(recorded.path, at="before").overview(10_000)
    size, nodes, counts = real_report(exported)
    assert size == ours["bytes"] and nodes > ours["count"]  # It counts the roots as objects.
    assert counts == {row["name"]: row["count"] for row in ours["types"]}


@pytest.mark.nuget
def test_the_real_tools_dumps_are_read_and_compared(program, cli, tmp_path, runtime):
    paths = []
    with harness.started(program("Holders.cs"), "wait", runtime=runtime) as process:
        for stage in ("before", "after"):
            assert process.stdout.readline() == f"{stage}\n"
            paths.append(tmp_path / f"{stage}.gcdump")
            harness.run(consumers.dotnet_gcdump(), "collect", "-p", process.pid, "-o", paths[-1])
            print(file=process.stdin, flush=True)
    size, _, counts = real_report(paths[0])
    ours = graph(paths[0]).overview(10_000)
    assert (ours["bytes"], ours["count"], ours["warnings"]) == (size, sum(counts.values()), [])
    first = ours["holders"][0]
    assert (first["path"]["root"]["name"], first["elements"]["name"]) == ("services", "Shop.Row")
    assert ours["roots"][0]["name"] == "services"

    grown = json.loads(cli("diff", *paths, "--json").stdout)["rows"][0]
    assert {"name": "Shop.Row", "count": 5000, "bytes": 200_000} in grown["contents"]
