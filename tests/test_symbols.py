"""Frame names."""

import shutil
import subprocess

import pytest
from elftools.elf.elffile import ELFFile

import mixedtrace
from mixedtrace.symbols.elf import demangle
from mixedtrace.symbols.elf_files import read_build_id
from mixedtrace.symbols.managed import method_name, type_name
from tests.trace_builder import TraceBuilder


@pytest.mark.parametrize(
    ("generated", "name", "expected"),
    [
        ("", "Load", "Load"),
        ("", ".ctor", "<ctor>"),
        ("", ".cctor", "<static ctor>"),
        ("", "get_Count", "Count.get"),
        ("", "get_buffer", "get_buffer"),
        ("", "System.Collections.Generic.IEnumerable<System.String>.GetEnumerator", "GetEnumerator"),
        ("", "<Main>$", "Main"),
        ("", "<Load>g__Retry|3_0", "Load.Retry"),
        ("<>c", "<Load>b__3_0", "Load.<lambda>"),
        ("<>c", "<.cctor>b__3_0", "<static ctor>.<lambda>"),
        ("<>c__DisplayClass0_0", "<<Main>$>b__1", "Main.<lambda>#2"),
        ("<>c__DisplayClass0_0", ".ctor", "<closure>.<ctor>"),
        ("<Load>d__3", "MoveNext", "Load"),
        ("<<Load>b__3_0>d", "MoveNext", "Load.<lambda>"),
        ("<<<Main>$>g__Wait|0_0>d", "MoveNext", "Main.Wait"),
        ("<System-Collections-IEnumerable-GetEnumerator>d__5", "MoveNext", "GetEnumerator"),
        ("<get_Items>d__5", "MoveNext", "Items.get"),
        ("<<Load>b__3_11>d", "MoveNext", "Load.<lambda>#12"),
        ("_Closure$__", "_Lambda$__3-1", "<lambda>#2"),
        ("VB$StateMachine_1_Load", "MoveNext", "Load"),
    ],
)
def test_methods_read_as_written(generated, name, expected):
    assert method_name("Shop.Cart", generated, name, "") == f"Shop.Cart.{expected}"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Shop.Cache<System.String, Größe[]>", "Shop.Cache<System.String, Größe[]>"),
        ("Shop.Cart.<>c__DisplayClass2_0", "Shop.Cart.<closure>"),
        ("Box<Shop.Cart.<Load>d__3>", "Box<Shop.Cart.Load.<state machine>>"),
        ("<>f__AnonymousType0<System.Int32>", "<anonymous type><System.Int32>"),
        ("Shop.<Cart>F12AB__Hidden", "Shop.Hidden"),
        ("<Module>", "<Module>"),
        ("<<unbalanced", "<<unbalanced"),
    ],
)
def test_generated_types_are_readable(name, expected):
    assert type_name(name) == expected


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A library, its build ID, and an address inside each function."""
    folder = tmp_path_factory.mktemp("symbols")
    (folder / "a.cpp").write_text(
        "namespace shop { int load(int n) { return n + 1; } }\n"
        'extern "C" { static int hidden(int n) { return n * 3; } int shown(int n) { return hidden(n); } }\n'
    )
    path = folder / "liba.so"
    subprocess.run(["c++", "-shared", "-fPIC", "-Wl,--build-id", "-o", path, folder / "a.cpp"], check=True)
    with path.open("rb") as file:
        elf = ELFFile(file)
        symbols = {s.name: s["st_value"] + 4 for s in elf.get_section_by_name(".symtab").iter_symbols()}
        return path, read_build_id(elf), [symbols[name] for name in ("_ZN4shop4loadEi", "shown", "hidden")]


def named(folder, path, build_id, addresses):
    b = TraceBuilder()
    b.add("allocated", b.counter([b.native(path, address, build_id) for address in addresses]), 1, 1)
    b.moment(1, "exit")
    profile = mixedtrace.load(b.save(folder))
    [(stack, _)] = profile.select().tree().stacks()
    return stack[1:], " ".join(profile.warnings())


def test_short_c_names_are_not_taken_for_types():
    assert [demangle(name) for name in ("f", "b.cold", "Si")] == ["f", "b", "Si"]


def test_native_names_are_demangled(built, tmp_path):
    assert named(tmp_path, *built) == (["shop::load(int)", "shown", "hidden"], "")


def test_a_stripped_function_does_not_take_its_neighbours_name(built, tmp_path):
    path, build_id, addresses = built
    stripped = shutil.copy(path, tmp_path)
    subprocess.run(["strip", stripped], check=True)
    names, _ = named(tmp_path, stripped, build_id, addresses)
    assert names == ["shop::load(int)", "shown", f"liba.so+{addresses[2]:#x}"]


@pytest.mark.parametrize("damage", ["another build", "missing", "cut"])
def test_a_wrong_file_gives_offsets_and_a_warning(built, tmp_path, damage):
    path, build_id, addresses = built
    if damage != "missing":
        (tmp_path / "liba.so").write_bytes(path.read_bytes()[: 200 if damage == "cut" else None])
    recorded = "00" * 20 if damage == "another build" else build_id
    names, warnings = named(tmp_path, tmp_path / "liba.so", recorded, addresses)
    assert names == [f"liba.so+{address:#x}" for address in addresses]
    assert "liba.so is " in warnings


def test_names_from_a_real_runtime(program, trace):
    stacks = trace(program("Readable.cs"), options=["--no-inline"]).folded(
        heap="managed", metric="allocations"
    )
    found = {
        stack[-1][len("[Mark<System.") : -2]: stack[:-1] for stack in stacks if stack[-1].startswith("[Mark<")
    }
    assert found.pop("Single")[-1] == "Readable.Load<System.Int32>"
    assert found == {
        "Byte": ("Readable.Main", "Readable.<ctor>"),
        "Int16": ("Readable.Main", "Readable.Property.get"),
        "Int32": (*found["Int32"][:-2], "Readable.Main", "Readable.Dispose"),
        "Int64": ("Readable.Main", "Readable.Load<System.Int32>"),
        "Double": ("Readable.Main", "Readable.Items"),
        "Char": ("Readable.Main", "Readable.Main.<lambda>"),
        "Boolean": ("Readable.Main", "Readable.Main.Local"),
    }
