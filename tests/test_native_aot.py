"""A NativeAOT program's native heap reads as methods. A C program with the same symbols stands in for one."""

import shutil
import subprocess

import pytest

from mixedtrace.symbols.native_aot import managed_name
from tests.test_lines import marked


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("Shop_Api_Program___Main__", "Program.Main"),
        ("Shop_Api_Program___Main___d__0__MoveNext", "Program.Main"),
        ("Shop_Api_Program___c____Main___b__0_2", "Program.Main.<lambda>#3"),
        ("Shop_Api_Program___c____Main___b__0_0_d__MoveNext", "Program.Main.<lambda>"),
        ("Shop_Api_Program____Main___g__Fill_0_1", "Program.Main.Fill"),
        ("Shop_Api_Shop_Cart___c__DisplayClass4_0___Add_b__0", "Shop.Cart.Add.<lambda>"),
        ("Shop_Core_Shop_Orders_Store__LoadAsync_d__3__MoveNext", "Shop.Orders.Store.LoadAsync"),
        ("Shop_Core_Shop_Cart___ctor_0", "Shop.Cart.<ctor>"),
        ("Shop_Core_Shop_Cart__get_Total", "Shop.Cart.Total.get"),
        ("Shop_Core_Shop_Pool_1<System___Canon>__Rent<Int32>", "Shop.Pool.Rent"),
        ("Imaging_Codec__read_header", "Imaging.Codec.read_header"),
        ("System_Linq_System_Linq_Enumerable__ToArray<__Array<UInt8>>", "System.Linq.Enumerable.ToArray"),
        ("S_P_CoreLib_Interop_Sys__Malloc", "Interop.Sys.Malloc"),
        ("String__Concat_5", "System.String.Concat"),
        ("__managed__Main", "__managed__Main"),
    ],
)
def test_symbols_read_as_methods(symbol, name):
    assert managed_name(symbol, "Shop.Api") == name


def test_the_site_is_the_users_method(program, trace, tmp_path):
    # As published: stripped, with the symbols beside it.
    path = shutil.copy(program("NativeAot.c").path, tmp_path)
    subprocess.run(["objcopy", "--only-keep-debug", path, f"{path}.dbg"], check=True)
    subprocess.run(["objcopy", "--strip-unneeded", f"--add-gnu-debuglink={path}.dbg", path], check=True)
    traced = trace([path], options=["--native"])

    row = traced.json("top", "--by=site")["rows"][0]
    assert (row["name"], row["value"]) == ("Shop.Cart.Add", 1234567)
    assert [row["lines"][0]["line"]] == marked("Add", "NativeAot.c")
    methods = ("Program.Main", "Shop.Store.LoadAsync", "System.Runtime.InteropServices.NativeMemory.Alloc")
    assert traced.folded(heap="native").total(*methods) == 1234567
