"""Sites are in the application's own projects, and name the package that allocated for them."""

import json
import shutil

import pytest

import mixedtrace
from devtools.programs import Program
from mixedtrace.reports.holder_advice import holder_command
from tests import harness, puppets
from tests.trace_builder import TraceBuilder
from tests.view_traces import line_of

BORROWER = harness.PROGRAMS / "Borrower.cs"


def dependency_file(application, **libraries):
    """Each library is its type in a *.deps.json file. The application depends on them all."""
    types = {application: "project"} | libraries
    target = {f"{name}/1.0.0": {"runtime": {f"lib/{name}.dll": {}}} for name in types}
    target[f"{application}/1.0.0"]["dependencies"] = dict.fromkeys(libraries, "1.0.0")
    described = {f"{name}/1.0.0": {"type": kind, "sha512": ""} for name, kind in types.items()}
    return json.dumps({"runtimeTarget": {"name": "net"}, "targets": {"net": target}, "libraries": described})


def install(folder, kind=None, *, pdb=True, flags=()):
    lender = harness.program("Lender.cs", csflags=["-target:library", *flags]).path
    app = harness.program(BORROWER, csflags=[f"-r:{lender}"])
    shutil.copytree(app.path.parent, folder)
    for path in (lender, lender.with_suffix(".pdb"))[: 1 + pdb]:
        shutil.copy(path, folder)
    if kind:
        (folder / "Borrower.deps.json").write_text(dependency_file("Borrower", Lender=kind))
    return Program(folder / app.path.name, app.dotnet)


def sites(path, *options):
    report = json.loads(harness.cli("report", path, "--json", *options).stdout)
    return report["heaps"]["managed"]["sites"]


def leader(path, *options):
    site = sites(path, *options)[0]
    return site["name"], site["package"]


@pytest.fixture(scope="module")
def packaged(trace, tmp_path_factory):
    """The application's dependency file is gone when the trace is read."""
    app = install(tmp_path_factory.mktemp("packaged") / "app", "package", pdb=False)
    path = trace(app, input="\n", options=["--no-heap-graph"]).path
    app.path.with_suffix(".deps.json").unlink()
    return path


def test_a_row_has_the_users_line_and_the_package(packaged, cli):
    place = f"Borrower.cs:{line_of('Lender.Lend', BORROWER)}"
    report = cli("report", packaged).stdout
    assert f"Borrower.Borrow {place} via Lender [System.Byte[]] ← Borrower.Main" in report
    assert "!" not in report
    assert f"Borrower.Borrow  {place}  via Lender" in cli("top", packaged, "--by", "site").stdout
    assert sites(packaged)[0]["value"] == 50 * 200_000


def test_a_label_says_how_much_of_the_figure_its_type_has(packaged, cli):
    lines = [line_of(text, BORROWER) for text in ("new long", "new int")]
    assert (
        f"Borrower.Mix Borrower.cs:{lines[0]},{lines[1]} 75% [System.Int64[]]"
        in cli("report", packaged).stdout
    )


def test_mine_overrides_the_default(packaged, cli):
    assert leader(packaged, "--mine", "Lender") == ("Lender.Lend", None)
    assert leader(packaged, "--mine", "^borrow") == ("Borrower.Borrow", "Lender")
    assert "--mine=Lender" in cli("report", packaged, "--mine", "Lender").stdout
    view = mixedtrace.load(packaged, mine="Lend").select(heap="managed")
    groups = view.group("site")
    assert groups.name(groups.own(view.values).argmax()) == "Lender.Lend"
    refusal = cli("top", packaged, "--mine", "Nobody", status=2).stderr
    assert "no assembly or library matches 'Nobody'" in refusal


def test_the_proposed_why_keeps_mine(market_trace):
    profile = mixedtrace.load(market_trace("graph"), mine="Market")
    command = holder_command(profile.select())
    assert command.startswith("mixedtrace why ") and command.endswith(" --mine=Market")


def test_run_takes_mine_for_its_report(tmp_path, cli):
    app = install(tmp_path / "app", "package")
    words = ["-o", tmp_path / "trace.mxt", "--mine", "Lender", "--", *app.command()]
    assert "Lender.Lend Lender.cs:" in cli("run", *words, input="\n").stderr


def test_a_merged_trace_still_knows(packaged, cli, tmp_path):
    cli("merge", packaged, packaged, "-o", tmp_path / "sum.mxt")
    assert leader(tmp_path / "sum.mxt") == ("Borrower.Borrow", "Lender")


def test_an_attached_recorder_keeps_the_dependency_file(tmp_path):
    path = tmp_path / "trace.mxt"
    with harness.started(install(tmp_path / "app", "package")) as process:
        assert process.stdout.readline() == "ready\n"
        with puppets.attached(process.pid, path):
            print(file=process.stdin, flush=True)
            assert process.stdout.readline() == "done\n"
    assert leader(path) == ("Borrower.Borrow", "Lender")


def test_without_a_dependency_file_the_recorder_notes_pdbs_and_strong_names(trace, tmp_path):
    # The standard's placeholder key, which is enough to reserve a signature.
    (tmp_path / "key.snk").write_bytes(bytes.fromhex("00000000000000000400000000000000"))
    flags = ["-publicsign", f"-keyfile:{tmp_path / 'key.snk'}"]
    path = trace(install(tmp_path / "app", pdb=False, flags=flags), input="\n").path
    profile = mixedtrace.load(path)
    modules, names = profile.trace.table("modules"), profile.symbols.module_names
    for name, expected in (("Borrower.dll", (0, 1)), ("Lender.dll", (1, 0))):
        assert (modules["strong_name"][names.index(name)], modules["has_pdb"][names.index(name)]) == expected
    assert leader(path) == ("Borrower.Borrow", "Lender")


BUILT = {"pdb_id": "01", "pdb_path": "/src/obj/Lib.pdb"}
SHIPPED = BUILT | {"has_pdb": 1}


@pytest.mark.parametrize(
    ("listed", "application", "library", "is_mine"),
    [
        ("project", SHIPPED, SHIPPED, True),
        ("project", BUILT, BUILT | {"strong_name": 1}, True),
        ("project", SHIPPED, {}, False),
        ("project", {}, {}, True),
        ("package", SHIPPED, SHIPPED, False),
        ("reference", SHIPPED, SHIPPED, True),
        ("reference", SHIPPED, BUILT, False),
        ("damaged", SHIPPED, SHIPPED, True),
        (None, SHIPPED, SHIPPED | {"strong_name": 1}, True),
        (None, SHIPPED, BUILT | {"pdb_path": "Lib.pdb"}, True),
        (None, BUILT, BUILT, True),
        (None, BUILT | {"strong_name": 1}, BUILT | {"strong_name": 1}, False),
    ],
)
def test_the_rules(tmp_path, listed, application, library, is_mine):
    columns = {"modules": "managed path pdb_id pdb_path strong_name has_pdb", "dependency_files": "path text"}
    b = TraceBuilder(columns=columns, executable="/usr/bin/dotnet")
    if listed:
        text = '{"targets": [' if listed == "damaged" else dependency_file("App", Lib=listed)
        b.define("dependency_files", path="/app/App.deps.json", text=text)
    if listed == "project":  # A build into one folder leaves each library's own file there too.
        b.define("dependency_files", path="/app/Lib.deps.json", text=dependency_file("Lib"))
    stack = [
        b.define(
            "frames",
            kind=1,
            module=b.define("modules", managed=1, path=f"/app/{name}.dll", **facts),
            name=name,
        )
        for name, facts in (("App", application), ("Lib", library))
    ]
    b.add("allocated", b.counter(stack, type="Row"), count=1, bytes=24)
    b.moment(1, "exit")
    view = mixedtrace.load(b.save(tmp_path)).select()
    groups = view.group("site")
    assert groups.name(groups.own(view.values).argmax()) == ("Lib" if is_mine else "App")
