"""The sample ASP.NET Core service, under load on the loopback interface."""

import contextlib
import http.client
import json
import math
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

import mixedtrace
from benchmarks.service import load_command, requests_per_second, service
from devtools.paths import CHECKOUT
from mixedtrace.control.attachment import attached, load_recorder
from mixedtrace.control.channel import Channel, find_recorded
from mixedtrace.control.process import Process
from mixedtrace.tui.explorer import Explorer
from mixedtrace.tui.outline import Outline
from tests import harness, puppets, system
from tests.view_traces import line_of

SERVICES = CHECKOUT / "samples/service/Tickets.Core/Services.cs"
PROGRAM = CHECKOUT / "samples/service/Tickets.Api/Program.cs"
ROUTES = ("/seats", "/poster", "/ticket", "/programme", "/banner")
REQUESTS, CONNECTIONS = 1600, 8  # For each route.
# The mean bytes between samples. The managed heap's is fixed by the runtime.
INTERVALS = {"managed": 100 << 10, "native": 1 << 10}
# The site, the text of its line, its heap, its kind, and the bytes of that kind that each request leaks.
LEAKS = {
    "/seats": ("Tickets.SeatMap.CountFreeAsync", "QueryAsync(10)", "managed", "[System.String]", 10 * 480),
    "/poster": ("Tickets.Posters.FetchAsync", "DownloadAsync", "managed", "[System.Byte[]]", 12_024),
    "/ticket": (
        "Tickets.BoxOffice.IssueAsync",
        "OpenAsync",
        "native",
        "<malloc",
        256,
    ),
}
HANDLERS = {
    "/seats": "Program.Main.<lambda>",
    "/ticket": "Program.Main.<lambda>#2",
    "/programme": "Program.Main.<lambda>#3",
    "/banner": "Program.Main.<lambda>#4",
    "/poster": "PosterController.Size",
}


def get(address, routes):
    """The last answer. Unlike urllib, this never goes through a proxy."""
    host = address.removeprefix("http://")
    with contextlib.closing(http.client.HTTPConnection(host, timeout=harness.TIMEOUT)) as connection:
        for route in routes:
            connection.request("GET", route)
            response = connection.getresponse()
            answer = response.read()
            assert response.status == 200
    return answer


def request_every_route(address, count):
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        list(pool.map(get, [address] * CONNECTIONS, [ROUTES * (count // CONNECTIONS)] * CONNECTIONS))


@contextlib.contextmanager
def serving(command):
    with harness.started(command) as server:
        address = server.stdout.readline().strip()
        assert address.startswith("http://127.0.0.1:")
        yield server, address
        server.terminate()
        assert (server.wait(), server.stderr.read()) == (0, "")


@pytest.fixture(scope="module")
def launched(tmp_path_factory):
    path = tmp_path_factory.mktemp("launched") / "trace.mxt"
    with serving(harness.traced_command(path, service())) as (_, address):
        request_every_route(address, REQUESTS)
    return path


@pytest.fixture(scope="module")
def attached_later(tmp_path_factory):
    path = tmp_path_factory.mktemp("attached") / "trace.mxt"
    with serving(service()) as (server, address):
        request_every_route(address, 80)
        with puppets.attached(server.pid, path, f"--sample-interval={INTERVALS['native']}"):
            request_every_route(address, REQUESTS)
    return path


@pytest.fixture(params=["launched", "attached_later"])
def recorded(request):
    return request.getfixturevalue(request.param)


def report(view, path, *options):
    return json.loads(harness.cli(view, path, "--json", *options).stdout)


@pytest.mark.parametrize("route", LEAKS)
def test_each_leak_is_the_first_row_of_its_kind(recorded, route):
    site, text, heap, kind, size = LEAKS[route]
    top = report("top", recorded, "--by=site", f"--heap={heap}", f"--focus={kind}")
    row, leaked = top["rows"][0], REQUESTS * size
    assert (row["name"], row["package"]) == (site, "Vendor.Storage")
    assert row["lines"][0]["line"] == line_of(text, SERVICES)
    margin = 4.5 * math.sqrt(leaked * INTERVALS[heap]) if top["sampled"] else 0
    assert row["value"] == pytest.approx(leaked, abs=margin + leaked / 100)

    endpoints = report("top", recorded, "--by=endpoint", f"--heap={heap}", f"--focus={kind}")["rows"]
    assert endpoints[0]["name"] == HANDLERS[route]


def test_the_report_has_the_leaks_and_not_the_busiest_endpoint(recorded):
    document = report("report", recorded)
    managed, native = ([site["name"] for site in document["heaps"][heap]["sites"]] for heap in INTERVALS)
    assert managed[:2] == [LEAKS["/poster"][0], LEAKS["/seats"][0]]
    assert native[0] == LEAKS["/ticket"][0]
    assert "Tickets.Programme.MeasureAsync" not in managed
    assert not [warning for warning in document["warnings"] if "PDB" in warning]
    assert not puppets.losses(recorded)


def test_the_tui_opens_on_the_applications_own_functions(launched):
    explorer = Explorer(launched, lambda: mixedtrace.load(launched))
    explorer.reload()
    figures = explorer.figures(mixedtrace.Selection(), inverted=False)
    first = [figures.tree[entry.row] for entry in Outline().entries(figures)]
    own = [symbol.name for symbol in first if figures.tree.symbols.is_users(symbol)]
    assert {LEAKS["/poster"][0], LEAKS["/seats"][0]} <= set(own) and len(own) * 3 > len(first)


def test_endpoints_are_told_apart_even_if_they_are_short(launched):
    rows = report("top", launched, "--by=endpoint", "--metric=allocated", "--heap=managed")["rows"]
    by_name = {row["name"]: row for row in rows}
    assert rows[0]["name"] == HANDLERS["/programme"]
    for route, handler in HANDLERS.items():
        text = "> Size()" if route == "/poster" else f'MapGet("{route}"'
        assert by_name[handler]["lines"][0]["line"] == line_of(text, PROGRAM)
    strings = harness.folded(launched, metric="allocated").total(HANDLERS["/banner"], "[System.String]")
    assert strings == REQUESTS * 10_024


def test_one_line_is_one_row_without_plumbing(recorded):
    view = mixedtrace.load(recorded).select(heap="managed", focus=("Posters.FetchAsync", "[System.Byte[]]"))
    stack, size = next(view.tree().stacks())
    assert stack == [
        "PosterController.Size",
        LEAKS["/poster"][0],
        "Vendor.BlobStore.DownloadAsync",
        "[System.Byte[]]",
    ]
    assert size >= 0.99 * view.total


def serve(address, count):
    """Waits until wrk has bought this many more tickets."""
    goal = int(get(address, ["/issued"])) + count
    harness.wait_until(lambda: int(get(address, ["/issued"])) >= goal)


@contextlib.contextmanager
def under_load(command):
    system.tool("wrk")
    with (
        serving(command) as (server, address),
        harness.started(load_command(address, harness.TIMEOUT)) as load,
    ):
        serve(address, 100)
        yield server, address
        load.send_signal(signal.SIGINT)
        assert requests_per_second(load.communicate()[0]) > 0


@pytest.mark.parametrize("mode", [[], ["--sample"]], ids=["exact", "sample"])
def test_a_thousand_toggles_under_load(tmp_path, mode):
    path = tmp_path / "trace.mxt"
    command = harness.traced_command(path, service(), "--labels", options=mode)
    with under_load(command) as (server, address), Channel(find_recorded(server.pid)) as channel:
        for turn in range(1000):
            channel.ask("pause")
            channel.ask("native", "on" if turn % 2 else "off")
            channel.ask("resume")
            if mode:
                channel.ask("interval", str(4096 << turn % 6))
            if turn % 200 == 100:
                channel.ask("reset" if turn < 500 else "snapshot")
        serve(address, 5000)
    profile = mixedtrace.load(path)
    assert profile.trace.ended
    assert profile.select().values.min() >= 0
    assert profile.select(focus="Signer.OpenAsync", heap="native", label="ticket").total > 0
    assert not puppets.losses(path)


def test_attaching_again_and_again_under_load(tmp_path):
    own_memory = []
    with under_load(service()) as (server, address):
        process = Process(server.pid)
        load_recorder(process)
        for turn in range(30):
            path = tmp_path / f"{turn}.mxt"
            with attached(process, path, {"native": turn % 2, "sample_interval": "8K"}, force=False):
                serve(address, 500)
            profile = mixedtrace.load(path)
            assert profile.select().values.min() >= 0
            assert profile.select(focus="Signer.OpenAsync", heap="native").total > 0
            assert not puppets.losses(path)
            own_memory.append(profile.trace.gauges(len(profile.moments) - 1)["tracer.bytes"])
    assert own_memory[-1] - own_memory[9] < 4e6
