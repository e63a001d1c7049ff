"""Fixtures for all tests. A typical test:

    def test_kept_blocks_are_live(program, trace, runtime):
        app = program("Leak.cs", "leak.c")  # In tests/programs/; gives Leak.dll beside libleak.so.
        traced = trace(app, "an-argument", runtime=runtime, options=["--native"], env={"DOTNET_gcServer": 1})
        assert traced.folded(heap="native", metric="live").total("Leak.Main", "leak_block") == 4096

`tests.harness` has the rest, such as `started` and `wait_until` for a process that is still running.
"""

import functools
import itertools
import os
import signal

import pytest

from devtools.dotnet import RUNTIMES, every_runtime

pytest.register_assert_rewrite("tests.harness")

from tests import harness, other_runtimes  # noqa: E402

# A background job ignores these, and so would every program that the tests start and then signal.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
# Parallel workers inherit a width of 80 from readline, and reports would then shorten their names.
os.environ.pop("COLUMNS", None)
os.environ.pop("LINES", None)


def pytest_addoption(parser):
    parser.addoption("--everywhere", action="store_true", help="as if every test had that marker")


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=list(itertools.filterfalse(other_runtimes.is_wanted, items)))
    items[:] = filter(other_runtimes.is_wanted, items)


def pytest_runtest_setup(item):
    other_runtimes.skip_if_excused(item)


def pytest_itemcollected(item):
    """`make test` keeps to the newest runtime, and leaves the repeats on the others to `make test-long`."""
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    if parameters.get("runtime") in RUNTIMES[:-1]:
        item.add_marker(pytest.mark.long)


@pytest.fixture(scope="session")
def dotnet():
    """The installation with the SDK and every runtime: `.root`, `.host`, `.sdk`, `.compiler`."""
    return every_runtime()


@pytest.fixture(scope="session", params=other_runtimes.PARAMETERS)
def runtime(request):
    """Repeats a test for each supported major version of .NET. `tests.other_runtimes` can add more."""
    return request.param


@pytest.fixture(scope="session")
def program():
    """`program("App.cs", "native.c")` or `program("plain.c", cflags=["-static"])`."""
    return harness.program


@pytest.fixture(scope="session")
def library():
    """`library("plugin.c")` is the path of libplugin.so."""
    return harness.library


@pytest.fixture(scope="session")
def run():
    """`run(app, *arguments, runtime=, env=, status=0, input=, cwd=)` runs a program untraced."""
    return harness.run


@pytest.fixture(scope="session")
def cli():
    """`cli("report", path, status=0)` runs the real command; the result has `.stdout` and `.stderr`."""
    return harness.cli


@pytest.fixture(scope="session")
def trace(tmp_path_factory):
    """Like `run`, under `mixedtrace run OPTIONS`. The result also has `.path`, `.folded()` and `.json()`."""
    numbers = itertools.count()

    def trace(target, *arguments, **options):
        output = tmp_path_factory.mktemp(f"trace{next(numbers)}-") / "trace.mxt"
        return harness.record(output, target, *arguments, **options)

    return trace


@pytest.fixture
def group():
    """A new memory cgroup. `group.launcher` starts a command in it."""
    from tests.cgroups import new_group

    with new_group() as made:
        yield made


@pytest.fixture(scope="session")
def market_trace(tmp_path_factory):
    """`market_trace("killed")` is the path of one of `tests.market.KINDS`. Each is recorded once."""
    from tests import market

    @functools.cache
    def market_trace(kind):
        return market.record(kind, tmp_path_factory.mktemp(kind), market_trace)

    return market_trace
