"""Source lines, from real PDBs and DWARF."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

import mixedtrace
from devtools.programs import Program
from mixedtrace.query.lines import row_lines
from mixedtrace.symbols.elf_files import read_build_id
from tests import harness
from tests.single_files import bundle_of
from tests.trace_builder import TraceBuilder

BUILDS = {"release": [], "debug": ["-optimize-"]}
LEAK = ("--heap", "native", "--focus", "^leak$|malloc in liblines")


def marked(name, source="Lines.cs"):
    lines = (harness.PROGRAMS / source).read_text().splitlines()
    found = [number for number, text in enumerate(lines, 1) if text.endswith(f"// @{name}")]
    assert found
    return found


def numbers(lines):
    assert all(line["exact"] for line in lines)
    return [line["line"] for line in lines]


def stacks(path, *arguments, **options):
    """Each stack of `top`, as {frame name: lines}, largest first; and the warnings."""
    document = json.loads(harness.cli("top", path, "--top=5000", "--json", *arguments, **options).stdout)
    return [{f["name"]: f["lines"] for f in row["frames"]} for row in document["rows"]], document["warnings"]


def check_managed_lines(path, slack=0):
    """`slack` is how many following lines may be listed too."""
    view = mixedtrace.load(path).select(heap="managed", metric="allocated")
    for type_name, method, mark in (
        ("Plain", "Straight", "Plain"),
        ("Second", "Straight", "Second"),
        ("Plain", "Main", "Straight"),
        ("Early", "Load", "Early"),
        ("Early", "Main", "Load"),
        ("Late", "Load", "Late"),
        ("InLambda", "Main.<lambda>", "InLambda"),
        ("InLambda", "Main", "lambda"),
        ("InIterator", "Items", "InIterator"),
        ("InLoop", "Loop", "InLoop"),
        ("Hot", "Optimised", "Hot"),
        ("Box<System.String>", "Generic<", "Box"),
    ):
        tree = view.select(focus=f"^.{type_name}.$").tree()
        for shown in (tree, tree.inverted()):
            names = {row: re.sub(r"(?<=Generic<).*", "", shown[row].name) for row in range(len(shown))}
            rows = [row for row, name in names.items() if name == f"Lines.{method}"]
            found = {
                (Path(n.path).name, n.number, n.exact) for lines in row_lines(shown, rows) for n in lines
            }
            allowed = [("Lines.cs", marked(mark)[0] + extra, True) for extra in range(slack + 1)]
            assert set(allowed[:1]) <= found <= set(allowed), (type_name, method)

    neighbours = set(range(marked("First")[0], marked("Last")[0] + 2))
    for name in ("First", "Middle", "Last"):
        tree = view.select(focus=f"^.{name}\\[").tree()
        (lines,) = row_lines(tree, [row for row in range(len(tree)) if tree[row].name == "Lines.Unmapped"])
        assert {*marked(name)} <= {line.number for line in lines if line.exact} <= neighbours


@pytest.fixture(autouse=True)
def in_process_settings(monkeypatch):
    for name in ("DOTNET_ROOT", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, harness.environment()[name])


@pytest.mark.everywhere(build=["release"])
@pytest.mark.parametrize("build", BUILDS)
def test_managed_lines(program, trace, runtime, build):
    app = program("Lines.cs", "lines.c", csflags=BUILDS[build])
    check_managed_lines(trace(app, runtime=runtime).path)


def test_lines_in_fully_optimised_code(program, trace):
    app = program("Lines.cs", "lines.c")
    check_managed_lines(trace(app, env={"DOTNET_TieredCompilation": 0}).path, slack=3)


@pytest.mark.parametrize("native", [[], ["--native"]], ids=["managed", "native"])
def test_the_heaviest_line_comes_first(program, trace, native):
    traced = trace(program("Lines.cs", "lines.c"), options=native)
    both = marked("much") + marked("little")
    assert numbers(stacks(traced.path, *LEAK)[0][0]["Lines.Native"]) == both
    for direction in ([], ["--inverted"]):
        rows = {row["name"]: row["lines"] for row in traced.json("tree", *LEAK, *direction)["rows"]}
        assert numbers(rows["Lines.Native"]) == both
        assert numbers(rows["Lines.Main"]) == marked("Native")
    found = {name: s for s in stacks(traced.path, "--focus=Lines.Straight")[0] for name in list(s)[-1:]}
    assert numbers(found["[System.Int64[]]"]["Lines.Straight"]) == marked("large") + marked("small")
    assert numbers(found["[Twice]"]["Lines.Straight"]) == marked("Twice")


def test_run_prints_the_guilty_lines(program, cli, tmp_path):
    command = program("Lines.cs", "lines.c").command()
    settings = {"DOTNET_ROOT": None, "XDG_CACHE_HOME": tmp_path, "COLUMNS": 80}
    report = cli("run", "-o", tmp_path / "t.mxt", "--", *command, env=settings).stderr
    assert f"Lines.Loop Lines.cs:{marked('InLoop')[0]} [InLoop]" in report
    assert f"Lines.Native Lines.cs:{marked('much')[0]}" in report
    assert [path.name for path in tmp_path.glob("*.mxt")] == ["t.mxt"]
    for view in (["top"], ["top", "--by=site"], ["tree"]):
        assert (
            f"Lines.Loop  Lines.cs:{marked('InLoop')[0]}\n"
            in cli(*view, tmp_path / "t.mxt", "--focus=InLoop").stdout
        )
    assert "Lines.cs" not in cli("report", tmp_path / "t.mxt", "--no-lines").stdout


@pytest.fixture
def copied(program, trace, tmp_path):
    """Traces a copy of the program, whose files a test may then move."""

    def copied(*flags):
        app = program("Lines.cs", "lines.c", csflags=["-pathmap:/=/elsewhere/", *flags])
        folder = Path(shutil.copytree(app.path.parent, tmp_path / "app"))
        return trace(Program(folder / app.path.name, app.dotnet)).path, folder

    return copied


def loop_lines(path, *arguments, **options):
    found, warnings = stacks(path, "--focus=InLoop", *arguments, **options)
    return numbers(found[0]["Lines.Loop"]), " ".join(warnings)


def test_embedded_pdb(copied):
    path, folder = copied("-debug:embedded")
    assert not list(folder.glob("*.pdb"))
    assert loop_lines(path) == (marked("InLoop"), "")


def test_pdbs_are_searched_for_and_other_builds_rejected(copied, program, tmp_path):
    path, folder = copied()
    sysroot = tmp_path / "root"
    shutil.move(folder, sysroot / folder.relative_to("/"))
    lines, warning = loop_lines(path)
    assert not lines and "the PDB of Lines.dll is missing" in warning
    assert loop_lines(path, "--sysroot", sysroot) == (marked("InLoop"), "")
    assert loop_lines(path, "--symbols", sysroot) == (marked("InLoop"), "")

    shutil.copytree(program("Lines.cs", "lines.c", csflags=BUILDS["debug"]).path.parent, folder)
    lines, warning = loop_lines(path)
    assert not lines and "the PDB of Lines.dll is not the build that was traced" in warning
    assert loop_lines(path, "--symbols", sysroot) == (marked("InLoop"), "")
    assert "is not a folder" in harness.cli("top", path, "--symbols", path, status=2).stderr


def test_links_in_a_sysroot_lead_to_its_own_files(copied, tmp_path):
    path, folder = copied()
    sysroot, outside = tmp_path / "root", folder.rename(tmp_path / "real")
    link = sysroot / folder.relative_to("/")
    link.parent.mkdir(parents=True)
    link.symlink_to(outside)
    assert "the PDB of Lines.dll is missing" in loop_lines(path, "--sysroot", sysroot)[1]
    outside.rename(link.with_name("real"))
    assert loop_lines(path, "--sysroot", sysroot) == (marked("InLoop"), "")


def test_a_damaged_pdb_costs_only_the_lines(copied):
    path, folder = copied()
    pdb = folder / "Lines.pdb"
    pdb.write_bytes(pdb.read_bytes()[:400])
    lines, warning = loop_lines(path)
    assert not lines and "the PDB of Lines.dll cannot be read" in warning


@pytest.mark.parametrize("debug", ["portable", "embedded"])
def test_a_single_file_application_has_lines(copied, cli, tmp_path, debug):
    """Its frame has no IL offset, so this also shows how an unknown place is told."""
    path, folder = copied(f"-debug:{debug}")
    recorded = mixedtrace.load(path).trace
    frames, modules = recorded.table("frames"), recorded.table("modules")
    frame = list(frames["name"]).index(recorded.strings.numbers("Straight")[0])
    (folder / "bundle").write_bytes(bundle_of(folder / "Lines.dll", compressed=True))
    (folder / "Lines.dll").unlink()
    b = TraceBuilder(executable=str(folder / "bundle"))
    pdb_id = recorded.strings[modules["pdb_id"][frames["module"][frame]]]
    module = b.define("modules", managed=1, path="Lines.dll", pdb_id=pdb_id)
    method = b.define("frames", kind=1, module=module, name="Straight", token=int(frames["token"][frame]))
    b.add("allocated", b.counter([method], type="Plain"), 1, 24)
    b.moment(1, "exit")
    assert f"Lines.cs:{marked('Plain')[0] - 1} (method start)" in cli("tree", b.save(tmp_path)).stdout


def test_lines_need_no_runtime_and_nothing_is_run(program, trace, run):
    script = """if True:
        import sys, mixedtrace
        from mixedtrace.query.lines import stack_lines
        tree = mixedtrace.load(sys.argv[1]).select(focus="InLoop").tree()
        starts = ("subprocess.", "os.exec", "os.fork", "os.posix_spawn", "os.system", "ctypes.dlopen")
        sys.addaudithook(lambda event, _: event.startswith(starts) and print(event))
        line = stack_lines(tree, len(tree) - 1)[-2][0]
        print(line.number, "libcoreclr" in open("/proc/self/maps").read())"""
    path = trace(program("Lines.cs", "lines.c")).path
    result = run([sys.executable, "-c", script, path], env={"DOTNET_ROOT": None, "PATH": "/nowhere"})
    assert result.stdout == f"{marked('InLoop')[0]} False\n"


def native_lines(path, *arguments, **options):
    found, warnings = stacks(path, *arguments, **options)
    return found[0].get("leak"), " ".join(warnings)


def check_inlining(lines):
    (line,) = lines
    assert (line["path"], line["line"]) == (str(harness.PROGRAMS / "lines.c"), *marked("leak", "lines.c"))
    assert line["inlined"] == [
        {"name": name, "path": line["path"], "line": marked(name, "lines.c")[0]}
        for name in ("middle", "inner")
    ]


@pytest.mark.parametrize(
    "flags",
    [
        "-gdwarf-4 -O0",
        "-gdwarf-4 -O2",
        "-gdwarf-5 -O2 -gz",
        "-gdwarf-5 -O2 -ffunction-sections -no-pie",
        "-flto",
    ],
)
def test_native_lines_and_inlined_frames(program, trace, cli, tmp_path, flags):
    path = trace(program("lines.c", cflags=flags.split()), options=["--native"]).path
    found, _ = stacks(path, env={"XDG_CACHE_HOME": tmp_path})
    check_inlining(next(lines for name, lines in found[0].items() if name.startswith("leak")))
    assert numbers(found[0]["main"]) == marked("main", "lines.c")
    for cached in (tmp_path / "mixedtrace").iterdir():
        cached.write_bytes(cached.read_bytes()[:-9])  # A damaged cache only costs time.
    assert stacks(path, env={"XDG_CACHE_HOME": tmp_path})[0] == found
    assert f"inner (inlined)  lines.c:{marked('inner', 'lines.c')[0]}\n" in cli("top", path).stdout
    assert f"lines.c:{marked('leak', 'lines.c')[0]} → middle (inlined)" in cli("tree", path).stdout


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_separate_debug_files(program, trace, tmp_path, build_id):
    built, other = (program("lines.c", cflags=[f"-Wl,--build-id={build_id}", o]).path for o in ("-O1", "-O0"))
    (folder := tmp_path / "app").mkdir()
    binary, debug = folder / "lines", folder / "lines.sym"
    subprocess.run(["objcopy", "--only-keep-debug", built, debug], check=True)
    subprocess.run(["objcopy", "-S", f"--add-gnu-debuglink={debug}", built, binary], check=True)
    path = trace([binary], options=["--native"]).path
    check_inlining(native_lines(path, env={"XDG_CACHE_HOME": tmp_path})[0])

    (folder / ".debug").mkdir()
    debug = debug.rename(folder / ".debug/lines.sym")
    check_inlining(native_lines(path)[0])
    saved = debug.rename(tmp_path / "saved")
    subprocess.run(["objcopy", "--only-keep-debug", other, debug], check=True)
    lines, warning = native_lines(path)
    assert lines is None and "the debug information of lines is not the build that was traced" in warning

    if build_id != "none":
        with built.open("rb") as file:
            digits = read_build_id(ELFFile(file))
        by_id = tmp_path / f"root/usr/lib/debug/.build-id/{digits[:2]}/{digits[2:]}.debug"
        by_id.parent.mkdir(parents=True)
        subprocess.run(["objcopy", "-R.debug_aranges", saved, by_id], check=True)
        shutil.rmtree(folder)
        for option in ("--sysroot", "--symbols"):
            check_inlining(native_lines(path, option, tmp_path / "root", env={"XDG_CACHE_HOME": folder})[0])


def test_sources_are_found_for_previews(copied, tmp_path):
    path, _ = copied()
    profile = mixedtrace.load(path, symbols=[harness.PROGRAMS.parent])
    tree = profile.select(focus="InLoop").tree()
    (line,) = row_lines(tree, [int(tree.parent[-1])])[0]
    assert line.path.startswith("/elsewhere/")
    assert profile.symbols.sources.source_text(line.path) == (harness.PROGRAMS / "Lines.cs").read_text()
    assert mixedtrace.load(path).symbols.sources.source_text(line.path) is None
