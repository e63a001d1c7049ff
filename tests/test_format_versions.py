"""A trace of each released format version must stay readable. They record tests/programs/Endings.cs."""

from pathlib import Path

import pytest

from mixedtrace import load
from tests.recordings import total


@pytest.mark.parametrize("version", [1])
def test_a_released_version_gives_its_known_totals(cli, version):
    path = Path(__file__).parent / f"traces/version{version}.mxt"
    profile = load(path)
    assert path.read_bytes()[8] == version and profile.trace.ended
    assert total(profile, "[Kept]", "allocations", heap="managed") == 2000
    assert total(profile, "[Kept]", heap="managed") == 1000 * 24
    assert total(profile, "System.Runtime.InteropServices.Marshal.AllocHGlobal") == 1000
    assert "Endings.Keep [Kept]" in cli("report", path).stdout
