"""The default mode hooks the methods where that pays, and the program runs as it does untraced."""

import pytest

from tests.test_unwinding import VERIFY, checks


@pytest.fixture(scope="module")
def hooked(program):
    return program("Hooked.cs")


@pytest.mark.everywhere
def test_a_loop_is_on_the_shadow_stack_also_once_it_has_been_replaced(hooked, trace, runtime):
    found = checks(trace(hooked, "loop", runtime=runtime, env=VERIFY))
    assert found["on_shadow_stack"] >= 20_000
    assert found["different"] == 0


def test_a_method_that_allocates_on_a_deep_stack_gets_hooks_when_it_is_optimised(hooked, trace, runtime):
    # By this many calls, in hexadecimal, the stack has been found deep.
    settings = {"DOTNET_TC_CallCountThreshold": "F000", "DOTNET_TieredPGO": 0}
    found = checks(trace(hooked, "recursion", runtime=runtime, env=VERIFY | settings))
    assert found["most_entries"] > 400
    assert found["different"] == 0


@pytest.mark.everywhere
@pytest.mark.parametrize("options", [[], ["--stacks", "hooks"]], ids=["default", "hooks"])
def test_entries_that_exceptions_leave_behind_do_no_harm(hooked, trace, runtime, options):
    found = checks(trace(hooked, "exceptions", runtime=runtime, env=VERIFY, options=options))
    assert found["on_shadow_stack"] > 5_000
    assert found["different"] == 0


def test_the_program_allocates_and_recurses_as_it_does_untraced(program, run, trace, runtime):
    def figures(output):
        return {name: int(value) for name, value in map(str.split, output.splitlines())}

    app = program("Undisturbed.cs")
    # No method is optimised during the run, so timing plays no part.
    settings = {"DOTNET_TC_CallCounting": 0}
    plain = figures(run(app.command(runtime=runtime), env=settings).stdout)
    traced = figures(trace(app, runtime=runtime, env=settings).stdout)
    assert traced["allocated"] == plain["allocated"]
    for recursion in ("plain", "with-loop", "precompiled"):
        assert traced[recursion] >= 0.9 * plain[recursion], recursion
