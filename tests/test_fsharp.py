"""F# functions read as written."""

import pytest

import mixedtrace
from devtools.programs import fsharp_program
from mixedtrace.query.blame import blame
from mixedtrace.symbols.managed import method_name, type_name
from tests import harness
from tests.view_traces import line_of

SOURCE = harness.PROGRAMS / "Ledger.fs"


@pytest.fixture(scope="module")
def ledger(trace):
    return mixedtrace.load(trace(fsharp_program(SOURCE)).path)


@pytest.mark.parametrize(
    ("element", "written", "function"),
    [
        ("Int16", "<int16>", "plain"),
        ("UInt16", "<uint16>", "record"),
        ("UInt32", "<uint32>", "fetch.<lambda>#2"),
        ("Int64", "<int64>", "pages"),
        ("UInt64", "<uint64>", "each.<lambda>"),
        ("Single", "<float32>", "loop"),
        ("Decimal", "<decimal>", "Account.Post"),
    ],
)
def test_the_site_is_the_function_and_its_line(ledger, element, written, function):
    view = ledger.select(heap="managed", focus=f"[System.{element}[]]")
    found = blame(ledger, view.values.nonzero()[0], view.values)
    assert (found.name, found.lines[0].number) == (f"Ledger.{function}", line_of(written, SOURCE))


def test_no_generated_name_is_left(ledger):
    names = {name for stack, _ in ledger.select(metric="allocated").tree().stacks() for name in stack}
    assert "[Ledger.each.<closure>]" in names
    assert not [name for name in names if "Ledger" in name and ("@" in name or "$" in name)]


def test_start_up_code_and_generic_closures():
    assert method_name("<StartupCode$App>.$Program", "", "main@", "") == "Program.main"
    assert method_name("Shop.map@7-2<T>", "", "Invoke", "") == "Shop.map.<lambda>#3"
    assert type_name("Box<Shop.load@12>") == "Box<Shop.load.<closure>>"
