"""Chooses the tests that also run on the runtimes from NuGet, as further values of `runtime`.

@pytest.mark.everywhere                      # Every case of the test.
@pytest.mark.everywhere(mode=["default"])    # Only the cases with these parameters.
@pytest.mark.everywhere(runtime=["net11"])   # Only there.
@pytest.mark.not_on("emulated", reason="Its RSS is the emulator's")  # Or names, such as "armhf".

There, `runtime` is an `OtherRuntime` and not a number: compare `major(runtime)`.
"""

import pytest

from devtools.dotnet import RUNTIMES
from devtools.other_runtimes import OTHER_RUNTIMES, OtherRuntime

PARAMETERS = [
    *(pytest.param(major, id=f"net{major}") for major in RUNTIMES),
    *(pytest.param(other, id=name, marks=pytest.mark.nuget) for name, other in OTHER_RUNTIMES.items()),
]


def is_wanted(item):
    """False for the cases on other runtimes of a test that has not asked for them."""
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    runtime = parameters.get("runtime")
    if not isinstance(runtime, OtherRuntime) or item.config.getoption("everywhere"):
        return True
    marker = item.get_closest_marker("everywhere")
    return bool(marker) and all(
        str(parameters[name]) in map(str, values) for name, values in marker.kwargs.items()
    )


def skip_if_excused(item):
    runtime = item.callspec.params.get("runtime") if hasattr(item, "callspec") else None
    if isinstance(runtime, OtherRuntime):
        for marker in item.iter_markers("not_on"):
            if runtime.name in marker.args or (runtime.emulator and "emulated" in marker.args):
                pytest.skip(f"not on {runtime}: {marker.kwargs['reason']}")
