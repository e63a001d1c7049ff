"""Each way to allocate in CatalogueWays.cs, in each mode, against the runtime's own count of its bytes."""

import math
from collections import Counter
from dataclasses import dataclass

import pytest

from devtools.other_runtimes import is_emulated
from tests import harness, puppets

EXACT_MODES = {"default": [], "unwind": ["--stacks", "unwind"], "native": ["--native"]}
EXACT_BYTES, SAMPLED_BYTES = 200_000, 4_000_000  # For each way, in each phase.
SAMPLE_INTERVAL = 100 << 10


@dataclass
class Comparison:
    """Bytes by phase and way: `counted` by the runtime, and `traced`."""

    counted: dict
    traced: Counter

    def of_phases(self, *phases):
        counted = {key: size for key, size in self.counted.items() if key[0] in phases}
        return counted, {key: self.traced[key] for key in counted}


def command(runtime, size):
    return harness.program("Catalogue.cs", "CatalogueWays.cs").command(size, runtime=runtime)


def compare(path, lines):
    rows = (line.split() for line in lines)
    counted = {(phase, way): int(size) for phase, way, size in (row for row in rows if len(row) == 3)}
    assert len({way for _, way in counted}) >= 100
    assert not puppets.losses(path)
    traced = Counter()
    for stack, size in harness.folded(path, heap="managed", metric="allocated").items():
        methods = [frame for frame in stack if frame.startswith(("Catalogue.", "Ways.", "SlowWays."))]
        if methods[2:3] == ["Catalogue.Measure"]:
            way = methods[3] if len(methods) > 3 else "compiling a way"
            traced[methods[1].removeprefix("Catalogue."), way] += size
    return Comparison(counted, traced)


def launch(folder, runtime, size, options, env=None):
    run = harness.record(folder / "trace.mxt", command(runtime, size), options=options, input="", env=env)
    return compare(run.path, run.stdout.splitlines())


def attach(folder, runtime, size):
    path = folder / "trace.mxt"
    return compare(path, puppets.attach_between_pauses(command(runtime, size), path))


def assert_exact(comparison):
    counted, traced = comparison.of_phases("Cold", "Hot")
    assert traced == pytest.approx(counted, rel=0.005)
    # First calls also load types and literals. Those on the frozen heap are traced, but not counted.
    counted, _ = comparison.of_phases("First")
    traced = sum(size for (phase, _), size in comparison.traced.items() if phase == "First")
    assert 1 <= traced / sum(counted.values()) <= 1.2


@pytest.mark.everywhere(mode=["default", "native"])
@pytest.mark.parametrize("mode", EXACT_MODES)
def test_exact_modes_count_what_the_runtime_counts(tmp_path, runtime, mode):
    assert_exact(launch(tmp_path, runtime, EXACT_BYTES, EXACT_MODES[mode]))


@pytest.mark.parametrize("mode", ["default", "unwind"])
def test_counts_are_exact_without_tiering(tmp_path, mode):
    env = {"DOTNET_TieredCompilation": 0}
    assert_exact(launch(tmp_path, None, EXACT_BYTES, EXACT_MODES[mode], env))


@pytest.mark.everywhere
@pytest.mark.parametrize("mode", ["sample", "attach"])
def test_estimates_are_within_their_margins(tmp_path, runtime, mode):
    size = SAMPLED_BYTES // 5 if is_emulated(runtime) else SAMPLED_BYTES
    if mode == "attach":
        comparison = attach(tmp_path, runtime, size)
    else:
        comparison = launch(tmp_path, runtime, size, ["--sample"])
    counted, traced = comparison.of_phases("Cold", "Hot")

    def sigmas(estimate, truth):
        # Numbers of samples are Poisson. Their square roots are close to normal, even for small numbers.
        return 2 * abs(
            math.sqrt(estimate / SAMPLE_INTERVAL + 3 / 8) - math.sqrt(truth / SAMPLE_INTERVAL + 3 / 8)
        )

    errors = {key: sigmas(traced[key], counted[key]) for key in counted}
    assert {key: (traced[key], counted[key]) for key, error in errors.items() if error > 6} == {}
    assert sum(error <= 1.96 for error in errors.values()) >= 0.86 * len(errors)
    assert sigmas(sum(traced.values()), sum(counted.values())) <= 5
