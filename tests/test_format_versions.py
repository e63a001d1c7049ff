"""A trace of each released format version must stay readable. They record tests/programs/Endings.cs."""

from pathlib import Path

import numpy as np
import pytest

from mixedtrace import load
from mixedtrace.page.stacks import StackWriter
from tests.recordings import total
from tests.test_lines import marked, numbers, stacks
from tests.trace_builder import TraceBuilder


@pytest.mark.parametrize("version", [1])
def test_a_released_version_gives_its_known_totals(cli, version):
    path = Path(__file__).parent / f"traces/version{version}.mxt"
    profile = load(path)
    assert path.read_bytes()[8] == version and profile.trace.ended
    assert total(profile, "[Kept]", "allocations", heap="managed") == 2000
    assert total(profile, "[Kept]", heap="managed") == 1000 * 24
    assert total(profile, "System.Runtime.InteropServices.Marshal.AllocHGlobal") == 1000
    assert "Endings.Keep 74% [Kept]" in cli("report", path).stdout


def test_whole_methods_of_version_1_get_their_lines_from_call_sites(program, trace, tmp_path):
    recorded = load(trace(program("Lines.cs", "lines.c")).path)
    symbols, strings = recorded.symbols, recorded.trace.strings
    frames, modules = recorded.trace.table("frames"), recorded.trace.table("modules")
    places = np.flatnonzero(np.isin(frames["name"], strings.numbers("Native")) & (frames["il_offset"] > 0))
    at_line = {lines[0].number: f for f, lines in zip(places, symbols.sources.lines(places), strict=True)}
    [much], [little] = marked("much"), marked("little")

    # The same two places, as the hooks of version 1 would have recorded them.
    built = TraceBuilder(columns={"call_sites": "site~ callee heap detail size_class"})
    row = frames["module"][places[0]]
    texts = {name: strings[modules[name][row]] for name in ("path", "build_id", "pdb_id", "pdb_path")}
    method = {"kind": 1, "module": built.define("modules", managed=1, **texts), "owner": "Lines"}
    method |= {"name": "Native", "token": int(frames["token"][places[0]])}
    whole, callee = built.define("frames", **method), built.method("App", "Callee")
    sites = [
        built.define("frames", **method, il_offset=int(frames["il_offset"][at_line[n]]))
        for n in (much, little)
    ]
    built.row("call_sites", site=sites[0], callee=callee)
    built.row("call_sites", site=sites[1], detail=built.define("types", name="Item"), size_class=5)
    uncertain = built.define("frames", kind=3, name="uncertain")
    built.add("allocated", built.counter([whole, callee, uncertain], type="Item"), 1, 64)
    built.add("allocated", built.counter([whole], type="Item", size_class=5), 1, 32)
    built.moment(1, "exit")

    found, _ = stacks(built.save(tmp_path), "--metric", "allocated")
    assert [numbers(stack["Lines.Native"]) for stack in found] == [[much], [little]]
    assert "<uncertain>" in found[0]
    on_page = StackWriter()
    on_page.add(load(tmp_path / "built.mxt").select())
    assert {f"Lines.cs:{much}", f"Lines.cs:{little}"} <= set(on_page.document()["texts"])
